"""Passages in an adaptive test: one that is begun is finished, and its answers count together."""

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.engine.passages import from_logs
from ogive.scale import Scale
from ogive.scoring.grids import logs_of
from ogive.scoring.passages import blurs


class PoolPassages:
    """Here an item that stands alone is a passage of one."""

    def __init__(self, pool: Scale, nodes: Floats) -> None:
        index = pool.passage_index
        blocks = np.where(index < 0, -1 - np.arange(len(index)), index)
        _, firsts, self.blocks, sizes = np.unique_all(blocks)
        self.first_entries, self.sizes = firsts[self.blocks], sizes[self.blocks]
        self.blurs = {self.blocks[each.entries[0]]: each for each in blurs(pool, nodes)}

    def evened(self, information: Floats) -> Floats:
        """Abilities × items: a passage is worth its mean, and its best item goes first."""
        means = np.array([np.bincount(self.blocks, row)[self.blocks] for row in information])
        return means / self.sizes + 1e-6 * information

    def rest_of(self, is_open: Mask, last: Integers) -> Mask:
        """Persons × items: the open ones in the passage of the item that each answered `last`."""
        return is_open & (self.blocks == np.where(last < 0, -1, self.blocks[last])[:, None])

    def allowed(self, is_open: Mask, last: Integers, left: Integers) -> Mask:
        """The rest of the passage; else those that fit into the places `left`; else any."""
        for narrower in (is_open & (self.sizes <= left[:, None]), self.rest_of(is_open, last)):
            is_open = np.where(narrower.any(axis=1, keepdims=True), narrower, is_open)
        return is_open

    def condition(
        self, curves: Floats, items: Integers, scores: Integers, places: Integers
    ) -> None:
        """Make each person's row the chance of their answer at `places`, given their earlier
        answers to its passage.
        """
        blocks = np.where(items < 0, -1, self.blocks[items])
        newest = blocks[np.arange(len(places)), places]
        for block in self.blurs.keys() & set(newest.tolist()):
            passage, persons = self.blurs[block], np.flatnonzero(newest == block)
            owners, positions = np.nonzero(blocks[persons] == block)
            cells = persons[owners], positions
            chances = passage.probabilities[
                passage.entries.searchsorted(items[cells]), scores[cells]
            ]
            firsts = np.flatnonzero(np.diff(owners, prepend=-1))
            now = from_logs(np.add.reduceat(logs_of(chances), firsts))[0]
            before = now / chances[np.append(firsts[1:], len(owners)) - 1].clip(min=1e-100)
            curves[persons] = (now @ passage.kernel) / (before @ passage.kernel)
