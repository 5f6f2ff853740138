"""The commands `simulate`, `study` and `replicate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ogive.cli.options import numbers_by_name, options_of
from ogive.cli.output_options import Output, StudyOutput
from ogive.simulation.keywords import StudyKeywords
from ogive.simulation.study import study as verb

if TYPE_CHECKING:
    from ogive.simulation.design import StudyDesign
    from ogive.simulation.result import Study


_AS_IN_THE_LIBRARY: Any = options_of(
    verb,
    without={"out", *StudyKeywords.__annotations__} - {"replications", "seed"},
    replications=int | None,
    seed=int | None,
)


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class Running(_AS_IN_THE_LIBRARY):
    def changes(self) -> dict[str, Any]:
        asked = {"replications": self.replications, "seed": self.seed}
        return {key: value for key, value in asked.items() if value is not None}

    def run(
        self, design: "StudyDesign", name: str, output: StudyOutput
    ) -> tuple["Study", StudyOutput]:
        """Run in the output folder. The default one is the design's own, so a rerun resumes."""
        from ogive.simulation.design import digest
        from ogive.simulation.running import run

        folder = output.out or Path("results", f"{name}-{digest(design.fingerprint())[:8]}")
        return run(design, folder, self.workers, self.scheduler), replace(output, out=folder)


def simulate(
    scale: Path,
    /,
    *,
    n: Annotated[list[str] | None, Parameter(alias="-n")] = None,
    booklets: Path | None = None,
    theta: Path | None = None,
    seed: int | None = None,
    output: Output = Output(),
) -> None:
    """Simulate responses from a Scale.

    Writes responses.csv, items.csv and the true abilities.csv, by default to results/simulated-ID.

    Example: ogive simulate scale.json --n 2000 --seed 1 --out simulated

    Parameters
    ----------
    scale
        A saved Scale, or a table of item parameters.
    n
        How many people: 2000, or for each group, North=500,South=1500.
    booklets
        Table with the columns booklet, item and optionally group. People get booklets in turn.
    theta
        Table of abilities to use in place of --n: a column theta, and optionally group.
    seed
        The same seed gives the same data. Without one, a new seed is drawn and printed.
    """
    from uuid import uuid4

    from ogive.generate import simulate

    sizes: Any = n and numbers_by_name(",".join(n), "--n", "2000, or GROUP=500,OTHER=1500")
    data = simulate(scale, sizes, booklets=booklets, theta=theta, seed=seed)
    folder = output.out or Path("results", f"simulated-{uuid4().hex[:8]}")
    replace(output, out=folder).deliver(data, [scale, booklets, theta])


def study(
    design: Path,
    /,
    *,
    target: list[str] | None = None,
    running: Running = Running(),
    output: StudyOutput = StudyOutput(),
) -> None:
    """Run a simulation study: how well do models recover a true Scale, at each sample size?

    The design has the keys scale, sizes and models, and optionally replications, seed, booklets,
    target and settings of the fits, such as prior. The same command resumes a stopped run.
    Files go to results/DESIGN-ID unless --out names a folder.

    Example: ogive study examples/study/how-many.toml --out how-many

    Parameters
    ----------
    design
        The design, a TOML file.
    target
        The RMSE to reach, such as slope=0.2,difficulty=0.15: how many people does that take?
    """
    from ogive.simulation.design import StudyDesign, read_design

    aim = {"target": numbers_by_name(",".join(target), "--target", "slope=0.2")} if target else {}
    planned = StudyDesign.of(read_design(design) | running.changes() | aim, design)
    result, output = running.run(planned, design.stem, output)
    output.deliver(result, planned.inputs)


def replicate(
    paper: Literal["guessing", "bank"],
    /,
    *,
    running: Running = Running(),
    output: StudyOutput = StudyOutput(),
) -> None:
    """Run a paper's simulation study, and set the results beside the published ones.

    Writes results.csv and the study's tables, to results/PAPER-ID unless --out names a folder.
    The same command resumes a run that was stopped.

    Example: ogive replicate guessing --replications 100 --out guessing

    Parameters
    ----------
    paper
        guessing: Robitzsch (2022), 1,500 replications of four sizes and five models.
        bank: De Gruijter (1986), a bank calibrated from p and r, 500 replications.
    """
    from ogive.simulation.papers.bank import BANK
    from ogive.simulation.papers.guessing import GUESSING

    chosen = {"guessing": GUESSING, "bank": BANK}[paper]
    result, output = running.run(chosen.design(**running.changes()), paper, output)
    output.deliver(chosen.beside(result), [])
