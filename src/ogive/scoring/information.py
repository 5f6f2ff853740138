"""Fisher information, and the standard error that follows from it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ogive.common.arrays import Floats
from ogive.errors import OgiveError, listing
from ogive.scale import Scale, as_scale

_NUDGE = 1e-5


def curve_slopes(scale: Scale, theta: Floats) -> tuple[Floats, Floats]:
    """The probabilities and their derivatives in θ, each entries × categories × abilities."""
    nudge = _NUDGE * scale.pooled.sd
    below, above = scale.probabilities(theta - nudge), scale.probabilities(theta + nudge)
    return (above + below) / 2.0, (above - below) / (2.0 * nudge)


def fisher_information(scale: Scale, theta: Floats) -> Floats:
    """Entries × abilities."""
    probabilities, slopes = curve_slopes(scale, theta)
    return (slopes**2 / (probabilities + 1e-300)).sum(axis=1)


def information(
    scale: Any,
    theta: ArrayLike | None = None,
    *,
    items: Iterable[str] | None = None,
    group: str | None = None,
) -> pd.DataFrame:
    """How precisely a test measures at each ability.

    The test is the whole Scale, or its `items`. `theta` defaults to 4 SDs either side of the mean.
    The columns are `theta`, the `expected_score`, the test's `information`, the conditional `se`,
    and the `reliability` that a test as precise as this everywhere would have.

        ogive.information(fit, [-1, 0, 1], items=["A1", "A2", "A3"])
    """
    form = one_form(scale, items, group)
    abilities = _abilities(form, theta)
    total = fisher_information(form, abilities).sum(axis=0)
    with np.errstate(divide="ignore"):
        return pd.DataFrame(
            {
                "theta": abilities,
                "expected_score": form.expected_scores(abilities).sum(axis=0),
                "information": total,
                "se": total**-0.5,
                "reliability": total / (total + form.pooled.sd**-2),
            }
        )


def item_information(
    scale: Any,
    theta: ArrayLike | None = None,
    *,
    items: Iterable[str] | None = None,
    group: str | None = None,
) -> pd.DataFrame:
    """As `information`, with a row for each `item` and `theta`."""
    form = one_form(scale, items, group)
    abilities = _abilities(form, theta)
    return pd.DataFrame(
        {
            "item": np.repeat(np.array(form.item_names, dtype=object), len(abilities)),
            "theta": np.tile(abilities, len(form.entries)),
            "expected_score": form.expected_scores(abilities).ravel(),
            "information": fisher_information(form, abilities).ravel(),
        }
    )


def one_form(scale: Any, items: Iterable[str] | None, group: str | None) -> Scale:
    """The Scale of a test that one person can take: one version of each item."""
    form = as_scale(scale)
    if items is not None or group is not None:
        form = form.select([items] if isinstance(items, str) else items, group)
    if freed := sorted({item.name for item in form.entries if item.group is not None}):
        raise OgiveError(
            f"The parameters of {listing(freed)} differ between groups. "
            f"Choose one with group=: {listing(form.group_names)}."
        )
    return form


def _abilities(scale: Scale, theta: ArrayLike | None) -> Floats:
    if theta is None:
        return scale.pooled.mean + scale.pooled.sd * np.arange(-40, 41) / 10
    numbers = np.asarray(pd.to_numeric(np.ravel(theta), errors="coerce"), dtype=float)
    if not np.isfinite(numbers).all():
        raise OgiveError(f"theta is {theta!r:.60}. Give finite numbers.")
    return numbers
