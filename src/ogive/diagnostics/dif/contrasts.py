"""Score tests of whether an item's parameters are the same in a group as in its reference."""

from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.design.booklets import positions_by_code
from ogive.design.survey import SurveyDesign
from ogive.diagnostics.dif.evidence import Derivatives, GroupScores, inverse
from ogive.diagnostics.dif.versions import Comparisons
from ogive.diagnostics.significance import chi_square_p, q_values


class Tests(NamedTuple):
    """Kinds of parameter × groups × items; NaN where there is no test."""

    chi2: Floats
    df: Floats

    def p(self) -> Floats:
        return chi_square_p(self.chi2, self.df)

    def q(self) -> Floats:
        return np.array([q_values(p.ravel()).reshape(p.shape) for p in self.p()])

    def joint(self) -> "Tests":
        return Tests(*(cells.sum(axis=0, keepdims=True) for cells in self))


class Contrasts(NamedTuple):
    """For each group × item, a column over the slots that is 0 on average without DIF."""

    comparisons: Comparisons
    values: Floats
    variance: Floats
    loadings: Floats
    """How the values follow an error in the group's origin and in its unit: slots × 2."""

    @classmethod
    def of(cls, curves: Derivatives, own: GroupScores) -> "Contrasts":
        comparisons = curves.comparisons
        to_own, _, values, variance = _contrast_weights(curves, own)
        variance *= np.asarray(comparisons.design_effects)[..., None, None]
        contrasts = cls(comparisons, values, variance, to_own @ own.information @ _moves(curves))
        if (freed := curves.versions.freed).any():
            variance[freed] += contrasts._linking_variance(comparisons.compared & ~freed)[freed]
        return contrasts

    def tests(self, tested: Mask) -> Tests:
        """What each kind of parameter adds to those before it."""
        kinds = np.arange(len(self.comparisons.kinds))[:, None, None]
        of_kind = self.comparisons.kind_of_slot == kinds
        by_slot = _one_after_another(self.values[..., 0], self.variance)
        by_kind = (np.einsum("gia,kia->kgi", cells, of_kind) for cells in by_slot)
        return Tests(*(np.where(tested, cells, np.nan) for cells in by_kind))

    def shifts(self) -> Floats:
        """Groups × items: the move of the group's origin that each item asks for."""
        along = self.loadings[..., :1]
        weights = along.mT @ inverse(self.variance)
        return ((weights @ self.values) / (weights @ along + 1e-9))[..., 0, 0]

    def recentred(self, tested: Mask) -> "Contrasts":
        """Each group's origin moved to where the closest majority of its items would have it."""
        along, shifts = self.loadings[..., :1], self.shifts()
        origins = np.array(
            [_densest_half(own[mask]) for own, mask in zip(shifts, tested, strict=True)]
        )
        return self._replace(values=self.values - along * origins[:, None, None, None])

    def _linking_variance(self, anchors: Mask) -> Floats:
        """A freed item is compared on a scale that the group's anchors set, with their error."""
        precisions = self.loadings.mT @ inverse(self.variance) @ self.loadings
        precision = (precisions * anchors[..., None, None]).sum(axis=1)
        return self.loadings @ inverse(precision)[:, None] @ self.loadings.mT


def _contrast_weights(curves: Derivatives, own: GroupScores) -> tuple[Floats, ...]:
    """What a group's and its reference's scores are multiplied by; the contrast; its variance."""
    other = curves.of_others(own)
    # These weights make the contrast blind to an error in the parameters that both share.
    both = inverse(own.information + other.information)
    to_own, to_other = other.information @ both, own.information @ both
    values = to_own @ own.scores[..., None] - to_other @ other.scores[..., None]
    variance = to_own @ own.variance @ to_own.mT + to_other @ other.variance @ to_other.mT
    return to_own, to_other, values, variance


def _moves(curves: Derivatives) -> Floats:
    """Items × slots × 2: how the tested parameters follow the origin and the unit of the scale.

    It is 0 where they cannot, as when only the guess is tested: the untested ones then hold it.
    """
    table, nodes = curves.table[: len(curves.comparisons.names)], curves.grid.nodes
    weights = np.sqrt(curves.weights.mean(axis=0) / (table[:, :1] + 1e-6))
    rise = np.gradient(table[:, :1], curves.grid.spacing, axis=3)
    own, wanted = (
        (cells * weights).reshape(len(table), cells.shape[1], -1)
        for cells in (table[:, 1:], np.hstack([rise, rise * nodes]))
    )
    products = own @ wanted.mT
    moves = inverse(own @ own.mT) @ products
    follows = (moves * products).sum(axis=1) > 0.95 * np.square(wanted).sum(axis=2)
    return moves * follows[:, None]


def _densest_half(values: Floats) -> float:
    """The mean of the majority that lies closest together."""
    if not len(values):
        return 0.0
    values, size = np.sort(values), len(values) // 2 + 1
    first = np.argmin(values[size - 1 :] - values[: len(values) - size + 1])
    return float(values[first : first + size].mean())


def _one_after_another(values: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Each slot's squared z given those before it, and 1 if it has any information of its own."""
    squares, counted = np.zeros((2, *values.shape))
    least = 1e-9 * (np.einsum("giaa->gia", variance) + 1.0)
    for slot in range(values.shape[2]):
        counted[..., slot] = usable = variance[..., slot, slot] > least[..., slot]
        precision = usable / np.where(usable, variance[..., slot, slot], 1.0)
        squares[..., slot] = values[..., slot] ** 2 * precision
        regression = variance[..., slot] * precision[..., None]
        values = values - regression * values[..., slot, None]
        variance = variance - regression[..., None] * variance[..., slot, None, :]
    return squares, counted


def design_effects(curves: Derivatives, design: SurveyDesign) -> Floats:
    """How much a sample's design widens each comparison: groups × items.

    An item may be easy in some schools and hard in others, and then a school's students are not so
    many independent witnesses. Each test's variance is multiplied by its mean design effect (Rao
    and Scott, 1981), which is far steadier than a whole covariance matrix from a few dozen zones.
    It is at least 1: a smaller one is mostly noise.
    """
    comparisons, data = curves.comparisons, curves.versions.fit.weighted_data
    each = np.zeros((len(data.scores), comparisons.columns.shape[1]))
    own = curves.evidence(curves.versions.shared, each)
    to_own, to_other, _, variance = _contrast_weights(curves, own)
    sizes, vectors = np.linalg.eigh(variance)
    real = sizes > 1e-9 * sizes[..., -1:]
    whiten = vectors.mT / np.sqrt(np.where(real, sizes, np.inf))[..., None]
    persons = data.owners
    items = curves.versions.items[data.item_index]
    members, of_groups = (
        positions_by_code(own, len(variance)) for own in (data.groups, data.groups[persons])
    )

    def totals(group: int) -> tuple[Integers, Floats]:
        """Of the scores, less their mean: real DIF is no part of their variance."""
        rows = members[group][design.case_weights[members[group]] > 0]
        answers = of_groups[group][design.case_weights[persons[of_groups[group]]] > 0]
        who, which = persons[answers], items[answers]
        answering = np.bincount(which, data.case_weights[who], variance.shape[1])
        centred = each[answers] - own.scores[group, which] / answering[which, None]
        values = np.zeros((*variance.shape[1:3], len(rows)))
        ratios = data.case_weights[who] / design.case_weights[who]
        values[which, :, np.searchsorted(rows, who)] = centred * ratios[:, None]
        _, units, changes = design.totals(rows, values.reshape(-1, len(rows)))
        return units, changes.reshape(*values.shape[:2], -1)

    every, standard = [*map(totals, range(len(variance)))], comparisons.standard[..., None, None]
    units = np.unique(np.concatenate([units for units, _ in every]))
    of_standard = np.zeros((*variance.shape[1:3], len(units)))
    for (its_units, changes), counts in zip(every, standard, strict=True):
        of_standard[..., np.searchsorted(units, its_units)] += changes * counts
    effects = np.ones(variance.shape[:2])
    for group in np.flatnonzero(comparisons.compared.any(axis=1)).tolist():
        (its_units, changes), some = every[group], comparisons.compared[group]
        contrast = -to_other[group, some] @ of_standard[some]
        # A group is no part of the consensus that it is held against.
        weights = (to_own[group] + to_other[group] * standard[group])[some]
        contrast[..., np.searchsorted(units, its_units)] += weights @ changes[some]
        found = design.variance(units, whiten[group, some] @ contrast).sum(axis=1)
        effects[group, some] = found / real[group, some].sum(axis=1).clip(1)
    return np.fmax(effects, 1.0)
