"""One replication: simulate, fit every model, and measure each against the truth."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive.common.arrays import Floats
from ogive.generate import simulate
from ogive.models.family import Family
from ogive.scale import Item, Scale
from ogive.simulation.design import StudyDesign
from ogive.simulation.estimators import Outcome, estimate_all, families_under, is_bank
from ogive.simulation.targets import checked_target

CURVE_ERRORS = ("rise", "rmsd")
CRITERIA = ("loglik", "n_parameters", "n_free", "aic", "bic")

_NODES = 121
_ABILITIES = np.linspace(-4.0, 4.0, 17)
_MESSAGE_BYTES = 300


@dataclass(frozen=True, eq=False)
class Experiment:
    """A design, and what all of its replications have in common.

    A fit is recorded as a matrix: a row for each true entry and then for each group, and `columns`.
    """

    design: StudyDesign
    columns: tuple[str, ...]
    estimated: NDArray[np.bool_]
    """Models × rows × columns: the cells that a model fills."""
    truth: Floats
    """The same shape, with NaN where no true value answers to an estimate."""
    keeps_unit: tuple[bool, ...]
    """For each model, whether its slopes fix the same unit as the truth's do."""

    @classmethod
    def of(cls, design: StudyDesign) -> "Experiment":
        scale = design.scale
        families = [families_under(model, scale) for model in design.models]
        true_unit = _fixes_the_unit([item.family for item in scale.entries])
        keeps_unit = tuple(true_unit and _fixes_the_unit(own) for own in families)
        cells = [
            [*_item_targets(scale, own), *_group_targets(scale, is_bank(model), keeps)]
            for model, own, keeps in zip(design.models, families, keeps_unit, strict=True)
        ]
        names = dict.fromkeys(name for rows in cells for row in rows for name in row)
        columns = (*sorted(names, key=("mean", "sd").__contains__), *CURVE_ERRORS)
        estimated = np.array([[[c in row for c in columns] for row in rows] for rows in cells])
        truth = [[[row.get(c, np.nan) for c in columns] for row in rows] for rows in cells]
        return cls(design, columns, estimated, np.array(truth), keeps_unit)

    def target(self, given: Any) -> dict[str, float]:
        """The largest acceptable errors, of parameters that have a true value."""
        known = np.isfinite(self.truth).any(axis=(0, 1))
        return checked_target(given, compress(self.columns, np.ravel(known)))

    @cached_property
    def record_type(self) -> np.dtype[Any]:
        return np.dtype(
            [
                *((name, "<f8") for name in CRITERIA),
                ("values", "<f8", self.truth.shape[1:]),
                ("converged", "?"),
                ("failure", f"S{_MESSAGE_BYTES}"),
            ]
        )

    def replicate(self, task: tuple[int, int]) -> tuple[int, int, bytes]:
        """The size, the replication's number, and a record for each model."""
        design, records = self.design, np.zeros(len(self.design.models), self.record_type)
        for name in (*CRITERIA, "values"):
            records[name] = np.nan
        data = simulate(design.scale, task[0], booklets=design.booklets, seed=design.seed_of(*task))
        outcomes = estimate_all(data, design.models, design.fitting)
        for model, outcome in enumerate(outcomes):
            if isinstance(outcome, str):
                records["failure"][model] = outcome.encode()[:_MESSAGE_BYTES]
            else:
                records["values"][model] = self._measure(model, outcome)
                records["converged"][model] = outcome.converged
        fitted = [k for k, model in enumerate(design.models) if not is_bank(model)]
        judged = [outcomes[k] for k in fitted]
        if len(fitted) > 1 and design.fitting.get("prior", "auto") is not None:
            # AIC and BIC hold at the maximum of the likelihood, as in `compare`.
            plain = {**design.fitting, "prior": None}
            judged = estimate_all(data, [design.models[k] for k in fitted], plain)
        for model, outcome in zip(fitted, judged, strict=True):
            for name in () if records["failure"][model] or isinstance(outcome, str) else CRITERIA:
                records[name][model] = getattr(outcome, name)
        return (*task, records.tobytes())

    def _measure(self, model: int, outcome: Outcome) -> Floats:
        true = self.design.scale
        anchors = len(outcome.scale.populations) if is_bank(self.design.models[model]) else 1
        fitted = _on_true_scale(outcome.scale, true, anchors, self.keeps_unit[model])
        rows, entries = _matches(true, fitted)
        values = np.full(self.truth.shape[1:], np.nan)
        for name, cells in fitted.columns().items():
            if name in self.columns:
                values[rows, self.columns.index(name)] = cells[entries]
        for group in fitted.populations:
            row = len(true.entries) + true.group_names.index(group.name)
            for name in {"mean", "sd"}.intersection(self.columns):
                values[row, self.columns.index(name)] = getattr(group, name)
        values[~self.estimated[model]] = np.nan
        values[rows, -2] = self._rise(fitted, rows, entries)
        values[rows, -1] = outcome.rmsd[entries]
        return values

    def _rise(self, fitted: Scale, rows: list[int], entries: list[int]) -> Floats:
        """Eq. 8 of Robitzsch (2022). As in RMSD, the squares are averaged over categories."""
        nodes, weights, true_curves = self._true_curves
        curves = fitted.probabilities(nodes)[entries]
        squares = np.square(curves - true_curves[rows, : curves.shape[1]]).sum(axis=1)
        categories = [fitted.entries[entry].family.categories for entry in entries]
        return np.sqrt((weights[rows] * squares).sum(axis=1) / categories)

    @cached_property
    def _true_curves(self) -> tuple[Floats, Floats, Floats]:
        """Nodes, and at each the share of an entry's population and its true probabilities."""
        scale = self.design.scale
        means, sds = scale.group_values[:, :2].T
        nodes = np.linspace((means - 6 * sds).min(), (means + 6 * sds).max(), _NODES)
        shares = np.zeros((len(scale.entries), len(means)))
        for column, group in enumerate(scale.populations):
            shares[[*scale.versions(group.name).values()], column] = group.n or 1.0
        weights = shares / shares.sum(axis=1, keepdims=True).clip(1e-300)
        return nodes, weights @ scale.node_weights(nodes), scale.probabilities(nodes)


def _matches(true: Scale, fitted: Scale) -> tuple[list[int], list[int]]:
    """The true entries that were estimated with all their categories, and the fitted ones."""
    any_version = {name: entry for entry, name in enumerate(fitted.item_names)}
    versions = {g: any_version | fitted.versions(g) for g in {item.group for item in true.entries}}
    found = {
        row: entry
        for row, item in enumerate(true.entries)
        if (entry := versions[item.group].get(item.name)) is not None
        and fitted.entries[entry].family.categories == item.family.categories
    }
    return [*found], [*found.values()]


def _item_targets(scale: Scale, families: list[Family]) -> list[dict[str, float]]:
    names = {family: _estimated_columns(family) for family in set(families)}
    truths = map(_true_parameters, scale.entries, families)
    return [
        {name: truth.get(name, np.nan) for name in names[family]}
        for family, truth in zip(families, truths, strict=True)
    ]


def _group_targets(scale: Scale, all_anchor: bool, keeps_unit: bool) -> list[dict[str, float]]:
    """What fixes the scale is no estimate: the first group, or in a bank the groups' average."""
    targets = [{"mean": group.mean, "sd": group.sd} for group in scale.populations]
    if not all_anchor or len(targets) == 1:
        targets[0] = {"sd": targets[0]["sd"]} if keeps_unit else {}
    return targets


def _estimated_columns(family: Family) -> list[str]:
    """The columns of the item table that move with the family's free parameters."""
    values = np.linspace(0.2, 0.4, len(family.value_names))[None]
    free = [not parameter.fixed for parameter in family.parameters]
    moved = values.copy()
    moved[0, : len(free)] += 0.01 * np.array(free)
    before, after = family.columns(values), family.columns(moved)
    return [name for name in before if before[name][0] != after[name][0]]


def _true_parameters(item: Item, family: Family) -> dict[str, float]:
    """The true item in the terms of a family, if that can give its curve; else in its own terms.

    So a 2PL item has `guessers` 0 under the 4PGL, and its slope over √2 under the 3PLRH.
    """
    values = np.array([item.values])
    columns = item.family.columns(values)
    try:
        # A constant that the truth lacks matters only where the curves differ anyway.
        embedded = family.embed({**dict.fromkeys(family.constants, np.full(1, 0.5)), **columns})
    except KeyError:
        embedded = None
    if embedded is not None and _same_curves(item.family, values, family, embedded):
        columns = family.columns(embedded)
    return {name: float(cells[0]) for name, cells in columns.items()}


def _same_curves(one: Family, values: Floats, other: Family, other_values: Floats) -> bool:
    curves = one.probabilities(values, _ABILITIES), other.probabilities(other_values, _ABILITIES)
    return one.categories == other.categories and np.allclose(*curves, rtol=0.0, atol=1e-9)


def _fixes_the_unit(families: list[Family]) -> bool:
    """Whether a slope is fixed, as under the Rasch model, so that the groups' SDs are free."""
    return any(parameter.fixed for family in families for parameter in family.parameters)


def _on_true_scale(fitted: Scale, true: Scale, anchors: int, keep_unit: bool) -> Scale:
    """The fitted Scale, moved so that its first `anchors` groups lie where they truly do."""
    groups = fitted.populations[:anchors]
    mean, sd = fitted.group_values[:anchors, :2].mean(axis=0)
    true_mean, true_sd = np.mean([true.population(g.name).values[:2] for g in groups], axis=0)
    unit = 1.0 if keep_unit else true_sd / sd
    origin = true_mean - unit * mean
    return fitted if (unit, origin) == (1.0, 0.0) else fitted.rescaled(unit, origin)
