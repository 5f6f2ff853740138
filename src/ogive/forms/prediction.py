"""What a Scale expects of a form that has not been given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ogive.bank.correlations import correlations
from ogive.common.display import Section
from ogive.common.results import Result
from ogive.design.forms import one_form
from ogive.errors import OgiveError
from ogive.scale import Group, Scale, as_scale
from ogive.scoring.grids import population_nodes
from ogive.scoring.information import compare_sets
from ogive.scoring.passages import blurs, within_covariances


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Result):
    items: pd.DataFrame
    """item, p, rit, rir. For a polytomous item, p is the mean score over the highest."""
    group: Group
    mean: float
    """Of the total score, as are `sd` and `reliability`."""
    sd: float
    reliability: float
    """The share of the variance that is true-score variance."""
    alpha: float
    """Cronbach's alpha (KR-20), as an item analysis of the sitting would report it."""
    comparison: pd.DataFrame | None = None
    """As `compare_sets` gives it."""

    def sections(self) -> Iterable[Section]:
        yield (
            f"{len(self.items):,} items for group {self.group.name} (ability mean "
            f"{self.group.mean:z.2f}, SD {self.group.sd:.2f}). Expected total score: mean "
            f"{self.mean:.2f}, SD {self.sd:.2f}, reliability {self.reliability:.3f}, "
            f"alpha {self.alpha:.3f}."
        )
        yield "Expected statistics", self.items
        if self.comparison is not None:
            yield "Share of points on this form (first) and the other", self.comparison.iloc[::5]

    def files(self) -> Mapping[str, Any]:
        summary = {name: getattr(self, name) for name in ("mean", "sd", "reliability", "alpha")}
        files = {
            "predicted.csv": self.items,
            "form.json": {"group": self.group._asdict(), **summary},
        }
        return files if self.comparison is None else {**files, "true_scores.csv": self.comparison}


def predict_form(
    model: Any,
    items: Any = None,
    *,
    group: str | None = None,
    mean: float | None = None,
    sd: float | None = None,
    against: Any = None,
) -> Prediction:
    """The expected p, r, mean, SD and reliability of a form.

    `model` is a bank, a fit, a Scale or a saved one. `items` lists names, or is a table with the
    column `item`; by default the form is the whole Scale. The examinees are the Scale's `group`,
    by default everyone; `mean` and `sd` replace that group's. `against` is a second set
    of items, whose relative true scores are compared with the form's.

        ogive.predict_form(bank, ["A01", "A02", "B07"], group="2025").reliability
    """
    scale = as_scale(model)
    population = _population(scale, group, mean, sd)
    form = replace(one_form(scale, items, group), populations=(population,))
    theta, weights = population_nodes(population)
    expected, shares = form.expected_marks(theta), form.probabilities(theta) @ weights
    means = (shares * form.marks).sum(axis=1)
    centred = expected - means[:, None]
    variance, total = (shares * form.marks**2).sum(axis=1) - means**2, centred.sum(axis=0)
    rest, count = (centred * (total - centred)) @ weights, len(means)
    if passages := blurs(form, theta):
        rest += within_covariances(passages, form.marks, np.arange(count)) @ weights
    total_variance, p = variance.sum() + rest.sum(), means / form.marks[:, -1]
    if not total_variance > 1e-12:
        raise OgiveError(
            f"At a mean ability of {population.mean:g} everyone gets the same total. Give mean= "
            f"(--mean) on the metric of the Scale, whose groups average {scale.pooled.mean:z.3g}."
        )
    r = {
        kind: correlations(p, variance, rest, kind, np.array([0, count])) for kind in ("rit", "rir")
    }
    return Prediction(
        items=pd.DataFrame({"item": form.item_names, "p": p, **r}),
        group=population,
        mean=float(form.credit + means.sum()),
        sd=float(np.sqrt(total_variance)),
        reliability=float(total**2 @ weights / total_variance),
        alpha=float(count / (count - 1) * rest.sum() / total_variance) if count > 1 else np.nan,
        comparison=None if against is None else compare_sets(scale, items, against, group=group),
    )


def _population(scale: Scale, name: str | None, mean: float | None, sd: float | None) -> Group:
    group = scale.pooled if name is None else scale.population(name)
    given = {key: value for key, value in {"mean": mean, "sd": sd}.items() if value is not None}
    if not all(isinstance(value, Real) for value in given.values()):
        raise OgiveError(f"The group is given as {given}. Give numbers for mean and sd.")
    if not given:
        return group
    return Group("chosen", given.get("mean", group.mean), given.get("sd", group.sd))
