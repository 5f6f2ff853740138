"""Groups that the anchors do not know, and that are to get items of their own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ogive.calibration.settings import Settings
from ogive.calibration.source import by_subgroup
from ogive.common.names import EVERY, Names
from ogive.data.responses import Responses, in_both_versions
from ogive.scale.versions import SHARED


def with_newcomers(data: Responses, settings: Settings) -> tuple[Responses, Settings]:
    """Each becomes an item group, with a copy of the versions that it was to take."""
    anchors, freed = settings.anchors, settings.freed
    if anchors is None or not freed or data.group_index is None:
        return data, settings
    known, (split, subgroups) = anchors.by_group, by_subgroup(data)
    asked, groups = freed if isinstance(freed, Mapping) else (), Names("group", data.group_names)
    named = {groups.names[k] for word in asked if word != EVERY for k in groups.matching(word)}
    lenders = {
        group: known.item_groups.find(taken) or known.item_group(taken)
        for group, taken in subgroups
        if known.item_group(group) is None
        and (group in named or (taken == SHARED and (not asked or EVERY in asked)))
        and (taken in (group, SHARED) or known.item_group(taken))
    }
    if not lenders:
        return data, settings
    copies = (
        item._replace(group=group)
        for group, lender in lenders.items()
        for item in anchors.entries
        if lender and item.group == lender
    )
    provenance = anchors.provenance._replace(item_groups=(*known.item_groups.names, *lenders))
    anchors = replace(anchors, entries=(*anchors.entries, *copies), provenance=provenance)
    labels = [group if group in lenders else taken for group, taken in subgroups]
    names, index = np.unique(labels, return_inverse=True)
    fields: dict[str, Any] = {
        "item_group_index": index.astype(np.int32)[split.groups],
        "item_group_names": tuple(names.tolist()),
        # The Scale's groups say whose versions they took, and the old rule would overrule them.
        "settings": {name: value for name, value in data.settings.items() if name != "item_group"},
    }
    return in_both_versions(data, lambda each: replace(each, **fields)), replace(
        settings, anchors=anchors
    )
