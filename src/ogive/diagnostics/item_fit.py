"""The verbs `item_fit` and `observed_curves`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import ONE_GROUP
from ogive.diagnostics.bootstrap import cutoffs_and_p_values, null_distribution, replications
from ogive.diagnostics.classical import band_count
from ogive.diagnostics.rmsd import Observed, by_group, together
from ogive.diagnostics.significance import level
from ogive.diagnostics.subject import Subject, examine
from ogive.diagnostics.sum_score_fit import s_x2_columns, sum_score_totals
from ogive.scale import Scale

_OF_CURVES = ("rmsd", "md", "infit", "outfit")


def item_fit(
    source: Any,
    data: Any = None,
    *,
    pooled: bool = False,
    bootstrap: int = 0,
    alpha: float = 0.05,
    seed: int = 0,
    **reading: Any,
) -> pd.DataFrame:
    """How well each item fits, in each group that answered it.

        ogive.item_fit(fit, bootstrap=199)

    The columns are item, group, n, rmsd, md, infit, outfit, s_x2, s_x2_df and s_x2_p. A bootstrap
    adds rmsd_cutoff, rmsd_p and flag.

    Args:
        source: A fit; or a Scale, its file or an item table, with `data`.
        data: Anything that `ogive.read` takes with the keywords `reading`. Without it, `group=`
            may still name another column by which to split a fit's own persons.
        pooled: One row for each item, over all groups together.
        bootstrap: How many samples to simulate and refit for RMSD's cutoff; True for 199.
        alpha: The share of fitting items that are to exceed their cutoff.
        seed: The same seed gives the same cutoffs.
    """
    count = replications(bootstrap, level(alpha))
    scale, subject = examine(source, data, reading)
    sizes = _sizes(subject, pooled)
    entries, groups = np.nonzero(sizes.T)
    statistics = _each(subject, pooled, lambda seen: (*seen.deviations(), *seen.mean_squares()))
    columns = dict(zip(_OF_CURVES, statistics[groups, :, entries].T, strict=True))
    totals = sum_score_totals(subject)
    totals = totals.sum(axis=1, keepdims=True) if pooled else totals
    columns |= s_x2_columns(*totals[:, groups, entries])
    if count:

        def rmsd(sample: Subject) -> Floats:
            return _each(sample, pooled, Observed.deviations)[groups, 0, entries]

        null = null_distribution(scale, subject, rmsd, count, seed)
        cutoffs, p = cutoffs_and_p_values(columns["rmsd"], null, alpha)
        columns |= {"rmsd_cutoff": cutoffs, "rmsd_p": p, "flag": columns["rmsd"] > cutoffs}
    labels = _labels(scale, subject, pooled, entries, groups)
    return pd.DataFrame({**labels, "n": sizes[groups, entries].round().astype(int), **columns})


def observed_curves(
    source: Any, data: Any = None, *, bands: int = 10, pooled: bool = True, **reading: Any
) -> pd.DataFrame:
    """Each item's observed and expected mean score in equally large bands of ability.

    The columns are item, group, band, theta, n, observed, expected and se. A person counts towards
    each band by their posterior, as in RMSD. With `pooled=False` each group has its own bands.
    The other arguments are those of `item_fit`.
    """
    count = band_count(bands)
    scale, subject = examine(source, data, reading)
    means = _each(subject, pooled, lambda seen: seen.in_bands(count))
    answers = means[:, 0]
    entries, groups, band = np.nonzero(answers.transpose(1, 0, 2) > 1e-6)
    weight, theta, observed, expected, variance = means[groups, :, entries, band].T
    theta = subject.unit * theta + subject.origin
    n = weight * _sizes(subject, pooled)[groups, entries] / answers.sum(axis=2)[groups, entries]
    columns = {"band": band + 1, "theta": theta, "n": n, "observed": observed, "expected": expected}
    labels = _labels(scale, subject, pooled, entries, groups)
    return pd.DataFrame({**labels, **columns, "se": np.sqrt(variance / n)})


def _each(subject: Subject, pooled: bool, statistic: Callable[[Observed], Any]) -> Floats:
    """Groups × statistics × entries."""
    return np.array([statistic(together(subject))] if pooled else by_group(subject, statistic))


def _sizes(subject: Subject, pooled: bool) -> Floats:
    return subject.sizes.sum(axis=0, keepdims=True) if pooled else subject.sizes


def _labels(
    scale: Scale, subject: Subject, pooled: bool, entries: Integers, groups: Integers
) -> dict[str, Any]:
    """In pooled rows, an item that was freed for a group keeps that group's name."""
    if pooled:
        names = np.array([item.group or ONE_GROUP for item in scale.entries], object)[entries]
    else:
        names = np.array(subject.data.group_names, object)[groups]
    return {"item": np.array(scale.item_names, object)[entries], "group": names}
