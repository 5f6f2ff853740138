"""A corrected key, a dropped item or credit for all, without an item sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ogive.common.names import Names
from ogive.data.read import read
from ogive.data.request.keys import parse_keys
from ogive.data.responses import CREDIT_ALL, DROPPED, STATUS, Responses, merged
from ogive.errors import OgiveError, listing

Keys = Mapping[str, str | Sequence[str]]
ItemNames = str | Sequence[str]


class Amendments(NamedTuple):
    rekey: Keys | None = None
    drop: ItemNames | None = None
    credit: ItemNames | None = None

    def applied_to(self, data: Responses) -> Responses:
        if not any(self):
            return data
        if not isinstance(keys := self.rekey or {}, Mapping):
            raise OgiveError(f"rekey is {keys!r:.60}. Give each item's new key: {{'Q7': 'B'}}.")
        names, items = Names("item", (i.task or i.name for i in data.items)), list(data.items)
        rekeyed = [data.item_names.index(names.one(name)) for name in keys]
        for position, key in zip(rekeyed, parse_keys(keys), strict=True):
            _refuse_unusable(data, position, key)
            items[position] = items[position]._replace(key=key)
        seen = set(rekeyed)
        for status, selectors in (DROPPED, self.drop), (CREDIT_ALL, self.credit):
            for position in names.select(selectors) if selectors else ():
                item = items[position]
                if position in seen:
                    raise OgiveError(f"{item.name} is amended twice. Rekey, drop or credit it.")
                seen.add(position)
                attributes = merged(item.attributes, ((STATUS, status),))
                items[position] = item._replace(attributes=attributes)
        amended = replace(data, items=tuple(items))
        return read(
            amended, key={item.task or item.name: item.key for item in items} if rekeyed else None
        )


def _refuse_unusable(data: Responses, position: int, key: tuple[str, ...]) -> None:
    item = data.items[position]
    if data.choices is None or not item.key or item.name in data.set_aside:
        raise OgiveError(
            f"{item.name} was not marked from chosen options, so it cannot get another key. Give "
            "the file of chosen options with its key; or drop the item, or give credit for it."
        )
    if data.origin and item.name in data.origin.cells.unordered:
        raise OgiveError(
            "The forms have their options in different orders, so one letter cannot be the new key "
            f"of {item.name}. Give each form's key in the item sheet (to regrade: corrected=, "
            "--corrected), or the options' 'order' there."
        )
    if not key or set(key).difference(data.choices.labels):
        raise OgiveError(
            f"The new key of {item.name} is {'/'.join(key)!r}, and the options that were chosen "
            f"are {listing(sorted(data.choices.labels))}. Give one, or several as in B/C."
        )
