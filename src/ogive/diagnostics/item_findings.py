"""The verb `item_findings`: which items of a fit need a look, by rules of thumb."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers
from ogive.common.findings import Finding
from ogive.diagnostics.classical import ratio, rest_bands
from ogive.diagnostics.item_analysis import ItemAnalysis, item_analysis
from ogive.diagnostics.rmsd import Observed, by_group, together
from ogive.errors import OgiveError, listing

USUAL_CUTOFFS = (0.05, 0.08)

# On the logistic metric, for one SD of ability.
_FLATTEST_SLOPE = 0.3
# In log-odds between the halves. The flattest slope gives about half of this.
_CLEAR_RISE = 1.0
# Within a group: the cutoff for RMSD, and the multiple of 1/√n that it must pass too.
_GROUP_CUTOFF, _GROUP_CHANCE = 0.1, 2.5
_FEWEST_ANSWERS = 10
_MOST_BANDS, _PEOPLE_TO_A_BAND = 5, 20


def item_findings(fit: Fit) -> tuple[Finding, ...]:
    """The items that a fit's report says to look at: wrong keys, odd estimates and gross misfit.

    Each finding has a `code`, its `items`, the worst first, `details` of each, and `advice`.
    """
    if not isinstance(fit, Fit):
        raise OgiveError(f"Expected what ogive.fit returned, not a {type(fit).__name__}.")
    return Screening(fit, key_analysis(fit)).findings


def key_analysis(fit: Fit) -> ItemAnalysis | None:
    """The classical item analysis, where raw answers allow the keys to be checked."""
    keyed = fit.local_data is not None and fit.data.choices is not None
    bands = int(np.clip(fit.n_persons // _PEOPLE_TO_A_BAND, 2, _MOST_BANDS))
    return item_analysis(fit, bands=bands) if keyed else None


def wrong_keys(analysis: ItemAnalysis | None) -> list[Finding]:
    """The keys that look wrong, each with the option that abler people prefer."""
    if analysis is None:
        return []
    rows = analysis.items.dropna(subset="suggested")[["item", "key", "suggested"]].to_numpy()
    options = listing(f"{other} to {key} in {item}" for item, key, other in rows)
    advice = f"Abler people prefer {options}. Check the key against the item."
    return [f._replace(advice=advice) for f in analysis.findings if f.code == "wrong-key"]


def rough_cutoffs(answers: Floats) -> Floats:
    """The usual cutoff of RMSD, raised where so few answers would often pass it by chance."""
    by_chance = _chance_factor(len(answers)) / np.sqrt(np.maximum(answers, 1.0))
    return np.maximum(USUAL_CUTOFFS[0], by_chance)


def _chance_factor(n_items: int) -> float:
    """Chance alone seldom takes the RMSD of any of so many items past this multiple of 1/√n."""
    return 1.5 if n_items <= 300 else 2.0


class InGroups(NamedTuple):
    """Each is groups × entries, and the last three × bands of the group's ability."""

    rmsd: Floats
    md: Floats
    answers: Floats
    theta: Floats
    observed: Floats


@dataclass(frozen=True, eq=False)
class Screening:
    """The `findings` on a fit's items, and the evidence for them."""

    fit: Fit
    analysis: ItemAnalysis | None

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.pooled_findings, *(f for f in self._group_misfit() if f.items))

    @cached_property
    def pooled_findings(self) -> tuple[Finding, ...]:
        """Those that need no further pass over each group's answers."""
        keys = [f for f in self.analysis.findings if f.code == "wrong-key"] if self.analysis else []
        own = [f for f in self.fit.findings if f.advice and f.code != "wrong-key"]
        # A symptom is left out where its cause is named.
        flat = _without(self._flat(), keys)
        causes = [*keys, flat, *(f for f in own if f.code == "negative-slope")]
        own = [_without(f, causes) if f.code in ("at-limit", "steep") else f for f in own]
        found = (*keys, *own, flat, self._misfit())
        return tuple(finding for finding in found if finding.items)

    @cached_property
    def observed(self) -> Observed:
        return together(self.fit)

    @cached_property
    def deviations(self) -> tuple[Floats, ...]:
        return self.observed.deviations()

    @cached_property
    def answers(self) -> Floats:
        return np.array([item.n for item in self.fit.scale.entries], float)

    @cached_property
    def in_groups(self) -> InGroups | None:
        if self.fit.local_data is None or len(self.fit.scale.populations) == 1:
            return None

        def figures(seen: Observed) -> tuple[Floats, ...]:
            bands = seen.in_bands(_MOST_BANDS)
            return *seen.deviations(), bands.answers, bands.theta, bands.observed

        return InGroups(*map(np.array, zip(*by_group(self.fit, figures), strict=True)))

    def _about(
        self, code: str, flag: str, rows: Integers, details: Iterable[str], advice: str
    ) -> Finding:
        entries = [self.fit.scale.entries[row] for row in rows.tolist()]
        names, groups = tuple(e.name for e in entries), tuple(e.group or "" for e in entries)
        return Finding(code, flag, "warning", names, groups, advice, tuple(details))

    def _flat(self) -> Finding:
        """By the curve where the people are: with guessing, a steep slope can lie beyond them."""
        scale, halves = self.fit.scale, self.observed.in_bands(2)
        shares = (halves.expected / scale.points[:, None]).clip(1e-12, 1 - 1e-12)
        with np.errstate(invalid="ignore", divide="ignore"):
            rise = _rise(shares) / np.diff(halves.theta)
        slopes = rise[:, 0] * scale.pooled.sd
        rows = np.flatnonzero((slopes >= 0) & (slopes < _FLATTEST_SLOPE))
        rows = rows[np.argsort(slopes[rows])]
        seen = shares[rows] if self.fit.local_data is None else self._observed_halves(rows)
        kept = ~(_rise(seen.clip(0.05, 0.95))[:, 0] > _CLEAR_RISE)
        words = "the weaker half on the other items score {:.0%}, the abler half {:.0%}"
        if self.fit.local_data is None:
            words = "the weaker half are expected to score {:.0%}, the abler half {:.0%}"
        return self._about(
            "flat",
            "hardly tells strong from weak",
            rows[kept],
            ("" if np.isnan(pair).any() else words.format(*pair) for pair in seen[kept]),
            "Such an item adds almost nothing to the results. Read it: it may be unclear, have two "
            "defensible answers, or be so hard that people guess. If it is at fault, give it the "
            "status dropped or credit-all in the item sheet, and rewrite it before its next use.",
        )

    def _observed_halves(self, rows: Integers) -> Floats:
        """Rows × halves: the share of the points; NaN where so few could be given away."""
        data, shares = self.fit.data, np.full((len(rows), 2), np.nan)
        for k, (weights, people) in enumerate(rest_bands(data, rows, data.scores, 2)):
            if len(people) == 2 and people.min() >= _FEWEST_ANSWERS:
                shares[k] = ratio(weights @ np.arange(weights.shape[1]), weights.sum(axis=1))
        return shares / self.fit.scale.points[rows, None]

    def _misfit(self) -> Finding:
        rmsd, answers = self.deviations[0], self.answers
        rows = np.flatnonzero((rmsd > rough_cutoffs(answers)) & (answers >= _FEWEST_ANSWERS))
        rows = rows[np.argsort(-rmsd[rows])]
        return self._about(
            "misfit",
            "poor fit",
            rows,
            map("RMSD {:.3f}".format, rmsd[rows]),
            "The answers stray from the curve by more than chance explains. See where its dots "
            "lie in the report: if weak people do better than the curve says, try a model with "
            "guessing (the 3PL); if able people do worse, read the item for a trap.",
        )

    def _group_misfit(self) -> Iterator[Finding]:
        """Pooled over the groups, an item that is easier in one and harder in another fits."""
        if self.in_groups is None:
            return
        (rmsd, md, *_), sizes = self.in_groups, self.fit.sizes
        cutoffs = np.maximum(_GROUP_CUTOFF, _GROUP_CHANCE / np.sqrt(sizes.clip(min=1)))
        cells = np.argwhere((sizes >= _FEWEST_ANSWERS) & (rmsd > cutoffs))
        groups, rows = cells[np.argsort(-rmsd[*cells.T])].T
        names = tuple(self.fit.scale.group_names[group] for group in groups)
        ways = map(direction, rmsd[groups, rows], md[groups, rows])
        yield self._about(
            "group-misfit",
            "poor fit in a group",
            rows,
            map("{} in {}, RMSD {:.3f}".format, ways, names, rmsd[groups, rows]),
            "People of the same ability do differently there. Check the item's translation, "
            "printing and scoring in that group. ogive.dif tests the difference, and freed= "
            "(--free) takes the item out of the comparison of the groups.",
        )._replace(groups=names)


def _rise(shares: Floats) -> Floats:
    """In log-odds, from each column to the next."""
    return np.diff(np.log(shares / (1 - shares)))


def direction(rmsd: float, md: float) -> str:
    """Where most of the distance from the curve is not to one side of it, the two cross."""
    return "of another shape" if abs(md) < rmsd / 2 else "easier" if md > 0 else "harder"


def _without(finding: Finding, causes: Iterable[Finding]) -> Finding:
    named = {item for cause in causes for item in cause.items}
    return finding.only([item not in named for item in finding.items])
