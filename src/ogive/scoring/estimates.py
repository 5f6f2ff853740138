"""Point estimates of ability, for answers that are numbered by a Scale's entries.

EAP is the posterior mean, MAP its mode, and ML the mode of the likelihood L. Warm's (1989) weighted
likelihood estimate solves

    (log L)′ + J / 2I = 0,    I = Σ P′² / P,    J = Σ P′P″ / P,

summed over the categories of the items answered. It is the mode of log L + ∫ J / 2I, and since
J = I′ − Σ P′ (log P)″, that weight is ½ log I − ∫ Σ P′ (log P)″ / 2I. The integral vanishes for the
2PL and the partial credit models.
"""

from collections.abc import Callable, Iterable

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import Responses, item_sets
from ogive.design.booklets import items_answered
from ogive.engine.interpolation import Interpolant
from ogive.scale import Scale
from ogive.scoring.grids import likelihood_nodes
from ogive.scoring.likelihoods import Likelihoods
from ogive.scoring.passages import share_information
from ogive.scoring.populations import Population

METHODS = ("eap", "map", "ml", "wle")

_MOST_BOOKLETS = 1000
_DIFFERENCE = 3e-4
# Far in the tails, probabilities and information under this are lost in rounding.
_ROUNDING = 1e-9


def estimate(
    scale: Scale,
    data: Responses,
    method: str = "eap",
    priors: Floats | None = None,
    longest: int = 0,
) -> tuple[Floats, Floats]:
    """Each person's ability and its standard error; NaN for a person without answers.

    `priors` has a row of `models.ability` values for everyone, or one for each group of `data`.
    By default it is the Scale's pooled distribution. `longest` is as in `Likelihoods`.
    """
    priors = np.array([scale.pooled.values]) if priors is None else priors
    likelihoods, population = Likelihoods(scale, data, longest), Population(priors, data.groups)
    if method == "eap":
        return population.moments(likelihoods)
    curve = likelihood_nodes(likelihoods.scale, population.extremes)
    weight: Callable[..., Floats] = population.log_densities(curve.nodes)
    terms: list[Floats] = []
    if method == "wle":
        weight, terms = WarmsWeight(likelihoods.scale, curve).of_persons(likelihoods.data)

    def work(rows: slice, sums: Floats, *totals: Floats) -> Iterable[Floats]:
        if method != "ml":
            sums += weight(rows, *totals)
        return curve.peaks(sums, unbounded=method == "ml")

    tables = (term[:, None].repeat(likelihoods.scale.most_categories, axis=1) for term in terms)
    theta, se = likelihoods.map(work, 2, curve.nodes, *tables)
    return theta, se


def total_errors(scale: Scale, theta: Floats, se: Floats) -> Floats:
    """Standard errors that allow for the Scale's `fidelity` ρ².

    Around the mean, the true ability is ρ times the fitted one, plus a part that no answer shows.
    """
    if (fidelity := scale.provenance.fidelity) == 1:
        return se
    overshoot, unseen = (1 - fidelity**0.5) * (theta - scale.pooled.mean), 1 - fidelity
    return np.sqrt(np.maximum(fidelity, 1e-12) * se**2 + unseen * scale.pooled.sd**2 + overshoot**2)


class WarmsWeight:
    """What WLE adds to the log-likelihood at the nodes of a curve."""

    def __init__(self, scale: Scale, curve: Interpolant) -> None:
        step = _DIFFERENCE * scale.pooled.sd
        below, here, above = (scale.probabilities(curve.nodes + k * step) for k in (-1, 0, 1))
        slopes, matters = (above - below) / (2 * step), np.minimum(below, above) > _ROUNDING
        ratios = np.divide(above * below, here**2, out=np.ones_like(here), where=matters)
        information = (slopes**2 / (here + 1e-300)).sum(axis=1)
        excess = -(slopes * np.log(ratios)).sum(axis=1) / step**2
        share_information(scale, curve.nodes, information, excess)
        excess[np.abs(excess).max(axis=1) < 1e-5 * information.max(axis=1) ** 1.5] = 0.0
        # Entries × nodes: I, and J − I′ unless it is 0.
        self._terms = [information, excess] if excess.any() else [information]
        self._curve, self._floor = curve, _ROUNDING * information.max()

    def of_test(self, items: Integers | slice = slice(None)) -> Floats:
        return self._from_sums(*(term[items].sum(axis=0) for term in self._terms))

    def of_persons(self, data: Responses) -> tuple[Callable[..., Floats], list[Floats]]:
        """The weight of a run of persons, and the terms whose sums over their items it needs."""
        if (data.n_answers == data.n_items).all():
            weight = self.of_test()
            return lambda rows: weight, []
        sets = item_sets(data, np.arange(data.n_persons))
        if sets.max() > min(data.n_persons // 100, _MOST_BOOKLETS):
            return lambda rows, *sums: self._from_sums(*sums), self._terms
        firsts = np.unique(sets, return_index=True)[1]
        weights = np.array([self.of_test(items_answered(data, row)) for row in firsts[:, None]])
        return lambda rows: weights[sets[rows]], []

    def _from_sums(self, information: Floats, excess: Floats | None = None) -> Floats:
        information = np.maximum(information, self._floor)
        weight = 0.5 * np.log(information)
        if excess is not None:
            weight += self._curve.integrals(0.5 * excess / information)
        return weight
