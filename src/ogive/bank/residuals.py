"""Each row against what its item's other sittings lead one to expect.

These are the deleted residuals of weighted least squares. A row with residuals e, covariance V and
Jacobian J would have had V·(V − J·H⁻¹·Jᵀ)⁻¹·e, had it been left out; H is the fit's information.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ogive.bank.correlations import totals
from ogive.bank.model import BankModel, BankParameters
from ogive.bank.moments import RowMoments
from ogive.bank.solver import WeakPriors
from ogive.bank.system import ChainRule, NormalEquations
from ogive.common.arrays import Floats, Mask

# The chance that a bank without faults gets any flag.
_FALSE_ALARM = 0.05
# With many examinees every model misfits, so a difference must also be this large, in p or in r.
_MATTERS = np.array([0.05, 0.10])


class RowResiduals(NamedTuple):
    z: Floats
    """Rows × (p, r): observed less expected, in standard errors. NaN with nothing to compare."""
    chi_square: Floats
    misfit: Mask


def on_bank_curves(moments: RowMoments, state: BankParameters) -> RowMoments:
    """The moments again, with the rows that were set apart on their items' curves, if any."""
    model, table = moments.model, moments.model.sittings
    rejoining = model.apart & (model.anchor_items | (model.item_curve >= 0))[table.item]
    if not rejoining.any():
        return moments
    whole = replace(model, apart=model.apart & ~rejoining)
    home, anchored = whole.home, whole.anchored[whole.home]
    source = np.where(whole.in_bank, model.item_curve[table.item[home]], model.curve[home])
    line = np.where(anchored, 1.0, state.slope[source]), state.intercept[source] * ~anchored
    state = BankParameters(*line, state.guess[source], state.groups)
    joined = RowMoments.at(whole, state, moments.grid)
    # The totals stay as they were observed, with the odd rows in them.
    joined.fitted[:, 1] = (joined.centred * moments.rest) @ moments.grid.weights
    return joined


def residuals(
    moments: RowMoments, state: BankParameters, prior: WeakPriors, anchor_sizes: Floats
) -> RowResiduals:
    """`anchor_sizes` holds, for each item, the answers behind an anchor's own estimate."""
    table, kept = moments.model.sittings, ~moments.model.apart
    chain = ChainRule.at(moments.model, state)
    system = NormalEquations(chain, moments.information(moments.precision), prior.diagonal(chain))
    left, covariance = _without_own_row(moments, system)
    expected = on_bank_curves(moments, state)
    anchored, (p, rest) = expected.model.anchored, expected.fitted.T
    if not kept.all():
        # A row that is set apart meets an estimate that is about as noisy as its other rows.
        others = table.by_item(table.n * kept)[table.item]
        inflation = 1.0 + ~anchored * table.n / np.maximum(others, 1.0)
        left[~kept] = expected.residuals[~kept]
        covariance[~kept] = (expected.noise * inflation[:, None, None])[~kept]
    covariance *= 1.0 + (anchored * table.n / anchor_sizes[table.item])[:, None, None]

    variance = np.maximum(p * (1.0 - p), 0.01)
    # To first order, r is this combination of the two statistics.
    to_p_and_r = np.tile(np.eye(2), (len(p), 1, 1))
    to_p_and_r[:, 1, 0] = rest * (p - 0.5) / variance
    to_p_and_r[:, 1] /= np.sqrt(variance * totals(variance + table.rest, table.starts))[:, None]
    difference = -np.einsum("rab,rb->ra", to_p_and_r, left)
    error = np.sqrt(np.einsum("rab,rab->ra", to_p_and_r @ covariance, to_p_and_r))

    compared = anchored | (table.by_item(kept)[table.item] > kept)
    chi_square = compared * (left * np.linalg.solve(covariance, left[:, :, None])[:, :, 0]).sum(1)
    unlikely = chi_square > 2.0 * np.log(max(compared.sum(), 50) / _FALSE_ALARM)
    misfit = unlikely & (np.abs(difference) > _MATTERS).any(axis=1)
    return RowResiduals(np.where(compared[:, None], difference / error, np.nan), chi_square, misfit)


def _without_own_row(moments: RowMoments, system: NormalEquations) -> tuple[Floats, Floats]:
    """Each row's residuals, and their covariance, had the fit been made without that row.

    With few links a sitting's mean and SD follow a bad row, and hide it from plain residuals.
    """
    chain, (inherited, of_sittings, shared) = system.chain, system.covariances()
    pull = np.einsum("rac,rab,rb->rc", moments.jacobian, moments.precision, moments.residuals)
    step = chain.expand(system.solve(chain.collect(pull)))
    least = moments.residuals - np.einsum("rac,rc->ra", moments.jacobian, step)
    model, links = moments.model, moments.jacobian @ chain.derivatives[:, :, :-1]
    of_curve = (system.curve_inverse + inherited)[model.curve]
    joint = np.block([[of_curve, shared], [shared.mT, of_sittings[model.sittings.sitting]]])
    # Where a row is fitted whatever it holds, only rounding would be left to divide by.
    absorbed = 0.98 * links @ joint @ links.mT
    gain = moments.noise @ np.linalg.inv(moments.noise - absorbed)
    return np.einsum("rab,rb->ra", gain, least), gain @ moments.noise


def worst_misfits(model: BankModel, found: RowResiduals) -> Mask:
    """The rows to set apart next. A bad row makes its neighbours look bad, so they must wait."""
    table, (rows, starts) = model.sittings, model.curve_rows
    links = np.bincount(table.sitting, (np.diff(starts)[model.curve] > 1) | model.anchored)
    # Of two links that disagree, nothing tells which is right.
    chi_square = found.chi_square * (found.misfit & ~model.apart & (links[table.sitting] > 2))
    candidates = np.flatnonzero(chi_square > chi_square.max() / 2.0)
    r = np.nan_to_num(table.correlations(table.p, table.rest, "rir"))
    chosen, touched = np.zeros(len(rows), bool), np.zeros(len(table.names), bool)
    for row in candidates[np.argsort(-chi_square[candidates])]:
        same_item = rows[starts[model.curve[row]] : starts[model.curve[row] + 1]]
        if not touched[table.sitting[same_item]].any():
            touched[table.sitting[same_item]] = True
            # Between two sittings, the lower correlation is the mark of a leak or a wrong key.
            chosen[same_item[r[same_item].argmin()] if len(same_item) == 2 else row] = True
    return chosen
