"""Whether one dimension is enough, as a picture and as a chapter of a fit's report."""

from ogive.diagnostics.overall.dimensions import Dimensions
from ogive.diagnostics.overall.model_fit import ModelFit
from ogive.output.chart import ALERT, MAIN, Chart, Marks, spanning
from ogive.output.page import Block, Chapter, Figure, SideBySide, TitledTable


def eigenvalues(result: Dimensions) -> Chart:
    x, observed, limit = result.eigenvalues[["dimension", "observed", "limit"]].to_numpy().T
    marks = [
        Marks("line", x, observed, MAIN, "Observed"),
        Marks("points", x, observed),
        Marks("line", x[1:], limit[1:], ALERT, "The most by chance"),
    ]
    across = spanning("Dimension", x)._replace(ticks=[(k, f"{k:.0f}") for k in x])
    return Chart("Eigenvalues", across, spanning("Eigenvalue", 0.0, observed, limit[1:]), marks)


def chapter(test: ModelFit | str, found: Dimensions | str) -> Chapter:
    """A result that is missing comes as the reason."""
    blocks: list[Block] = [test] if isinstance(test, str) else [*map(str, test.sections())]
    if isinstance(found, str):
        return Chapter("Is one dimension enough?", [found, *blocks])
    caption = (
        "Of the items' latent correlations. The first is the ability that the model measures. One "
        "above the dashed line is more than data simulated from this model would show."
    )
    shown: list[Figure | TitledTable] = [Figure(eigenvalues(found), caption)]
    shown += [TitledTable("Clusters", found.members)] if len(found.members) > 1 else []
    sentences = dict.fromkeys([found.verdict(), *found.notes])
    return Chapter("Is one dimension enough?", [*sentences, *blocks, SideBySide(shown)])
