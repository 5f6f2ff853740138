"""The course of a calibration: start, fit, set odd rows apart, fit again, shrink."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ogive.bank.constraints import AnchorItems, Guesses
from ogive.bank.model import HELD, BankModel, BankParameters, D
from ogive.bank.moments import NormalNodes, Quadratic, RowMoments, on_pairs, on_rows, paper_weights
from ogive.bank.residuals import RowResiduals, residuals, worst_misfits
from ogive.bank.shrinkage import shrink
from ogive.bank.sittings import BandOrder, Sittings
from ogive.bank.solver import WeakPriors, minimise
from ogive.bank.starts import linked, urry_lines
from ogive.bank.system import ChainRule, NormalEquations
from ogive.bank.uncertainty import BankVariances, guess_covariance, variances
from ogive.common.arrays import Floats, Integers, Mask

# A guess with a larger standard error is known worse than by common sense.
_LARGEST_GUESS_ERROR = 0.12
# Groups differ when their squared gaps are this many times what chance gives to samples of their
# size. Past some size, rounding and flaws of the model make larger gaps than chance does.
_LEAST_CONTRAST, _LARGEST_TRUSTED_SAMPLE = 8.0, 6_400
# Weak priors on a sitting's mean (in SDs), log SD and speed. They steady thin links.
_GROUP_SPREADS = np.array([2.0, 0.5, 1.0])
_GUESS_SPREAD = 0.1
# The paper has no priors. This much of them only chooses among equal minima.
_ALL_BUT_FLAT = 1e-4
_MOST_ROUNDS = 25


class BankEstimator(NamedTuple):
    description: str
    objective: Callable[[RowMoments, Floats], Quadratic] | None
    """Of the moments and the rows' weights. None stops at the starting values."""
    adaptive: bool = False
    """Weighs by inverse variances, sets misfits apart and shrinks the slopes."""
    needs_pairs: bool = False
    steepest: float = 3.0 * D
    """Unshrunk, a few slopes of a small sample run away. The paper's a stops at 3."""


ESTIMATORS = {
    "weighted": BankEstimator(
        "variance-weighted, with shrunk slopes", on_rows, adaptive=True, steepest=8.0
    ),
    "paper": BankEstimator("De Gruijter's Eq. 12", on_rows),
    "covariances": BankEstimator(
        "De Gruijter's Eq. 10", lambda at, _: on_pairs(at, False), needs_pairs=True
    ),
    "products": BankEstimator(
        "De Gruijter's Eq. 6", lambda at, _: on_pairs(at, True), needs_pairs=True
    ),
    "urry": BankEstimator("Urry's approximations, linked", None),
}


class BankEstimation:
    """Holds the work in progress; `run` completes it."""

    residuals: RowResiduals
    moments: RowMoments

    def __init__(
        self,
        table: Sittings,
        anchors: AnchorItems,
        guesses: Guesses,
        estimator: BankEstimator,
        grid: NormalNodes,
    ) -> None:
        self.table, self.anchors, self.guesses = table, anchors, guesses
        self.estimator, self.grid = estimator, grid
        self.converged, self.settled, self.cost = True, True, np.nan
        left_out = table.omitted | table.speeded
        known = (table.by_item(table.varies & ~left_out) > 0) | anchors.mask
        self._left_out = left_out | ~known[table.item]
        self._links = BandOrder.through(table, ~self._left_out & ~anchors.mask[table.item])
        self.misfits = np.zeros(len(table.p), bool)
        self.below = self._below_guess()
        self.model = replace(self._model(), item_class=np.full(len(known), HELD))
        self.model.refuse_separate_sets()
        self.state = linked(self.model, urry_lines(table, self._row_guess()), anchors.reference)
        self._centre = np.append(self.state.groups[:, :2].mean(axis=0), 0.0)
        self._likely_guesses = guesses.values
        self._latest: tuple[BankParameters, RowMoments] | None = None

    def run(self, keep_misfits: bool) -> "BankEstimation":
        if self.estimator.objective is None:
            self.guesses = self.guesses.holding_all_but(np.zeros(0, int))
            self._examine()
            return self
        self._fit(tolerance=0.1)
        self.guesses = self.guesses.holding_all_but(self._identified())
        for left in reversed(range(_MOST_ROUNDS)):
            self._rebuild_model()
            self._fit(tolerance=1e-6)
            self._examine()
            revised = self._revised(self.estimator.adaptive and not keep_misfits)
            if revised is None or not left:
                self.settled = revised is None
                break
            self.below, self.misfits = revised
        # This leaves each row's line, and so the moments, as they are.
        self.state = self.state.standardised(self.model)
        self._on_slope = np.zeros(len(self.model.home))
        if self.estimator.adaptive and self.model.in_bank.any():
            solution, self._on_slope = shrink(
                self.model, self.state, self._moments_at, self._prior()
            )
            self.state, self.converged = solution.state, self.converged and solution.converged
            self.moments = self._moments_at(self.state)
        return self

    def variances(self) -> BankVariances | None:
        if self.estimator.objective is None:
            return None
        weights = None if self.estimator.adaptive else paper_weights(self.table)
        return variances(self.moments, self.state, self._prior(), weights, self._on_slope)

    def classes(self) -> tuple[Integers, Integers]:
        """As `Guesses.estimated`."""
        kept = self.table.by_item(~self._left_out & ~self.misfits) > 0
        return self.guesses.estimated(kept & ~self.anchors.mask & ~self.below)

    def _moments_at(self, state: BankParameters) -> RowMoments:
        """Each stage starts where the last one ended. A new model always has a new state."""
        if self._latest is None or self._latest[0] is not state:
            self._latest = state, RowMoments.at(self.model, state, self.grid)
        return self._latest[1]

    def _prior(self, flat: bool = False) -> WeakPriors:
        strength = 1.0 if self.estimator.adaptive and not flat else _ALL_BUT_FLAT
        spreads = _GROUP_SPREADS * [np.exp(self._centre[1]), 1.0, 1.0]
        precision = np.tile([strength, strength, 1.0] / spreads**2, (len(self.table.names), 1))
        guesses = self._likely_guesses[self.classes()[0]][: self.model.n_classes]
        return WeakPriors(self._centre, precision, guesses, strength / _GUESS_SPREAD**2)

    def _model(self) -> BankModel:
        apart = self._left_out | self.misfits
        steepest = self.estimator.steepest
        return BankModel(
            self.table, apart, self.anchors.batches, self.classes()[1], steepest, self._links
        )

    def _below_guess(self) -> Mask:
        """Items that fewer pass than by guessing, beyond doubt. They would drag the guess down."""
        table, guess = self.table, self.guesses.values[self.guesses.of_item]
        n = table.n * ~(self._left_out | self.misfits)
        answers, right = table.by_item(n), table.by_item(n * table.p)
        doubt = 2.5 * np.sqrt(answers * guess * (1.0 - guess))
        return (right < answers * guess - doubt) & ~self.anchors.mask

    def _row_guess(self) -> Floats:
        of_items = np.where(self.below, 0.0, self.guesses.values[self.guesses.of_item])
        guess = of_items[self.table.item]
        own = self.model.apart | self.model.anchored
        return np.where(own, np.minimum(guess, self.table.p / 2.0), guess)

    def _rebuild_model(self) -> None:
        """Follow the latest decisions; a row that they change starts afresh."""
        before, lines = self.model, self.state.lines(self.model)
        self.model = self._model()
        guess = self._row_guess()
        changed = (before.apart != self.model.apart) | (lines[:, 2] != guess) & ~before.apart
        lines[changed] = urry_lines(self.table, guess)[changed]
        home = self.model.within_limits(lines[self.model.home])
        self.state = BankParameters.from_lines(self.model, home, self.state.groups)

    def _fit(self, tolerance: float) -> None:
        model, objective = self.model, self.estimator.objective
        assert objective is not None
        weights = paper_weights(self.table)
        if self.estimator.adaptive:
            weights = self._moments_at(self.state).precision
        self.state, self.cost, self.converged = minimise(
            model,
            self.state,
            lambda state: objective(self._moments_at(state), weights),
            self._prior(),
            tolerance=tolerance,
        )
        if model.n_classes:
            self.guesses = self.guesses.updated(self.classes()[0], self.state.guesses(model))

    def _identified(self) -> Integers:
        """The classes whose guess the differences between the groups determine."""
        classes, model = self.classes()[0], self._model()
        if not (differ := _contrasts(model, self.state) > _LEAST_CONTRAST).any():
            return classes[differ]
        moments = RowMoments.at(model, self.state, self.grid)
        chain = ChainRule.at(model, self.state)
        diagonal = chain.vector(self._prior(flat=True).precision, _ALL_BUT_FLAT)
        system = NormalEquations(chain, moments.information(moments.precision), diagonal)
        variance = guess_covariance(moments, self.state, moments.precision, system).diagonal()
        return classes[differ & (variance < _LARGEST_GUESS_ERROR**2)]

    def _examine(self) -> None:
        self.moments = self._moments_at(self.state)
        self.residuals = residuals(self.moments, self.state, self._prior(), self.anchors.sizes)

    def _revised(self, set_apart: bool) -> tuple[Mask, Mask] | None:
        """New values of `below` and `misfits`, if there is cause to fit again."""
        # Under the wrong guess, a sound row can look like a misfit.
        if ((below := self._below_guess()) != self.below).any():
            return below, self.misfits
        worst = worst_misfits(self.model, self.residuals) & set_apart
        without = replace(self.model, apart=self.model.apart | worst)
        if not worst.any() or len(without.separate_sets()) > 1:
            return None
        return below, self.misfits | worst


def _contrasts(model: BankModel, state: BankParameters) -> Floats:
    """For each estimated guess, a mean square between the groups that took the same items."""
    table, curve, free = model.sittings, model.curve, model.row_class != HELD
    n, squares = np.minimum(table.n, _LARGEST_TRUSTED_SAMPLE), np.zeros(len(curve))
    # Links tell SDs apart less well than means.
    for values in (state.mean / state.sd.mean(), 0.7 * state.groups[:, 1]):
        centre = np.bincount(curve, n * values[table.sitting]) / np.bincount(curve, n)
        squares += n * (values[table.sitting] - centre[curve]) ** 2
    freedom = 1.0 - 1.0 / np.bincount(curve)[curve]
    total, count = (np.bincount(model.row_class[free], x[free]) for x in (squares, freedom))
    return total / np.maximum(count, 1.0)
