"""The one rule by which the names of items, groups and columns match.

A name stands for itself. Failing that, it stands for the one name that differs from it only in
letter case, in spaces, dots, hyphens and underscores, in the zeros before a number, or as R
rewrites headers. `B01` is `b1` and `Item 3` is `Item.3`, but `1.1` is not `1.10`.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import cached_property, lru_cache
from typing import Any
from unicodedata import normalize

from ogive.errors import OgiveError, listing

EVERY = "*"

_SEPARATORS = re.compile(r"(?<=\w)-(?=\w)|[\s._]")
_NUMBER = re.compile(r"0*(\d+)")
_NO_OUTLINE = re.compile(r"[\W_0x]+")
_WILDCARDS = re.compile(r"[*?\[]")


def as_list(words: object) -> list[Any]:
    """Several values, or one."""
    return list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]


class Names:
    """Names to look up and to select from. A name may stand several times.

    `what` they are names of goes into messages. `kinds` gives each a second word that selects it,
    as MC and CR do for items.
    """

    def __init__(self, what: str, names: Iterable[str], kinds: Sequence[str | None] = ()) -> None:
        self.what, self.names, self.kinds = what, tuple(names), kinds
        self._distinct = dict.fromkeys(self.names)
        self._tables: dict[str, list[dict[str, list[str]]]] = {}

    def find(self, word: object) -> str | None:
        """The name that `word` stands for, if any. One that could be two of them is refused."""
        if (word := str(word)) in self._distinct:
            return word
        if (outline := _outline(word)) not in self._by_outline:
            return None
        for key, names in zip(_keys(word), self._by_key(outline), strict=True):
            if len(found := names.get(key, ())) > 1:
                raise OgiveError(
                    f"{word!r} could be the {self.what} {' or '.join(map(repr, found))}. "
                    "Spell it exactly as one of them."
                )
            if found:
                return found[0]
        return None

    def one(self, word: object) -> str:
        """As `find`, where the name must exist."""
        if (name := self.find(word)) is None:
            raise self._unknown(word)
        return name

    def match(self, others: Sequence[str]) -> list[str | None]:
        """For each of another set of names, the one here that it stands for.

        A name that is spelt exactly is not also given to a near spelling, and two near spellings
        of one name are refused.
        """
        exact, claimed = self._distinct.keys() & others, dict[str, str]()
        left = len(exact) < len(self._distinct)
        for other in others if left else ():
            name = None if other in exact else self.find(other)
            if name and name not in exact and claimed.setdefault(name, other) != other:
                raise OgiveError(
                    f"{claimed[name]!r} and {other!r} could both be the {self.what} {name!r}. "
                    "Give that name to one of them."
                )
        near = {other: name for name, other in claimed.items()}
        return [other if other in exact else near.get(other) for other in others]

    def matching(self, selector: object) -> list[int]:
        """The positions of a name, else of a kind, else of what fits a pattern such as `M*`."""
        word = str(selector)
        if word == EVERY and word not in self._distinct:
            return list(range(len(self.names)))
        if (name := self.find(word)) is not None:
            return self._positions[name]
        if of_kind := [k for k, kind in enumerate(self.kinds) if kind == word.upper()]:
            return of_kind
        # Brackets are first taken as they stand, as in `*[Score]`, and then as a set of letters.
        for pattern in (word.replace("[", "[[]"), word) if _WILDCARDS.search(word) else ():
            fits = re.compile(translate(pattern), re.IGNORECASE).match
            if found := [k for k, name in enumerate(self.names) if fits(name)]:
                return found
        return []

    def select(self, selectors: object) -> list[int]:
        """The positions for one selector or several, in the order asked. Each must match."""
        chosen: dict[int, None] = {}
        for selector in as_list(selectors):
            if not (found := self.matching(selector)):
                raise self._unknown(selector)
            chosen.update(dict.fromkeys(found))
        return list(chosen)

    def refuse_near_spellings(self) -> None:
        """Among names that people typed, two that nearly agree may be one name or two."""
        first: dict[str, str] = {}
        for name in self._distinct:
            if (other := first.setdefault(_keys(name)[1], name)) != name:
                raise OgiveError(
                    f"The {self.what}s {other!r} and {name!r} are nearly the same. Spell them "
                    "alike if they are one, or else give them clearly different names."
                )

    @cached_property
    def _by_outline(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self._distinct:
            names.setdefault(_outline(name), []).append(name)
        return names

    def _by_key(self, outline: str) -> list[dict[str, list[str]]]:
        if outline not in self._tables:
            tables: list[dict[str, list[str]]] = [{}, {}, {}]
            for name in self._by_outline[outline]:
                folded, loose, _ = _keys(name)
                for table, key in zip(tables, (folded, loose, _as_in_r(folded)), strict=True):
                    table.setdefault(key, []).append(name)
            self._tables[outline] = tables
        return self._tables[outline]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions

    def _unknown(self, word: object) -> OgiveError:
        return OgiveError(
            f"No {self.what} matches {str(word)!r}. They are: {listing(self._distinct) or 'none'}."
        )


def _outline(name: str) -> str:
    """Names that match have the same outline, which is much quicker to find than their keys."""
    return _NO_OUTLINE.sub("", normalize("NFKC", name).casefold())


@lru_cache(2**16)
def _keys(name: str) -> tuple[str, str, str]:
    """What is looked up, from the strictest: without case, without layout, and as R's spelling."""
    folded = normalize("NFKC", name).casefold().strip()
    bare = "<>".join(_NUMBER.split(_SEPARATORS.sub(" ", folded))).replace(" ", "")
    return folded, bare or folded, folded


def _as_in_r(folded: str) -> str:
    return re.sub(r"[^\w.]", ".", folded if re.match(r"[^\W\d_]|\.", folded) else f"x{folded}")
