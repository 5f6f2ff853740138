"""Grading marks that raters gave, by the sum that an average rater would have given.

Each mark gains what an average rater is expected to give its candidate, and loses what its own
rater is. The marks of one script are then averaged.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import Responses
from ogive.exams.rules import SUM_SCORE, Decided, Rule
from ogive.scoring.estimates import estimate
from ogive.scoring.inputs import aligned, credit_of
from ogive.scoring.raters import with_pairs

_NODES = 121


@dataclass(frozen=True, eq=False)
class RatedRule(Rule):
    """Its Scale has the entries of the rule `of_tasks`, and then the pairs of task and rater."""

    of_tasks: Rule
    marks: Responses

    @classmethod
    def of(cls, rule: Rule, marks: Responses) -> "RatedRule":
        scale = with_pairs(rule.scale, marks)
        forms = rule.forms, rule.n_persons
        return cls(rule.name, rule.rounding, scale, *forms, rule, aligned(scale, marks))

    def scripts(self, answers: Responses) -> pd.DataFrame:
        """By person and task: the `raw` mark, and the `fair` one."""
        scale, index = self.scale, answers.item_index
        rows = {(item.name, item.group): k for k, item in enumerate(scale.entries)}
        pairs = zip(answers.items, scale.entries, strict=True)
        tasks = np.array([rows[item.task or entry.name, entry.group] for item, entry in pairs])
        nodes = scale.pooled.quadrature(6.0, _NODES)[0]
        theta, expected = estimate(scale, answers)[0], scale.expected_marks(nodes)
        nearest = np.searchsorted((nodes[1:] + nodes[:-1]) / 2, theta)[answers.owners]
        raw = scale.marks[index, answers.scores]
        fair = (raw + (expected[tasks] - expected)[index, nearest]).clip(0, scale.marks[index, -1])
        return (
            pd.DataFrame({"raw": raw, "fair": fair}).groupby([answers.owners, tasks[index]]).mean()
        )

    def sums(self, answers: Responses) -> Floats:
        """Persons × (raw, fair), without credit."""
        sums = self.scripts(answers).groupby(level=0).sum().round(2)
        return sums.reindex(range(answers.n_persons), fill_value=0.0).to_numpy()

    def decide(self, answers: Responses, rows: Integers | slice = slice(None)) -> Decided:
        if self.name != SUM_SCORE:
            return super().decide(answers, rows)
        return self.of_tasks.by_sums(self.sums(answers)[:, 1], rows)

    def gain(self, first_marks: Responses) -> Floats:
        """By how much each person's further marks shrink their error."""
        both = ((self.of_tasks.scale, first_marks), (self.scale, self.marks))
        once, every = (estimate(*pair)[1] ** -2 - self.scale.pooled.sd**-2 for pair in both)
        return np.sqrt((once / every).clip(0.1, 1.0))

    def columns(self) -> dict[str, Floats]:
        """`sum_score` is the fair sum as it is set against the cuts."""
        (raw, fair), credit = self.sums(self.marks).T, credit_of(self.marks)
        whole = self.scale.mark_unit * np.floor(fair / self.scale.mark_unit + 0.5)
        return {"raw_sum": credit + raw, "fair_sum": credit + fair, "sum_score": credit + whole}

    def as_fair(self, answers: Responses) -> Responses:
        """The answers to the tasks, with the scores that are nearest to the fair marks."""
        cells = pd.MultiIndex.from_arrays([answers.owners, answers.item_index.astype(int)])
        fair = self.scripts(self.marks)["fair"].reindex(cells).to_numpy()
        nearest = np.abs(self.scale.marks[answers.item_index] - fair[:, None]).argmin(axis=1)
        return replace(answers, scores=nearest.astype(np.int8))
