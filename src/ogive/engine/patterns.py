"""Answers as patterns over small blocks of items.

A person's likelihood is a product over their answers. With the items cut into blocks, it is a
product over a few rows of a table of the patterns that occur, and that table is cheap to make.
"""

from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel, light_kernel
from ogive.engine.grid import LONG_TEST

_MOST_CODES = 3**9
_SURVEYED_ANSWERS_AN_ITEM = 500
# The table of a long test outgrows the cache, so that making a row costs more than using one.
_LONG_TEST_ROW_COST = 3.0


class Lists(NamedTuple):
    """List k is `members[starts[k] : starts[k + 1]]`."""

    starts: Integers
    members: Integers

    def select(self, lists: Integers) -> "Lists":
        """These lists, in this order."""
        lengths = np.diff(self.starts)[lists]
        starts = np.append(0, lengths.cumsum())
        places = (self.starts[lists] - starts[:-1]).astype(np.int32).repeat(lengths)
        places += np.arange(starts[-1], dtype=np.int32)
        return Lists(starts, self.members[places])


class Patterns(NamedTuple):
    of_persons: Lists
    """The patterns of each person."""
    cells: Lists
    """The cells of each pattern. A cell is item × categories + score."""


def find_patterns(
    starts: Integers, item_index: Integers, scores: Integers, n_items: int, categories: int
) -> Patterns:
    """The patterns of the persons whose answers `starts` delimits."""
    n_persons, n_answers = len(starts) - 1, int(starts[-1] - starts[0])
    audience, digits = np.zeros(n_items, np.int64), np.full(n_items, 3)
    share = min(_SURVEYED_ANSWERS_AN_ITEM * n_items / max(n_answers, 1), 1.0)
    surveyed = _survey(starts, item_index, scores, share, categories > 2, audience, digits)
    seen = (audience & 0xFFFFFFFF) / max(surveyed, 1)
    # Items that the same people saw become neighbours, wherever their columns stand.
    _, first, kind = np.unique(audience, return_index=True, return_inverse=True)
    order = np.argsort(first[kind], kind="stable")
    block, place, block_starts, code_starts = np.zeros((4, n_items + 1), np.int64)
    row_cost = _LONG_TEST_ROW_COST if n_answers > LONG_TEST * n_persons else 1.0
    n_blocks = _cut(
        order, audience, seen, digits, n_persons, row_cost, block, place, block_starts, code_starts
    )
    person_starts = np.zeros(len(starts), np.int64)
    codes = np.empty(min(n_answers, n_persons * n_blocks), np.uint32)
    used = np.zeros(code_starts[n_blocks], np.uint32)
    scratch = np.zeros((2, n_blocks + 1), np.int64)
    _encode(
        starts, item_index, scores, block, place, code_starts, scratch, person_starts, codes, used
    )
    codes.resize(person_starts[-1], refcheck=False)
    occurring = np.flatnonzero(used)
    cell_starts = np.zeros(len(occurring) + 1, np.int64)
    cells = np.empty(len(occurring) * np.diff(block_starts[: n_blocks + 1]).max(), np.uint32)
    _decode(occurring, order, digits, block_starts, code_starts, categories, cell_starts, cells)
    return Patterns(
        Lists(person_starts, codes),
        Lists(cell_starts, cells[: cell_starts[-1]]),
    )


@kernel
def _survey(
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    share: float,
    are_polytomous: bool,
    audience: Integers,
    digits: Integers,
) -> int:
    """For each item: its categories plus one, and a hash of who saw it, ending in their number.

    The hash only guides the choice of blocks, so a `share` of the persons will do. Gives how many.
    """
    surveyed = 0
    for person in range(len(starts) - 1):
        first, last = np.uint64(starts[person]), np.uint64(starts[person + 1])
        mark = (person + 1) * 6364136223846793005
        mark ^= mark >> 29
        if (mark >> 16) & 0xFFFF < share * 0x10000:
            surveyed += 1
            for answer in range(first, last):
                audience[item_index[answer]] += (mark << 32) + 1
        if are_polytomous:
            for answer in range(first, last):
                if scores[answer] + 2 > digits[item_index[answer]]:
                    digits[item_index[answer]] = scores[answer] + 2
    return surveyed


@light_kernel
def _cut(
    order: Integers,
    audience: Integers,
    seen: Floats,
    digits: Integers,
    n_persons: int,
    row_cost: float,
    block: Integers,
    place: Integers,
    block_starts: Integers,
    code_starts: Integers,
) -> int:
    """Grow each block for as long as that lowers the rows to visit for each of its items."""
    n_blocks, position = 0, 0
    while position < len(order):
        size, codes, patterns, absent, cost = 0, 1, 1.0, 1.0, np.inf
        while position < len(order):
            item = order[position]
            if size > 0 and audience[item] == audience[order[position - 1]]:
                patterns *= digits[item] - 1
            else:
                patterns *= digits[item] - (seen[item] == 1.0)
                absent *= 1.0 - seen[item]
            visits = n_persons * (1.0 - absent)
            longer_cost = (visits + row_cost * min(patterns, visits) * (size + 2)) / (size + 1)
            if size > 0 and (longer_cost >= cost or codes * digits[item] > _MOST_CODES):
                break
            block[item], place[item] = n_blocks, codes
            size, codes, cost, position = size + 1, codes * digits[item], longer_cost, position + 1
        n_blocks += 1
        block_starts[n_blocks] = position
        code_starts[n_blocks] = code_starts[n_blocks - 1] + codes
    return n_blocks


@kernel
def _encode(
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    block: Integers,
    place: Integers,
    code_starts: Integers,
    scratch: Integers,
    person_starts: Integers,
    codes: Integers,
    used: Integers,
) -> None:
    """Write each person's answers to a block as one number, with digit 0 for "not given".

    Those numbers then give way to their ranks among the `used` ones, which are counted from 1.
    """
    partial, touched = scratch[0], scratch[1]
    written = 0
    for person in range(len(starts) - 1):
        n_touched, own, run = 0, np.uint64(len(partial) - 1), 0
        for answer in range(np.uint64(starts[person]), np.uint64(starts[person + 1])):
            item = item_index[answer]
            if np.uint64(block[item]) != own:
                partial[own], own = run, np.uint64(block[item])
                run, touched[np.uint64(n_touched)] = partial[own], own
                n_touched += run == 0
            run += (scores[answer] + 1) * place[item]
        partial[own] = run
        for k in range(n_touched):
            own = np.uint64(touched[k])
            code = np.uint64(code_starts[own] + partial[own])
            codes[np.uint64(written + k)], used[code], partial[own] = code, 1, 0
        written += n_touched
        person_starts[person + 1] = written
    rank = 0
    for each in range(len(used)):
        rank += used[each]
        used[each] *= rank
    for k in range(written):
        codes[k] = used[codes[k]] - 1


@light_kernel
def _decode(
    occurring: Integers,
    order: Integers,
    digits: Integers,
    block_starts: Integers,
    code_starts: Integers,
    categories: int,
    cell_starts: Integers,
    cells: Integers,
) -> None:
    own, written = 0, 0
    for row in range(len(occurring)):
        while occurring[row] >= code_starts[own + 1]:
            own += 1
        rest = np.uint32(occurring[row] - code_starts[own])
        for position in range(block_starts[own], block_starts[own + 1]):
            item = order[position]
            base = np.uint32(digits[item])
            rest, digit = np.uint32(rest // base), rest % base
            if digit > 0:
                cells[written] = item * categories + np.int64(digit) - 1
                written += 1
        cell_starts[row + 1] = written
