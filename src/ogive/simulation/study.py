"""The verb `study`. The commands take their options from it, so it imports nothing heavy."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ogive.common.signatures import spelt_out
from ogive.simulation.keywords import StudyKeywords

if TYPE_CHECKING:
    from ogive.simulation.result import Study


@spelt_out(prior="auto", distribution="normal")
def study(
    scale: Any,
    *,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **design: Unpack[StudyKeywords],
) -> "Study":
    """Simulate from a true Scale again and again, fit models, and measure how well they do.

        ogive.study(fit, sizes=[500, 1000, 2000], models=["2PL", "3PL"]).errors

    Keywords of `fit`, such as `prior`, hold for every fit. The results are the same on any number
    of cores or machines.

    Args:
        scale: The truth (a Scale, a fit, a saved Scale or an item table); or a TOML file with the
            whole design, which keywords then override.
        sizes: The numbers of people in a sample.
        models: Those to fit to every sample.
        replications: How many samples of each size. By default the design's, or else 100.
        seed: The same seed gives the same samples. By default the design's, or else 1.
        booklets: As in `simulate`.
        target: The RMSE to reach, such as {"difficulty": 0.15}; in the command, difficulty=0.15.
            The table `needed` says how many people that takes.
        out: A folder in which each replication is kept as it ends, and the tables are written.
            The same call resumes a run that was killed.
        workers: Processes on this machine. By default one for each core.
        scheduler: The address of a Dask scheduler, whose workers do the replications instead.
    """
    from ogive.simulation.design import StudyDesign, read_design
    from ogive.simulation.running import run

    is_file = isinstance(scale, str | PathLike) and Path(scale).suffix.lower() == ".toml"
    keys = {**(read_design(scale) if is_file else {"scale": scale}), **design}
    out = None if out is None else Path(out).expanduser()
    result = run(StudyDesign.of(keys, scale), out, workers, scheduler)
    if out is not None:
        result.save(out)
    return result
