"""How ability is distributed: a prior for each person, its estimate from a sample, and draws.

With the items fixed, a group's mean μ and SD σ maximise

    Σ wᵢ log ∫ Lᵢ(θ) f(θ; μ, σ) dθ − (μ − μ₀)² / 2σ₀² − log σ − σ₀² / 2σ²

(Mislevy, 1984). The weights add up to the number of people. The
last three terms count as one more person from the start (μ₀, σ₀), which keeps a tiny group, or one
of perfect scores, in bounds. Newton's method uses Louis's (1982) identities: with s and h the first
and second derivatives of log f, a person's score is E[s] and their Hessian E[h + ssᵀ] − E[s]E[s]ᵀ,
over their posterior.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.findings import Finding
from ogive.common.jit import kernel
from ogive.data.responses import Responses
from ogive.design.survey import Domains, SurveyDesign
from ogive.engine.lanes import WIDTH, load, plus, spread, times, total
from ogive.errors import ConvergenceWarning, listing
from ogive.models import ability
from ogive.scale import Group, Scale
from ogive.scoring.grids import likelihood_nodes, posterior_grid
from ogive.scoring.inputs import known_priors
from ogive.scoring.likelihoods import Likelihoods

Functions = Callable[[Floats, Floats], Iterable[Floats]]
"""From priors × values and the nodes, some functions of θ: each nodes, or priors × nodes."""

_MOST_TABULATED = 4096
_TOLERANCE_OF_DRAWS = 3e-5

_MOST_STEPS = 100
_TOLERANCE = 1e-4
# Of the mean, in SDs, and of the log SD.
_LONGEST_STEP = np.array([1.5, 0.5])
# The grid follows the values, which moves a person's log-likelihood by up to this much.
_GRID_ERROR = 1e-5
# Past this many times its starting SD, a group would make the grid too coarse for the others.
_WIDEST = 10.0
_DIFFERENCE = 1e-3


@dataclass(frozen=True, eq=False)
class Population:
    """A prior for each person."""

    values: Floats
    """Priors × the values of `models.ability`: one for all, for each group, or for each person."""
    index: Integers
    """Each person's row of `values`. It is not read where there is one row."""
    errors: Floats | None = None
    """Priors × 2 × 2: a root of the covariance of the mean, in SDs, and the log SD."""
    unconverged: tuple[int, ...] = ()
    """The rows whose estimate stopped short of the maximum."""

    def moments(self, likelihoods: Likelihoods) -> tuple[Floats, Floats]:
        """The mean and SD of each person's posterior."""
        centre = self.values[:, 0].mean()
        _, first, second = self.expectations(
            likelihoods, lambda _, nodes: (nodes - centre, (nodes - centre) ** 2), 2
        )
        return centre + first, np.sqrt((second - first**2).clip(0.0))

    def expectations(self, likelihoods: Likelihoods, functions: Functions, count: int) -> Floats:
        """Each person's marginal log-likelihood, then the posterior means of `count` functions."""
        grid = posterior_grid(likelihoods.scale, self.extremes, likelihoods.longest)

        def integrands(values: Floats) -> Floats:
            table = np.ones((len(values), count + 1, grid.size))
            for column, function in enumerate(functions(values, grid.nodes), start=1):
                table[:, column] = function
            if grid.interpolated:
                table[:, 0] = _normalised(ability.log_density(values, grid.nodes))
                return table
            return table * ability.node_weights(values, grid.nodes)[:, None]

        def work(rows: slice, found: Floats) -> Floats:
            (table, own), results = lookup(rows), np.empty((count + 1, len(found)))
            if grid.interpolant is None:
                _integrate(found, table, own, results)
                results[1:] /= results[0]
                np.log(results[0], out=results[0])
                return results
            found += table[own, 0]
            marginals = grid.interpolant.normalise(found)
            _integrate(found, table, own, results)
            results[0] = marginals
            return results

        lookup = self._lookup(integrands)
        return likelihoods.map(work, count + 1, grid.nodes, multiply=not grid.interpolated)

    def log_densities(self, nodes: Floats) -> Callable[[slice], Floats]:
        """For a run of persons, rows to add to their log-likelihoods."""
        lookup = self._lookup(lambda values: ability.log_density(values, nodes))

        def of(rows: slice) -> Floats:
            table, own = lookup(rows)
            return table if len(table) == 1 else table[own]

        return of

    @property
    def extremes(self) -> Floats:
        """The rows of `values` that decide how wide and how fine a grid must be."""
        if len(self.values) <= _MOST_TABULATED:
            return self.values
        reaches = self.values[:, :1] + self.values[:, 1:2] * np.arange(-12, 13, 4)
        measures = np.hstack([reaches, self.values[:, 1:]])
        return self.values[np.union1d(measures.argmin(axis=0), measures.argmax(axis=0))]

    def perturbed(self, rng: np.random.Generator) -> "Population":
        """Values drawn from their sampling distribution, lest group means look too certain."""
        noise = rng.standard_normal((len(self.values), 2))
        if self.errors is None:
            return self
        return Population(_moved(self.values, (self.errors @ noise[..., None])[..., 0]), self.index)

    def estimated(self, likelihoods: Likelihoods, groups: Domains, free: Mask) -> "Population":
        """The `free` groups' means and SDs, starting from these. Shapes stay as they are."""
        values, steps = self.values, np.zeros((len(self.values), 2))
        best, hessians = np.full(len(values), -np.inf), np.tile(np.eye(2), (len(values), 1, 1))
        for _ in range(_MOST_STEPS):
            trial = _moved(values, steps)
            found = replace(self, values=trial).expectations(likelihoods, _derivatives, 5)
            objective, gradient, information = _totals(found, groups)
            penalty, slope, curvature = _penalty(trial, self.values)
            objective, gradient = objective - penalty, gradient - slope
            better = objective >= best - _GRID_ERROR * groups.people
            values, best = (
                np.where(better[:, None], trial, values),
                np.where(better, objective, best),
            )
            hessians[better] = _positive(information + curvature)[better]
            newton = np.linalg.solve(hessians, gradient[..., None])[..., 0]
            newton /= np.abs(newton / _LONGEST_STEP).max(axis=1, keepdims=True).clip(1.0)
            astray = values[:, 1] > _WIDEST * self.values[:, 1]
            steps = np.where(better[:, None], newton, steps / 2) * (free & ~astray)[:, None]
            gain = np.where(better, (steps * gradient).sum(axis=1), np.inf)
            if (done := (np.abs(steps).max(axis=1) < _TOLERANCE) | (gain < _TOLERANCE)).all():
                break
        errors = _sandwich_root(hessians, curvature, found[1:3], groups) * free[:, None, None]
        unconverged = tuple(np.flatnonzero(astray | ~done).tolist())
        return Population(_moved(values, steps), self.index, errors, unconverged)

    def findings(self, names: Sequence[str]) -> list[Finding]:
        """What an estimate has to say, given a name for each row."""
        if not (groups := tuple(names[row] for row in self.unconverged)):
            return []
        message = f"The mean and SD of {listing(groups)} did not converge. Do not report them."
        advice = "Check whether nearly everyone in them has the lowest or the highest score."
        return [Finding("population-not-converged", message, "error", (), groups, advice)]

    def warn(self, names: Sequence[str]) -> None:
        """The `findings`, where the result is a plain table."""
        for finding in self.findings(names):
            warnings.warn(str(finding), ConvergenceWarning, stacklevel=3)

    def _lookup(
        self, tabulate: Callable[[Floats], Floats]
    ) -> Callable[[slice], tuple[Floats, Integers]]:
        """For a run of persons, a table by prior and each one's row of it."""
        if len(self.values) > _MOST_TABULATED:
            return lambda rows: (
                tabulate(self.values[self.index[rows]]),
                np.arange(rows.stop - rows.start, dtype=np.int32),
            )
        table = tabulate(self.values)
        index = self.index.astype(np.int32) * np.int32(len(table) > 1)
        return lambda rows: (table, index[rows])


def posterior_draws(
    likelihoods: Likelihoods, populations: Sequence[Population], rng: np.random.Generator
) -> Floats:
    """Populations × persons: one draw from each person's posterior under each population."""
    shares = rng.random((len(populations), likelihoods.data.n_persons))
    curve = likelihood_nodes(likelihoods.scale, populations[0].extremes, _TOLERANCE_OF_DRAWS)
    priors = [population.log_densities(curve.nodes) for population in populations]

    def work(rows: slice, logs: Floats) -> Iterable[Floats]:
        return map(curve.draws, (logs + prior(rows) for prior in priors), shares[:, rows])

    return likelihoods.map(work, len(priors), curve.nodes, everyone=True)


def group_distributions(scale: Scale, data: Responses) -> tuple[Group, ...]:
    """Each group's ability distribution, from answers numbered by the Scale's entries."""
    groups = SurveyDesign.of(data).by(data.groups, len(data.group_names))
    start = Population(known_priors(scale, data), data.groups)
    found = start.estimated(Likelihoods(scale, data), groups, groups.people > 0)
    found.warn(data.group_names)
    return tuple(map(Group.of, data.group_names, found.values.tolist(), groups.people.tolist()))


def _moved(values: Floats, steps: Floats) -> Floats:
    mean, sd = values[:, 0], values[:, 1]
    return np.column_stack([mean + sd * steps[:, 0], sd * np.exp(steps[:, 1]), values[:, 2:]])


def _normalised(logs: Floats) -> Floats:
    return logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)


def _derivatives(values: Floats, nodes: Floats) -> Iterable[Floats]:
    """s, and the three cells of h + ssᵀ, for log f = g(z) − log σ with z = (θ − μ) / σ."""
    z, shift = (nodes - values[:, :1]) / values[:, 1:2], _DIFFERENCE * values[:, 1:2]
    below, here, above = (ability.log_density(values, nodes + k * shift) for k in (-1, 0, 1))
    first, second = (above - below) / (2 * _DIFFERENCE), (above - 2 * here + below) / _DIFFERENCE**2
    of_mean, of_sd, mixed = -first, -z * first - 1, first + z * second
    return of_mean, of_sd, second + of_mean**2, mixed + of_mean * of_sd, z * mixed + of_sd**2


def _totals(found: Floats, groups: Domains) -> tuple[Floats, Floats, Floats]:
    """Each group's log-likelihood, gradient and observed information."""
    loglik, u, v, uu, uv, vv = found
    terms = (loglik, u, v, u * u - uu, u * v - uv, v * v - vv)
    sums = np.nan_to_num([groups.mean(term) * groups.people for term in terms]).T
    return sums[:, 0], sums[:, 1:3], sums[:, [[3, 4], [4, 5]]]


def _penalty(values: Floats, start: Floats) -> tuple[Floats, Floats, Floats]:
    """Its value, gradient and Hessian."""
    distance, ratio = (values[:, 0] - start[:, 0]) / start[:, 1], values[:, 1] / start[:, 1]
    return (
        distance**2 / 2 + np.log(ratio) + ratio**-2 / 2,
        np.column_stack([distance * ratio, 1 - ratio**-2]),
        np.column_stack([ratio**2, 2 * ratio**-2])[..., None] * np.eye(2),
    )


def _positive(matrices: Floats, power: float = 1.0) -> Floats:
    """A power of symmetric matrices, with every eigenvalue made positive."""
    sizes, vectors = np.linalg.eigh(matrices)
    return (vectors * np.abs(sizes).clip(1e-12)[:, None] ** power) @ vectors.swapaxes(1, 2)


def _sandwich_root(hessians: Floats, penalty: Floats, scores: Floats, groups: Domains) -> Floats:
    """A group whose sampling variance is unknown, as with one cluster, gets the model's."""
    uu, vv, both = (groups.variance_of_mean(own) for own in (*scores, scores.sum(axis=0)))
    uv = (both - uu - vv) / 2
    middle = (np.array([[uu, uv], [uv, vv]]) * groups.people**2).T + penalty
    return _positive(hessians, -1.0) @ _positive(np.where(np.isnan(middle), hessians, middle), 0.5)


@kernel
def _integrate(rows: Floats, table: Floats, index: Integers, results: Floats) -> None:
    """Each row's dot product with each of the functions in its own layer of `table`."""
    count = table.shape[1]
    flat = table.reshape(-1, table.shape[2])
    for person in range(len(rows)):
        for k in range(count):
            own, sums = index[person] * count + k, spread(0.0)
            for node in range(0, rows.shape[1], WIDTH):
                sums = plus(sums, times(load(rows, person, node), load(flat, own, node)))
            results[k, person] = total(sums)
