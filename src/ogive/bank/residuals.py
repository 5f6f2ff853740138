"""Each row against what its item's other sittings lead one to expect."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ogive.bank.correlations import correlations, totals
from ogive.bank.design import Design, State
from ogive.bank.moments import Moments
from ogive.bank.solver import Prior
from ogive.bank.system import Chain, System
from ogive.common.arrays import Floats, Mask

# The chance that a bank without faults gets any flag.
_FALSE_ALARM = 0.05
# With many examinees every model misfits, so a difference must also be this large, in p or in r.
_MATTERS = np.array([0.05, 0.10])


class Residuals(NamedTuple):
    z: Floats
    """Rows × (p, r): observed less expected, in standard errors. NaN with nothing to compare."""
    chi_square: Floats
    misfit: Mask


def on_bank_curves(moments: Moments, state: State) -> Moments:
    """The moments again, with the rows that were set apart on their items' curves, if any."""
    design, table = moments.design, moments.design.sittings
    rejoining = design.apart & (design.anchor_items | (design.item_curve >= 0))[table.item]
    if not rejoining.any():
        return moments
    whole = replace(design, apart=design.apart & ~rejoining)
    source = np.where(
        whole.in_bank, design.item_curve[table.item[whole.home]], design.curve[whole.home]
    )
    anchored = whole.anchored[whole.home]
    slope = np.where(anchored, 1.0, state.slope[source])
    state = State(slope, state.intercept[source] * ~anchored, state.guess[source], state.groups)
    joined = Moments.at(whole, state, moments.grid)
    # The totals stay as they were observed, with the odd rows in them.
    joined.fitted[:, 1] = (joined.centred * moments.rest) @ moments.grid.weights
    return joined


def residuals(moments: Moments, state: State, prior: Prior, anchor_sizes: Floats) -> Residuals:
    """`anchor_sizes` holds, for each item, the answers behind an anchor's own estimate."""
    table, kept = moments.design.sittings, ~moments.design.apart
    chain = Chain.at(moments.design, state)
    system = System(chain, moments.information(moments.precision), prior.diagonal(chain))
    left, covariance = _without_own_row(moments, system)
    expected = on_bank_curves(moments, state)
    anchored, (p, rest) = expected.design.anchored, expected.fitted.T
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
    return Residuals(np.where(compared[:, None], difference / error, np.nan), chi_square, misfit)


def _without_own_row(moments: Moments, system: System) -> tuple[Floats, Floats]:
    """Each row's residuals, and their covariance, had the fit been made without that row.

    With few links a sitting's mean and SD bend to a bad row, and hide it from plain residuals.
    """
    chain, (inherited, of_sittings, shared) = system.chain, system.covariances()
    pull = np.einsum("rac,rab,rb->rc", moments.jacobian, moments.precision, moments.residuals)
    step = chain.expand(system.solve(chain.collect(pull)))
    least = moments.residuals - np.einsum("rac,rc->ra", moments.jacobian, step)
    design, links = moments.design, moments.jacobian @ chain.derivatives[:, :, :-1]
    of_curve, of_sitting = (
        (system.curve_inverse + inherited)[design.curve],
        of_sittings[design.sittings.sitting],
    )
    joint = np.block([[of_curve, shared], [shared.transpose(0, 2, 1), of_sitting]])
    # Where a row is fitted whatever it holds, only rounding would be left to divide by.
    absorbed = 0.98 * links @ joint @ links.transpose(0, 2, 1)
    gain = moments.noise @ np.linalg.inv(moments.noise - absorbed)
    return np.einsum("rab,rb->ra", gain, least), gain @ moments.noise


def worst_misfits(design: Design, found: Residuals) -> Mask:
    """The rows to set apart next. A bad row makes its neighbours look bad, so they must wait."""
    table, (rows, starts) = design.sittings, design.curve_rows
    links = np.bincount(table.sitting, (np.diff(starts)[design.curve] > 1) | design.anchored)
    # Of two links that disagree, nothing tells which is right.
    strain = found.chi_square * (found.misfit & ~design.apart & (links[table.sitting] > 2))
    candidates = np.flatnonzero(strain > strain.max() / 2.0)
    r = np.nan_to_num(
        correlations(table.p, table.p * (1 - table.p), table.rest, "rir", table.starts)
    )
    chosen, touched = np.zeros(len(rows), bool), np.zeros(len(table.names), bool)
    for row in candidates[np.argsort(-strain[candidates])]:
        rivals = rows[starts[design.curve[row]] : starts[design.curve[row] + 1]]
        if not touched[table.sitting[rivals]].any():
            touched[table.sitting[rivals]] = True
            # Between two sittings, the lower correlation is the mark of a leak or a wrong key.
            chosen[rivals[r[rivals].argmin()] if len(rivals) == 2 else row] = True
    return chosen
