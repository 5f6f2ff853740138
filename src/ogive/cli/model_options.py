"""The options that shape a fit and its standard errors, shared by the commands that fit."""

import re
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from cyclopts import Parameter

from ogive.calibration.fit import fit
from ogive.cli.options import Reading, options_of
from ogive.data.keywords import KEYWORDS
from ogive.errors import OgiveError
from ogive.inference.standard_errors import standard_errors

# guess, guess=0.2, slope[A1,A2]=1
_CONSTRAINT = re.compile(
    r"\s*(?P<name>[^=\[]+?)\s*(?:\[(?P<selectors>.+)\])?\s*(?:=\s*(?P<value>.+))?"
)


_OF_FIT: Any = options_of(
    fit,
    without=("fixed", "equal", "freed", "prior", "ridge", "passages", *KEYWORDS),
    anchors=Path | None,
)


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class Modelling(_OF_FIT):
    fix: list[str] | None = None
    """Hold a parameter: guess=0.2, or 'slope[A1,A2]=1' for some items."""
    equal: list[str] | None = None
    """One estimate for several items: guess, or 'slope[A1,A2]'."""
    free: list[str] | None = None
    """Give an item its own parameters in every group, B7, or in some, 'B7[South]'."""
    prior: list[str] | None = None
    """auto (estimated from the items; the default, but not in compare), none (plain maximum
    likelihood), weak, or a density such as 'guess=beta(5,17)' or 'slope[CR]=lognormal(0,0.5)'."""
    ridge: str | None = None
    """Pull the items' guess, and their slip, together: auto, or a strength."""
    passages: str | None = None
    """The column of the item sheet whose items share an effect, or a table of item and cluster.
    auto (passage or testlet; the default, but not in compare), or none."""

    def keywords(self) -> dict[str, Any]:
        """The options as keywords of `ogive.fit`."""
        ridge = self.ridge if self.ridge in (None, "auto") else _number(self.ridge, "--ridge auto")
        return {
            **{field.name: getattr(self, field.name) for field in fields(_OF_FIT)},
            "fixed": self._fixed() or None,
            "equal": self._equal() or None,
            "freed": self._freed() or None,
            **({"prior": self._priors()} if self.prior else {}),
            **({"passages": self.passages} if self.passages else {}),
            "ridge": ridge,
        }

    def _fixed(self) -> dict[str, Any]:
        fixed: dict[str, Any] = {}
        for name, selectors, value in map(_parts, self.fix or ()):
            number = _number(value, "--fix guess=0.2")
            fixed.setdefault(name, {}).update(dict.fromkeys(selectors, number))
        return fixed

    def _equal(self) -> dict[str, Any]:
        equal: dict[str, Any] = {}
        for name, selectors, value in map(_parts, self.equal or ()):
            if value is not None:
                raise OgiveError(f"--equal takes no value. To hold one, use --fix {name}={value}.")
            for parameter in name.split(","):
                equal.setdefault(parameter.strip(), []).append(selectors)
        return equal

    def _freed(self) -> dict[str, Any]:
        freed: dict[str, Any] = {}
        for items, groups, _ in map(_parts, self.free or ()):
            for group in groups:
                freed.setdefault(group, []).extend(item.strip() for item in items.split(","))
        return freed

    def _priors(self) -> str | dict[str, Any]:
        if self.prior and len(self.prior) == 1 and self.prior[0].isalpha():
            return self.prior[0]
        priors: dict[str, Any] = {}
        for text in self.prior or ():
            name, selectors, value = _parts(text)
            if not (density := re.fullmatch(r"(\w+)\((.+),(.+)\)", value or "")):
                raise OgiveError(
                    f"Cannot read the prior {text!r}. Give --prior auto, none or weak alone, or "
                    "densities such as --prior 'guess=beta(5,17)'."
                )
            numbers = (_number(word, "--prior 'guess=beta(5,17)'") for word in density.groups()[1:])
            priors.setdefault(name, {}).update(dict.fromkeys(selectors, (density[1], *numbers)))
        return priors


def _parts(text: str) -> tuple[str, list[str], str | None]:
    if not (found := _CONSTRAINT.fullmatch(text)):
        raise OgiveError(f"Cannot read {text!r}. Write it like guess, guess=0.2 or 'slope[A1]=1'.")
    selectors = [word.strip() for word in (found["selectors"] or "*").split(",")]
    return found["name"], selectors, found["value"]


def _number(text: str | None, example: str) -> float:
    try:
        return float(text or "")
    except ValueError:
        raise OgiveError(f"Expected a number, not {text or ''!r}. An example: {example}") from None


_OF_ERRORS: Any = options_of(
    standard_errors,
    without=["of"],
    cluster=str | None,
    jackknife=tuple[str, str] | None,
    fay=str | None,
)


@Parameter(name="*", group="Standard errors")
@dataclass(frozen=True, kw_only=True)
class Uncertainty(_OF_ERRORS):
    errors: Literal["information", "sandwich", "none"] | None = None
    """By default from the observed information, or under sampling weights the sandwich."""

    @property
    def design_columns(self) -> list[str]:
        names = [self.cluster, *(self.jackknife or ()), self.fay and f"{self.fay}[0-9]*"]
        return [name for name in names if name]

    def sparing(self, reading: Reading) -> Reading:
        """The reading, with the design's columns kept from being taken for items."""
        if reading.items or not self.design_columns:
            return reading
        return replace(reading, **{"exclude": [*(reading.exclude or ()), *self.design_columns]})

    def keywords(self, scheduler: str | None) -> dict[str, Any]:
        """Those of `Fit.with_errors`, checked before anything is fitted."""
        from ogive.calibration.errors import ErrorSettings

        if scheduler and (self.design_columns or self.intervals == "bootstrap"):
            raise OgiveError(
                "Clusters, replicate weights and the bootstrap need the responses on this "
                "machine. Leave out those options, or --scheduler."
            )
        keywords = asdict(self)
        if (method := keywords.pop("errors")) != "none":
            return asdict(ErrorSettings(method, **keywords))
        if self.design_columns or self.intervals:
            raise OgiveError("--errors none rules out the other options for errors. Drop one.")
        return {"method": method}
