"""Linking by the anchors' curves: Haebara's method, and Stocking and Lord's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ogive.common.arrays import Floats
from ogive.linking.anchors import Pair
from ogive.linking.constants import Constants, Passages, solved
from ogive.scale import Group, Scale

_DIFFERENCE = 1e-6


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
