"""What one sitting says of a bank's items, from its responses or from its p and r."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.bank.calibrate import calibrate_bank
from ogive.bank.result import Bank
from ogive.calibration.drift import displacements
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.linking.drift import drifting
from ogive.scale import Group, Item, Scale
from ogive.scale.entries import as_rows
from ogive.scoring.grids import population_nodes

ANCHOR_COLUMNS = ("item", "displacement", "displacement_se", "renewed")


class Learnt(NamedTuple):
    calibration: Fit | Bank
    entries: Sequence[Item]
    """Those of the sitting, as the bank is to hold them."""
    anchors: pd.DataFrame


def from_responses(fit: Fit) -> Learnt:
    old = [entry.anchor for entry in fit.entries.listed]
    entries = list(fit.refined.entries)
    for row in np.flatnonzero(fit.anchored).tolist():
        anchor, item = old[row], entries[row]
        assert anchor is not None
        # An anchor that was held at its values has learnt nothing.
        is_refined = np.any(item.covariance or 0.0)
        entries[row] = _with_more(item if is_refined else fit.scale.entries[row], anchor.n, item.n)
    had_anchor = np.array(
        [anchor is not None for anchor in old] + [False] * len(fit.scale.populations)
    )
    easier, error, _ = displacements(fit, had_anchor)
    names, renewed = np.array(fit.scale.item_names, object), ~fit.anchored
    rows = np.flatnonzero(had_anchor)
    columns = (names[rows], -easier[:, 0], error[:, 0], renewed[rows])
    return Learnt(fit, entries, pd.DataFrame(dict(zip(ANCHOR_COLUMNS, columns, strict=True))))


def from_statistics(statistics: Any, anchors: Scale, keywords: Mapping[str, Any]) -> Learnt:
    """Drifting anchors are calibrated as new items. The others take a step of a Kalman filter."""
    keywords = dict(keywords)
    keep_drifting = keywords.pop("keep_drifting", False)
    bank = calibrate_bank(statistics, anchors=anchors, **keywords)
    old = {item.name: item for item in anchors.entries if item.group is None}
    rows = _anchor_rows(bank, old)
    names = [*rows]
    easier, error = np.array([_displacement(old[name], rows[name]) for name in names]).T
    loading = np.array([old[name].values[0] for name in names]) * anchors.pooled.sd
    # The slope is left untested: r says too little of it.
    both = [np.column_stack([own, np.full(len(names), np.inf)]) for own in (easier, error, loading)]
    renewed = drifting(*both) & (not keep_drifting)
    gone = {name for name, drifts in zip(names, renewed, strict=True) if drifts}
    if gone:
        kept = replace(anchors, entries=tuple(i for i in anchors.entries if i.name not in gone))
        bank = calibrate_bank(statistics, anchors=kept, **keywords)
        rows = _anchor_rows(bank, {name: old[name] for name in old.keys() - gone})
    entries = [
        _filtered(item, rows[item.name]) if item.name in rows else item
        for item in bank.scale.entries
    ]
    columns = (names, -easier, error, renewed)
    return Learnt(bank, entries, pd.DataFrame(dict(zip(ANCHOR_COLUMNS, columns, strict=True))))


class _Row(NamedTuple):
    """An anchor's p and r in one sitting."""

    n: float
    used: bool
    residuals: Floats
    gradients: Floats
    """(p, r) × parameters."""
    variances: Floats


def _anchor_rows(bank: Bank, old: Mapping[str, Item]) -> dict[str, list[_Row]]:
    table, groups = bank.residuals, {group.name: group for group in bank.scale.populations}
    table = table[table["used"] | table.index.isin(bank.differing.index)].dropna(subset="p_fitted")
    rows: dict[str, list[_Row]] = {}
    for row in table[table["item"].isin([*old])].to_dict("records"):
        own = _row(old[row["item"]], groups[row["group"]], row)
        rows.setdefault(row["item"], []).append(own)
    return rows


def _row(item: Item, group: Group, cells: Mapping[Any, Any]) -> _Row:
    theta, weights = population_nodes(group)
    chances, derivatives = item.family.evaluate(np.array([item.values]), theta)
    curve, changes, centred = chances[0, 1], derivatives[0, :, 0], weights * (theta - group.mean)
    p, of_p, r = curve @ weights, changes @ weights, cells["r_fitted"]
    # r is in proportion to the item's covariance with ability, over its SD.
    of_r = r * (changes @ centred / (curve @ centred + 1e-12) - of_p * (0.5 - p) / (p * (1 - p)))
    return _Row(
        cells["n"],
        cells["used"],
        np.nan_to_num([cells["p"] - cells["p_fitted"], cells["r"] - r]),
        np.nan_to_num([of_p, of_r * np.isfinite(cells["r"])]),
        np.array([(curve * (1 - curve)) @ weights, np.fmax(1 - r**2, 0.2) ** 2]) / cells["n"],
    )


def _displacement(item: Item, rows: Sequence[_Row]) -> tuple[float, float]:
    """How much easier the item is in logits, by its p; and the error of that."""
    of_p, level = np.array([row.gradients[0] for row in rows]), item.family.scale_dependence[1]
    residuals, variances = np.array([(row.residuals[0], row.variances[0]) for row in rows]).T
    weights = of_p @ level / variances
    information = weights @ of_p @ level
    through = weights @ of_p / information
    published = through @ np.array(item.covariance) @ through if item.covariance else 0.0
    return weights @ residuals / information, (1 / information + published) ** 0.5


def _filtered(item: Item, rows: Sequence[_Row]) -> Item:
    rows, parameters = [row for row in rows if row.used], item.family.parameters
    if not item.covariance:
        return item
    covariance, step = np.array(item.covariance), np.zeros(len(parameters))
    for _, _, residuals, gradients, variances in rows:
        spread = gradients @ covariance @ gradients.T + np.diag(variances)
        gain = np.linalg.solve(spread, gradients @ covariance).T
        step += gain @ (residuals - gradients @ step)
        covariance -= gain @ gradients @ covariance
    values = np.array(item.values)
    values[: len(step)] += step
    for k in np.flatnonzero(sum(item.family.scale_dependence) == 0):
        values[k] = np.clip(values[k], parameters[k].lower, parameters[k].upper)
    refined = item._replace(values=tuple(values.tolist()), covariance=as_rows(covariance))
    return _with_more(refined, item.n, sum(row.n for row in rows))


def _with_more(item: Item, before: float | None, now: float | None) -> Item:
    return item._replace(n=None if before is None else before + (now or 0.0))
