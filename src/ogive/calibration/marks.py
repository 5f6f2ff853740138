"""Raters' marks as a problem for the engine.

The model and its priors are those of the tasks. Each pair of a task and a rater adds a row of
values, which shares the task's parameters and has the rater's severity in a last column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ogive.calibration.entries import ItemVersions
from ogive.calibration.model import Model
from ogive.calibration.source import AnswerCounts, Recoding
from ogive.common.arrays import Floats, Integers
from ogive.common.graph import connected_sets
from ogive.data.ratings import by_task
from ogive.data.responses import Responses
from ogive.engine.likelihood import Problem, in_parts
from ogive.engine.parameters import ParameterMap
from ogive.engine.passages import PassageMap
from ogive.engine.penalty import Cost, Penalty, Student
from ogive.engine.sample import Sample
from ogive.errors import OgiveError, listing
from ogive.models.shifted import SEVERITY, Shifted
from ogive.scale.entries import number_passages

_FEWEST_DOUBLE_MARKED = 10
_NORMAL = 1e9


@dataclass(frozen=True, eq=False)
class _Tilted(Penalty):
    pull: Floats | float = 0.0
    """What is added to the objective's gradient."""

    def at(self, values: Floats) -> Cost:
        height, gradient, curvature = super().at(values)
        return Cost(height - (self.pull * values).sum(axis=1), gradient - self.pull, curvature)


@dataclass(frozen=True, eq=False)
class MarksByPair:
    data: Responses
    """As they were read."""
    answers: Responses
    """Numbered by the entries, and then by the pairs."""
    sample: Sample
    entry: Integers
    """For each pair, as `rater` is."""
    rater: Integers
    names: tuple[str, ...]

    @classmethod
    def of(
        cls, data: Responses, totals: AnswerCounts, recoding: Recoding, senate: bool
    ) -> "MarksByPair":
        position = {item.name: k for k, item in enumerate(totals.items)}
        entries = recoding.new_index[:, [position[item.task or item.name] for item in data.items]]
        rater, names = pd.factorize(np.array([item.rater for item in data.items], object), True)
        keys, is_pair = entries * len(names) + rater, (entries >= 0) & (rater >= 0)
        pairs, index = np.unique(keys[is_pair]), entries.copy()
        entry = pairs // len(names)
        index[np.isin(entries, entry)] = -1
        index[is_pair] = len(recoding.entries) + np.searchsorted(pairs, keys[is_pair])
        items = [*recoding.entries, *(recoding.entries[k] for k in entry)]
        answers = totals.weighted(Recoding(index, items, recoding.categories)(data), senate)
        used, rater = np.unique(pairs % len(names), return_inverse=True)
        sample = Sample.of(answers, recoding.categories)
        return cls(data, answers, sample, entry, rater, (*names[used],))

    @property
    def rows(self) -> slice:
        """Those of the pairs."""
        return slice(self.answers.n_items - len(self.entry), self.answers.n_items)

    @cached_property
    def table(self) -> pd.DataFrame:
        """person, entry, rater and score of each answer. The rater −1 marks all that has none."""
        index, count = self.answers.item_index, self.rows.start
        entry, rater = np.r_[:count, self.entry], np.r_[np.full(count, -1), self.rater]
        columns = {"entry": entry[index], "rater": rater[index], "score": self.answers.scores}
        return pd.DataFrame({"person": self.answers.owners, **columns})

    @cached_property
    def sets_by_task(self) -> list[Integers]:
        return connected_sets(self.rater, self.entry, len(self.names))

    def with_scripts(self, entries: ItemVersions) -> ItemVersions:
        """With a passage for each task that is in none, if enough people have two marks on it."""
        names = entries.passages or ("",) * len(entries.listed)
        index = number_passages(
            [n or e.info.name for n, e in zip(names, entries.listed, strict=True)]
        )
        keys = self.table["person"].to_numpy() * len(index) + index[self.table["entry"]]
        scripts, sizes = np.unique(keys, return_counts=True)
        person, passage = np.divmod(scripts, len(index))
        shows = (sizes > 1) & (np.bincount(person)[person] > 1)
        seen = np.bincount(passage[shows], minlength=len(index))[index] >= _FEWEST_DOUBLE_MARKED
        found = zip(names, entries.listed, seen.tolist(), strict=True)
        return entries.in_passages([name or entry.info.name * yes for name, entry, yes in found])

    def posed(
        self, model: Model, tasks: Problem, centres: Floats, variances: Floats, pull: Floats | float
    ) -> Problem:
        """The severities have these normal priors, and follow the tasks' free parameters."""
        count, (n_rows, width), pairs = model.n_items, model.start.shape, self.rows
        rows, parts = np.r_[:count, self.entry, count:n_rows], list(tasks.parts)
        for family, items in model.families:
            if len(members := count + np.flatnonzero(np.isin(self.entry, items))):
                if family.constants or family.has_several_peaks:
                    raise OgiveError(
                        f"The {family.name} cannot take raters, who marked "
                        f"{listing({model.entries.listed[k].label for k in rows[members]})}. "
                        "Use the PCM, RSM, GPCM or GRM."
                    )
                parts += in_parts(Shifted(family, width), members)
        given = tasks.parameters
        index, coefficient = given.index[rows], given.coefficient[rows]
        index[pairs, -1], coefficient[pairs, -1] = given.n_free + self.rater, 1.0
        limits = ("lower", "upper", "radius", "vanishes")
        more = {n: np.r_[getattr(given, n), [getattr(SEVERITY, n)] * len(centres)] for n in limits}
        more |= {name: getattr(given, name)[rows] for name in ("offset", "summed", "sum_limit")}
        parameters = ParameterMap(index=index, coefficient=coefficient, **more)
        penalty, size = (tasks.penalty or Penalty()).for_rows(rows), len(rows)
        student = penalty.student or Student(
            np.zeros((size, width)), np.zeros((size, width, width)), *np.ones((2, size))
        )
        floats = (
            [penalty.floating.stretching, penalty.floating.shifting] if penalty.floating else []
        )
        for cells in student.precision, *floats, *(term.weights for term in penalty.terms):
            cells[pairs] = 0.0
        student.centre[pairs, -1] = centres[self.rater]
        student.precision[pairs, -1, -1] = 1 / (variances * np.bincount(self.rater))[self.rater]
        student.power[pairs] = student.spread[pairs] = _NORMAL
        if (passages := tasks.passages) is not None:
            takers = self.table.groupby(passages.index[self.table["entry"]])["person"].nunique()
            people = takers.reindex(range(len(passages.first_items)), fill_value=0).to_numpy(float)
            passages = PassageMap(passages.index[rows[: pairs.stop]], passages.column, people)
        proportions = tasks.proportions[rows[: pairs.stop]]
        # Anchors hold the scale, which the optimiser sees only where the priors do not float.
        floating = None if model.anchored.any() else penalty.floating
        penalty = _Tilted(penalty.terms, student, floating, pull)
        return Problem(self.sample, (*parts,), parameters, proportions, penalty, passages=passages)


@dataclass(frozen=True, eq=False)
class RatedSource:
    """Its totals are of every mark, and its sample of each script's first."""

    data: Responses

    @cached_property
    def totals(self) -> AnswerCounts:
        return AnswerCounts.of(by_task(self.data, every_mark=True))

    def prepare(self, recoding: Recoding, senate: bool) -> tuple[Sample, Responses]:
        data = recoding(by_task(self.data))
        return Sample.of(self.totals.weighted(data, senate), recoding.categories), data
