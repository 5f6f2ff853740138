"""A calibrated bank: its Scale, tables and findings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import triu

from ogive.bank.constraints import ESTIMATED, FIXED, UNIDENTIFIED
from ogive.bank.correlations import KINDS
from ogive.bank.estimation import BankEstimation
from ogive.bank.model import factor_form
from ogive.bank.residuals import on_bank_curves
from ogive.bank.sittings import Sittings, shared_items
from ogive.bank.uncertainty import BankVariances
from ogive.common.arrays import Floats, Mask
from ogive.common.display import Section
from ogive.common.findings import Finding, findings_table, gravest_first
from ogive.common.results import ResultWithFindings
from ogive.common.version import __version__
from ogive.data.responses import SCORED
from ogive.errors import listing
from ogive.models.catalogue import family_named
from ogive.scale import Group, Item, Scale
from ogive.scale.entries import ItemInSitting
from ogive.scoring.information import compare_sets

_SHOWN = ["item", "n", "slope", "slope_se", "difficulty", "difficulty_se", "guess", "flags"]
_DIFFERING = ["item", "group", "p", "p_fitted", "r", "r_fitted", "used"]


@dataclass(frozen=True, repr=False, eq=False)
class Bank(ResultWithFindings):
    scale: Scale
    items: pd.DataFrame
    """The item table, with `sittings`, standard errors and `flags`."""
    groups: pd.DataFrame
    """group, n, mean, sd, mean_se, sd_se, form: a row for each sitting."""
    guesses: pd.DataFrame
    """type, items, guess, guess_se, status (estimated, fixed or held)."""
    residuals: pd.DataFrame
    """form, group, item, n, p, p_fitted, p_z, r, r_fitted, r_z, used, flags."""
    links: pd.DataFrame
    """first, second, items: how many items each two sittings share."""
    objective: float
    """The least sum of squares; for the default estimator, of its first stage."""
    converged: bool
    settings: Mapping[str, Any]
    findings: tuple[Finding, ...]
    anchors: tuple[str, ...]
    read_from: tuple[Path, ...]

    @property
    def differing(self) -> pd.DataFrame:
        """The rows of `residuals` in which an item behaves differently from its other sittings."""
        found = (f for f in self.findings if f.code == "differs")
        odd = [row for f in found for row in zip(f.items, f.groups, strict=True)]
        rows = pd.MultiIndex.from_frame(self.residuals[["item", "group"]]).isin(odd)
        return self.residuals.loc[rows, _DIFFERING]

    def compare_sets(
        self, first: Iterable[str], second: Iterable[str], theta: ArrayLike | None = None
    ) -> pd.DataFrame:
        """The relative true scores of two sets of items: theta, first, second, difference."""
        return compare_sets(self.scale, first, second, theta)

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        if len(odd := self.differing):
            yield "Items that behave differently between sittings", odd
        yield "Groups", self.groups[["group", "n", "mean", "mean_se", "sd", "sd_se"]]
        new = self.items.loc[~self.items["item"].isin(self.anchors), _SHOWN]
        yield "New items" if self.anchors else "Items", new.dropna(axis=1, how="all")

    def files(self) -> Mapping[str, Any]:
        summary = {
            "model": "3PL" if (self.guesses["guess"] > 0).any() else "2PL",
            "objective": self.objective,
            "converged": self.converged,
            "guesses": self.guesses,
            "notes": self.notes,
            "findings": findings_table(self.findings),
            "settings": self.settings,
            "version": __version__,
        }
        return {
            "items.csv": self.items,
            "groups.csv": self.groups,
            "residuals.csv": self.residuals,
            "links.csv": self.links,
            "scale.json": self.scale,
            "summary.json": summary,
        }


_VAGUE_MEAN, _VAGUE_SD = 0.3, 0.25
_TOO_ALIKE = "Only groups that differ in ability identify it, and these are too alike or too few."
_EITHER = (
    "The statistics cannot tell which is right: check both (a leak, another key, a typo?). Where "
    "one is set apart, it is the one with the lower r."
)
# For each flag that asks for a look, the code of its finding, and advice.
_WARNINGS = {
    "p is 0 or 1": ("no-variance", "Such a sitting says little of an item."),
    "no r": (
        "missing-r",
        "The row is left out; in its total, it counts with the form's average r.",
    ),
    "negative r": ("negative-r", "Check the key."),
    "p below guess": ("below-guess", "Check the key. Where p is far below, the item has no guess."),
    "differs": (
        "differs",
        "One sitting contradicts the others. Check it for a leak, another key or a typo.",
    ),
    "at a limit": ("at-limit", "The curve is as steep, as easy or as hard as is allowed."),
    "not calibrated": ("not-calibrated", "No usable row is left, so the Scale lacks the item."),
}


def summarise(fit: BankEstimation, settings: Mapping[str, Any], sources: tuple[Path, ...]) -> Bank:
    variances, row_flags = fit.variances(), _row_flags(fit)
    scale, item_flags = _scale(fit, variances), _item_flags(fit, row_flags)
    groups, guesses = _groups(fit, variances), _guesses(fit, variances)
    residuals = _residuals(fit, row_flags)
    return Bank(
        scale=scale,
        items=_items(fit, scale, variances, item_flags),
        groups=groups,
        guesses=guesses,
        residuals=residuals,
        links=_links(fit),
        objective=float(fit.cost),
        converged=bool(fit.converged),
        settings=settings,
        findings=(
            *_overview(fit, guesses),
            *_warnings(fit, groups),
            *_flagged(fit, residuals, row_flags, item_flags),
        ),
        anchors=tuple(item.name for item in fit.anchors.entries),
        read_from=sources,
    )


def _scale(fit: BankEstimation, variances: BankVariances | None) -> Scale:
    table, state, entries = fit.table, fit.state, []
    curves = np.column_stack([state.slope, state.intercept, state.guess]).tolist()
    answers = table.by_item(table.n * ~fit.model.apart).tolist()
    families = {2: family_named("2PL"), 3: family_named("3PL")}
    blocks = variances and ((variances.curves + variances.curves.mT) / 2).tolist()
    described = zip(table.item_names, table.types, table.options, table.attributes, strict=True)
    for curve, n, (name, kind, options, attributes) in zip(
        fit.model.item_curve.tolist(), answers, described, strict=True
    ):
        if curve >= 0:
            size = 3 if curves[curve][2] else 2
            covariance = blocks and tuple(tuple(row[:size]) for row in blocks[curve][:size])
            own = (name, families[size], tuple(curves[curve][:size]), kind, options)
            entries.append(Item(*own, n=n, covariance=covariance, attributes=attributes))
    groups = map(Group, table.names, state.mean.tolist(), state.sd.tolist(), table.sizes.tolist())
    anchors = fit.anchors.scale
    inherited: dict[str, Any] = (
        {} if anchors is None else {"reporting": anchors.reporting, "cuts": anchors.cuts}
    )
    return Scale((*fit.anchors.entries, *entries), tuple(groups), **inherited).after(_uses(table))


def _uses(table: Sittings) -> list[ItemInSitting]:
    sittings = np.array(table.names, object)[table.sitting]
    items = np.array(table.item_names, object)[table.item]
    status = table.status or [SCORED] * len(table.p)
    return [
        *map(ItemInSitting, sittings, items, status, table.n.tolist(), table.p.round(6).tolist())
    ]


def _of_two_sittings(fit: BankEstimation) -> Mask:
    """The rows that have just one other to go by. If they disagree, either may be the odd one."""
    usable = ~fit.model.apart | fit.misfits
    return usable & ((fit.table.by_item(usable) == 2) & ~fit.anchors.mask)[fit.table.item]


def _row_flags(fit: BankEstimation) -> dict[str, Mask]:
    table, differs = fit.table, fit.misfits | fit.residuals.misfit & ~fit.model.apart
    differs |= _of_two_sittings(fit) & (table.by_item(differs) > 0)[table.item]
    guess = fit.guesses.values[fit.guesses.of_item][table.item]
    return {
        "p is 0 or 1": ~table.varies,
        "no r": table.lacks_r,
        "negative r": table.varies & (table.rest < 0.0),
        "p below guess": table.varies & (table.p < guess) & ~fit.anchors.mask[table.item],
        "differs": differs,
        "left out": table.omitted & ~table.lacks_r | table.speeded,
    }


def _item_flags(fit: BankEstimation, row_flags: Mapping[str, Mask]) -> dict[str, Mask]:
    model, left_out = fit.model, row_flags["left out"]
    return {
        **{flag: fit.table.by_item(rows & ~left_out) > 0 for flag, rows in row_flags.items()},
        "left out": fit.table.by_item(left_out) > 0,
        "at a limit": _at_limit(fit),
        "not calibrated": (model.item_curve < 0) & ~fit.anchors.mask,
        "anchor": fit.anchors.mask,
    }


def _at_limit(fit: BankEstimation) -> Mask:
    model = fit.model
    factors = factor_form(fit.state.lines(model)[model.home])
    extreme = np.max(np.abs(factors) - model.limits, axis=1) > -1e-6
    return extreme[model.item_curve] & (model.item_curve >= 0)


def _words(flags: Mapping[str, Mask]) -> Any:
    codes = np.column_stack(list(flags.values())) @ 2 ** np.arange(len(flags))
    found, which = np.unique(codes, return_inverse=True)
    words = ["; ".join(f for bit, f in enumerate(flags) if code >> bit & 1) for code in found]
    return np.array(words, dtype=object)[which]


def _items(
    fit: BankEstimation, scale: Scale, variances: BankVariances | None, flags: Mapping[str, Mask]
) -> pd.DataFrame:
    given = {
        "item": fit.table.item_names,
        "sittings": fit.table.by_item(~fit.model.apart).astype(int),
        **_item_errors(fit, variances),
        "flags": _words(flags),
    }
    items = scale.items
    if lacking := np.array(given["item"], dtype=object)[flags["not calibrated"]].tolist():
        items = pd.concat([items, pd.DataFrame({"item": lacking, "n": 0})], ignore_index=True)
    known = {name: item for item, name in enumerate(given.pop("item"))}
    # An anchor that was not given again is in no row of the statistics.
    place = np.array([known.get(name, -1) for name in (*scale.item_names, *lacking)])
    absent: dict[str, Any] = {"sittings": 0, "flags": "anchor"}
    added = {n: np.where(place < 0, absent.get(n, np.nan), c[place]) for n, c in given.items()}
    return pd.concat([items, pd.DataFrame(added, copy=False)], axis=1)


def _item_errors(fit: BankEstimation, variances: BankVariances | None) -> dict[str, Floats]:
    names = ("slope_se", "difficulty_se", "intercept_se", "guess_se")
    curve, slope = fit.model.item_curve, fit.state.slope
    if variances is None:
        return dict.fromkeys(names, np.full(len(curve), np.nan))
    with np.errstate(divide="ignore", invalid="ignore"):
        curves, change = (
            variances.curves,
            np.column_stack([fit.state.intercept / slope**2, -1.0 / slope]),
        )
        of_difficulty = np.einsum("ci,cij,cj->c", change, curves[:, :2, :2], change)
        of_guess = np.append(variances.guesses, np.nan)[fit.model.row_class[fit.model.home]]
        errors = np.sqrt([curves[:, 0, 0], of_difficulty, curves[:, 1, 1], of_guess])[:, curve]
    return dict(zip(names, np.where((curve >= 0) & ~_at_limit(fit), errors, np.nan), strict=True))


def _groups(fit: BankEstimation, variances: BankVariances | None) -> pd.DataFrame:
    table, state = fit.table, fit.state
    # A single group is fixed, and its variance is 0 but for rounding.
    errors = np.sqrt(variances.groups.clip(0.0)).T if variances else (np.nan, np.nan)
    values = {"group": table.names, "n": _counts(table.sizes), "mean": state.mean, "sd": state.sd}
    values |= {"mean_se": errors[0], "sd_se": errors[1] * state.sd, "form": table.forms}
    return pd.DataFrame(values)


def _counts(n: Floats) -> Any:
    return n.astype(int) if (n % 1 == 0).all() else n


def _guesses(fit: BankEstimation, variances: BankVariances | None) -> pd.DataFrame:
    guesses, errors = fit.guesses, np.full(len(fit.guesses.names), np.nan)
    if variances is not None:
        errors[fit.classes()[0]] = np.sqrt(variances.guesses)
    counts = np.bincount(guesses.of_item, fit.model.item_curve >= 0).astype(int)
    cells = (guesses.names, counts, guesses.values, errors, guesses.status)
    names = ("type", "items", "guess", "guess_se", "status")
    return pd.DataFrame({n: np.array(c)[counts > 0] for n, c in zip(names, cells, strict=True)})


def _residuals(fit: BankEstimation, flags: Mapping[str, Mask]) -> pd.DataFrame:
    table, expected = fit.table, on_bank_curves(fit.moments, fit.state)
    (p, rest), unknown = expected.fitted.T, np.where(expected.model.apart, np.nan, 0.0)
    r = table.correlations
    columns = {
        "n": _counts(table.n),
        "p": table.p,
        "p_fitted": p + unknown,
        "p_z": fit.residuals.z[:, 0],
        "r": np.where(table.lacks_r, np.nan, r(table.p, table.rest).round(12)),
        "r_fitted": r(p, rest) + unknown,
        "r_z": fit.residuals.z[:, 1],
        "used": ~fit.model.apart,
        "flags": _words(flags),
    }
    return pd.DataFrame({**table.labels(), **columns}, copy=False)


def _links(fit: BankEstimation) -> pd.DataFrame:
    shared = triu(shared_items(fit.table, ~fit.model.apart), k=1, format="csr").tocoo()
    names = pd.Index(fit.table.names)
    return pd.DataFrame(
        {"first": names[shared.row], "second": names[shared.col], "items": shared.data}
    )


def _overview(fit: BankEstimation, guesses: pd.DataFrame) -> Iterator[Finding]:
    table, anchors = fit.table, fit.anchors.mask.sum()
    sittings = f"{len(table.names):,} sittings" if len(table.names) > 1 else "one sitting"
    origin = "The groups' means average 0 and their SDs 1."
    yield Finding(
        "overview",
        f"{len(table.item_names):,} items in {sittings}, from p and the "
        f"{KINDS[table.kind].description}. Estimator: {fit.estimator.description}. "
        + (f"{anchors:,} anchors fix the scale." if anchors else origin),
    )
    cause = _TOO_ALIKE if fit.estimator.objective else "This estimator needs a value."
    for kind, _, guess, error, status in guesses.to_numpy():
        value = {
            ESTIMATED: f"{guess:.3f} (SE {error:.3f}).",
            FIXED: f"{guess:.3g}.",
            UNIDENTIFIED: f"{guess:.3g}, not estimated. {cause} Choose another with guess= "
            "(--guess); items without options to choose from need 0.",
        }
        yield Finding(
            f"guess-{status}", f"The guess of {kind} items is {status} at {value[status]}"
        )


def _warnings(fit: BankEstimation, groups: pd.DataFrame) -> Iterator[Finding]:
    advice = "Check the flagged items and the links between the forms."
    if not fit.converged:
        yield Finding("not-converged", "The fit did not converge.", "error", advice=advice)
    if not fit.settled:
        message = (
            "The search for rows that contradict the others stopped before it had set all apart."
        )
        yield Finding("misfits-left", message, "warning", advice=advice)
    of_mean, of_sd = (groups[name].to_numpy() / fit.state.sd for name in ("mean_se", "sd_se"))
    if vague := tuple(compress(fit.table.names, (of_mean > _VAGUE_MEAN) | (of_sd > _VAGUE_SD))):
        message = f"The mean or SD of {listing(vague)} is poorly known, and so are their items."
        advice = "More shared items or more examinees would tie them to the others."
        yield Finding("weak-link", message, "warning", groups=vague, advice=advice)


def _flagged(
    fit: BankEstimation,
    residuals: pd.DataFrame,
    row_flags: Mapping[str, Mask],
    item_flags: Mapping[str, Mask],
) -> Iterator[Finding]:
    """A flag of rows names the sitting of each item too, and gives its statistics there."""

    def of_rows(code: str, flag: str, advice: str, rows: Mask) -> Iterator[Finding]:
        if (rows := rows & ~row_flags["left out"]).any():
            own = {name: residuals[name].to_numpy()[rows] for name in _DIFFERING}
            details = tuple(_statistics(own, row, flag == "differs") for row in range(rows.sum()))
            yield Finding(code, flag, "warning", (*own["item"],), (*own["group"],), advice, details)

    in_a_pair = _of_two_sittings(fit)
    for flag, (code, advice) in _WARNINGS.items():
        if code == "differs":
            yield from of_rows(code, flag, advice, row_flags[flag] & ~in_a_pair)
            yield from of_rows(code, "two sittings disagree", _EITHER, row_flags[flag] & in_a_pair)
        elif flag in row_flags:
            yield from of_rows(code, flag, advice, row_flags[flag])
        elif names := tuple(compress(fit.table.item_names, item_flags[flag])):
            yield Finding(code, flag, "warning", names, (), advice)


def _statistics(rows: Mapping[str, Any], row: int, beside_fitted: bool) -> str:
    words = (
        f"{name} {rows[name][row]:z.2f}"
        + f" for an expected {rows[f'{name}_fitted'][row]:z.2f}" * beside_fitted
        for name in ("p", "r")
        if np.isfinite(rows[name][row])
    )
    return f"{rows['group'][row]}: {', '.join(words)}"
