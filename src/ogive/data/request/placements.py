"""Where each item stands in each form, and with which key."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from string import ascii_uppercase
from typing import NamedTuple

from ogive.data.request.keys import parse_key
from ogive.errors import OgiveError, listing
from ogive.roles.names import families

_AS_LETTERS = str.maketrans("123456789", ascii_uppercase[:9])


class Placement(NamedTuple):
    form: str
    """Empty where the sheet has only one."""
    column: str
    """A header, or a place counted from 1."""
    item: str
    key: tuple[str, ...] = ()
    """As it is printed on this form."""
    order: str = ""
    """The item's options as this form shows them, such as CADB."""

    def options(self, key: tuple[str, ...] = ()) -> dict[str, str]:
        """The item's option for each that is printed. Without an order, only its `key` is known."""
        if self.order or not key:
            return dict(zip(ascii_uppercase, self.order, strict=False))
        printed, right = (_marks(each) for each in (self.key, key))
        if printed and len(printed) != len(right):
            raise OgiveError(
                f"Item {self.item} has the key {'|'.join(key)} in one form and {'|'.join(self.key)}"
                f" in form {self.form}. Correct one, or give it another name in each."
            )
        pairs = [*zip(sorted(printed - right), sorted(right - printed), strict=False)]
        return dict(pairs + [pair[::-1] for pair in pairs])


def _marks(key: tuple[str, ...]) -> set[str]:
    return {_lettered(mark) for word in key for mark in re.split("[+&;]", word)}


def _lettered(mark: str) -> str:
    return mark.translate(_AS_LETTERS) if len(mark) == 1 else mark


def renamed(word: str, options: Mapping[str, str]) -> str:
    """An answer or a key with other options, in letters or in digits as it was."""
    if word in options or not re.fullmatch(r"[1-9]|[A-H1-9]([\s,;|/+&]*[A-H1-9])+", word):
        return options.get(word, word)
    digits = {str(ord(a) - 64): str(ord(b) - 64) for a, b in options.items() if len(a + b) == 2}
    return "".join({**digits, **options}.get(mark, mark) for mark in word)


def placements_in(
    columns: Mapping[str, Sequence[str]], others: Mapping[str, Sequence[str]]
) -> tuple[list[Placement], list[str]]:
    """Those of a sheet's `columns`, if it has any; and the headers among `others` that gave them.

    A sheet has a row for each item in each form, or a column of places for each form.
    """
    items, keys = columns["item"], [*map(parse_key, columns["key"])]
    places = sorted(map(str, range(1, len(items) + 1)))
    found = [
        h
        for h, cells in others.items()
        if re.search(r"\d$|[\W_]\w$", h) and sorted(cells) == places
    ]
    if len(found) > 1 and len(set(families(found))) == 1 and len(items) > 4:
        return [
            Placement(re.sub(r".*?(\d+|\w)$", r"\1", header), *row)
            for header in found
            for row in zip(others[header], items, keys, strict=True)
        ], found
    named = [name for name in items if name]
    if not any(columns["column"]) and not (any(columns["form"]) and len(set(named)) < len(named)):
        return [], []
    orders = (re.sub(r"\W", "", order.upper()).translate(_AS_LETTERS) for order in columns["order"])
    rows = zip(columns["form"], columns["column"], items, keys, orders, strict=True)
    stated = [
        Placement(form, re.sub(r"^(\d+)\.0$", r"\1", column) or item, item, key, order)
        for form, column, item, key, order in rows
        if item
    ]
    # An essay needs no row in each form.
    forms = dict.fromkeys(each.form for each in stated if each.form) or [""]
    placed = [p._replace(form=form) for p in stated for form in ([p.form] if p.form else forms)]
    for some, what in product((stated, placed), ("item", "column")):
        seen = [(each.form, getattr(each, what)) for each in some]
        if len(set(seen)) < len(seen):
            form, name = next(pair for k, pair in enumerate(seen) if pair in seen[:k])
            where = f" in form {form}" if form else ", and no 'form' for it"
            raise OgiveError(f"The item sheet has the {what} {name} twice{where}. Keep one row.")
    if wrong := [
        each for each in placed if sorted(each.order) != [*ascii_uppercase[: len(each.order)]]
    ]:
        raise OgiveError(
            f"Item {wrong[0].item} has the order {wrong[0].order}. List each of its options once,"
            " as that form shows them, such as CADB."
        )
    return placed, []


def key_of(placed: Sequence[Placement]) -> tuple[str, ...]:
    """An item's key in its own options, from all its placements."""
    keyed = [each for each in placed if each.key]
    if not any(each.order for each in placed):
        return keyed[0].key if keyed else ()
    # Beside forms with an order, one without shows the options as the item has them.
    keys = {(*sorted(renamed(word, each.options()) for word in each.key),) for each in keyed}
    if len(keys) < 2:
        return next(iter(keys), ())
    raise OgiveError(
        f"The keys and orders of item {placed[0].item} make different options right:"
        f" {listing(map('|'.join, sorted(keys)))}. An order CADB says that the form's A is the"
        " item's C, and the key is the one that is printed. One form's key is enough."
    )
