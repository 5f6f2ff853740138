"""The Scale that `dif` hands back: all that the fit had, and versions for the items with DIF."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from ogive.calibration.calibrator import Calibrator
from ogive.calibration.linking import group_shifts
from ogive.calibration.result import Fit
from ogive.calibration.source import LocalSource
from ogive.common.arrays import Mask
from ogive.diagnostics.dif.versions import Comparisons
from ogive.generate import by_item_name
from ogive.linking.anchors import held_unit
from ogive.models.catalogue import model_giving
from ogive.scale import Scale


def splits_groups(fit: Fit, comparisons: Comparisons) -> bool:
    """Whether the people of one group took several versions of an item."""
    return any(np.bincount(comparisons.item_of_entry, row > 0).max() > 1 for row in fit.sizes)


def with_freed(fit: Fit, comparisons: Comparisons, freed: Mask) -> Scale:
    """The fit again, with its anchors and versions, and with `freed` (groups × items) apart."""
    old, groups, settings = fit.scale, fit.data.group_names, fit.specification.settings
    takes, flagged = fit.sizes > 0, freed[:, comparisons.item_of_entry]
    # A group that took a version of its own is apart already.
    flagged = flagged & takes & (takes & ~flagged).any(axis=0)
    if len(groups) == 2 and flagged[:, fit.anchored].any():
        # Of two groups, the one that agrees with the anchor keeps it.
        further = np.abs(group_shifts(fit)[0]).argmax(axis=0) == np.arange(2)[:, None]
        flagged = np.where(fit.anchored, further & flagged.any(axis=0), flagged)
    held = [item for item, kept in zip(old.entries, fit.anchored, strict=True) if kept]
    held, apart = [item for item in held if item.group is None], defaultdict(list)
    for group, row in zip(*np.nonzero(takes), strict=True):
        item = old.entries[row]
        if flagged[group, row] or (item.group is not None and not fit.anchored[row]):
            apart[groups[group]].append(item.name)
        elif item.group is not None:
            held.append(item._replace(group=groups[group]))
    anchors = None
    if held and settings.anchors is not None:
        made = settings.anchors.provenance._replace(item_groups=groups, left_out=())
        populations = tuple(group._replace(item_group=None) for group in old.populations)
        anchors = Scale(tuple(held), populations, made)
    reading = {name: value for name, value in fit.data.settings.items() if name != "item_group"}
    data = replace(by_item_name(fit.data), item_group_index=None, settings=reading)
    settings = replace(
        settings, anchors=anchors, freed=dict(apart), keep_drifting=True, allow_mismatch=True
    )
    model = model_giving(Counter(item.family for item in old.entries))
    new = Calibrator(LocalSource(data), settings).fit(model).scale
    if anchors is None:
        first, now = old.populations[0], new.populations[0]
        unit = held_unit(old.entries, new.entries) or first.sd / now.sd
        new = new.rescaled(unit, first.mean - unit * now.mean)
    entries = {(item.name, item.group): item for item in (*old.entries, *new.entries)}
    provenance = old.provenance._replace(
        reading=new.provenance.reading,
        item_groups=tuple(dict.fromkeys([*old.by_group.item_groups.names, *groups])),
        linking=new.provenance.linking,
    )
    return replace(
        old, entries=tuple(entries.values()), populations=new.populations, provenance=provenance
    )
