"""A blueprint, from a mapping or a TOML file, as linear constraints on the items of a form."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ogive.common.arrays import Floats, Integers
from ogive.common.names import Names, as_list
from ogive.data.columns import as_name
from ogive.data.request.attributes import members_by_value
from ogive.data.responses import PRETEST, SCORED
from ogive.design.forms import one_form
from ogive.errors import OgiveError, listing, whole_number
from ogive.forms.pool import ItemTable
from ogive.scale import Scale

_KEYS = Names("key", ("together", "enemies", "required", "barred", "overlap", "anchors"))


class Requirement(NamedTuple):
    """least ≤ row · x ≤ most for each row, where x is 1 for the items of a form."""

    name: str
    rows: Any
    """Sparse, with a column for each item."""
    least: float
    most: float
    between_forms: bool = False
    """Here x is 1 for the items that two forms share, and there is one row."""

    def __str__(self) -> str:
        if self.rows.shape[0] != 1:
            return self.name
        if self.least == self.most:
            return f"{self.name} = {self.most:g}"
        if np.isinf(self.least) or np.isinf(self.most):
            limit = f"at most {self.most:g}" if np.isinf(self.least) else f"at least {self.least:g}"
            return f"{self.name} {limit}"
        return f"{self.name} from {self.least:g} to {self.most:g}"


def pool_under(blueprint: object, scale: Scale, items: object) -> Scale:
    """The scored items that have not leaked; and any pretested or leaked ones that it requires."""
    asked = (
        {_KEYS.find(k): v for k, v in blueprint.items()} if isinstance(blueprint, Mapping) else {}
    )
    names = Names("item", scale.item_names, [item.type for item in scale.entries])
    required = {names.names[k] for k in names.select(asked.get("required", ()))}
    barred = set(scale.leaked) - required
    pool = one_form(scale, items, any_status=bool(required))
    pretested = [i.name for i in pool.entries if i.status == PRETEST and i.name in required]
    pool = one_form(pool.with_status(dict.fromkeys(pretested, SCORED)) if pretested else pool)
    return (
        pool.take(k for k, name in enumerate(pool.item_names) if name not in barred)
        if barred
        else pool
    )


class Blueprint:
    """Reads a blueprint for a pool. Names are those of the whole Scale, which may hold more."""

    def __init__(self, scale: Scale, pool: Scale, reference: tuple[str, ...] | None) -> None:
        self.scale, self.pool, self.reference = scale, pool, reference
        self.table, self.size = ItemTable(pool), len(pool.entries)
        self.names = Names("item", scale.item_names, [item.type for item in scale.entries])
        self.positions = {name: position for position, name in enumerate(pool.item_names)}

    def requirements(self, blueprint: Any, length: Any, forms: int) -> list[Requirement]:
        if not isinstance(blueprint, Mapping):
            raise OgiveError(f"The blueprint is {blueprint!r:.60}. Give a mapping or a TOML file.")
        own = {_KEYS.find(key) or key: value for key, value in blueprint.items()}
        found = [_sum("length", np.ones(self.size), length)]
        for key, value in own.items():
            if key not in _KEYS.names:
                found += self._by_attribute(key, value)
        found += self._together(own.get("together", ()))
        found += self._enemies(own.get("enemies", ()))
        for selector in as_list(own.get("barred", ())):
            found.append(_sum(f"barred {selector}", self._row_of(selector), 0))
        required = self._required(own.get("required", ()))
        found += [_sum(f"required {name}", self._row_of(name), 1) for name in required]
        if "anchors" in own or self.reference is not None:
            found.append(self._anchors(own.get("anchors", 0)))
        overlap = whole_number(own.get("overlap", 0), "overlap", least=0)
        if forms > 1:
            shared = _sum("overlap", 1 - self._row_of(required), (None, overlap))
            found.append(shared._replace(between_forms=True))
        return found

    def _by_attribute(self, column: str, asked: Any) -> Iterator[Requirement]:
        """A sum; counts by value; or sums by the values of other attributes."""
        if not isinstance(asked, Mapping):
            yield _sum(f"sum of {column}", self.table.numbers(column), asked)
            return
        for key, bounds in asked.items():
            if isinstance(bounds, Mapping):
                for name, members, own in self._values(key, bounds):
                    yield _sum(f"{column} of {name}", members * self.table.numbers(column), own)
        counts = {key: bounds for key, bounds in asked.items() if not isinstance(bounds, Mapping)}
        for name, members, bounds in self._values(column, counts):
            yield _sum(name, members, bounds)

    def _values(self, column: str, asked: Mapping[Any, Any]) -> Iterator[tuple[str, Floats, Any]]:
        sets = self._sets(column)
        values = Names(f"value of {column}", sorted(sets))
        for selector, bounds in asked.items():
            for value in (values.names[k] for k in values.select(as_name(selector))):
                yield f"{column} {value}", self._row(sets[value]), bounds

    def _sets(self, column: object) -> dict[str, list[int]]:
        return members_by_value(self.table.labels(column), self.names)

    def _together(self, asked: Any) -> Iterator[Requirement]:
        """Attributes whose sets stay whole, each with or without bounds on how many sets."""
        columns = asked if isinstance(asked, Mapping) else dict.fromkeys(map(str, as_list(asked)))
        for column, bounds in columns.items():
            sets, unit = self._sets(column).values(), sparse.eye_array(self.size, format="csr")
            pairs = np.array([(own[0], other) for own in sets for other in own[1:]], np.intp)
            if len(pairs):
                yield Requirement(
                    f"{column} kept whole", unit[pairs[:, 0]] - unit[pairs[:, 1]], 0, 0
                )
            if bounds is not None:
                yield _sum(f"sets of {column}", self._row([own[0] for own in sets]), bounds)

    def _enemies(self, asked: Any) -> Iterator[Requirement]:
        """Lists of items, or attributes whose values each name such a list."""
        for each in as_list(asked):
            if not isinstance(each, str):
                yield _sum(f"enemies {listing(as_list(each), 4)}", self._row_of(each), (None, 1))
            elif self.table.columns.find(each) is None:
                raise OgiveError(
                    f"enemies has {each!r}, which is no attribute of the items. Name one, or give "
                    "a list for each set of enemies: [['A1', 'A2'], ['B1', 'B2']]."
                )
            else:
                for name, members in self._enemies_by(each):
                    yield _sum(f"enemies {each} {name}", self._row(members), (None, 1))

    def _enemies_by(self, column: str) -> Iterator[tuple[str, list[int]]]:
        """Items with one value; or, where the values are items, each with those that name it."""
        sets = self._sets(column)
        named = {value: self.names.find(value) for value in sets}
        if 2 * sum(map(bool, named.values())) <= len(sets):
            if (
                sets
                and max(map(len, sets.values())) < 2
                and len(self.pool.entries) == len(self.scale.entries)
            ):
                raise OgiveError(
                    f"{column} makes no enemies: no two items share a value, and {listing(sets, 3)}"
                    " are no items. List each item's enemies by name, with semicolons between."
                )
            yield from sets.items()
            return
        by_item = {self.names.one(value): members for value, members in sets.items()}
        for name, members in by_item.items():
            position = self.positions.get(name)
            others = [self.pool.item_names[k] for k in members]
            if position is not None and any(position in by_item.get(n, ()) for n in others):
                yield from ((f"{name}, {n}", [position, self.positions[n]]) for n in others)
            else:
                # They are not named in turn, so they are clones of it, and of one another.
                yield name, members if position is None else [position, *members]

    def _required(self, asked: Any) -> list[str]:
        names = [*dict.fromkeys(self.names.names[k] for k in self.names.select(asked))]
        if lacking := [name for name in names if name not in self.positions]:
            raise OgiveError(
                f"{listing(lacking)} cannot be required: only scored and pretested items "
                "of the pool are chosen. Change their status or the pool, or add them afterwards."
            )
        return names

    def _anchors(self, asked: Any) -> Requirement:
        """How many items of the last form, which by default is the reference, a form has."""
        if isinstance(asked, Mapping) and asked.keys() == {"form", "count"}:
            last = one_form(self.scale, asked["form"]).item_names
            return _sum("anchors", self._row_of(last), asked["count"])
        if isinstance(asked, Mapping) or self.reference is None:
            raise OgiveError(
                f"anchors is {asked!r:.60}. Give the last form and how many of its items to take: "
                "{'form': ['A1', 'A2', 'A3'], 'count': 2}."
            )
        known = [name for name in self.names.match(self.reference) if name]
        return _sum("anchors from the reference", self._row_of(known), asked)

    def _row_of(self, selectors: Any) -> Floats:
        names = (self.names.names[k] for k in self.names.select(selectors))
        return self._row([self.positions[name] for name in names if name in self.positions])

    def _row(self, positions: list[int] | Integers) -> Floats:
        row = np.zeros(self.size)
        row[positions] = 1.0
        return row


def _sum(name: str, row: Floats, bounds: Any) -> Requirement:
    """`bounds` is one number, or the least and the most, of which either may be None."""
    pair = [bounds] * 2 if isinstance(bounds, Real) else as_list(bounds)
    ends: list[Any] = [
        far if end is None else end for end, far in zip(pair, (-np.inf, np.inf), strict=False)
    ]
    are_numbers = all(isinstance(end, Real) and not isinstance(end, bool) for end in ends)
    if len(pair) != 2 or not are_numbers or not np.inf > ends[0] <= ends[1] > -np.inf:
        raise OgiveError(
            f"The blueprint's {name} is {bounds!r:.60}. Give a number, or the least and the most: "
            "[8, 10]."
        )
    return Requirement(name, sparse.csr_array(row[None]), float(ends[0]), float(ends[1]))
