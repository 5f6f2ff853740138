"""The verb `dif`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.calibration.given import examine, without_anchors
from ogive.calibration.linking import linking_of
from ogive.calibration.result import Fit
from ogive.common.arrays import Mask
from ogive.common.names import Names, as_list
from ogive.common.progress import progress
from ogive.common.signatures import spelt_out
from ogive.data.request.options import NONE
from ogive.design.keywords import DesignAndReadingKeywords, take_design
from ogive.design.recognition import (
    DesignColumns,
    about_other_weights,
    is_weight_open,
    with_usual_weight,
)
from ogive.diagnostics.dif.contrasts import Contrasts, Tests, design_effects
from ogive.diagnostics.dif.evidence import Derivatives
from ogive.diagnostics.dif.freeing import splits_groups, with_freed
from ogive.diagnostics.dif.result import MAGNITUDES, Dif, comparison_table, estimate_table
from ogive.diagnostics.dif.versions import Comparisons
from ogive.diagnostics.significance import level
from ogive.errors import OgiveError, listing

FEWEST_PERSONS = 20

_MOST_ROUNDS = 10
_SETTLED = 0.02
_NEAR_THE_WORST = 0.6


@spelt_out()
def dif(
    model: Any,
    data: Any = None,
    *,
    parameters: str | Sequence[str] | None = None,
    invariant: str | Sequence[str] | None = None,
    alpha: float = 0.05,
    **reading: Unpack[DesignAndReadingKeywords],
) -> Dif:
    """Test whether each item has the same parameters in each group as in the others.

        ogive.dif(ogive.fit("responses.csv", group="country")).table

    Groups may differ in ability. Items with DIF are given their own parameters and the tests are
    repeated, so that they do not make the others look biased.

    Args:
        model: A fit with groups; or a Scale, its file or an item table, with `data`.
        data: Anything that `ogive.read` takes with the keywords `reading`. Without it, `group=`
            may still name another column by which to split a fit's own persons.
        reference: The group that the others are held against. By default the first of two; and
            of three or more, the consensus of those that do not differ.
        parameters: Test only these, such as "difficulty", "slope" or "guess".
        invariant: Items that are known to have no DIF, by name, type or pattern. They alone then
            put the groups on one scale.
        alpha: The share of false discoveries to allow among the flags.
        cluster: With `strata`, `jackknife`, `directions` and `replicates`, the sample's
            design, as in `estimate`. It is found where the columns show it.
    """
    alpha, reference, sampling = level(alpha), reading.pop("reference", None), take_design(reading)
    if data is not None:
        reading.setdefault("allow_mismatch", False)
    fit = examine(model, data, reading)
    # Items can be compared without weights, as populations cannot be described.
    weighted, weight = with_usual_weight(fit.data)
    if weighted is not fit.data:
        fit = examine(model, data, {**reading, "weight": weight})
    comparisons = _comparisons(fit, reference, parameters)
    tested = _large_enough(comparisons)
    if invariant is not None and comparisons.by_consensus.any():
        comparisons = _against_middle_groups(comparisons, tested, invariant)
        tested = _large_enough(comparisons)
    columns = DesignColumns.of(NONE if weight is None else weight, **sampling)
    columns = columns.completed(
        fit.data.person_columns, fit.data.column_table, [fit.data.groups], 2
    )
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
    if is_weight_open(fit.data) and (
        question := about_other_weights(fit.data.person_columns, fit.data.column_table)
    ):
        notes.append(str(question))
    estimates, old = estimate_table(comparisons, curves.versions, scale), fit.scale
    if splits := splits_groups(fit, comparisons):
        notes.append(
            f"The versions of {listing(old.varying)} cut across these groups, and one Scale cannot "
            "hold both kinds. Do not score with this one, which has lost them and any anchors."
        )
    if (old.varying or fit.anchored.any()) and not splits:
        scale = with_freed(fit, comparisons, curves.versions.freed)
    else:
        linking = linking_of(curves.versions.fit)
        provenance = scale.provenance._replace(
            uncalibrated=old.provenance.uncalibrated,
            history=old.provenance.history,
            linking=linking and linking.rescaled(comparisons.metric[0]),
        )
        scale = replace(scale, provenance=provenance, reporting=old.reporting, cuts=old.cuts)
    return Dif(table, estimates, scale, tuple(notes))


def _comparisons(fit: Fit, reference: object, parameters: Any) -> Comparisons:
    names = fit.data.group_names
    if len(names) < 2:
        raise OgiveError(
            f"DIF compares groups, and there is only one: {names[0]}. "
            "Name the column of groups with group= (--group)."
        )
    position = 0 if len(names) == 2 else None
    if reference is not None:
        position = names.index(fit.scale.population(reference).name)
    asked = [*map(str, as_list(parameters))] if parameters else None
    return Comparisons(*without_anchors(fit), position, asked)


def _large_enough(comparisons: Comparisons) -> Mask:
    others = comparisons.of_others(comparisons.sizes, np.zeros_like(comparisons.compared))
    tested = comparisons.compared & (np.minimum(comparisons.sizes, others) >= FEWEST_PERSONS)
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


def _against_middle_groups(
    comparisons: Comparisons, tested: Mask, invariant: str | Sequence[str]
) -> Comparisons:
    """Where all other items are free, none is shared. The median group is then the consensus."""
    contrasts = _tested(comparisons, np.zeros_like(tested))[1]
    shifts = contrasts.recentred(tested & _invariant(comparisons, invariant)).shifts()
    order = np.argsort(np.where(tested, shifts, np.inf), axis=0)
    middle = order[(tested.sum(axis=0) - 1).clip(0) // 2, np.arange(order.shape[1])]
    return replace(comparisons, reference=middle)


def _tested(comparisons: Comparisons, freed: Mask) -> tuple[Derivatives, Contrasts]:
    curves = Derivatives(comparisons, comparisons.fit(freed))
    return curves, Contrasts.of(curves, curves.shared_evidence)


def _purified(
    comparisons: Comparisons, tested: Mask, alpha: float, advance: Callable[[], None]
) -> tuple[Derivatives, Contrasts]:
    """Free the flagged items and test all again, until the flags settle."""
    curves, contrasts = _tested(comparisons, np.zeros_like(tested))
    if not _to_free(contrasts, tested, alpha, freed := curves.versions.freed).any():
        return curves, contrasts
    # At first the items with DIF pull the group along, and can make all others look biased.
    freed = _to_free(contrasts.recentred(tested), tested, alpha, freed)
    tried = []
    for _ in range(_MOST_ROUNDS):
        curves, contrasts = _tested(comparisons, freed)
        tried.append(freed)
        freed = _to_free(contrasts, tested, alpha, freed)
        advance()
        # A borderline item can be freed and taken back for ever, so only a new choice counts.
        if (freed != tried).all(axis=0).sum() <= _SETTLED * freed.sum():
            break
    return curves, contrasts


def _to_free(contrasts: Contrasts, tested: Mask, alpha: float, freed: Mask) -> Mask:
    """The flagged items, but for the half of each group's items that differs least."""
    joint = contrasts.tests(tested).joint()
    ranks = np.argsort(np.argsort(joint.df[0] - joint.chi2[0], axis=1), axis=1)
    flagged = (joint.q()[0] <= alpha) & (ranks < tested.sum(axis=1, keepdims=True) // 2)
    # A deviant group makes the rest of its consensus look biased, so the worst leave it first.
    chi2, comparisons = np.where(flagged, joint.chi2[0], 0.0), contrasts.comparisons
    chi2 *= freed | (chi2 >= _NEAR_THE_WORST * (chi2 * ~freed).max(axis=0))
    places = np.argsort(np.argsort(-chi2, axis=0), axis=0)
    leaves = (chi2 > 0) & (places < (comparisons.sizes > 0).sum(axis=0) // 2)
    return np.where(comparisons.by_consensus, leaves, flagged)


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
    against = "the consensus of the groups"
    if isinstance(comparisons.reference, int):
        against = names[comparisons.reference]
    yield (
        f"DIF in {listing(comparisons.kinds)} against {against}: "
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
