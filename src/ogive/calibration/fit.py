"""The verb `fit`. The commands take their options from it, so it imports nothing heavy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from ogive.common.signatures import spelt_out
from ogive.data.keywords import ReadingKeywords

if TYPE_CHECKING:
    from ogive.calibration.result import Fit
    from ogive.models.family import Family


class ModelKeywords(TypedDict, total=False):
    """The keywords of `fit` that leave the metric to the data, so that a study may hold them."""

    options: int | None
    chance: float | None
    equal: str | Sequence[str] | Mapping[str, Any] | None
    freed: str | Sequence[str] | Mapping[str, Any] | None
    prior: str | Mapping[str, Any] | None
    ridge: float | str | None
    distribution: Literal["normal", "smooth"]
    max_steps: int | None
    passages: str | None


class FitKeywords(ModelKeywords, ReadingKeywords, total=False):
    anchors: Any
    keep_drifting: bool
    allow_mismatch: bool
    fixed: Mapping[str, Any] | None
    senate: bool
    scheduler: str | None


@spelt_out(
    prior="auto",
    passages="auto",
    distribution="normal",
    keep_drifting=False,
    allow_mismatch=False,
    senate=False,
)
def fit(data: Any, model: "str | Family" = "2PL", **keywords: Unpack[FitKeywords]) -> "Fit":
    """Calibrate items by marginal maximum likelihood.

        fit = ogive.fit("responses.csv", "4PGL", items="items.csv", options=4)

    Wherever items are named below, a type (MC, CR) or a pattern such as `"M*"` also serves.

    Args:
        data: Responses, or anything that `ogive.read` takes, with its keywords.
        model: Rasch, 1PL, 2PL, 3PL, 4PL, R4PL, 4PGL, 3PLRH, PCM, GPCM, GRM, RSM, SPCM, SGPCM
            or a `Curve`. Guessing models leave CR items 2PL, and the item sheet's `model` column
            comes first.
        options: The number of options of items for which the sheet gives none.
        chance: The 4PGL's chance of a lucky guess, if it is not 1 / options.
        anchors: A Scale, its file or an item table. Its items keep their parameters and set the
            scale, so every group's mean and SD are estimated.
        keep_drifting: Keep the anchors that have drifted. By default they are estimated anew.
        allow_mismatch: Go on although the anchors, or the scale, do not describe these answers.
        fixed: Values to hold: `{"guess": 0.2}`, or `{"slope": {"A1": 1.0}}` for some items.
        equal: Parameters with one estimate: `"guess"`, or `{"slope": ["A1", "A2"]}`.
        freed: Items with parameters of their own in every group, `["B7"]`, or in some,
            `{"South": ["B7"]}`.
        prior: `"auto"` estimates a prior from the items, and None is plain maximum likelihood.
            Or `"weak"`, or densities such as `{"guess": ("beta", 5, 17)}`.
        ridge: Pull the items' guess, and their slip, together: a strength, or `"auto"`.
        distribution: The shape of each group's abilities: normal, or smooth to estimate it.
        passages: The column of the item sheet that says which items share a text, a case or a
            topic. Each such passage adds an effect for each person. `"auto"` takes the column
            `passage` or `testlet`, and None takes every item as independent.
        senate: Let every group count the same.
        max_steps: When the optimiser gives up.
        scheduler: The address of a Dask scheduler. The data are then a folder of Parquet files.
    """
    from ogive.calibration.calibrator import calibrating, warned

    with calibrating(data, [model], **keywords) as calibrator:
        return warned(calibrator.fit(model))
