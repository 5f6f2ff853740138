"""What a result has to say about itself, as data."""

from collections.abc import Iterable, Sequence
from itertools import compress, zip_longest
from typing import Literal, NamedTuple, get_args

import pandas as pd

from ogive.errors import listing

Severity = Literal["note", "warning", "error"]
"""A note informs, a warning asks for a look, and an error says not to use the result."""


# These ask nothing of the reader. A result's `notes`, its files and its report keep them.
_BACKGROUND = ("shrunk", "senate", "two-passages", "zone-with-one-half")


class Finding(NamedTuple):
    """Programs go by `code`, `severity`, `items` and `groups`; the words may change."""

    code: str
    message: str
    """A sentence; or, where there are `items`, the few words that flag each of them."""
    severity: Severity = "note"
    items: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    """The groups that it concerns. With `items`, one for each of them, or none."""
    advice: str = ""
    details: tuple[str, ...] = ()
    """The evidence in a few words: one for each of the `items`, or none."""

    def __str__(self) -> str:
        text = self.message
        if self.items:
            # A symbol such as p keeps its case.
            text = text[:1].upper() + text[1:] if text[:2].isalpha() else text
            versions = zip_longest(self.items, self.groups)
            labels = dict.fromkeys(f"{item} in {own}" if own else item for item, own in versions)
            text = f"{text}: {listing(labels, 12)}."
        return f"{text} {self.advice}".strip()

    @property
    def gravity(self) -> int:
        """Lowest for an error."""
        return -get_args(Severity).index(self.severity)

    def only(self, kept: Sequence[bool]) -> "Finding":
        """For some of its items."""
        parts = (self.items, self.groups, self.details)
        items, groups, details = (tuple(compress(part, kept)) for part in parts)
        return self._replace(items=items, groups=groups, details=details)


def gravest_first(findings: Iterable[Finding]) -> list[str]:
    """As a result prints them, ahead of its tables."""
    return [str(f) for f in sorted(findings, key=lambda f: f.gravity) if f.code not in _BACKGROUND]


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    return pd.DataFrame(findings, columns=Finding._fields)
