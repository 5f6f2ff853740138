"""Fisher information, I(θ) = Σ P′² / P over categories and items, and the error 1 / √I."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ogive.common.arrays import Floats
from ogive.design.forms import for_each_form, one_form
from ogive.errors import OgiveError
from ogive.scale import Scale, as_scale
from ogive.scoring.passages import share_information

STANDARD_ABILITIES = np.arange(-40, 41) / 10
VARIANCE_FLOOR = 0.01
"""Added to a score's variance where residuals are divided by it, so that no one surprise rules."""

_DIFFERENCE = 1e-5
_CELLS_AT_ONCE = 2**18


def curve_slopes(scale: Scale, theta: Floats) -> tuple[Floats, Floats]:
    """The probabilities and their derivatives in θ, each entries × categories × abilities."""
    step = _DIFFERENCE * scale.pooled.sd
    below, above = scale.probabilities(theta - step), scale.probabilities(theta + step)
    return (above + below) / 2.0, (above - below) / (2.0 * step)


def fisher_information(scale: Scale, theta: Floats) -> Floats:
    """Entries × abilities. The items of a passage share what they say together."""
    information = _information_alone(scale, theta)
    share_information(scale, theta, information, np.empty(information.shape))
    return information


def information_kept(scale: Scale, theta: Floats) -> Floats | float:
    """The part of its information that each item keeps beside the rest of its passage."""
    if not scale.has_passage_effects:
        return 1.0
    return fisher_information(scale, theta) / (_information_alone(scale, theta) + 1e-300)


def _information_alone(scale: Scale, theta: Floats) -> Floats:
    information = np.empty((len(scale.entries), len(theta)))
    for first in range(0, len(theta), size := _CELLS_AT_ONCE // len(information) + 1):
        probabilities, slopes = curve_slopes(scale, theta[first : first + size])
        information[:, first : first + size] = (slopes**2 / (probabilities + 1e-300)).sum(axis=1)
    return information


def score_moments(probabilities: Floats, marks: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of each entry's `marks`, from entries × categories × abilities."""
    mean, square = ((marks[:, None] ** power @ probabilities)[:, 0] for power in (1, 2))
    return mean, (square - mean**2).clip(min=0.0)


def information(
    model: Any,
    theta: ArrayLike | None = None,
    *,
    items: Iterable[str] | None = None,
    booklets: Any = None,
    group: str | None = None,
) -> pd.DataFrame:
    """How precisely a test measures at each ability.

    The test is the whole Scale, or its `items`. `booklets` names several tests: lists of items by
    name, or a table with the columns `booklet` and `item`. `theta` defaults to 4 SDs either side
    of the mean. The columns are `theta`, the `expected_score`, the test's `information`, the
    conditional `se`, and the `reliability` of a test that is as precise as this everywhere.

        ogive.information(fit, [-1, 0, 1], items=["A1", "A2", "A3"])
    """
    return for_each_form(partial(_of_test, theta), as_scale(model), items, booklets, group)


def item_information(
    model: Any,
    theta: ArrayLike | None = None,
    *,
    items: Iterable[str] | None = None,
    booklets: Any = None,
    group: str | None = None,
) -> pd.DataFrame:
    """As `information`, with a row for each `item` and `theta`, whatever the item's status."""
    table_of = partial(_of_items, theta)
    return for_each_form(table_of, as_scale(model), items, booklets, group, any_status=True)


def compare_sets(
    scale: Scale, first: Any, second: Any, theta: ArrayLike | None = None, group: str | None = None
) -> pd.DataFrame:
    """The share of the points that each ability earns on two sets of items."""
    if theta is None:
        theta = scale.pooled.quadrature(3.0, 61)[0]
    theta = abilities_for(scale, theta)
    one, other = (
        (form.credit + form.expected_marks(theta).sum(axis=0))
        / (form.credit + form.marks[:, -1].sum())
        for form in (one_form(scale, first, group), one_form(scale, second, group))
    )
    return pd.DataFrame({"theta": theta, "first": one, "second": other, "difference": one - other})


def _of_test(theta: ArrayLike | None, form: Scale) -> pd.DataFrame:
    abilities = abilities_for(form, theta)
    total = fisher_information(form, abilities).sum(axis=0)
    with np.errstate(divide="ignore"):
        return pd.DataFrame(
            {
                "theta": abilities,
                "expected_score": form.credit + form.expected_marks(abilities).sum(axis=0),
                "information": total,
                "se": total**-0.5,
                "reliability": total / (total + form.pooled.sd**-2),
            }
        )


def _of_items(theta: ArrayLike | None, form: Scale) -> pd.DataFrame:
    abilities = abilities_for(form, theta)
    return pd.DataFrame(
        {
            "item": np.repeat(np.array(form.item_names, dtype=object), len(abilities)),
            "theta": np.tile(abilities, len(form.entries)),
            "expected_score": form.expected_marks(abilities).ravel(),
            "information": fisher_information(form, abilities).ravel(),
        }
    )


def abilities_for(scale: Scale, theta: ArrayLike | None) -> Floats:
    """The user's `theta`, checked; by default 4 SDs either side of the mean."""
    if theta is None:
        return scale.pooled.mean + scale.pooled.sd * STANDARD_ABILITIES
    numbers = np.asarray(pd.to_numeric(np.ravel(theta), errors="coerce"), dtype=float)
    if not np.isfinite(numbers).all():
        raise OgiveError(f"theta is {theta!r:.60}. Give finite numbers.")
    return numbers
