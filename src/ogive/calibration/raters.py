"""A fit in which each rater has a severity.

Severities are drawn from N(0, τ²). With the likelihood taken as normal in them, its information
having the eigenvalues λ and its score at 0 the components b, τ has the log-likelihood
Σ b² / 2(λ + 1/τ²) − ½ log(1 + λτ²). The posterior mean of τ² is the prior's variance.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ogive.calibration.marks import MarksByPair
from ogive.calibration.model import Model
from ogive.calibration.priors import pose
from ogive.calibration.rater_table import rater_findings, rater_table
from ogive.calibration.result import Fit
from ogive.calibration.source import AnswerCounts
from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.display import Section
from ogive.common.findings import Finding
from ogive.common.names import Names
from ogive.data.responses import Responses
from ogive.engine.covariance.information import Information, invert
from ogive.engine.covariance.scores import Sampling
from ogive.engine.likelihood import Likelihood, Problem
from ogive.engine.sample import Persons
from ogive.engine.solve import Solution, evaluate, solve
from ogive.errors import OgiveError, listing
from ogive.scale import Provenance
from ogive.scale.entries import FIRST_SITTING, Rater

# τ, in SDs of ability, is lognormal with this median and this SD.
_USUAL_SPREAD, _DOUBT = 0.3, 0.7
# The share of the severities' variance by which a rater changes from one sitting to the next.
_DRIFT = 0.25
_SMALL_VARIANCE = 0.1
_NO_PRIOR, _DRAWS, _MOST_ROUNDS, _SETTLED = 1e5, 2, 8, 0.025
# With fewer, the first marks say too little to learn the tasks' priors from.
_FEWEST_ITEMS = 6


class Severities(NamedTuple):
    marks: MarksByPair
    joint: Solution
    """Of the problem with a row for each pair."""
    variances: Floats
    """Of their priors."""
    errors: Floats
    zero_sums: Floats
    """Raters × the sets of them whose severities add up to 0."""


@dataclass(frozen=True, repr=False, eq=False)
class RatedFit(Fit):
    """Its items are the tasks under an average rater. `data` has each script's first mark."""

    severities: Severities = field(kw_only=True)

    @property
    def marks(self) -> Responses:
        """Every mark, with an item for each pair of a task and a rater."""
        return self.severities.marks.data

    @cached_property
    def raters(self) -> pd.DataFrame:
        """Each `rater`'s `n` marks, `severity`, `se`, `effect` in marks, fit and agreement."""
        return rater_table(self.scale, self.severities.marks, self.severities.joint)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        marks, anchors = self.severities.marks, self.specification.settings.anchors
        return (*super().findings, *rater_findings(self.raters, marks, anchors))

    @property
    def n_parameters(self) -> int:
        raters, constraints = self.severities.zero_sums.shape
        return super().n_parameters + raters - constraints

    @property
    def information(self) -> Information:
        return _WithoutRaters(self.solution, self.severities)

    @cached_property
    def for_diagnostics(self) -> Fit:
        model, values = self.specification, self.solution.values
        solution = _of_first_marks(model, self.sample, values)
        return Fit(model, solution, AnswerCounts.of(self.data), self.data)

    def refit(
        self, data: Responses | None = None, *, weights: Floats | None = None, search: bool = False
    ) -> Self:
        if data is not None:
            raise OgiveError("A fit with raters is repeated only under other weights.")
        marks, joint, *_, zero_sums = self.severities
        weighted = replace(self.data, weights=weights)
        weighted = self.totals.weighted(weighted, self.specification.settings.senate)
        joint = joint.refit(marks.sample.reweighted(weighted.case_weights))
        joint = _centred(self.specification, marks, joint, zero_sums)
        return replace(self, solution=_of_tasks(self.solution, marks, joint))

    def files(self) -> Mapping[str, Any]:
        return {**super().files(), "raters.csv": self.raters}

    def sections(self) -> Iterable[Section]:
        yield from super().sections()
        yield "Raters (a positive severity lowers marks)", self.raters.dropna(axis=1, how="all")

    def _provenance(self) -> Provenance:
        marks, joint, _, errors, _ = self.severities
        unit, counts = self.specification.metric.unit, np.bincount(marks.table["rater"] + 1)[1:]
        columns = (unit * joint.free[-len(errors) :], unit * errors, counts)
        rows = zip(marks.names, *(column.tolist() for column in columns), repeat(FIRST_SITTING))
        return super()._provenance()._replace(raters=(*map(Rater._make, rows),))


def fit_with_raters(
    model: Model,
    marks: MarksByPair,
    first_marks: tuple[Persons, Responses | None],
    totals: AnswerCounts,
    start: Floats,
    on_step: Callable[[], None],
) -> RatedFit:
    """The tasks' priors are learnt from the `first_marks`, and then held."""
    settings, count = model.settings, len(marks.names)
    if marks.sample.longest_test < 2:
        raise OgiveError(
            "No person has more than one mark, so nothing tells the raters from their candidates. "
            "Have some scripts marked twice, or add the candidates' other results."
        )
    plain = _of_first_marks(model, first_marks[0], start)
    centres, variances, is_learnt = _prior(model, marks, _USUAL_SPREAD * _unit(plain))
    doubt = np.zeros(count)

    def solved(tasks: Problem, free: Floats, pull: Floats | float = 0.0) -> Solution:
        problem = marks.posed(model, tasks, centres, variances, pull)
        values, steps = problem.parameters.values(free), settings.max_steps
        return solve(problem, values, search=False, adapt=False, most_steps=steps, on_step=on_step)

    joint, n = solved(plain.problem, np.r_[plain.free, centres]), len(plain.free)
    for _ in range(_MOST_ROUNDS):
        information, before = Information(joint), joint.free[:n]
        matrix = information.matrix() + information.penalty_matrix()
        matrix[n:, n:] -= np.diag(1 / variances)
        follow = invert(matrix[:n, :n], information.inside[:n])[0] @ matrix[:n, n:]
        del information  # Its tables are large.
        sizes, turns = np.linalg.eigh(matrix[n:, n:] - matrix[n:, :n] @ follow)
        sizes = sizes.clip(min=0.0)
        if variances[0] == _NO_PRIOR:
            break
        if is_learnt:
            scores = (sizes + 1 / variances) * (joint.free[n:] @ turns)
            spread, means = _spread(sizes, scores, _USUAL_SPREAD * _unit(joint))
            variances, doubt = np.full(count, spread), np.square(means @ turns.T).sum(axis=0)
        else:
            # One who has moved further than the prior allows would carry the panel and the scale.
            variances = np.maximum(variances, np.square(joint.free[n:] - centres))
        pull = _pull(joint, (matrix.diagonal()[n:].clip(min=0.0) + 1 / variances) ** -0.5)
        joint = solved(_moved_priors(plain, before), joint.free, pull)
        if np.linalg.norm(joint.free[:n] - before) <= _SETTLED * np.linalg.norm(before):
            break
    zero_sums = _zero_sums(model, marks, joint)
    covariance = _constrained((turns * sizes) @ turns.T + np.diag(1 / variances), zero_sums)
    errors = np.sqrt(
        (covariance.diagonal().clip(min=0.0) + doubt) * totals.design_effect(settings.senate)
    )
    joint = _centred(model, marks, joint, zero_sums)
    severities = Severities(marks, joint, variances, errors, zero_sums)
    solution = _of_tasks(plain, marks, joint)
    return RatedFit(model, solution, totals, first_marks[1], severities=severities)


def _pull(joint: Solution, sds: Floats) -> Floats:
    """What the gradient gains when it is averaged over severities that have these errors.

    That is the term of Laplace's approximation which a mode leaves out. Without it, the prior would
    shrink the whole scale along with the severities.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_DRAWS, len(sds)))
    moves = np.pad(np.r_[signs, -signs] * sds, ((0, 0), (len(joint.free) - len(sds), 0)))
    likelihood = Likelihood(replace(joint.problem, penalty=None), joint.grid)
    slopes = [likelihood.at(joint.free + move).slopes for move in moves]
    pull: Floats = np.mean(slopes, axis=0) - likelihood.at(joint.free).slopes
    if (passages := joint.problem.passages) is not None:
        # The mode is that of the logarithm of their common SD, which few scripts would put at 0.
        total = (passages.variances(joint.values) + _SMALL_VARIANCE).sum()
        pull[passages.first_items, passages.column] += 0.5 / total
    return pull


def _moved_priors(plain: Solution, free: Floats) -> Problem:
    """With the centres of the tasks' priors moved as far as allowing for raters moved the tasks."""
    problem, change = plain.problem, plain.problem.parameters.spread(free - plain.free)
    if not (problem.shrinkage and (given := problem.penalty) and given.student and given.floating):
        return problem
    centre = given.student.centre.copy()
    for rows, columns, *_ in problem.shrinkage.pools:
        centre[rows[:, None], columns] += change[rows[:, None], columns].mean(axis=0)
    floating = replace(given.floating, reference=given.floating.reference + change)
    student = given.student._replace(centre=centre)
    return replace(problem, penalty=replace(given, student=student, floating=floating))


def _of_first_marks(model: Model, sample: Persons, start: Floats) -> Solution:
    """Without raters. One mark does not show a script's effect, so the variances are held."""
    if sample.longest_test < _FEWEST_ITEMS:
        centred = replace(model, start=np.where(model.anchored[:, None], model.start, start))
        return evaluate(pose(centred, sample), start)
    problem = pose(model, sample)
    held, parameters = problem, problem.parameters
    if problem.passages:
        columns = problem.passages.variances(parameters.index)
        is_variance, free = np.isin(np.arange(parameters.n_free), columns), parameters.free(start)
        lower, upper = np.where(is_variance, free, [parameters.lower, parameters.upper])
        held = replace(problem, parameters=replace(parameters, lower=lower, upper=upper))
    solution = solve(held, start, search=model.passages is None)
    return replace(solution, problem=replace(solution.problem, parameters=parameters))


def _prior(model: Model, marks: MarksByPair, usual: float) -> tuple[Floats, Floats, bool]:
    """The centres and variances, and whether they are to be learnt."""
    anchors, count = model.settings.anchors, len(marks.names)
    if anchors is not None and len(known := anchors.raters.set_index("rater")):
        known = known[["severity", "se"]] / model.metric.unit
        spread = max(float(np.square(known).sum(axis=1).mean()), usual**2 / 4)
        found = known.reindex(Names("rater", known.index).match(marks.names))
        variances = (found["se"] ** 2 + _DRIFT * spread).fillna(spread)
        return found["severity"].fillna(0.0).to_numpy(), variances.to_numpy(), False
    if model.settings.prior is not None or anchors is not None:
        return np.zeros(count), np.full(count, usual**2), True
    if len(extreme := np.flatnonzero(_are_extreme(model, marks))):
        raise OgiveError(
            f"The raters {listing(marks.names[k] for k in extreme)} gave only the lowest mark, or "
            'only the highest, so the likelihood has no maximum. Use prior="auto" (--prior auto).'
        )
    return np.zeros(count), np.full(count, _NO_PRIOR), False


def _are_extreme(model: Model, marks: MarksByPair) -> Mask:
    shares = marks.table["score"] / (model.entries.categories[marks.table["entry"]] - 1)
    return shares.groupby(marks.table["rater"]).mean().loc[0:].isin([0, 1]).to_numpy()


def _unit(solution: Solution) -> float:
    return float(solution.problem.group_values(solution.values)[:, 1].clip(0.5, 3.0).mean())


def _spread(sizes: Floats, scores: Floats, usual: float) -> tuple[float, Floats]:
    """The posterior mean of τ²; and rows whose squares add up to what its doubt adds to errors."""
    z = np.linspace(-5.0, 5.0, 161)[:, None]
    tau = usual * np.exp(_DOUBT * z)
    logs = (scores**2 / (sizes + tau**-2) - np.log1p(sizes * tau**2)).sum(axis=1) - z[:, 0] ** 2
    weights, means = np.exp((logs - logs.max()) / 2), scores / (sizes + tau**-2)
    weights /= weights.sum()
    return float(weights @ tau[:, 0] ** 2), (means - weights @ means) * np.sqrt(weights)[:, None]


def _zero_sums(model: Model, marks: MarksByPair, joint: Solution) -> Floats:
    """Raters who share tasks are measured from their mean, unless those tasks are held."""
    sets = [np.isin(np.arange(len(marks.names)), members) for members in marks.sets_by_task]
    parameters, anchors = joint.problem.parameters, model.settings.anchors

    def is_free(members: Mask) -> bool:
        moved = _shifted(model, marks, joint.values, np.where(members, 0.01, 0.0))
        is_anchored = model.anchored[marks.entry[members[marks.rater]]].any()
        is_known = anchors is not None and anchors.provenance.raters
        fits = np.allclose(
            parameters.values(parameters.nearest_change(moved - parameters.offset)), moved
        )
        return fits and not (is_anchored or is_known)

    # Only the prior limits an extreme rater, who would carry the mean along.
    weights = np.where(_are_extreme(model, marks), 1e-6, 1.0)
    return (np.reshape([*filter(is_free, sets)], (-1, len(weights))) * weights).T


def _shifted(model: Model, marks: MarksByPair, values: Floats, shifts: Floats) -> Floats:
    """With so much of each rater's severity given to their tasks, which changes no probability."""
    of_entries, values = np.zeros(model.n_items), values.copy()
    of_entries[marks.entry] = shifts[marks.rater]
    for family, rows in model.families:
        size = len(family.parameters)
        values[rows, :size] += (
            of_entries[rows, None] * values[rows, :size] @ family.scale_derivatives[0]
        )
    values[marks.rows, :-1] = values[marks.entry, :-1]
    values[marks.rows, -1] -= shifts[marks.rater]
    return values


def _centred(model: Model, marks: MarksByPair, joint: Solution, zero_sums: Floats) -> Solution:
    means = joint.free[-len(zero_sums) :] @ zero_sums / zero_sums.sum(axis=0)
    values = _shifted(model, marks, joint.values, (zero_sums > 0) @ means)
    return replace(joint, free=joint.problem.parameters.free(values))


def _constrained(precision: Floats, zero_sums: Floats) -> Floats:
    """The covariance, given those sums."""
    covariance = np.linalg.inv(precision + zero_sums @ zero_sums.T)
    along = covariance @ zero_sums
    return covariance - along @ np.linalg.solve(zero_sums.T @ along, along.T)


def _of_tasks(plain: Solution, marks: MarksByPair, joint: Solution) -> Solution:
    """Each pair's counts go to its task, at the ability less the severity."""
    grid, counts, pairs = joint.grid.finer(), joint.counts.items, marks.rows
    places = np.arange(grid.size) - joint.values[pairs, -1:] / grid.spacing
    below, above = np.divmod(places.clip(0, grid.size - 1.000001), 1.0)
    items, categories = counts[: pairs.start].copy(), np.arange(counts.shape[1])[:, None]
    for nodes, shares in (below, 1 - above), (below + 1, above):
        cells = marks.entry[:, None, None], categories, nodes.astype(int)[:, None]
        np.add.at(items, cells, counts[pairs] * shares[:, None])
    free, moved = joint.free[: len(plain.free)], joint.counts._replace(items=items)
    return replace(joint, problem=plain.problem, free=free, counts=moved)


@dataclass(frozen=True, eq=False)
class _WithoutRaters(Information):
    """Of the tasks and groups, with the severities left to follow them."""

    severities: Severities

    @cached_property
    def _joint(self) -> tuple[Information, Floats, Floats]:
        """With its matrix, and what turns its scores into those of the tasks."""
        information, n = Information(self.severities.joint), len(self.inside)
        matrix, (*_, variances, _, zero_sums) = information.matrix(), self.severities
        inverse = _constrained(matrix[n:, n:] + np.diag(1 / variances), zero_sums)
        return information, matrix, np.hstack([np.eye(n), -matrix[:n, n:] @ inverse])

    def matrix(self) -> Floats:
        return self._joint[2] @ self._joint[1][:, : len(self.inside)]

    def person_products(self, sampling: Sampling) -> Floats:
        information, _, change = self._joint
        prior = np.diag(np.r_[np.zeros(len(change)), 1 / self.severities.variances])
        return change @ (information.person_products(sampling) + prior) @ change.T

    def cluster_scores(self, clusters: Integers) -> Floats:
        return self._joint[0].cluster_scores(clusters) @ self._joint[2].T
