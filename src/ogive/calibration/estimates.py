"""A model at its estimates, as numbers: its Scale, its criteria and its expected counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from ogive.calibration.entries import ItemVersions
from ogive.calibration.fidelity import fidelity
from ogive.calibration.model import Model
from ogive.calibration.residuals import long_test
from ogive.calibration.settings import AUTO
from ogive.calibration.source import AnswerCounts
from ogive.common.arrays import Floats, Mask
from ogive.common.findings import Finding
from ogive.data.responses import WITHDRAWN, Responses
from ogive.engine.covariance.information import Information
from ogive.engine.grid import Grid
from ogive.engine.likelihood import Likelihood
from ogive.engine.parameters import HELD
from ogive.engine.sample import Persons, Sample
from ogive.engine.shard import Counts
from ogive.engine.solve import Solution, Stop, solve
from ogive.errors import OgiveError
from ogive.scale import Group, Provenance, Scale
from ogive.scale.entries import FIRST_SITTING, ItemInSitting, Linking, Uncalibrated


@dataclass(frozen=True, repr=False, eq=False)
class Estimates:
    """The part of a `Fit` from which its findings and its standard errors follow."""

    specification: Model
    solution: Solution
    totals: AnswerCounts
    local_data: Responses | None
    given: Scale | None = None
    """The Scale, where it was not estimated here."""
    independent: Scale | None = None
    """Where passages have effects: the Scale that the same answers gave without any."""
    doubts: tuple[Finding, ...] = ()
    """Where the anchors describe the answers poorly."""
    linking: Linking | None = None

    @property
    def model(self) -> str:
        return self.specification.name

    @property
    def data(self) -> Responses:
        """The responses as they were fitted, numbered by the Scale's entries."""
        if self.local_data is None:
            raise OgiveError(
                "The responses of this fit stayed on the cluster, and this needs them here. "
                "Fit them, or a sample of them, without a scheduler."
            )
        return self.local_data

    @cached_property
    def weighted_data(self) -> Responses:
        """With the weights that the fit used, which are not the user's under `senate`."""
        return self.totals.weighted(self.data, self.specification.settings.senate)

    @property
    def is_weighted(self) -> bool:
        described = self.totals.described if self.local_data is None else self.data
        return self.specification.settings.senate or described.weights is not None

    @property
    def is_penalised(self) -> bool:
        return self.solution.problem.penalty is not None

    @property
    def anchored(self) -> Mask:
        """For each of the Scale's entries."""
        return self.specification.anchored[: self.specification.n_items]

    @cached_property
    def scale(self) -> Scale:
        if self.given is not None:
            return self.given
        items, listed = list(self.refined.entries), self.specification.entries.listed
        for row in np.flatnonzero(self.anchored).tolist():
            anchor = listed[row].anchor
            assert anchor is not None
            items[row] = items[row]._replace(values=anchor.values, covariance=anchor.covariance)
        return replace(self.refined, entries=tuple(items)) if self.anchored.any() else self.refined

    @cached_property
    def refined(self) -> Scale:
        """The Scale in which uncertain anchors have learnt from these answers too."""
        model, (point, information) = self.specification, self.solution.by_row()
        information /= self.totals.design_effect(model.settings.senate)
        of_answers = information[: model.n_items, 0, 0].copy()
        if point.cost is not None:
            information += point.cost.curvature / self.solution.problem.prior_factors[:, None, None]
        covariances = self.solution.problem.parameters.variances(information)
        items = model.items_at(point.values, covariances)
        groups = model.groups_at(point.values)
        if (plain := self.independent) is not None:
            pairs = zip(items, plain.entries, strict=True)
            items = [item._replace(independent_values=other.values) for item, other in pairs]
            twins = zip(groups, plain.populations, strict=True)
            groups = tuple(group._replace(independent=other.values[:2]) for group, other in twins)
        scale = Scale(tuple(items), groups, self._provenance())
        scale = self._with_fidelity(
            scale, of_answers / (information[: model.n_items, 0, 0] + 1e-12)
        )
        if self.local_data is not None and (found := long_test(scale, self.local_data)):
            scale = replace(scale, provenance=scale.provenance._replace(long_test=found))
        if (anchors := model.settings.anchors) is None or not self.anchored.any():
            return scale
        return replace(scale, reporting=anchors.reporting, cuts=anchors.cuts)

    @cached_property
    def counts(self) -> Counts:
        """An E-step under the Scale, on `grid`."""
        model, solution = self.specification, self.solution
        if self._estimated.all():
            return solution.counts
        values = np.where(model.anchored[:, None], model.start, solution.values)
        return self.sample.expect(
            Likelihood(solution.problem, solution.grid.finer()).tables(values)
        )

    @cached_property
    def grid(self) -> Grid:
        return self.specification.metric.of_grid(self.solution.grid.finer())

    def grid_for(self, groups: Sequence[Group]) -> Grid:
        """The fewest nodes that serve these groups."""
        return self.solution.resolution.grid(np.array([group.values for group in groups]))

    @property
    def information(self) -> Information:
        return Information(self.solution)

    @property
    def sample(self) -> Persons:
        return self.solution.problem.sample

    @cached_property
    def sizes(self) -> Floats:
        """Groups × entries: how many people answered."""
        return self.data.tally(self.data.head_counts).sum(axis=2)

    def weighted_sizes(self) -> Floats:
        """As `sizes`, by the weights that the fit used. The responses may be on a cluster."""
        totals, model = self.totals, self.specification
        groups = totals.groups_of_subgroups[:, None]
        answers = totals.weight_factors(model.settings.senate)[
            groups
        ] * totals.weighted_answers.sum(2)
        # The last column takes the items that were set aside.
        sizes = np.zeros((len(model.groups), model.n_items + 1))
        np.add.at(sizes, (groups, model.entries.recoding.new_index), answers)
        return sizes[:, :-1]

    @property
    def entries(self) -> ItemVersions:
        """The versions of items that were fitted, with their anchors, and those set aside."""
        return self.specification.entries

    @property
    def parameter_names(self) -> list[str]:
        """The kinds of parameter that its items have."""
        return [*self.specification.parameter_names()]

    def free_cells(self, shared: bool) -> Mask:
        """Entries × values: those with a free parameter of their own, or also a shared one."""
        parameters = self.solution.problem.parameters
        return (parameters.index != HELD if shared else parameters.private)[: len(self.anchored)]

    def parameters_by_entry(self) -> Floats:
        """How many estimated parameters each entry has; a share of one that is common."""
        parameters = self.solution.problem.parameters
        shares = np.append(self._estimated / parameters.uses, 0.0)
        return shares[parameters.index[: self.specification.n_items]].sum(axis=1)

    @property
    def estimates_groups(self) -> bool:
        return len(self.solution.problem.free_group_columns) > 0

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood at the estimates, without any penalty."""
        return self.counts.loglik

    @property
    def penalty(self) -> float:
        """Minus the priors' log-densities, plus the ridge."""
        penalty = self.solution.problem.penalty
        if penalty is None or penalty.student is not None:
            return self.solution.penalty
        return float(replace(penalty, floating=None).at(self.solution.values).height.sum())

    @property
    def link_error(self) -> float:
        """In θ: how far other anchors would move the mean. Without anchors, how far other common
        items would move the last group from the first. NaN where there is no link."""
        linking = self.scale.provenance.linking
        return math.nan if linking is None else linking.of_trend

    @property
    def n_free(self) -> int:
        """The estimated parameters, with those that ended at 0."""
        return int(self._estimated.sum())

    @property
    def n_parameters(self) -> int:
        """The estimated parameters, without any guess, slip or guessers of exactly 0."""
        vanished = self.solution.problem.parameters.vanishes & (self.solution.free == 0)
        return int((self._estimated & ~vanished).sum())

    @property
    def n_asymptotes(self) -> int:
        """The estimated parameters that would drop out of the model at 0."""
        return int(self.solution.problem.parameters.vanishes.sum())

    @property
    def n_persons(self) -> float:
        people = self.totals.people if self.local_data is None else self.data.head_counts
        return float(people.sum())

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        return -2 * self.loglik + math.log(self.n_persons) * self.n_parameters

    @property
    def ghp(self) -> float:
        """The Gilula-Haberman penalty: AIC over twice the number of answers."""
        return self.aic / (2 * float(self.counts.items.sum()))

    @property
    def converged(self) -> bool:
        return self.stop.converged

    @property
    def stop(self) -> Stop:
        return self.solution.stop

    def refit(
        self, data: Responses | None = None, *, weights: Floats | None = None, search: bool = False
    ) -> Self:
        """The same model from these estimates, for bootstraps and replicate weights.

        `data` are other answers to the Scale's entries, and `weights` other sampling weights.
        """
        fresh = self.data if data is None else data
        fresh = fresh if weights is None else replace(fresh, weights=weights)
        weighted = self.totals.weighted(fresh, self.specification.settings.senate)
        if data is None and isinstance(self.sample, Sample):
            sample = self.sample.reweighted(weighted.case_weights)
        else:
            sample = Sample.of(weighted, self.specification.entries.recoding.categories)
        solution = self.solution.refit(sample, search)
        return replace(self, solution=solution, local_data=fresh, given=None)

    def fitted_as(self, other: "Estimates") -> Self:
        """This model from its usual start, on the responses of another fit."""
        solution = solve(
            replace(self.solution.problem, sample=other.sample), self.specification.start
        )
        return replace(self, solution=solution, local_data=other.local_data)

    @cached_property
    def _estimated(self) -> Mask:
        """The free parameters, but for those of uncertain anchors."""
        index = self.solution.problem.parameters.index[self.specification.anchored]
        estimated = np.ones(len(self.solution.free), bool)
        estimated[index[index != HELD]] = False
        return estimated

    def _with_fidelity(self, scale: Scale, from_answers: Floats) -> Scale:
        """`from_answers` is the share of the precision of each entry's slope that is no prior's."""
        settings, anchored = self.specification.settings, self.anchored
        # Doubtful anchors are judged anew, as if these answers had given their slopes.
        in_doubt = settings.anchors is not None and settings.anchors.provenance.fidelity < 1
        learnt = (
            from_answers @ (self.free_cells(False)[:, 0] & ~anchored) + in_doubt * anchored.sum()
        )
        people = self.n_persons / self.totals.design_effect(settings.senate)
        found = fidelity(scale, self.local_data and self.weighted_data, learnt + 1, people)
        return (
            replace(scale, provenance=scale.provenance._replace(fidelity=found))
            if found < 1
            else scale
        )

    def _provenance(self) -> Provenance:
        model, anchors = self.specification, self.specification.settings.anchors
        estimation: dict[str, Any] = {"prior": AUTO, **model.settings.record()}
        earlier = () if anchors is None else anchors.provenance.samples
        if anchors is not None:
            estimation["anchors"] = sorted(
                {e.info.name for e in compress(model.entries.listed, self.anchored)}
            )
        kept = {entry.info.name for entry in model.entries.listed}
        item_groups = tuple(dict.fromkeys(each.item_group for each in self.totals.subgroups))
        withdrawn = tuple(
            Uncalibrated.of(item) for item in self.totals.items if item.status in WITHDRAWN
        )
        return Provenance(
            self.totals.described.rules,
            estimation,
            (*earlier, model.entries.fingerprint),
            tuple(
                (entry.info.name, entry.group)
                for entry, _ in model.entries.set_aside
                if entry.group is not None and entry.info.name in kept
            ),
            item_groups if {*item_groups} != {*self.totals.group_names} else (),
            withdrawn,
            (
                *model.entries.uses(),
                *(ItemInSitting(FIRST_SITTING, *item[:2]) for item in withdrawn),
            ),
            linking=self.linking,
        )
