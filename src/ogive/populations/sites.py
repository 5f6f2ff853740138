"""Each person's likelihood on each subscale, and the normal curve that stands in for it.

Expectation propagation (Minka, 2001) replaces a likelihood by a site exp(νθ − τθ²/2). The site is
chosen so that, beside all else that is known of θ (the cavity), it gives the same mean and variance
as the likelihood does. Every integral has one dimension, however many subscales there are.

Persons are the last axis of every array, so that small matrices are worked on side by side.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive.common.arrays import Floats
from ogive.scoring.grids import posterior_grid
from ogive.scoring.likelihoods import Likelihoods

_REACH, _WIDEST_SPACING = 9.0, 0.25
_CELLS_IN_CACHE = 2**16
_MOST_PROPOSALS, _AT_ONCE = 17, 2**13


class Sites(NamedTuple):
    """Subscales × persons."""

    precision: Floats
    shift: Floats
    excess: Floats
    """Guessing can make a posterior wider than its cavity, which no site with τ ≥ 0 follows.
    This is the variance that is lacking, over the square of the variance that is there."""

    def covariances(self, prior: Floats) -> Floats:
        """(Σ⁻¹ + diag τ)⁻¹ for each person, by taking in one site at a time."""
        found = np.repeat(prior[..., None], self.shift.shape[1], axis=2)
        for k, precision in enumerate(self.precision):
            found -= found[k, :, None] * (found[k] * (precision / (1 + precision * found[k, k])))
        return found


class LikelihoodTables(NamedTuple):
    nodes: Floats
    logs: NDArray[np.float32]
    """Subscales × nodes × persons, in single precision, with 0 at each person's peak."""

    @classmethod
    def of(cls, subscales: Sequence[Likelihoods], mean: float, sd: float) -> "LikelihoodTables":
        """On nodes that resolve the sharpest likelihood, far around a population."""
        prior = np.array([[mean, sd, 0.0, 0.0]])
        grids = (posterior_grid(own.scale, prior, own.longest, False) for own in subscales)
        spacing = min(_WIDEST_SPACING * sd, *(grid.spacing for grid in grids))
        nodes = mean + _REACH * sd * np.linspace(-1, 1, 8 * math.ceil(_REACH * sd / spacing / 4))
        logs = np.empty((len(subscales), len(nodes), subscales[0].data.n_persons), np.float32)
        for table, own in zip(logs, subscales, strict=True):
            found = own.log_table(nodes)
            table[:] = (found - found.max(axis=1, keepdims=True)).T
        return cls(nodes, logs)

    def sites(self, means: Floats, variances: Floats) -> Sites:
        """For cavities of these moments. A site hardly depends on its cavity, so one that is too
        narrow for the nodes is widened."""
        variances = variances.clip((self.nodes[1] - self.nodes[0]) ** 2)
        centre, size = self.nodes.mean(), _CELLS_IN_CACHE // len(self.nodes) + 1
        powers = ((self.nodes - centre) ** np.arange(3)[:, None]).astype(np.float32)
        offsets, sums = means - centre, np.empty((len(means), 3, means.shape[1]))
        cavities = np.stack([offsets / variances, -0.5 / variances], axis=1).astype(np.float32)
        for k, logs in enumerate(self.logs):
            for start in range(0, means.shape[1], size):
                rows = slice(start, start + size)
                density = powers[1:].T @ cavities[k, :, rows]
                density += logs[:, rows]
                density -= density.max(axis=0)
                # Arithmetic on numbers near the least that a float holds is slow.
                np.exp(np.maximum(density, -60, out=density), out=density)
                sums[k, :, rows] = powers @ density
        first = sums[:, 1] / sums[:, 0]
        spread = (sums[:, 2] / sums[:, 0] - first**2).clip((self.nodes[1] - self.nodes[0]) ** 2 / 4)
        precision = (1 / spread - 1 / variances).clip(0.0)
        shift = (first + centre) * (precision + 1 / variances) - means / variances
        return Sites(precision, shift, (spread - variances).clip(0.0) / variances**2)

    def at(self, theta: Floats) -> Floats:
        """The log-likelihood of all subscales, by parabolas through the three nearest nodes."""
        count, size, persons = self.logs.shape
        place = ((theta - self.nodes[0]) / (self.nodes[1] - self.nodes[0])).clip(0, size - 1)
        node = (place + 0.5).astype(np.intp).clip(1, size - 2)
        cells = (node + size * np.arange(count)[:, None]) * persons + np.arange(persons)
        below, here, above = (self.logs.take(cells + k * persons) for k in (-1, 0, 1))
        t = place - node
        return (here + t / 2 * (above - below + t * (above + below - 2 * here))).sum(axis=-2)

    def draw(self, sites: Sites, means: Floats, prior: Floats, rng: np.random.Generator) -> Floats:
        """From each person's real posterior under the prior N(means, prior).

        A draw from the sites' normal posterior is corrected by Metropolis steps, whose proposals
        come from a t distribution around it: guessing gives a posterior a long tail.
        """
        covariances, (count, persons) = sites.covariances(prior), means.shape
        centres = means + times(covariances, sites.shift - sites.precision * means)
        roots = np.ascontiguousarray(np.linalg.cholesky(covariances.T).transpose(1, 2, 0))
        whiten, df = np.linalg.inv(np.linalg.cholesky(prior)), 3.0 + count

        def proposal(step: int) -> tuple[Floats, Floats]:
            """And by how much it may fall short. The first is normal, and always taken."""
            if step == 0:
                return rng.standard_normal(means.shape), np.full(persons, np.inf)
            widths = np.sqrt(df / rng.chisquare(df, persons))
            return rng.standard_normal(means.shape) * widths, rng.standard_exponential((persons,))

        # No proposal depends on the chain, so those of a small group are weighed together.
        theta, ratio = centres, np.zeros(persons)
        steps, size = range(min(5 + 4 * count, _MOST_PROPOSALS)), _AT_ONCE // means.size + 1
        for first in steps[::size]:
            z, margins = map(np.array, zip(*map(proposal, steps[first:][:size]), strict=True))
            proposed = centres + times(roots, z)
            ratios = self.at(proposed) - np.square(whiten @ (proposed - means)).sum(axis=1) / 2
            ratios += (df + count) / 2 * np.log(df + np.square(z).sum(axis=1))
            for own, new, margin in zip(proposed, ratios, margins, strict=True):
                accepted = new - ratio > -margin
                theta, ratio = np.where(accepted, own, theta), np.where(accepted, new, ratio)
        return theta


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each person's matrix times their vector."""
    return np.einsum("abn,...bn->...an", matrices, vectors)
