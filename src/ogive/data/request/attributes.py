"""What else a table says of its items, such as their content or their status."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from ogive.common.names import Names
from ogive.data.columns import number_in
from ogive.data.request.keys import as_digits
from ogive.data.responses import SCORED, STATUS, STATUSES, Attributes
from ogive.data.worth import OF_MARKING, REVERSE
from ogive.errors import OgiveError, listing
from ogive.roles import names
from ogive.roles.names import plain

_LETTERS = re.compile(r"[A-H]([,;|/&+ ]+[A-H])*")
_BETWEEN = re.compile(r"[;|,/\n、，；]")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]\d\d?)?")


def left_behind(columns: Mapping[str, Sequence[str]], keys: Sequence[str] = ()) -> dict[str, str]:
    """The columns that are no attributes, each with the reason."""
    reasons = ((h, _why_not(h, words, keys)) for h, words in columns.items() if any(words))
    return {header: reason for header, reason in reasons if reason}


def item_attributes(
    columns: Mapping[str, Sequence[str]], n_items: int, behind: Container[str] | None = None
) -> list[Attributes]:
    """Each item's cells in the columns that describe items, where "" is an empty cell."""
    reasons = left_behind(columns) if behind is None else behind
    kept = {
        plain(header) if plain(header) in OF_MARKING else header: _as_values(words)
        for header, words in columns.items()
        if header not in reasons
    }
    if (
        header := next((h for h in columns if names.is_named(names.REVERSED, h)), None)
    ) is not None:
        kept = {name: cells for name, cells in kept.items() if name != header}
        kept[REVERSE] = _reversals(header, columns[header])
    statuses = {header: _statuses(header, words) for header, words in columns.items()}
    if statuses := {header: found for header, found in statuses.items() if found}:
        kept = {header: cells for header, cells in kept.items() if header not in statuses}
        kept[STATUS] = [_agreed(row, [*statuses]) for row in zip(*statuses.values(), strict=True)]
    return [
        tuple((header, cells[row]) for header, cells in kept.items() if cells[row] != "")
        for row in range(n_items)
    ]


def _why_not(header: str, words: Sequence[str], keys: Sequence[str]) -> str:
    """People pass Scales on, so a column that could give the keys away stays behind."""
    if names.is_named(names.CALIBRATED, header):
        return "of an earlier calibration"
    filled = [word.upper() for word in words if word]
    pairs = [(word.upper(), key) for word, key in zip(words, keys, strict=False) if word and key]
    if pairs and _tells_the_key(pairs) and (len(pairs) > 8 or not is_a_grouping(header, filled)):
        return "it gives the key away"
    are_letters = all(map(_LETTERS.fullmatch, set(filled)))
    # Shares, such as the one that answered correctly, give nothing away.
    are_shares = any(_NUMBER.fullmatch(word) and not word.isdecimal() for word in filled[:50])
    if names.GIVES_THE_KEY_AWAY.search(header) and not are_shares:
        return "it may give the key away"
    if are_letters and not pairs and not is_a_grouping(header, filled):
        return "it may be a key, and the sheet has none to compare it with"
    return ""


def _tells_the_key(pairs: Sequence[tuple[str, str]]) -> bool:
    """It repeats the key, or each of a few values goes with one key."""
    if 4 * sum(
        as_digits(re.sub(r"(?<=^[A-H])[).:] .*", "", word)) == as_digits(key) for word, key in pairs
    ) > 3 * len(pairs):
        return True
    words, keys = (Counter(side) for side in zip(*pairs, strict=True))
    varies = len(pairs) - max(keys.values()) >= 6
    return varies and len(set(pairs)) == len(words) <= len(keys) + 1


def is_a_grouping(header: str, words: Sequence[str]) -> bool:
    """Keys are in no order, and groups of items stand together or take turns."""
    count = len(set(words))
    take_turns = len(words) > 2 * count and words[count:] == words[:-count]
    stand_together = sum(word != following for word, following in pairwise(words)) < max(count, 1)
    return take_turns or stand_together or names.is_named(names.GROUPINGS, header)


def _statuses(header: str, words: Sequence[str]) -> list[str]:
    """From a column of statuses under any header, or of yes and no under that of a status."""
    name, seen = plain(header).removeprefix("is").replace("item", ""), set(map(plain, set(words)))
    if name == STATUS or (seen - {""} and seen <= {"", *names.STATUSES} and len(seen) > 1):
        return [*map(item_status, words)]
    if (status := names.STATUSES.get(name)) is None or not seen - {""}:
        return []
    if not seen <= {*names.YES, *names.NO}:
        raise OgiveError(
            f"Column {header!r} seems to say which items are {status}, but has"
            f" {listing(sorted(set(words) - {''}), 4)}. Write Y or N, or give it another header."
        )
    yes, no = (SCORED, "pretest") if status == SCORED else (status, SCORED)
    return [yes if plain(word) in names.YES else no for word in words]


def _reversals(header: str, words: Sequence[str]) -> list[str | float]:
    """1 for yes, or in a Scale's own table the sum of the first and last answers."""
    if {"-1"} <= set(words) <= {"-1", "1", "+1", ""}:
        return [float(word == "-1") for word in words]
    yes = (*names.YES, "r", "reverse", "reversed")
    numbers = {word: number for word in words if (number := number_in(word)) >= 0}
    if odd := [w for w in words if plain(w) not in (*yes, *names.NO) and w not in numbers]:
        raise OgiveError(f"Column {header!r} of the item sheet has {odd[0]!r}. Write Y or N.")
    return [numbers.get(word, float(plain(word) in yes)) for word in words]


def _agreed(statuses: Sequence[str], headers: Sequence[str]) -> str:
    if len(found := set(statuses) - {SCORED}) > 1:
        raise OgiveError(f"The columns {listing(headers)} give an item two statuses. Keep one.")
    return next(iter(found), SCORED)


@lru_cache(256)
def item_status(word: str) -> str:
    """One of the STATUSES. A blank is scored."""
    if word.strip() and plain(word) not in names.STATUSES:
        raise OgiveError(
            f"Unknown item status {word!r}. Use one of: {listing(STATUSES)}. If the column means"
            " something else, give it another name than 'status'."
        )
    return names.STATUSES.get(plain(word), SCORED)


def members_by_value(cells: Sequence[str], items: Names | None = None) -> dict[str, list[int]]:
    """The positions of the items that have each value, whatever its letter case.

    A cell may hold a list, as in add;geo. "Ratio, rate" is one value, unless its parts are `items`
    or stand in other cells too; and words that only spaces part must each be an item or a cell.
    """
    whole = {cell.casefold() for cell in cells}

    def is_known(part: str) -> bool:
        return part.casefold() in whole or bool(items and items.find(part))

    def parts_of(cell: str) -> list[str]:
        parts = [*filter(None, (part.strip(" []\"'") for part in _BETWEEN.split(cell)))]
        words = [word for part in parts for word in part.split()]
        named = [word for word in words if items and items.find(word)]
        are_words = len(words) > len(parts) and all(map(is_known, words))
        return words if are_words else named if len(named) > len(parts) else parts

    parts = {cell: parts_of(cell) for cell in set(cells)}
    counts = Counter(part.casefold() for some in parts.values() for part in some)
    listed = [part for cell, some in parts.items() if some != [cell] for part in some]
    are_lists = 2 * sum(counts[p.casefold()] > 1 or is_known(p) for p in listed) > len(listed)
    members, spellings = dict[str, list[int]](), dict[str, str]()
    for position, cell in enumerate(cells):
        for value in dict.fromkeys(parts[cell]) if are_lists else filter(None, [cell]):
            # The letters a and A may be two codes.
            spelling = spellings.setdefault(value.casefold() if len(value) > 1 else value, value)
            members.setdefault(spelling, []).append(position)
    return members


def _as_values(words: Sequence[str]) -> Sequence[str | float]:
    """Numbers, if every cell is one and writing it back would lose nothing, as 007 would."""
    distinct = set(words) - {""}
    if not all(map(_NUMBER.fullmatch, distinct)):
        return words
    values = {word: float(word.replace(",", ".")) for word in distinct}
    return [values.get(w, w) for w in words] if len(set(values.values())) == len(values) else words
