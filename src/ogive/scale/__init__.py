"""The Scale: calibrated items and the ability distributions of their groups."""

from ogive.scale.entries import Batch, Group, Item, Provenance
from ogive.scale.scale import Scale, as_anchors, as_scale, is_scale, load

__all__ = [
    "Batch",
    "Group",
    "Item",
    "Provenance",
    "Scale",
    "as_anchors",
    "as_scale",
    "is_scale",
    "load",
]
