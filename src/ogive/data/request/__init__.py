"""What one call of `read` asks for: its keywords, its item sheet and a Scale's rules."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import pandas as pd

from ogive.common.names import Names
from ogive.common.questions import option
from ogive.data.columns import as_name
from ogive.data.request.keys import in_file, parse_keys
from ogive.data.request.options import CODES, COLUMN_RULES, Options, were_values
from ogive.data.request.sheet import Sheet, overlaid, read_sheet
from ogive.data.responses import ItemInfo, withdrawn_among
from ogive.data.worth import LOWEST, attribute_of, worth_of
from ogive.errors import OgiveError, listing
from ogive.roles.names import families

# A scanner's form has at most this many options, where the Scale does not say.
_MOST_OPTIONS = 6


@dataclass(frozen=True)
class ScaleRules(Sheet):
    """What a Scale says of how to read answers. Its items have their `points` and `full_credit`."""

    keywords: Mapping[str, Any] = field(default_factory=dict)
    """The `rules` of its responses."""
    has_versions: bool = False
    """Whether some item differs between groups."""
    uncalibrated: Container[str] = ()
    """The items of which it knows only the status, and so not the marks."""
    knows_its_coding: bool = True
    """False for a table of parameters, whose ratings may be numbered from 0 or from 1."""

    @cached_property
    def has_thresholds(self) -> bool:
        """If so, it has one for every item that was recoded for full credit."""
        return any(item.full_credit for item in self.items)

    def items_for(self, names: Sequence[str]) -> list[ItemInfo | None]:
        return [self.by_name.get(name or "") for name in self.names.match(names)]

    def for_file(self, stated: Options, has_keys: bool) -> dict[str, Any]:
        """The keywords that are safe for a new file, and that the user has not overridden."""
        rules = {k: value for k, value in self.keywords.items() if k not in COLUMN_RULES}
        if stated.items is None:
            rules.pop("points", None)
        if rules.get("coding") == "options" and not has_keys:
            del rules["coding"]
        # Beside items with a worth, a file holds marks unless it is said to hold scores.
        if rules.get("coding") == "scores" and any(map(worth_of, self.items)):
            del rules["coding"]
        if any(attribute_of(item, LOWEST, 0.0) for item in self.items if item.attributes):
            rules.setdefault("coding", "from-1")
        from_one = (stated.coding or rules.get("coding")) == "from-1"
        taken = {*stated.codes, *self._possible_answers(from_one, has_keys), "", "NA"}
        for kind in CODES:
            rules[kind] = [code for code in rules.get(kind, ()) if code not in taken]
        return {k: value for k, value in rules.items() if value and k not in stated.given}

    def columns(self, stated: Options) -> dict[str, Any]:
        """The calibration's columns of weights and groups, for where a file has them."""
        rules = {k: v for k, v in self.keywords.items() if k in COLUMN_RULES and not were_values(v)}
        if "group" in stated.given and stated.settings()["group"] != rules.get("group"):
            # However people are grouped now, their versions follow the calibration's groups.
            rules.setdefault("item_group", rules.get("group"))
        if not self.has_versions:
            rules.pop("item_group", None)
        return {role: name for role, name in rules.items() if name and role not in stated.given}

    def _possible_answers(self, from_one: bool, has_keys: bool) -> Iterator[str]:
        """A code of raw answers, such as 0, may be a score in a scored file, and the reverse."""
        highest = max(item.full_credit or item.points or 1 for item in self.items)
        yield from map(str, range(from_one, highest + from_one + 1))
        yield from (as_name(mark) for item in self.items for mark in worth_of(item))
        if has_keys:
            options = max(item.options or 0 for item in self.items) or _MOST_OPTIONS
            for number in range(1, options + 1):
                yield from (str(number), chr(ord("A") + number - 1))


@dataclass(frozen=True)
class ReadRequest:
    options: Options
    scale: ScaleRules | None = None
    """Where the answers are read for a Scale."""
    new_items: bool = False
    """Whether items that the Scale lacks are read too."""
    is_part: bool = False
    """Whether other files, read elsewhere, belong to the same sample."""
    read_before: Sheet | None = None
    """What an earlier reading knew of the items."""
    given: Sheet | None = None
    """The sheet that `items` names."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any], scale: ScaleRules | None) -> "ReadRequest":
        """It reads the sheet, unless `items` is the `given` of another request."""
        if isinstance(items := keywords.get("items"), Sheet):
            return cls(Options.of({**keywords, "items": items.source}), scale, given=items)
        request = cls(options := Options.of(keywords), scale)
        if items is None:
            if options.points:
                raise OgiveError(f"points= names a column of an item sheet: {option('items')}.")
            return request
        points = options.points or (scale.keywords.get("points") if scale else None)
        keys = [*map("|".join, request.keys)]
        return replace(request, given=read_sheet(items, options, keys, points))

    @property
    def calibrated(self) -> ScaleRules | None:
        """The Scale, where no items but its own are read."""
        return None if self.new_items else self.scale

    def calibrated_for(self, items: Sequence[ItemInfo]) -> Sequence[ItemInfo | None]:
        """Each as the Scale has it, if its marks are settled there."""
        if (scale := self.scale) is None:
            return [None] * len(items)
        known = scale.items_for([item.name for item in items])
        return [None if item and item.name in scale.uncalibrated else item for item in known]

    @cached_property
    def sheet(self) -> Sheet | None:
        sheet, before = self.given, self.read_before
        if sheet is None or before is None:
            return sheet or before
        rows = (overlaid(before.row_for(item.name) or item, item) for item in sheet.items)
        return replace(sheet, items=[*rows])

    @property
    def listed(self) -> Sheet | None:
        """The items, unless the data must show them."""
        return self.calibrated or self.sheet

    @cached_property
    def key(self) -> Any:
        return in_file(self.options.key, self.options.encoding)

    @cached_property
    def keys(self) -> list[tuple[str, ...]]:
        return [] if self.key is None else parse_keys(self.key)

    @property
    def has_keys(self) -> bool:
        return bool(self.keys or (self.sheet and any(item.key for item in self.sheet.items)))

    def keys_of(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        """The keys of these items: by name where `key` has names, else in order."""
        key = self.key
        is_named = isinstance(key, pd.Series) and key.index.dtype.kind not in "iu"
        if is_named or isinstance(key, Mapping):
            named = dict(zip(map(as_name, key.keys()), self.keys, strict=True))
            found = Names("item", named).match(names)
            # An essay beside the questions needs no key.
            with_keys = {
                pattern for pattern, name in zip(families(names), found, strict=True) if name
            }
            pairs = zip(names, found, families(names), strict=True)
            if lacking := [
                n
                for n, key, pattern in pairs
                if not key and (pattern in with_keys or not with_keys)
            ]:
                raise OgiveError(
                    f"The key has no entry for {listing(lacking)}, only for {listing(named)}. Add"
                    f" them, or leave those columns out ({option('exclude', lacking[0])})."
                )
            return [named.get(name or "", ()) for name in found]
        patterns = families(names)
        keyed = [pattern for pattern, count in Counter(patterns).items() if count == len(self.keys)]
        if len(self.keys) != len(names) and len(keyed) == 1 and keyed[0]:
            # The key of the questions Q1 to Q20 says nothing of an essay beside them.
            keys = iter(self.keys)
            return [next(keys) if pattern == keyed[0] else () for pattern in patterns]
        if len(self.keys) != len(names):
            raise OgiveError(
                f"The key ({option('key')}) has {len(self.keys):,} entries, but there are"
                f" {len(names):,} items: {listing(names)}."
            )
        return self.keys

    @property
    def keeps_blanks(self) -> bool:
        return self.options.blank == "omitted"

    def names_in_order(self, count: int) -> list[str]:
        """Names for columns that have none: those of the sheet or the scale, if as many."""
        # A Scale does not know where the items stood that it did not calibrate.
        has_gaps = self.calibrated and withdrawn_among(self.calibrated.items)
        for sheet in self.sheet, None if has_gaps else self.listed:
            if sheet is not None and len(sheet.items) == count:
                return list(sheet.by_name)
        return [f"item{k + 1}" for k in range(count)]

    def chosen_items(self) -> list[ItemInfo]:
        """Those of the sheet that `pick` and `exclude` let through."""
        items = self.sheet.items if self.sheet else []
        return list(compress(items, self.chooses([item.name for item in items])))

    def chooses(self, names: Sequence[str]) -> list[bool]:
        """What `pick` and `exclude` let through; of a Scale's items, only those of the sheet."""
        chosen = self.options.chooses(names, self.types_of(names))
        if self.calibrated is None or self.sheet is None or self.options.items is None:
            return chosen
        listed = set(Names("item", names).match(list(self.sheet.by_name)))
        return [yes and name in listed for name, yes in zip(names, chosen, strict=True)]

    def absent(self, present: Collection[str]) -> list[str]:
        """The Scale's items that were asked for and that the data lack."""
        names, found = [*self.calibrated.by_name] if self.calibrated else [], set(present)
        return [name for name in compress(names, self.chooses(names)) if name not in found]

    def types_of(self, names: Sequence[str]) -> list[str | None]:
        if self.listed is None or not (self.options.pick or self.options.exclude):
            return []
        return [self.listed.by_name.get(name, ItemInfo(name)).type for name in names]

    def refuse_absent(self, present: Collection[str]) -> None:
        """An item of the sheet that has no column is probably misspelt in one of the two."""
        if absent := [item.name for item in self.chosen_items() if item.name not in present]:
            raise OgiveError(
                f"Unknown item names in the item sheet: the responses have no column for"
                f" {listing(absent)}. Correct the names, or leave those items out"
                f" ({option('exclude', absent[0])})."
            )

    def refuse_other_items(self, present: Sequence[str], others: Sequence[str]) -> None:
        """Data without the Scale's items, or with a word before or after the name of one."""
        if self.calibrated and not present:
            own = listing(self.calibrated.by_name, 4)
            raise OgiveError(
                f"The responses have none of the scale's items ({own})."
                f" They have {listing(others, 4)}. Items are matched by name."
            )
        absent = Names("item", (name for name in self.absent(present) if not name.isdecimal()))
        unused = compress(others, self.options.changed(pick=()).chooses(others))
        for column in unused if absent.names else ():
            if name := next(filter(None, map(absent.find, parts_of(column))), None):
                raise OgiveError(
                    f"The responses lack the scale's item {name}, but have {column!r}. If that is"
                    f" the item, rename it; if not, leave it out ({option('exclude', column)})."
                )


def parts_of(header: str) -> Iterator[str]:
    """What stands before and after each gap between its words."""
    for cut in re.finditer(r"[\W_]+", header):
        yield from filter(None, (header[: cut.start()], header[cut.end() :]))
