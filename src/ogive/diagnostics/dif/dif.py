"""The verb `dif`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.calibration.settings import Selector, as_list
from ogive.common.arrays import Floats, Mask
from ogive.common.display import Section
from ogive.common.progress import progress
from ogive.common.results import Result
from ogive.diagnostics.dif.effects import effect_sizes
from ogive.diagnostics.dif.evidence import Curves, chi_squares
from ogive.diagnostics.dif.versions import Comparisons, Versions
from ogive.diagnostics.significance import chi_square_p, level, q_values
from ogive.diagnostics.subject import Subject, examine
from ogive.errors import OgiveError, listing
from ogive.scale import Scale

FEWEST_PERSONS = 20

_MOST_ROUNDS = 6
_SETTLED = 0.02
_SIZES = ("negligible", "moderate", "large")
_SIZE_LIMITS = (1.0, 1.5)


@dataclass(frozen=True, repr=False, eq=False)
class Dif(Result):
    """Which items work differently in which groups, and by how much."""

    table: pd.DataFrame
    """A row for each item in each group other than the reference."""
    parameters: pd.DataFrame
    """item, group, parameter, reference, focal, difference: the estimates of the freed items."""
    scale: Scale
    """The Scale in which the items with DIF have parameters of their own."""
    notes: tuple[str, ...]

    @property
    def groups(self) -> pd.DataFrame:
        """The groups' abilities, measured by the items without DIF."""
        return self.scale.groups

    def files(self) -> Mapping[str, Any]:
        return {
            "dif.csv": self.table,
            "dif_parameters.csv": self.parameters,
            "dif_groups.csv": self.groups,
            "dif_scale.json": self.scale,
        }

    def sections(self) -> Iterator[Section]:
        yield from self.notes
        flagged = self.table[self.table["flag"]].sort_values("unsigned", ascending=False)
        if len(flagged):
            shown = flagged[
                ["item", "group", "q", "signed", "difficulty_shift", "magnitude", "differs_in"]
            ]
            yield (
                "Items with DIF, the largest first. A positive shift is harder for the group.",
                shown,
            )
        yield "Groups, measured by the items without DIF", self.groups


class _Tests(NamedTuple):
    """Kinds of parameter × groups × items; NaN where there is no test."""

    chi2: Floats
    df: Floats

    def p(self) -> Floats:
        return chi_square_p(self.chi2, self.df)

    def q(self) -> Floats:
        return np.array([q_values(p.ravel()).reshape(p.shape) for p in self.p()])

    def joint(self) -> "_Tests":
        return _Tests(*(cells.sum(axis=0, keepdims=True) for cells in self))


def dif(
    source: Any,
    data: Any = None,
    *,
    reference: str | None = None,
    parameters: str | Sequence[str] | None = None,
    invariant: str | Sequence[str] | None = None,
    alpha: float = 0.05,
    **reading: Any,
) -> Dif:
    """Test whether each item has the same parameters in each group as in the reference group.

        ogive.dif(ogive.fit("responses.csv", group="country")).table

    Groups may differ in ability. Items with DIF are given their own parameters and the tests are
    repeated, so that they do not make the others look biased.

    Args:
        source: A fit with groups; or a Scale, its file or an item table, with `data`.
        data: Anything that `ogive.read` takes with the keywords `reading`. Without it, `group=`
            may still name another column by which to split a fit's own persons.
        reference: The group that the others are held against. By default the first.
        parameters: Test only these, such as "difficulty", "slope" or "guess".
        invariant: Items that are known to have no DIF, by name, type or pattern. They alone then
            put the groups on one scale.
        alpha: The share of false discoveries to allow among the flags.
    """
    alpha = level(alpha)
    comparisons = _comparisons(
        *examine(source, data, reading, free_items=True), reference, parameters
    )
    tested = _large_enough(comparisons)
    with progress("Testing for DIF") as advance:
        if invariant is None:
            curves, tests = _purified(comparisons, tested, alpha, advance)
        else:
            tested &= ~_invariant(comparisons, invariant)
            curves, tests = _tested(comparisons.fit(tested), comparisons, tested)
        by_kind = _kind_by_kind(curves, tests, advance)
    table = _table(curves, tests.joint(), by_kind, alpha)
    scale = _scale(comparisons, curves.versions)
    notes = _notes(table, curves, tested, alpha, purified=invariant is None)
    return Dif(table, _estimates(comparisons, curves.versions, scale), scale, tuple(notes))


def _comparisons(scale: Scale, subject: Subject, reference: object, parameters: Any) -> Comparisons:
    names = subject.data.group_names
    if len(names) < 2:
        raise OgiveError(
            f"DIF compares groups, and there is only one: {names[0]}. "
            "Name the column of groups with group= (--group)."
        )
    position = 0 if reference is None else names.index(scale.population(reference).name)
    return Comparisons(scale, subject, position, as_list(parameters) if parameters else None)


def _large_enough(comparisons: Comparisons) -> Mask:
    enough = comparisons.sizes >= FEWEST_PERSONS
    tested = (
        comparisons.compared & enough & enough[comparisons.references, np.arange(enough.shape[1])]
    )
    if not tested.any():
        raise OgiveError(
            f"No item was answered by {FEWEST_PERSONS} people in the reference group and in "
            "another. Check the column of groups, choose a larger reference= (--reference), or "
            "merge small groups."
        )
    return tested


def _invariant(comparisons: Comparisons, wishes: str | Sequence[str]) -> Mask:
    types = [comparisons.scale.entries[entry].type for entry in comparisons.sources]
    select, chosen = Selector("item", comparisons.names, types), np.zeros(len(types), bool)
    chosen[[item for wish in as_list(wishes) for item in select(wish)]] = True
    compared, groups = comparisons.compared, comparisons.scale.group_names
    if len(loose := np.flatnonzero(compared.any(axis=1) & ~(compared & chosen).any(axis=1))):
        raise OgiveError(
            f"No invariant item ties {listing(groups[g] for g in loose)} to the reference group. "
            "Name some that they answered in invariant= (--invariant), or leave it out."
        )
    if not (compared & ~chosen).any():
        raise OgiveError("Every item is named in invariant= (--invariant). Leave some to test.")
    return chosen


def _tested(versions: Versions, comparisons: Comparisons, tested: Mask) -> tuple[Curves, _Tests]:
    curves = Curves(comparisons, versions)
    return curves, _Tests(*np.where(tested, chi_squares(curves, versions.shared), np.nan))


def _purified(
    comparisons: Comparisons, tested: Mask, alpha: float, advance: Callable[[], None]
) -> tuple[Curves, _Tests]:
    """Free the flagged items and test all again, until the flags settle.

    At first a few biased items can make all look biased, so the better half always stays shared.
    """
    freed, room = np.zeros_like(tested), tested.sum(axis=1, keepdims=True) // 2
    for _ in range(_MOST_ROUNDS):
        curves, tests = _tested(comparisons.fit(freed), comparisons, tested)
        joint = tests.joint()
        ranks = np.argsort(np.argsort(joint.df[0] - joint.chi2[0], axis=1), axis=1)
        before, freed = freed, (joint.q()[0] <= alpha) & (ranks < room)
        advance()
        if (before != freed).sum() <= _SETTLED * freed.sum():
            break
    return curves, tests


def _kind_by_kind(curves: Curves, tests: _Tests, advance: Callable[[], None]) -> _Tests:
    """A large shift in difficulty would pass for one in slope too, were it not estimated first."""
    comparisons, freed, chi2 = curves.comparisons, curves.versions.freed, tests.chi2.copy()
    for kind in range(1, len(comparisons.kinds) if freed.any() else 0):
        versions = comparisons.fit(freed, n_kinds=kind)
        chi2[kind, freed] = chi_squares(Curves(comparisons, versions), versions.entries)[0][
            kind, freed
        ]
        advance()
    return _Tests(chi2, tests.df)


def _table(curves: Curves, joint: _Tests, by_kind: _Tests, alpha: float) -> pd.DataFrame:
    comparisons, effects = curves.comparisons, effect_sizes(curves)
    items, groups = np.nonzero(comparisons.compared.T)
    names, flag = np.array(comparisons.scale.group_names, object), joint.q()[0] <= alpha
    sizes = (1 + np.digitize(effects.pop("unsigned_delta"), _SIZE_LIMITS)) * flag
    differs = (by_kind.q() <= alpha) & flag
    cells = {
        "n": comparisons.sizes.round().astype(int),
        **{"chi2": joint.chi2[0], "df": joint.df[0], "p": joint.p()[0], "q": joint.q()[0]},
        "flag": flag,
        **effects,
        "magnitude": np.array(["", *_SIZES], object)[sizes],
        **{f"{kind}_p": p for kind, p in zip(comparisons.kinds, by_kind.p(), strict=True)},
    }
    return pd.DataFrame(
        {
            "item": np.array(comparisons.names, object)[items],
            "group": names[groups],
            "reference": names[comparisons.references[items]],
            **{name: values[groups, items] for name, values in cells.items()},
            "differs_in": [
                ", ".join(compress(comparisons.kinds, row)) for row in differs[:, groups, items].T
            ],
        }
    )


def _scale(comparisons: Comparisons, versions: Versions) -> Scale:
    """Its entries are those of `versions`."""
    old, subject, freed_for = comparisons.scale, versions.subject, np.nonzero(versions.freed)[0]
    groups = [None] * len(comparisons.names) + [old.group_names[group] for group in freed_for]
    rows = zip(
        comparisons.sources[versions.items],
        subject.values.tolist(),
        groups,
        subject.sizes.sum(axis=0).tolist(),
        strict=False,
    )
    entries = (
        old.entries[source]._replace(
            values=tuple(row[: len(old.entries[source].values)]), group=group, n=n
        )
        for source, row, group, n in rows
    )
    return Scale(tuple(entries), subject.populations)


def _estimates(comparisons: Comparisons, versions: Versions, scale: Scale) -> pd.DataFrame:
    groups, items = np.nonzero(versions.freed)
    columns = scale.columns()
    wanted = [
        name
        for name in columns
        if ("difficulty" if name.startswith("step") else name) in comparisons.kinds
    ]
    values = np.column_stack([columns[name] for name in wanted])
    table = pd.DataFrame(
        {
            "item": np.array(comparisons.names, object)[items].repeat(len(wanted)),
            "group": np.array(scale.group_names, object)[groups].repeat(len(wanted)),
            "parameter": wanted * len(items),
            "reference": values[items].ravel(),
            "focal": values[versions.entries[groups, items]].ravel(),
        }
    )
    table["difference"] = table["focal"] - table["reference"]
    order = np.argsort(items.repeat(len(wanted)), kind="stable")
    return table.iloc[order].dropna().reset_index(drop=True)


def _notes(
    table: pd.DataFrame, curves: Curves, tested: Mask, alpha: float, purified: bool
) -> Iterator[str]:
    comparisons, flags = curves.comparisons, table[table["flag"]]
    names = comparisons.scale.group_names
    yield (
        f"DIF in {listing(comparisons.kinds)} against {names[comparisons.reference]}: "
        f"{len(flags):,} of {tested.sum():,} tests are flagged at a false discovery rate of "
        f"{alpha:.3g}, and {(flags['magnitude'] != _SIZES[0]).sum():,} of those are moderate or large."
    )
    shares = table.dropna(subset="q").groupby("group", sort=False)["flag"].mean()
    if purified and len(crowded := shares.index[shares > 0.5]):
        yield (
            f"Most items differ in {listing(crowded)}. The half that differs least was taken to "
            "set the scale. If you know items without DIF, name them with invariant= (--invariant)."
        )
    if small := int((comparisons.compared & ~_large_enough(comparisons)).sum()):
        yield f"{small:,} comparisons have under {FEWEST_PERSONS} people on one side, and no test."
