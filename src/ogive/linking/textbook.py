"""The textbook methods of linking.

By the anchors' curves: Haebara's, and Stocking and Lord's. By their parameters: mean-mean,
mean-sigma and Haberman's regression.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ogive.common.arrays import Floats
from ogive.errors import OgiveError, listing
from ogive.linking.anchors import Pair, held_unit
from ogive.linking.constants import (
    Constants,
    PassageBatch,
    Passages,
    solved,
    solved_without,
    sums_by,
)
from ogive.models.logistic import Logistic
from ogive.scale import Group, Scale

_DIFFERENCE = 1e-6
_FARTHEST, _LARGEST_MOVE = 10, 3
_REMEDY = (
    "Link by their curves, as the default method does, or leave them out with exclude= (--exclude)."
)


def quadrature(group: Group) -> tuple[Floats, Floats]:
    return group.quadrature(5.0, 41)


class Match:
    """Least squares over the new Scale's population and, if `symmetric`, over the reference's.

    Haebara matches the curves of the categories `by_item`; Stocking and Lord the expected sums.
    The unknowns are where the new population's mean lands, in SDs of the reference's, and unless
    it is held, the logarithm of the unit.
    """

    def __init__(self, pair: Pair, by_item: bool, symmetric: bool = False) -> None:
        self.pair, self.by_item, self.held = pair, by_item, pair.held_unit()
        self.sides = []
        for scale in (pair.new, pair.reference)[: 1 + symmetric]:
            theta, weights = quadrature(scale.pooled)
            self.sides.append((theta, np.sqrt(weights), self._curves(scale, theta)))

    def constants(self, passages: Passages) -> Constants:
        """NaN where the search does not converge."""
        from scipy.optimize import least_squares

        def residuals(unknowns: Floats) -> Floats:
            gaps = self._gaps(unknowns)
            return gaps.ravel() if self.by_item else gaps.sum(axis=0)

        found = least_squares(residuals, self.start(), xtol=1e-11, ftol=1e-13, gtol=None)
        if not found.success:
            return Constants(np.nan, np.nan)
        left_out = found.x + self._left_out(found.x, passages)
        return Constants(*self.line(found.x), np.column_stack(self.line(left_out)))

    def line(self, unknowns: Floats) -> tuple[Any, Any]:
        """The unit and the origin, for one row of unknowns or for many."""
        landing, *log_unit = unknowns.T
        unit = np.exp(log_unit[0]) if log_unit else self.held + 0.0 * landing
        reference, new = self.pair.reference.pooled, self.pair.new.pooled
        return unit, reference.sd * landing - unit * new.mean

    def start(self) -> Floats:
        """From the medians of the parameters where there are any, or else from the populations."""
        reference, new = (scale.pooled for scale in self.pair)
        unit, landing = self.held or reference.sd / new.sd, reference.mean
        old_items, new_items = (scale.columns() for scale in self.pair)
        known = np.isfinite(old_items["difficulty"] + new_items["difficulty"])
        known &= np.abs(old_items["slope"] * new_items["slope"]) > 0
        if known.any():
            ratios = new_items["slope"][known] / old_items["slope"][known]
            unit = self.held or np.median(np.abs(ratios))
            gaps = old_items["difficulty"] - unit * (new_items["difficulty"] - new.mean)
            landing = np.median(gaps[known])
        return np.array([landing / reference.sd, np.log(unit)][: 1 if self.held else 2])

    def _curves(self, scale: Scale, theta: Floats) -> Floats:
        if not self.by_item:
            return scale.expected_scores(theta)[:, None]
        return scale.probabilities(theta)

    def _gaps(self, unknowns: Floats) -> Floats:
        """Anchors × weighted differences between the two Scales' curves."""
        unit, origin = self.line(unknowns)
        moves: list[Callable[[Floats], Floats]] = [
            lambda theta: unit * theta + origin,
            lambda theta: (theta - origin) / unit,
        ]
        gaps = [
            (self._curves(other, move(theta)) - own) * roots
            for (theta, roots, own), other, move in zip(self.sides, self.pair, moves, strict=False)
        ]
        return np.concatenate(gaps, axis=1).reshape(len(gaps[0]), -1)

    def _left_out(self, best: Floats, passages: Passages) -> Floats:
        """How the unknowns move when each passage is left out: one Gauss-Newton step."""
        gaps, names = self._gaps(best), self.pair.new.item_names
        beside = [self._gaps(best + step) for step in _DIFFERENCE * np.eye(len(best))]
        slopes = (np.stack(beside, axis=2) - gaps[..., None]) / _DIFFERENCE
        if not self.by_item:
            gaps, slopes = (passages.without_each(names, terms) for terms in (gaps, slopes))
        normal, side = slopes.mT @ slopes, np.einsum("ifu,if->iu", slopes, gaps)
        if self.by_item:
            normal, side = (passages.without_each(names, terms) for terms in (normal, side))
        return -solved(normal, side)


def haberman(scales: Sequence[Scale], passages: Passages) -> list[Constants]:
    """The constants of each Scale after the first, where all hold anchors only.

    Log slopes are regressed on items and Scales, and then the difficulties in the common unit.
    """
    rows = {name: row for row, name in enumerate({n: 0 for s in scales for n in s.item_names})}
    present = np.zeros((len(rows), len(scales)), bool)
    log_slopes, difficulties = np.zeros((2, *present.shape))
    for column, scale in enumerate(scales):
        own, columns = [rows[name] for name in scale.item_names], scale.columns()
        present[own, column] = True
        log_slopes[own, column] = np.log(np.abs(columns["slope"]))
        difficulties[own, column] = columns["difficulty"]

    held = [held_unit(scales[0].entries, scale.entries) for scale in scales]
    # With the items' effects taken out. The first Scale stays as it is.
    shares = present / present.sum(axis=1, keepdims=True)
    normal, of_slopes, of_difficulties = (
        (np.diag(cells.sum(axis=0)) - shares.T @ cells)[1:]
        for cells in (present, log_slopes, difficulties)
    )
    inverse = np.linalg.inv(normal[:, 1:])

    def regress(batch: PassageBatch, share: float = 1.0) -> Floats:
        """Passages × Scales × (unit, origin), with this share of each passage left out."""
        some, on, own, owners = batch
        lost = present[own][:, on, None] * (np.eye(on.sum()) - shares[own][:, None, on])
        lost = share * sums_by(owners, lost)[:, int(on[0]) :, int(on[0]) :]

        def effects(total: Floats, cells: Floats) -> Floats:
            gone = share * sums_by(owners, cells - shares[own] * cells.sum(axis=1, keepdims=True))
            found = solved_without(inverse, on[1:], lost, total - gone[:, 1:])
            return np.pad(found, ((0, 0), (1, 0)))

        units = np.tile(np.array(held, float), (len(some), 1))
        if None in held:
            units = np.exp(effects(of_slopes.sum(axis=1), log_slopes[own]))
        origins = -effects(units @ of_difficulties.T, difficulties[own] * units[owners])
        return np.stack([units, origins], axis=2)

    left_out = np.empty((passages.size, len(scales), 2))
    for batch in passages.in_batches(rows, present):
        left_out[batch.passages] = regress(batch)
    whole = regress(batch, share=0.0)[0]
    return [Constants(whole[k, 0], whole[k, 1], left_out[:, k]) for k in range(1, len(scales))]


def from_moments(pair: Pair, passages: Passages, by_spread: bool) -> Constants:
    """The origin from the mean locations; the unit from their SDs, or from the mean slopes."""
    # Row 0 is from all anchors, and each further row leaves a passage out.
    (slope, mean, sd), (new_slope, new_mean, new_sd) = (_moments(s, passages) for s in pair)
    with np.errstate(all="ignore"):
        estimated = sd / new_sd if by_spread else new_slope / slope
        unit = np.full(len(mean), pair.held_unit() or estimated)
        constants = np.column_stack([unit, mean - unit * new_mean])
    return Constants(constants[0, 0], constants[0, 1], constants[1:])


def _locations(scale: Scale) -> Floats:
    """Items × their steps, or else their difficulty, and NaN."""
    columns = scale.columns()
    steps = np.column_stack([columns["difficulty"], *(columns[n] for n in columns if "step" in n)])
    steps[~np.isnan(steps[:, 1:]).all(axis=1), 0] = np.nan
    return steps


def _moments(scale: Scale, passages: Passages) -> tuple[Floats, Floats, Floats]:
    """The sum of slopes, and the mean and SD of locations."""
    steps = _locations(scale)
    powers = [np.isfinite(steps).sum(axis=1), np.nansum(steps, 1), np.nansum(steps**2, 1)]
    own = np.column_stack([scale.columns()["slope"], *powers])
    slope, count, first, second = np.vstack(
        [own.sum(axis=0), passages.without_each(scale.item_names, own)]
    ).T
    with np.errstate(all="ignore"):
        mean = first / count
        variance = second / count - mean**2
    return slope, mean, np.sqrt(np.where(variance > 1e-12 * (1 + mean**2), variance, np.nan))


def check_comparable(scales: Sequence[Scale]) -> None:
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
            f"every Scale. {_REMEDY}"
        )


def check_determined(linked: Sequence[Scale], by_step: bool) -> None:
    """One wild location, of a flat item or an unused category, would decide a mean or an SD.

    The Scales are on one metric by their curves.
    """
    sd = max(scale.pooled.sd for scale in linked)
    earliest: dict[str, Floats] = {}
    wild: dict[str, None] = {}
    for scale in linked:
        locations = _locations(scale) if by_step else scale.columns()["difficulty"][:, None]
        for name, row in zip(scale.item_names, locations, strict=True):
            own = row[~np.isnan(row)]
            far, moved = np.abs([own - scale.pooled.mean, own - earliest.setdefault(name, own)])
            if far.max() > _FARTHEST * sd or moved.max() > _LARGEST_MOVE * sd:
                wild[name] = None
    if wild:
        raise OgiveError(
            f"The anchors {listing(wild)} have a difficulty or step more than {_FARTHEST} SDs from "
            f"the mean, or {_LARGEST_MOVE} from its earlier value, as a flat item or an unused "
            f"category has. It would decide this method's link. {_REMEDY}"
        )
