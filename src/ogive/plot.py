"""Pictures of items, tests, banks and studies, drawn with Matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes:

    ogive.plot.item_curve(fit, "A1").figure.savefig("A1.png")

`scale` is a fit, a bank, a Scale, its file or an item table. The colours are safe for colour-blind
readers, and lines differ in their dashes too.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ogive.bank.result import Bank
from ogive.common.arrays import Floats
from ogive.data.keywords import ReadingKeywords
from ogive.design.forms import one_form
from ogive.diagnostics.item_analysis import item_analysis
from ogive.diagnostics.item_fit import item_fit as fit_of_items
from ogive.errors import OgiveError, one_of
from ogive.exams.grading import Grading
from ogive.forms.adaptive import Adapted
from ogive.forms.assembly import Assembly
from ogive.output.axes import draw
from ogive.output.topics import banks, exams, forms, populations, scales, studies
from ogive.output.topics import items as of_item
from ogive.populations.estimate import SurveyEstimates
from ogive.scale import Scale, as_scale
from ogive.scoring import information
from ogive.simulation.result import Study

Names = Iterable[str] | None
Kind = TypeVar("Kind")


def item_curve(
    scale: Any,
    item: str,
    *,
    data: Any = None,
    group: str | None = None,
    bands: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """An item's curve over what was observed in equally large `bands` of ability, ± one SE.

    A fit brings its responses; for a Scale they are `data`. An item with several points shows its
    expected score, and one that was freed for some groups shows each version.
    """
    return draw(of_item.item_curve(scale, item, data, group, bands), ax)


def model_curves(
    fits: Any, item: str, *, group: str | None = None, bands: int = 10, ax: Axes | None = None
) -> Axes:
    """One item's curve under each model of a comparison, or of a mapping from names to fits."""
    named = getattr(fits, "fits", fits)
    if not (isinstance(named, Mapping) and named):
        raise _wrong_kind(fits, 'what ogive.compare returned, or a mapping like {"2PL": fit}')
    return draw(of_item.model_curves(named, item, group, bands), ax)


def category_curves(
    scale: Any, item: str, *, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """The model's probability of each score of an item."""
    return draw(of_item.category_curves(scale, item, group), ax)


def option_curves(
    data: Any,
    item: str,
    *,
    bands: int = 5,
    ax: Axes | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Axes:
    """The share who chose each option of an item, by ability. A wrong key shows at a glance.

    `data` is a fit, an item analysis, or anything that `ogive.read` takes with `reading`.
    """
    analysis = data if hasattr(data, "bands") else item_analysis(data, bands=bands, **reading)
    return draw(of_item.option_curves(analysis.bands, item), ax)


def item_information(
    scale: Any, items: Names = None, *, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """The information of each item, or of some `items`."""
    return draw(scales.item_information(one_form(scale, items, group, any_status=True)), ax)


def test_information(
    scale: Any,
    items: Names = None,
    *,
    group: str | None = None,
    typical: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The information of all the items together, or of some `items`.

    With booklets no one takes them all. `typical` counts each by the share who answered it.
    """
    return draw(scales.precision(*_test(scale, items, group, typical))[0], ax)


def standard_error(
    scale: Any,
    items: Names = None,
    *,
    group: str | None = None,
    typical: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The standard error of measurement at each ability, for a test as in `test_information`."""
    return draw(scales.precision(*_test(scale, items, group, typical))[1], ax)


def test_curve(
    scale: Any,
    items: Names = None,
    *,
    group: str | None = None,
    typical: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The test characteristic curve: the expected total, for a test as in `test_information`."""
    return draw(scales.test_curve(*_test(scale, items, group, typical)), ax)


def person_item_map(scale: Any, items: Names = None, *, ax: Axes | None = None) -> Axes:
    """The distribution of ability beside the items' difficulties, by name where there is room."""
    return draw(scales.person_item_map(as_scale(scale).select(items)), ax)


def item_fit(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Each item's RMSD against its cutoff, from a fit or from the table of `ogive.item_fit`.

    The cutoffs are the bootstrap's if the table has them, and otherwise the report's rough ones.
    """
    table = fit if isinstance(fit, pd.DataFrame) else fit_of_items(fit, pooled=True)
    return draw(of_item.item_fit(table), ax)


def groups(scale: Any, *, ax: Axes | None = None) -> Axes:
    """Each group's distribution of ability; with more than five, each one's mean ± SD."""
    return draw(scales.groups(as_scale(scale).populations), ax)


def guessers(scale: Any, *, ax: Axes | None = None) -> Axes:
    """Each item's share of guessers under the 4PGL or R4PL: Figure 1 of Robitzsch (2022)."""
    return draw(scales.guessers(as_scale(scale)), ax)


def guess_and_slip(scale: Any, *, ax: Axes | None = None) -> Axes:
    """Each item's guess and slip: Figure 2 of Robitzsch (2022). Under the 3PL, its guess."""
    return draw(scales.guess_and_slip(as_scale(scale)), ax)


def links(bank: Bank, *, ax: Axes | None = None) -> Axes:
    """Which sittings of a bank share items, and how many."""
    return draw(
        banks.links(_expected(bank, Bank, "calibrate_bank").scale.group_names, bank.links), ax
    )


def bank_fit(bank: Bank, statistic: str = "p", *, ax: Axes | None = None) -> Axes:
    """Each item's observed "p" or "r" in each sitting, against what the bank's curves give."""
    name = one_of(statistic, ("p", "r"), "statistic")
    return draw(banks.bank_fit(_expected(bank, Bank, "calibrate_bank"), name), ax)


def compare_sets(
    scale: Any, first: Iterable[str], second: Iterable[str], *, ax: Axes | None = None
) -> Axes:
    """How much more of one set's points each ability earns: Figure 1 of De Gruijter (1986)."""
    return draw(banks.compare_sets(information.compare_sets(as_scale(scale), first, second)), ax)


def study_error(
    study: Study,
    parameter: str = "slope",
    *,
    statistic: str = "rmse",
    type: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each model's error against the sample size, ± two Monte Carlo errors.

    `statistic` is "rmse", "bias" or "abs_bias"; the parameter "curve" gives RISE. `type` is the
    type of the items, by default MC where there are any.
    """
    return draw(
        studies.study_error(_expected(study, Study, "study"), parameter, statistic, type), ax
    )


def selection(study: Study, criterion: str = "AIC", *, ax: Axes | None = None) -> Axes:
    """How often "AIC", "BIC" or "RMSD" picks each model, against the sample size."""
    return draw(studies.selection(_expected(study, Study, "study"), criterion), ax)


def estimates(result: Any, statistic: str = "mean", *, ax: Axes | None = None) -> Axes:
    """One statistic of `ogive.estimate` for each cell, with its 95% interval."""
    table = _expected(result, SurveyEstimates, "estimate").table
    return draw(populations.estimates(table, statistic), ax)


def grades(graded: Grading, form: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The sum scores on a `form`, by default the one that most took, and its raw cuts."""
    return draw(exams.sum_scores(_expected(graded, Grading, "grade"), form), ax)


def history(scale: Any, *, ax: Axes | None = None) -> Axes:
    """How many items of each of a bank's sittings were new, and how many were used again."""
    return draw(exams.growth(as_scale(scale).history), ax)


def drift(scale: Any, *, ax: Axes | None = None) -> Axes:
    """How much harder each anchor was than the bank said, in each sitting of `ogive.update`."""
    return draw(exams.drift(as_scale(scale).history), ax)


def form_information(assembly: Assembly, *, ax: Axes | None = None) -> Axes:
    """The information of each assembled form, and any target."""
    return draw(forms.form_curves(_expected(assembly, Assembly, "assemble"), "information"), ax)


def exposure(adapted: Adapted, *, ax: Axes | None = None) -> Axes:
    """The share of people who saw each item in adaptive tests, from the most seen."""
    return draw(forms.exposure(_expected(adapted, Adapted, "adapt")), ax)


def adaptive_error(adapted: Adapted, *, ax: Axes | None = None) -> Axes:
    """The real and the stated error of adaptive tests, by ability."""
    return draw(forms.errors(_expected(adapted, Adapted, "adapt")), ax)


def _test(scale: Any, items: Names, group: str | None, typical: bool) -> tuple[Scale, Floats]:
    """The entries of a test, and how much each counts."""
    if not typical:
        form = one_form(scale, items, group)
        return form, np.ones(len(form.entries))
    if group is not None:
        raise OgiveError("The typical test is that of all groups together. Leave out group=.")
    form = (banks.as_given(scale) if isinstance(scale, Bank) else as_scale(scale)).select(items)
    return form, scales.shares_answered(form)


def _expected(result: Any, kind: type[Kind], verb: str) -> Kind:
    if not isinstance(result, kind):
        raise _wrong_kind(result, f"what ogive.{verb} returned")
    return result


def _wrong_kind(given: Any, wanted: str) -> OgiveError:
    return OgiveError(f"This plot cannot use a {type(given).__name__}. Pass {wanted}.")
