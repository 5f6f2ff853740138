"""Linking by the anchors' parameters: mean-mean, mean-sigma and Haberman's regression."""

from collections.abc import Sequence

import numpy as np

from ogive.common.arrays import Floats, Mask
from ogive.errors import OgiveError, listing
from ogive.linking.anchors import Pair, held_unit
from ogive.linking.constants import Constants, solved
from ogive.models.logistic import Logistic
from ogive.scale import Scale


def mean_mean(pair: Pair) -> Constants:
    """The unit from the mean slopes, and the origin from the mean locations."""
    return _from_moments(pair, by_spread=False)


def mean_sigma(pair: Pair) -> Constants:
    """The unit from the SDs of the locations, and the origin from their means."""
    return _from_moments(pair, by_spread=True)


def haberman(scales: Sequence[Scale]) -> list[Constants]:
    """The constants of each Scale after the first, where all hold anchors only.

    Log slopes are regressed on items and Scales, and then the difficulties in the common unit.
    """
    _check_comparable(scales)
    rows = {name: row for row, name in enumerate({n: 0 for s in scales for n in s.item_names})}
    present = np.zeros((len(rows), len(scales)), bool)
    log_slopes, difficulties = np.zeros((2, *present.shape))
    for column, scale in enumerate(scales):
        own, columns = [rows[name] for name in scale.item_names], scale.columns()
        present[own, column] = True
        log_slopes[own, column] = np.log(np.abs(columns["slope"]))
        difficulties[own, column] = columns["difficulty"]

    held = [held_unit(scales[0].entries, scale.entries) for scale in scales]
    total = _normal_equations(present, log_slopes, difficulties)
    whole = _regress(total, held)
    left_out = np.empty((len(rows), *whole.shape))
    for row in range(len(rows)):
        own_part = _normal_equations(present[[row]], log_slopes[[row]], difficulties[[row]])
        left_out[row] = _regress(total - own_part, held)
    return [Constants(whole[k, 0], whole[k, 1], left_out[:, k]) for k in range(1, len(scales))]


def _from_moments(pair: Pair, by_spread: bool) -> Constants:
    _check_comparable(pair)
    # Row 0 is from all anchors, and each further row leaves one out.
    (slope, mean, sd), (new_slope, new_mean, new_sd) = map(_moments, pair)
    with np.errstate(all="ignore"):
        estimated = sd / new_sd if by_spread else new_slope / slope
        unit = np.full(len(mean), pair.held_unit() or estimated)
        constants = np.column_stack([unit, mean - unit * new_mean])
    return Constants(constants[0, 0], constants[0, 1], constants[1:])


def _moments(scale: Scale) -> tuple[Floats, Floats, Floats]:
    """The sum of slopes, and the mean and SD of locations. Every step is a location."""
    columns = scale.columns()
    steps = np.column_stack([columns["difficulty"], *(columns[n] for n in columns if "step" in n)])
    steps[~np.isnan(steps[:, 1:]).all(axis=1), 0] = np.nan
    powers = [np.isfinite(steps).sum(axis=1), np.nansum(steps, 1), np.nansum(steps**2, 1)]
    own = np.column_stack([columns["slope"], *powers])
    slope, count, first, second = (own.sum(axis=0) - np.vstack([np.zeros(4), own])).T
    with np.errstate(all="ignore"):
        mean = first / count
        variance = second / count - mean**2
    return slope, mean, np.sqrt(np.where(variance > 1e-12 * (1 + mean**2), variance, np.nan))


def _normal_equations(present: Mask, log_slopes: Floats, difficulties: Floats) -> Floats:
    """With the items' effects taken out: three matrices of Scales × Scales.

    The first is the left-hand side. The others give the right-hand sides when multiplied by ones
    and by the units.
    """
    shares = present / present.sum(axis=1, keepdims=True)
    tables = (present.astype(float), log_slopes, difficulties)
    return np.array([np.diag(cells.sum(axis=0)) - shares.T @ cells for cells in tables])


def _regress(equations: Floats, held: Sequence[float | None]) -> Floats:
    """Scales × (unit, origin). The first Scale stays as it is."""
    normal, of_slopes, of_difficulties = equations[:, 1:]
    if None in held:
        units = np.exp(np.append(0.0, solved(normal[:, 1:], of_slopes.sum(axis=1))))
    else:
        units = np.array(held)
    origins = np.append(0.0, -solved(normal[:, 1:], of_difficulties @ units))
    return np.column_stack([units, origins])


def _check_comparable(scales: Sequence[Scale]) -> None:
    """Each anchor needs one kind of curve and one sign of slope on all Scales."""
    kinds: dict[str, set[tuple[type, bool] | None]] = {}
    for scale in scales:
        for item, slope in zip(scale.entries, scale.columns()["slope"], strict=True):
            form = Logistic if isinstance(item.family, Logistic) else type(item.family)
            usable = abs(slope) > 0 and "unit" not in item.family.constants
            kinds.setdefault(item.name, set()).add((form, slope > 0) if usable else None)
    if unlike := [name for name, own in kinds.items() if len(own) > 1 or None in own]:
        raise OgiveError(
            f"The anchors {listing(unlike)} have no slope and difficulty that mean the same on "
            "every Scale. Link by their curves (stocking-lord or haebara), or leave them out "
            "with exclude= (--exclude)."
        )
