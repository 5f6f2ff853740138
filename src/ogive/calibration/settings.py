"""What a user asks of a fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from ogive.common.files import paths_among
from ogive.common.names import EVERY
from ogive.errors import OgiveError, one_of
from ogive.scale import Scale, as_anchors
from ogive.scale.entries import labels_in

AUTO = "auto"


@dataclass(frozen=True)
class Settings:
    """The keywords of `ogive.fit` that are not about reading. They are described there."""

    options: int | None = None
    chance: float | None = None
    anchors: Scale | None = None
    keep_drifting: bool = False
    allow_mismatch: bool = False
    fixed: Mapping[str, Any] | None = None
    equal: str | Sequence[str] | Mapping[str, Any] | None = None
    freed: str | Sequence[str] | Mapping[str, Any] | None = None
    prior: str | Mapping[str, Any] | None = AUTO
    ridge: float | str | None = None
    distribution: str = "normal"
    senate: bool = False
    max_steps: int | None = None
    passages: str | Mapping[str, str] | None = AUTO
    anchor_files: tuple[Path, ...] = ()
    """Where the anchors were read from. This is no keyword."""

    @classmethod
    def taken_from(cls, keywords: dict[str, Any]) -> "Settings":
        """Settings from these keywords, which are left with those that are about reading."""
        own = {field.name: keywords.pop(field.name, field.default) for field in fields(cls)}
        prior = own.pop("prior")
        if isinstance(prior, str):
            prior = one_of(prior, (AUTO, "weak", "none"), "set of priors")
        own["anchor_files"] = paths_among(own["anchors"])
        own["anchors"] = None if own["anchors"] is None else as_anchors(own["anchors"])
        own["distribution"] = one_of(
            own["distribution"] or "normal", ("normal", "smooth"), "distribution"
        )
        if isinstance(own["ridge"], bool):
            own["ridge"] = AUTO if own["ridge"] else None
        passages = labels_in(own["passages"]) or own["passages"]
        del own["passages"]
        if isinstance(passages, str):
            passages = {AUTO: AUTO, "none": None}.get(passages.casefold(), passages)
        given = {name: value for name, value in own.items() if value is not None}
        return cls(prior=None if prior in ("none", {}) else prior, passages=passages, **given)

    def __post_init__(self) -> None:
        for name, value, valid, remedy in (
            ("options", self.options, _is_count(self.options, 2), "a whole number, 2 or more"),
            ("chance", self.chance, _is_between(self.chance, 0, 1), "a number from 0 to 1"),
            (
                "max_steps",
                self.max_steps,
                _is_count(self.max_steps, 1),
                "a whole number, 1 or more",
            ),
            ("fixed", self.fixed, isinstance(self.fixed, Mapping), 'a mapping like {"guess": 0.2}'),
            (
                "prior",
                self.prior,
                isinstance(self.prior, str | Mapping),
                '"auto", None, "weak", or a mapping like {"guess": ("beta", 5, 17)}',
            ),
            (
                "passages",
                self.passages,
                isinstance(self.passages, str | Mapping),
                '"auto", None, a column of the item sheet, or a table of item and cluster',
            ),
            (
                "ridge",
                self.ridge,
                self.ridge == AUTO or _is_between(self.ridge, 0, 1e12),
                '"auto" or a strength of 0 or more',
            ),
        ):
            if value is not None and not valid:
                raise OgiveError(f"The setting {name} is {value!r}. Give {remedy}.")

    def with_usable_anchors(self) -> "Settings":
        """A fit without passages needs its anchors as they are without them."""
        if self.passages is not None or self.anchors is None:
            return self
        return replace(self, anchors=self.anchors.without_passages())

    @property
    def constrained(self) -> bool:
        return bool(self.fixed or self.equal or self.prior or self.ridge)

    def record(self) -> dict[str, Any]:
        """Those that differ from the defaults, as plain data."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        record = {field.name: value for field, value in values if value != field.default}
        record.pop("anchor_files", None)
        if self.anchors is not None:
            record["anchors"] = f"a Scale of {len(self.anchors.entries):,} items"
        return record


def by_selector(request: Mapping[str, Any] | None) -> Iterator[tuple[str, str, Any]]:
    """(parameter, selector, value) from {parameter: value} or {parameter: {selector: value}}."""
    for parameter, asked in (request or {}).items():
        for selector, value in (asked if hasattr(asked, "items") else {EVERY: asked}).items():
            yield str(parameter), str(selector), value


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _is_between(value: object, least: float, most: float) -> bool:
    return isinstance(value, Real) and least <= float(value) <= most
