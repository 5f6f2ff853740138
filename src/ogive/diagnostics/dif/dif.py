"""The verb `dif`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.calibration.given import examine, without_anchors
from ogive.calibration.result import Fit
from ogive.common.arrays import Mask
from ogive.common.names import Names, as_list
from ogive.common.progress import progress
from ogive.common.signatures import spelt_out
from ogive.design.keywords import DESIGN_DEFAULTS, DesignAndReadingKeywords, take_design
from ogive.design.recognition import (
    DesignColumns,
    about_other_weights,
    is_weight_open,
    with_usual_weight,
)
from ogive.diagnostics.dif.contrasts import Contrasts, Tests, design_effects
from ogive.diagnostics.dif.evidence import Derivatives
from ogive.diagnostics.dif.result import MAGNITUDES, Dif, comparison_table, estimate_table
from ogive.diagnostics.dif.versions import Comparisons
from ogive.diagnostics.significance import level
from ogive.errors import OgiveError, listing

FEWEST_PERSONS = 20

_MOST_ROUNDS = 6
_SETTLED = 0.02


@spelt_out(**DESIGN_DEFAULTS)
def dif(
    model: Any,
    data: Any = None,
    *,
    parameters: str | Sequence[str] | None = None,
    invariant: str | Sequence[str] | None = None,
    alpha: float = 0.05,
    **reading: Unpack[DesignAndReadingKeywords],
) -> Dif:
    """Test whether each item has the same parameters in each group as in the reference group.

        ogive.dif(ogive.fit("responses.csv", group="country")).table

    Groups may differ in ability. Items with DIF are given their own parameters and the tests are
    repeated, so that they do not make the others look biased.

    Args:
        model: A fit with groups; or a Scale, its file or an item table, with `data`.
        data: Anything that `ogive.read` takes with the keywords `reading`. Without it, `group=`
            may still name another column by which to split a fit's own persons.
        reference: The group that the others are held against. By default the first.
        parameters: Test only these, such as "difficulty", "slope" or "guess".
        invariant: Items that are known to have no DIF, by name, type or pattern. They alone then
            put the groups on one scale.
        alpha: The share of false discoveries to allow among the flags.
        cluster: With `strata`, `jackknife`, `directions`, `fay` and `fay_coefficient`, the sample's
            design, as in `estimate`. IEA's and PISA's columns are found.
    """
    alpha, reference, sampling = level(alpha), reading.pop("reference", None), take_design(reading)
    fit = examine(model, data, reading)
    # Items can be compared without weights, as populations cannot be described.
    weighted, weight = with_usual_weight(fit.data, insist=False)
    if weighted is not fit.data:
        fit = examine(model, data, {**reading, "weight": weight})
    comparisons = _comparisons(fit, reference, parameters)
    tested = _large_enough(comparisons)
    columns = DesignColumns(weight, **sampling)
    columns = columns.completed(fit.data.person_columns, [fit.data.groups], directions=2)
    design = columns.design(fit.data, weight=None)
    if columns.names_a_method:
        shared = Derivatives(comparisons, comparisons.fit(np.zeros_like(tested)))
        comparisons = replace(comparisons, design_effects=design_effects(shared, design))
    with progress("Testing for DIF") as advance:
        if invariant is None:
            curves, contrasts = _purified(comparisons, tested, alpha, advance)
        else:
            tested &= ~_invariant(comparisons, invariant)
            curves, contrasts = _tested(comparisons, tested)
        tests = contrasts.tests(tested)
        if not (tests.df > 0).any():
            raise OgiveError(
                "The saved table of a curve of your own has no parameters to compare. "
                "Load the Scale and pass it again: ogive.load(path, curves=[curve])."
            )
        by_kind = _kind_by_kind(curves, tests, advance)
    table = comparison_table(curves, tests.joint(), by_kind, alpha)
    scale = curves.versions.fit.scale.rescaled(*comparisons.metric)
    notes = [*_notes(table, curves, tested, alpha, purified=invariant is None)]
    notes += map(str, columns.findings(design))
    if is_weight_open(fit.data) and (question := about_other_weights(fit.data.person_columns)):
        notes.append(question)
    return Dif(table, estimate_table(comparisons, curves.versions, scale), scale, tuple(notes))


def _comparisons(fit: Fit, reference: object, parameters: Any) -> Comparisons:
    names = fit.data.group_names
    if len(names) < 2:
        raise OgiveError(
            f"DIF compares groups, and there is only one: {names[0]}. "
            "Name the column of groups with group= (--group)."
        )
    position = 0 if reference is None else names.index(fit.scale.population(reference).name)
    asked = [*map(str, as_list(parameters))] if parameters else None
    return Comparisons(*without_anchors(fit), position, asked)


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


def _invariant(comparisons: Comparisons, selectors: str | Sequence[str]) -> Mask:
    types = [comparisons.scale.entries[entry].type for entry in comparisons.sources]
    chosen = np.zeros(len(types), bool)
    chosen[Names("item", comparisons.names, types).select(selectors)] = True
    compared, groups = comparisons.compared, comparisons.scale.group_names
    if len(loose := np.flatnonzero(compared.any(axis=1) & ~(compared & chosen).any(axis=1))):
        raise OgiveError(
            f"No invariant item ties {listing(groups[g] for g in loose)} to the reference group. "
            "Name some that they answered in invariant= (--invariant), or leave it out."
        )
    if not (compared & ~chosen).any():
        raise OgiveError("Every item is named in invariant= (--invariant). Leave some to test.")
    return chosen


def _tested(comparisons: Comparisons, freed: Mask) -> tuple[Derivatives, Contrasts]:
    curves = Derivatives(comparisons, comparisons.fit(freed))
    return curves, Contrasts.of(curves, curves.shared_evidence)


def _purified(
    comparisons: Comparisons, tested: Mask, alpha: float, advance: Callable[[], None]
) -> tuple[Derivatives, Contrasts]:
    """Free the flagged items and test all again, until the flags settle."""
    curves, contrasts = _tested(comparisons, np.zeros_like(tested))
    if not _to_free(contrasts, tested, alpha).any():
        return curves, contrasts
    # At first the items with DIF pull the group along, and can make all others look biased.
    freed = _to_free(contrasts.recentred(tested), tested, alpha)
    for _ in range(_MOST_ROUNDS):
        curves, contrasts = _tested(comparisons, freed)
        before, freed = freed, _to_free(contrasts, tested, alpha)
        advance()
        if (before != freed).sum() <= _SETTLED * freed.sum():
            break
    return curves, contrasts


def _to_free(contrasts: Contrasts, tested: Mask, alpha: float) -> Mask:
    """The flagged items, but for the half of each group's items that differs least."""
    joint = contrasts.tests(tested).joint()
    ranks = np.argsort(np.argsort(joint.df[0] - joint.chi2[0], axis=1), axis=1)
    return (joint.q()[0] <= alpha) & (ranks < tested.sum(axis=1, keepdims=True) // 2)


def _kind_by_kind(curves: Derivatives, tests: Tests, advance: Callable[[], None]) -> Tests:
    """A large shift in difficulty would pass for one in slope too, were it not estimated first."""
    comparisons, freed, chi2 = curves.comparisons, curves.versions.freed, tests.chi2.copy()
    for kind in range(1, len(comparisons.kinds) if freed.any() else 0):
        own = Derivatives(comparisons, comparisons.fit(freed, n_kinds=kind))
        chi2[kind, freed] = (
            Contrasts.of(own, own.evidence(own.versions.entries)).tests(freed).chi2[kind, freed]
        )
        advance()
    return Tests(chi2, tests.df)


def _notes(
    table: pd.DataFrame, curves: Derivatives, tested: Mask, alpha: float, purified: bool
) -> Iterator[str]:
    comparisons, flags = curves.comparisons, table[table["flag"]]
    names, notable = comparisons.scale.group_names, (flags["magnitude"] != MAGNITUDES[0]).sum()
    yield (
        f"DIF in {listing(comparisons.kinds)} against {names[comparisons.reference]}: "
        f"{len(flags):,} of {tested.sum():,} tests are flagged at a false discovery rate of "
        f"{alpha:.3g}, and {notable:,} of those are moderate or large."
    )
    shares = table.dropna(subset="q").groupby("group", sort=False)["flag"].mean()
    if purified and len(crowded := shares.index[shares > 0.5]):
        yield (
            f"Most items differ in {listing(crowded)}. The half that differs least was taken to "
            "set the scale. If you know items without DIF, name them with invariant= (--invariant)."
        )
    if small := int((comparisons.compared & ~_large_enough(comparisons)).sum()):
        yield f"{small:,} comparisons have under {FEWEST_PERSONS} people on one side, and no test."
