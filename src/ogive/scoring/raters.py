"""A Scale for the pairs of task and rater that some responses have."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ogive.common.findings import Finding
from ogive.common.names import Names
from ogive.common.questions import option
from ogive.data.responses import Responses
from ogive.errors import OgiveError, listing
from ogive.roles.table import RATER
from ogive.scale import Scale


def with_pairs(scale: Scale, data: Responses) -> Scale:
    """After its entries, those of the pairs: the task's curves, moved by the rater's severity."""
    names, entries = {*scale.item_names}, list(scale.entries)
    pairs = [item for item in data.items if item.task in names and item.name not in names]
    if not pairs:
        return scale
    severities = {rater.name: rater.severity for rater in scale.provenance.raters}
    raters, tasks = Names("rater", severities), Names("item", scale.item_names)
    if unknown := {item.rater: None for item in pairs if raters.find(item.rater) is None}:
        raise OgiveError(
            f"The Scale does not know the raters {listing(unknown)}. Check the names, or estimate "
            "their severity from these marks first, with update (`ogive update`)."
        )
    for item in pairs:
        for task in (entries[k] for k in tasks.matching(item.task)):
            severity = severities[raters.one(item.rater)]
            (values,) = task.family.rescaled(np.array([task.values]), 1.0, severity).tolist()
            entries.append(
                task._replace(name=item.name, values=(*values,), independent_values=None)
            )
    return replace(scale, entries=tuple(entries))


def without_raters(scale: Scale, data: Responses) -> Iterator[Finding]:
    if not scale.provenance.raters or data.has_raters:
        return
    message = "These marks have no raters, so they are taken as an average rater's."
    advice = f"Name any: {option('rater')}."
    if data.column_table.first(RATER):
        message = "No task that these raters marked is on the Scale, so their marks do not count."
        advice = "Add the tasks first, with update (`ogive update`)."
    yield Finding("no-raters", message, "warning", advice=advice)
