"""How a fit's anchors agree with the answers, and the linking error that its common items leave."""

import re
from dataclasses import replace

import numpy as np

from ogive.calibration.estimates import Estimates
from ogive.common.arrays import Floats
from ogive.linking.agreement import ItemMeans
from ogive.linking.error import between_groups, to_anchors
from ogive.scale import Scale
from ogive.scale.entries import Linking
from ogive.scoring.checking import item_means

# More persons hardly change a linking error, and more groups² × items take gigabytes.
_MOST_PERSONS, _MOST_CELLS = 5000, 3e7
_MOST_CYCLES, _YEAR = 12, re.compile(r"(19|20)\d\d")


def anchor_means(fit: Estimates) -> ItemMeans:
    """Of all groups together, and of drifting anchors too. Even a cluster's E-step has them."""
    rows, published = _published(fit)
    counts = fit.counts.items[rows]
    observed = counts.sum(axis=2) @ np.arange(counts.shape[1])
    return ItemMeans.of(published.conditional, fit.grid.nodes, counts.sum(axis=1), observed)


def _published(fit: Estimates) -> tuple[list[int], Scale]:
    anchors = {k: entry.anchor for k, entry in enumerate(fit.entries.listed) if entry.anchor}
    items = (fit.scale.entries[k]._replace(values=a.values, n=a.n) for k, a in anchors.items())
    return [*anchors], Scale(tuple(items), fit.scale.populations)


def linking_of(fit: Estimates) -> Linking | None:
    earlier = joint = None
    if fit.anchored.any() and (anchors := fit.specification.settings.anchors) is not None:
        rows, published = _published(fit)
        means = anchor_means(fit)
        earlier = to_anchors(anchors.provenance, published.entries, means, fit.anchored[rows])
    # The Scale is not made until someone needs it.
    has_groups = len(fit.specification.groups) > 1
    if fit.local_data is not None and has_groups and _could_be_cycles(scale := fit.scale):
        joint = between_groups(scale.entries, scale.group_names, *group_shifts(fit))
    return earlier._replace(pulls=joint.pulls) if earlier and joint else earlier or joint


def _could_be_cycles(scale: Scale) -> bool:
    """Dozens of countries or schools are none, and would make the fit half as long again."""
    count, columns = len(scale.populations), str(scale.provenance.reading.get("group"))
    is_crossed = "," in columns or all(map(_YEAR.search, scale.group_names))
    is_small = count**2 * len(scale.entries) <= _MOST_CELLS
    return is_small and (count <= _MOST_CYCLES or is_crossed)


def group_shifts(fit: Estimates) -> tuple[Floats, Floats]:
    """`ItemMeans.shifts` as groups × entries."""
    data, rng, found = fit.weighted_data, np.random.default_rng(0), []
    for position, group in enumerate(fit.scale.populations):
        members = np.flatnonzero((data.groups == position) & (data.case_weights > 0))
        rows = np.sort(rng.permutation(members)[:_MOST_PERSONS])
        weights = data.case_weights[rows] * (len(members) / max(len(rows), 1))
        scale = replace(fit.scale, populations=(group,))
        found.append(item_means(scale, data.take(rows), weights, exact=True).shifts())
    shifts, precisions = np.swapaxes(found, 0, 1)
    return shifts, precisions
