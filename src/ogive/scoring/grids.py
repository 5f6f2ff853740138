"""The abilities at which likelihoods are tabulated, chosen from the items and the priors.

Means over a posterior use the trapezoid rule on equally spaced nodes. For a normal curve of SD s
and a spacing h its error is about exp(−2π²s²/h²) (Trefethen and Weideman, 2014), so h = s will do.
Modes and draws use polynomials through the log-likelihood at nodes that follow the item curves.
"""

import math

import numpy as np

from ogive.common.arrays import Floats
from ogive.common.threads import thread_map
from ogive.engine.grid import Grid
from ogive.engine.interpolation import Interpolant
from ogive.engine.lanes import WIDTH
from ogive.models import ability
from ogive.models.family import Family
from ogive.scale import Group, Scale

_PROBE = np.sinh(np.linspace(-5.0, 5.0, 128))
_STANDARD = np.linspace(-6.0, 6.0, 601)
_NEGLIGIBLE_LOG = -14.0
_SAFE_LOG = -550.0
_MOST_NODES = 2048
# Their arrays stay in the cache, and are small enough for the allocator to reuse.
_ITEMS_AT_ONCE = 60

_MOST_HALVINGS = 7
# Curves are clipped far in their tails, and no spacing would follow that kink.
_RELEVANT_LOG = -25.0


def logs_of(probabilities: Floats) -> Floats:
    """With 0 for the categories that an item lacks."""
    return np.log(probabilities + (probabilities == 0.0))


def posterior_grid(scale: Scale, priors: Floats, longest: int, interpolate: bool = True) -> Grid:
    """A grid that holds and resolves the posterior of any `longest` answers."""
    centre, unit = _centre_and_unit(priors)
    theta = centre + unit * _PROBE
    prior, width = ability.log_density(priors, theta), _narrowest_feature(priors)
    runs = [
        (batch.family, batch.values[first : first + _ITEMS_AT_ONCE])
        for batch in scale.batches
        for first in range(0, len(batch.values), _ITEMS_AT_ONCE)
    ]

    def of_run(run: tuple[Family, Floats]) -> tuple[float, Floats]:
        slope, terms = _extremes(run[0].probabilities(run[1], theta), theta, longest)
        return slope, terms if longest < len(scale.entries) else terms.sum(axis=0, keepdims=True)

    found = thread_map(of_run, runs)
    steepness = max(own for own, _ in found) + 1e-9
    bounds = np.vstack([own for _, own in found])
    rise, fall, information, surprise = _largest(bounds, longest).sum(axis=0)

    # No pattern's log-likelihood climbs faster than the one made of the steepest answers.
    rise, fall = rise + np.diff(prior), fall - np.diff(prior)
    low, high = _last_that_matters(theta[::-1], fall[:, ::-1]), _last_that_matters(theta, rise)
    narrowest = (information.max() + width**-2) ** -0.5
    direct, sparse = min(narrowest, 1.4 / steepness), min(0.5 / steepness, 0.3 * width)

    underflows = (prior[:, 1:] - surprise).max(axis=1).min() < _SAFE_LOG
    interpolated = interpolate and bool(underflows or sparse > 1.5 * direct)
    vectors = math.ceil(((high - low) / (sparse if interpolated else direct) + 1) / WIDTH)
    return Grid(low, high, min(vectors * WIDTH, _MOST_NODES), interpolated)


def likelihood_nodes(scale: Scale, priors: Floats, tolerance: float = 3e-7) -> Interpolant:
    """Nodes that reach to where every curve is flat, as dense as the curves need at each place.

    An interval is halved until the logarithm of every curve is interpolated within `tolerance`.
    """
    centre, unit = _centre_and_unit(priors)
    ends = np.arcsinh(_reach(scale, centre, unit))
    nodes = centre + unit * np.sinh(np.linspace(-ends, ends, 2 * math.ceil(3.5 * ends) + 1))

    def curves(theta: Floats) -> Floats:
        items = logs_of(scale.conditional.probabilities(theta)).reshape(-1, len(theta))
        return np.vstack([items, ability.log_density(priors, theta)]).T

    values = curves(nodes)
    errors = np.full(len(nodes) - 1, np.inf)
    for _ in range(_MOST_HALVINGS):
        doubtful = np.flatnonzero(errors > tolerance)
        if not len(doubtful):
            break
        middles = (nodes[doubtful] + nodes[doubtful + 1]) / 2
        exact = curves(middles)
        missed = np.abs(Interpolant.on(nodes).halfway(values, doubtful) - exact)
        errors[doubtful] = missed.max(axis=1, where=exact > _RELEVANT_LOG, initial=0.0)
        split = errors[doubtful] > tolerance
        after = doubtful[split] + 1
        nodes = np.insert(nodes, after, middles[split])
        values = np.insert(values, after, exact[split], axis=0)
        errors = np.insert(errors, after, np.inf)
    return Interpolant.on(_padded(nodes, centre))


def population_nodes(group: Group) -> tuple[Floats, Floats]:
    """Abilities and a group's share at each, for its mean of a function of the item curves."""
    values, theta = np.array([group.values]), group.mean + group.sd * _PROBE
    logs = ability.log_density(values, theta)[0]
    low, high = theta[logs > logs.max() + _RELEVANT_LOG][[0, -1]]
    spacing = min(0.085 * group.sd, _narrowest_feature(values))
    nodes = np.linspace(low, high, min(math.ceil((high - low) / spacing), _MOST_NODES))
    return nodes, group.node_weights(nodes)


def _narrowest_feature(priors: Floats) -> float:
    """The SD of a normal curve as sharp as any prior's sharpest part, such as a steep side."""
    widths, shaped = priors[:, 1].copy(), priors[:, 2:].any(axis=1)
    if shaped.any():
        logs = ability.log_density(priors[shaped] * (0, 0, 1, 1) + (0, 1, 0, 0), _STANDARD)
        matters = (logs - logs.max(axis=1, keepdims=True) > _NEGLIGIBLE_LOG)[:, 1:-1]
        curvature = np.abs(np.diff(logs, 2)).max(axis=1, where=matters, initial=0.0)
        widths[shaped] *= np.minimum((_STANDARD[1] - _STANDARD[0]) / np.sqrt(curvature), 1.0)
    return float(widths.min())


def _centre_and_unit(priors: Floats) -> tuple[float, float]:
    means, sds = priors[:, 0], priors[:, 1]
    return float(means.mean()), math.sqrt(means.var() + np.square(sds).mean())


def _extremes(probabilities: Floats, theta: Floats, longest: int) -> tuple[float, Floats]:
    """The steepest curve's slope, and what bounds a person's log-likelihood in each interval.

    That is the largest rises, falls, information and −log P: up to `longest` × 4 × intervals.
    """
    logs, widths = logs_of(probabilities), np.diff(theta)
    changes, spans = np.diff(logs), np.ptp(probabilities, axis=2) + 1e-6
    steepness = 4.0 * ((np.abs(np.diff(probabilities)) / widths).max(axis=2) / spans).max()
    information = 4.0 * np.square(np.diff(np.sqrt(probabilities))).sum(axis=1) / widths**2
    terms = changes.max(axis=1), -changes.min(axis=1), information, -logs[..., 1:].min(axis=1)
    return steepness, _largest(np.stack(terms, axis=1).clip(min=0.0), longest)


def _largest(rows: Floats, count: int) -> Floats:
    """The `count` largest of the rows in each column."""
    return np.partition(rows, -count, axis=0)[-max(count, 1) :] if count < len(rows) else rows


def _last_that_matters(theta: Floats, climbs: Floats) -> float:
    """Where every posterior has died away, given the most that each can climb between nodes."""
    heights = np.cumsum(climbs, axis=1)
    drops = (heights - np.maximum.accumulate(heights, axis=1)).max(axis=0)
    last = np.flatnonzero(drops > _NEGLIGIBLE_LOG)[-1]
    return float(np.interp(-_NEGLIGIBLE_LOG, -drops[last : last + 2], theta[last + 1 : last + 3]))


def _reach(scale: Scale, centre: float, unit: float) -> float:
    """How many units from the centre every curve has come to its asymptote."""
    distances = 2.0 ** np.arange(4, 15)
    both_sides = scale.probabilities(centre + unit * np.append(-distances, distances))
    tails = both_sides.reshape(-1, 2, len(distances))
    flat = np.abs(tails - tails[..., -1:]).max(axis=(0, 1)) < 1e-10
    return float(distances[flat.argmax()])


def _padded(nodes: Floats, centre: float) -> Floats:
    """A whole number of vectors, by halving the intervals nearest the centre."""
    middles = (nodes[1:] + nodes[:-1]) / 2
    nearest = np.argsort(np.abs(middles - centre))[: -len(nodes) % WIDTH]
    return np.sort(np.append(nodes, middles[nearest]))
