"""Standard errors: the item's own noise, plus what it inherits from the groups and the guess.

For residuals with Jacobian J, weights W and sampling covariance V, the estimates have covariance
H⁻¹·JᵀWVWJ·H⁻¹, where H is JᵀWJ plus the priors' precision; for W = V⁻¹, H⁻¹ is used. Only the
blocks of H⁻¹ that belong to one curve or one sitting are worked out.
"""

from typing import NamedTuple

import numpy as np

from ogive.bank.model import BankParameters
from ogive.bank.moments import RowMoments
from ogive.bank.solver import WeakPriors
from ogive.bank.system import ChainRule, NormalEquations, inverse
from ogive.common.arrays import Floats

_EPSILON = 1e-3


class BankVariances(NamedTuple):
    curves: Floats
    """Curves × 3 × 3, of slope, intercept and guess. A guess that is held counts as exact."""
    groups: Floats
    """Sittings × (mean, log SD)."""
    guesses: Floats


def guess_covariance(
    moments: RowMoments, state: BankParameters, weights: Floats, system: NormalEquations
) -> Floats:
    """Of the estimated guesses. Chance skew in a sample's abilities looks much like guessing."""
    table, (directions, left) = moments.model.sittings, system.guess_profile
    spread = np.linalg.solve(left, directions)
    steps = np.array([system.chain.expand(vector) for vector in spread])
    changes = np.einsum("rbc,grc->grb", moments.jacobian, steps)
    influence = np.einsum("rab,grb->gra", weights, changes)
    of_answers = np.einsum("gra,rab,hrb->gh", influence, moments.noise, influence)
    on_rows = np.einsum("gra,rak->grk", influence, _shape_effects(moments, state))
    shape = np.add.reduceat(on_rows, table.starts[:-1], axis=1)
    of_priors = (spread * system.diagonal) @ spread.T
    return of_answers + of_priors + np.einsum("gsk,hsk->gh", shape, shape)


def _shape_effects(moments: RowMoments, state: BankParameters) -> Floats:
    """Rows × 2 × 3: what a sample's chance skew, kurtosis and fifth moment do to the statistics."""
    # Adding to the abilities the polynomial of degree k − 1 changes their moment of degree k.
    distortions = moments.grid.polynomials[:, 1:] / np.sqrt([3.0, 4.0, 5.0])
    reach = state.lines(moments.model)[:, :1] / np.sqrt(moments.model.sittings.n)[:, None]
    rise = moments.slopes[:, 1] * reach
    return np.stack([rise @ distortions, rise * moments.rest @ distortions], axis=1)


def variances(
    moments: RowMoments,
    state: BankParameters,
    prior: WeakPriors,
    weights: Floats | None,
    on_slope: Floats,
) -> BankVariances:
    """At a standardised state. `weights` is None for the inverse variances.

    `on_slope` is the information of the prior on the slopes.
    """
    model = moments.model
    shape = _shape_effects(moments, state)
    noise = moments.noise + shape @ shape.mT
    chain = ChainRule.at(model, state)
    used = np.linalg.inv(noise).astype(float) if weights is None else weights
    # The sampling of abilities is added at the end, so a sitting here is its very examinees.
    anchoring = _Anchoring(chain, state)

    def given_guesses(weights: Floats) -> tuple[NormalEquations, list[Floats]]:
        system = NormalEquations(chain, moments.information(weights), prior.diagonal(chain))
        inherited, groups = anchoring.variances(system)
        own = inverse(system.curve_information + on_slope[:, None, None] * np.diag([1.0, 0.0]))
        return system, [own + inherited, groups]

    system, parts = given_guesses(used)
    if weights is not None:
        # The sandwich H⁻¹MH⁻¹ is the rate at which (H + εM)⁻¹ falls.
        perturbed = given_guesses(weights + _EPSILON * weights @ noise @ weights)[1]
        parts = [
            (before - after) / _EPSILON for before, after in zip(parts, perturbed, strict=True)
        ]
    curves, groups = (a + b for a, b in zip(parts, anchoring.from_sampling(), strict=True))
    curves = np.pad(curves, [(0, 0), (0, 1), (0, 1)])
    if not model.n_classes:
        return BankVariances(curves, groups, np.zeros(0))
    covariance = guess_covariance(moments, state, used, system)
    for direction in np.linalg.cholesky(covariance).T @ system.guess_profile[0]:
        on_curves, on_groups = anchoring.restandardised(direction)
        on_guess = np.append(chain.split(direction)[2], 0.0)[model.row_class[model.home]]
        on_curves = np.column_stack([on_curves, on_guess])
        curves += on_curves[:, :, None] * on_curves[:, None, :]
        groups += on_groups**2
    return BankVariances(curves, groups, covariance.diagonal())


class _Anchoring:
    """Without anchors, an error in the groups' average mean or SD moves the whole scale."""

    def __init__(self, chain: ChainRule, state: BankParameters) -> None:
        self._chain, self._state = chain, state
        count = len(state.sd)
        share = 0.0 if chain.model.anchors else 1.0 / count
        # Sittings × (mean, log SD): their weights in the origin and in the unit.
        self._weights = share * np.column_stack([np.ones(count), state.sd])
        # How each parameter changes when the origin or the unit is off by 1.
        self._on_curves = state.slope[:, None, None] * np.array([[0.0, 1.0], [1.0, 0.0]])
        self._on_groups = np.tile(-np.eye(2), (count, 1, 1))
        self._on_groups[:, 0, 1] = -state.mean

    def _offsets(self, vector: Floats) -> Floats:
        return (self._chain.split(vector)[1][:, :2] * self._weights).sum(axis=0)

    def restandardised(self, vector: Floats) -> tuple[Floats, Floats]:
        (curves, groups, _), offsets = self._chain.split(vector), self._offsets(vector)
        return curves + self._on_curves @ offsets, groups[:, :2] + self._on_groups @ offsets

    def variances(self, system: NormalEquations) -> tuple[Floats, Floats]:
        """What the curves inherit from the sittings, and the sittings' own."""
        chain, (inherited, own, _) = self._chain, system.covariances()
        padded = np.column_stack([self._weights, np.zeros(len(self._weights))])
        solved = [system.solve(chain.vector(padded * unit)) for unit in np.eye(2, 3)]
        among = np.array([self._offsets(vector) for vector in solved])
        curves, groups = (np.stack([chain.split(v)[k][:, :2] for v in solved], -1) for k in (0, 1))
        return (
            inherited + _moved(self._on_curves, curves, among),
            (own[:, :2, :2] + _moved(self._on_groups, groups, among)).diagonal(axis1=1, axis2=2),
        )

    def from_sampling(self) -> tuple[Floats, Floats]:
        """A sample's mean and SD differ from its population's."""
        sd, n = self._state.sd, self._chain.model.sittings.sizes
        own = np.column_stack([sd**2 / n, 0.5 / n])
        among = np.diag((own * self._weights**2).sum(axis=0))
        groups = _moved(self._on_groups, (own * self._weights)[:, :, None] * np.eye(2), among)
        curves = _moved(self._on_curves, np.zeros_like(self._on_curves), among)
        return curves, own + groups.diagonal(axis1=1, axis2=2)


def _moved(loadings: Floats, with_offsets: Floats, among: Floats) -> Floats:
    """Var(x + loadings·offsets) − Var(x), from Cov(x, offsets) and Var(offsets)."""
    cross = (with_offsets + 0.5 * loadings @ among) @ loadings.mT
    return cross + cross.mT
