"""The verb `item_analysis`: classical statistics, options by ability, and wrong keys."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.display import Section
from ogive.common.findings import Finding
from ogive.common.results import Result
from ogive.data.keywords import ReadingKeywords
from ogive.data.read import read
from ogive.data.responses import WITHDRAWN, Responses, under
from ogive.data.worth import LOWEST, attribute_of, marks_table
from ogive.design.booklets import common_booklets
from ogive.diagnostics.classical import Sums, TotalScores, band_count, bands_of, ratio
from ogive.diagnostics.significance import efficiency
from ogive.errors import OgiveError, listing
from ogive.generate import by_item_name

OMITTED, NOT_REACHED = "omitted", "not reached"

# In standard errors: how clearly the answers must speak against a key.
_EVIDENCE = 2.0
# What a right option is like, for samples too small to show such clear evidence. Those who choose
# it lead the others by about so many SDs, where a distractor's only scatter around 0; and the odds
# that an option is right grow with this power of its popularity.
_LEAD, _LEAD_SD, _SCATTER, _POPULARITY = 0.65, 0.33, 0.15, 2.0
_ODDS_AGAINST_KEY = 20.0


@dataclass(frozen=True, repr=False, eq=False)
class ItemAnalysis(Result):
    """Classical statistics. Without raw choices, an item's options are its scores."""

    items: pd.DataFrame
    """item, n, points, mean, p, rit, rir, omitted, not_reached, alpha_without, key, suggested,
    flag, and checkable: the share of the item's possible wrong keys that would show."""
    options: pd.DataFrame
    """item, option, is_key, share, rir."""
    bands: pd.DataFrame
    """item, option, is_key, band, n, share: the options from the weakest people to the ablest."""
    groups: pd.DataFrame
    """item, group, n, mean, p, rit, rir, omitted, not_reached."""
    booklets: pd.DataFrame
    """booklet, n, items, mean, sd, alpha, sem."""
    findings: tuple[Finding, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        return (*map(str, self.findings), self.keys_checked)

    @property
    def keys_checked(self) -> str:
        """How far the keys could be checked."""
        if (keyed := self.items.dropna(subset="checkable")).empty:
            return "No key was checked, since that takes the options that people chose."
        unsure = keyed["item"][keyed["checkable"] < 0.5]
        return (
            f"No {'other ' * keyed['suggested'].notna().any().item()}key looks wrong. These "
            f"answers would show about {100 * keyed['checkable'].mean():.0f} of 100 wrong keys."
            + f" They say little of the keys of {listing(unsure)}."
            * bool(len(unsure))
        )

    def files(self) -> Mapping[str, Any]:
        files = {
            "item_analysis.csv": self.items,
            "options.csv": self.options,
            "options_by_ability.csv": self.bands,
            "booklets.csv": self.booklets,
        }
        if self.groups["group"].nunique() > 1:
            files["item_analysis_by_group.csv"] = self.groups
        return files

    def sections(self) -> Iterator[Section]:
        yield from self.notes
        if len(rekeyed := self.items.dropna(subset="suggested")):
            yield "Keys in doubt", rekeyed[["item", "key", "suggested"]]
        hidden = [
            "flag",
            "checkable",
            *(["points", "mean"] if (self.items["points"] == 1).all() else []),
        ]
        yield "Classical statistics", self.items.drop(columns=hidden).dropna(axis=1, how="all")
        if len(self.booklets):
            yield "Sum scores", self.booklets


def item_analysis(data: Any, *, bands: int = 5, **reading: Unpack[ReadingKeywords]) -> ItemAnalysis:
    """Each item's p and correlations, its options by ability, and whether its key looks wrong.

        ogive.item_analysis("answers.csv", items="items.csv").items

    `data` is a fit, or anything that `ogive.read` takes with the keywords `reading`. No model is
    used. People are cut into `bands` of about equal size by their total score.
    """
    count = band_count(bands)
    data = read(by_item_name(data.data) if isinstance(data, Fit) else data, **reading)
    if len(kept := [i for i in data.items if i.status not in WITHDRAWN]) < data.n_items:
        data = under(data, kept)
    if not data.head_counts.any():
        raise OgiveError("There are no answers to analyse. Check the responses and their weights.")
    sizes, whole = (
        data.tally(data.head_counts),
        (np.arange(data.n_persons), np.arange(data.n_items)),
    )
    counts = sizes if data.weights is None else data.tally(data.case_weights)
    totals = TotalScores(data, counts.sum(axis=0))
    by_group, of_persons = totals.sums(*whole, strata=data.groups)
    points = (sizes.any(axis=0) * np.arange(sizes.shape[2])).max(axis=1).clip(min=1)
    # Scores that are 0/1 throughout were recoded before, whatever points the sheet gives.
    points = np.maximum(points, [i.points or 1 for i in data.items]) if points.max() > 1 else points
    sizes = np.pad(sizes, ((0, 0), (0, 0), (0, max(points.max() + 1 - sizes.shape[2], 0))))
    sizes, overall = sizes.sum(axis=2), by_group.together()
    skipped = _unanswered(data)
    codes, labels, is_key = _options(data, points, skipped)
    strata = bands_of(data, of_persons, count)
    by_band, _ = totals.sums(*whole, strata=strata, codes=(codes, len(labels)), totals=of_persons)
    effective = sizes.sum(axis=0) * efficiency(data)
    suggested, checkable = _check_keys(by_band.together(), is_key, labels, effective)
    items = pd.DataFrame({"item": data.item_names, "n": sizes.sum(axis=0).round().astype(int)})
    items = items.assign(
        points=points + _lowest(data), **_statistics(data, overall, points, 0, slice(None))
    )
    lost = None if skipped is None else _unanswered_weights(data, skipped)
    items = items.assign(**_skips(lost if lost is None else lost.sum(axis=0)))
    items["alpha_without"], scored = np.nan, np.flatnonzero(~totals.pretest)
    if (data.n_answers[data.head_counts > 0] == data.n_items).all():
        own, rest = overall.item_variance[0, scored, 0], overall.rest_variance[0, scored, 0]
        items.loc[scored, "alpha_without"] = _alpha(len(own) - 1, own.sum() - own, rest)
    items["key"] = [",".join(item.key) or None for item in data.items]
    items["suggested"] = suggested
    items["flag"] = items["suggested"].notna() | (items["rir"] * np.sqrt(effective) < -_EVIDENCE)
    items["checkable"] = checkable
    return ItemAnalysis(
        items,
        *_option_tables(data, by_band, is_key, labels, sizes.sum(axis=0)),
        _group_table(data, by_group, points, sizes, lost),
        _booklet_table(totals, of_persons),
        tuple(_findings(items)),
    )


def _lowest(data: Responses) -> Integers:
    """Where each item's scores start, as the user numbers them: 1 for ratings from 1."""
    return np.array([attribute_of(item, LOWEST, 0.0) for item in data.items], int)


def _statistics(
    data: Responses, sums: Sums, points: Integers, strata: Any, items: Any
) -> dict[str, Floats]:
    mean, rit, rir = (
        cells[strata, items, 0] for cells in (sums.mean(sums.score), sums.rit, sums.rir)
    )
    return {"mean": mean + _lowest(data)[items], "p": mean / points[items], "rit": rit, "rir": rir}


def _unanswered(data: Responses) -> Responses | None:
    """`data.unanswered`, under the items and groups that the data now have."""
    if (found := data.unanswered) is None or found.n_persons != data.n_persons:
        return None
    found = under(found, data.items)
    return replace(found, group_index=data.group_index, group_names=data.group_names)


def _unanswered_weights(data: Responses, skipped: Responses) -> Floats:
    """Groups × items × the weight of those who omitted, did not reach, and were given an item."""
    weights = np.ones(data.n_persons)
    for own in data.weights, data.frequencies:
        weights = weights if own is None else weights * own
    tally = skipped.tally(weights)
    ignored, wrong = np.split(np.pad(tally, ((0, 0), (0, 0), (0, 4 - tally.shape[2]))), 2, axis=2)
    return np.dstack([ignored + wrong, data.tally(weights).sum(axis=2) + ignored.sum(axis=2)])


def _skips(weights: Floats | None) -> dict[str, Any]:
    """The shares of those who were given an item; missing where the data mark no such cells."""
    if weights is None:
        return dict.fromkeys(("omitted", "not_reached"), np.nan)
    omitted, not_reached = ratio(weights[:, :2], weights[:, 2:]).T
    return {"omitted": omitted, "not_reached": not_reached}


def _alpha(count: int, item_variances: Floats, total_variance: Floats) -> Floats:
    share = ratio(item_variances, total_variance.round(10))
    return (1 - share) * (count / (count - 1) if count > 1 else np.nan)


def _options(
    data: Responses, points: Integers, skipped: Responses | None
) -> tuple[Integers, list[str], Mask]:
    """A code for each answer, what each code is called, and items × codes: which are right.

    The scores come first, then for the items with a key: not reached, omitted, and the choices.
    """
    labels = [str(score) for score in range(points.max() + 1)]
    full_credit = np.arange(len(labels)) == points[:, None]
    if data.choices is None:
        return data.scores, labels, full_credit
    keyed = np.array([bool(item.key) for item in data.items])
    chosen = data.choices.chosen.astype(np.int32) + len(labels) + 2
    if skipped is not None:
        cells, others = (own.owners * own.n_items + own.item_index for own in (data, skipped))
        blank = np.flatnonzero(data.choices.chosen < 0)
        chosen[blank] -= np.isin(cells[blank], others[skipped.scores % 2 == 1])
    named = [NOT_REACHED, OMITTED, *data.choices.labels]
    keys = np.array([[label in item.key for label in named] for item in data.items])
    # In the type of the scores where that holds them, which spares compiling the sums again.
    narrow = np.min_scalar_type(-len(labels) - len(named))
    codes = np.where(keyed[data.item_index], chosen, data.scores).astype(narrow)
    return codes, labels + named, np.hstack([full_credit & ~keyed[:, None], keys])


class _Option(NamedTuple):
    """Arrays of options, with an item in each row."""

    share: Floats
    r: Floats
    """How choosing it correlates with the rest of the test."""
    n: Floats

    @property
    def log_odds(self) -> Floats:
        """That it is the right one, but for a constant of the item."""
        spread = self.share * (1 - self.share)
        right, wrong = (1 / self.n + sd**2 * spread for sd in (_LEAD_SD, _SCATTER))
        misfit = (self.r - _LEAD * spread**0.5) ** 2 / right - self.r**2 / wrong
        return _POPULARITY * np.log1p(self.share * self.n) - (misfit + np.log(right / wrong)) / 2

    def outdoes(self, other: "_Option") -> Mask:
        # Choosing one option rules out the other, which makes the two correlations less alike.
        odds = [share / (1 - share + 1e-12) for share in (self.share, other.share)]
        lead = (self.r - other.r) / np.sqrt(2 + 2 * np.sqrt(odds[0] * odds[1]))
        is_clear = np.minimum(self.r, lead) * np.sqrt(self.n) > _EVIDENCE
        return is_clear | (self.log_odds - other.log_odds > np.log(_ODDS_AGAINST_KEY))


def _check_keys(
    sums: Sums, is_key: Mask, labels: list[str], n: Floats
) -> tuple[list[str | None], Floats]:
    """Any distractor that outdoes the key; and the share of them that the key outdoes."""
    if OMITTED not in labels:
        return [None] * len(n), np.full(len(n), np.nan)
    is_option, shares = (
        np.arange(len(labels)) > labels.index(OMITTED),
        np.nan_to_num(sums.shares[0]),
    )
    distractors, sizes = ~is_key & is_option & (shares > 0), n.clip(min=1.0)[:, None]
    options = _Option(shares, np.nan_to_num(sums.rir_of_codes[0]), sizes)
    key_shares = (shares * is_key).sum(axis=1, keepdims=True).clip(max=1.0)
    key = _Option(key_shares, np.nan_to_num(sums.rir[0]), sizes)
    better = distractors & options.outdoes(key)
    best, has_better = (
        np.where(better, options.log_odds, -np.inf).argmax(axis=1),
        better.any(axis=1),
    )
    unnoticed = (distractors & ~key.outdoes(options)).sum(axis=1) * ~has_better
    checkable = 1 - unnoticed / distractors.sum(axis=1).clip(min=1)
    return (
        [labels[code] if yes else None for code, yes in zip(best, has_better, strict=True)],
        np.where((is_key & is_option).any(axis=1) & (n > 0), checkable, np.nan),
    )


def _option_tables(
    data: Responses, by_band: Sums, is_key: Mask, labels: list[str], sizes: Floats
) -> tuple[pd.DataFrame, pd.DataFrame]:
    overall = by_band.together()
    items, codes = np.nonzero(((overall.weight[0] > 0) | is_key) & (sizes[:, None] > 0))
    lowest, names = _lowest(data)[items], np.array(labels, object)[codes]
    names[lowest != 0] = [*map(str, (codes + lowest)[lowest != 0])]
    options = pd.DataFrame(
        {
            "item": np.array(data.item_names, object)[items],
            "option": names,
            "is_key": is_key[items, codes],
        }
    )
    count, weights = len(by_band.weight), by_band.weight.sum(axis=2)
    bands = options.loc[options.index.repeat(count)].assign(
        band=np.tile(np.arange(1, count + 1), len(options)),
        n=(ratio(weights, weights.sum(axis=0)) * sizes)[:, items].T.ravel(),
        share=by_band.shares[:, items, codes].T.ravel(),
    )
    figures = {
        "share": overall.shares[0, items, codes],
        "rir": overall.rir_of_codes[0, items, codes],
    }
    return options.assign(**figures), bands[bands["n"] > 0].reset_index(drop=True)


def _group_table(
    data: Responses, sums: Sums, points: Integers, sizes: Floats, lost: Floats | None
) -> pd.DataFrame:
    items, groups = np.nonzero(sizes.T)
    return pd.DataFrame(
        {
            "item": np.array(data.item_names, object)[items],
            "group": np.array(data.group_names, object)[groups],
            "n": sizes[groups, items].round().astype(int),
            **_statistics(data, sums, points, groups, items),
            **_skips(lost if lost is None else lost[groups, items]),
        }
    )


def _booklet_table(totals: TotalScores, of_persons: Floats) -> pd.DataFrame:
    data, rows, totals = totals.data, [], replace(totals, marks=marks_table(totals.data.items))
    for name, given, persons in common_booklets(data):
        if not len(items := given[~totals.pretest[given]]):
            continue
        known = of_persons[persons] if totals.marks is None else None
        sums, _ = totals.sums(persons, items, totals=known)
        variance = sums.total_variance[0, 0, 0].clip(min=0.0)
        alpha = float(_alpha(len(items), sums.item_variance.sum(), variance))
        figures = (
            sums.mean(sums.score).sum() + sum(p[persons].mean() for p in data.credit.values()),
            variance**0.5,
            alpha,
            abs(variance * (1 - alpha)) ** 0.5,
        )
        rows.append((name, round(data.head_counts[persons].sum()), len(items), *figures))
    return pd.DataFrame(rows, columns=["booklet", "n", "items", "mean", "sd", "alpha", "sem"])


def _findings(items: pd.DataFrame) -> Iterator[Finding]:
    if len(rows := items.dropna(subset="suggested")):
        advice = (
            "The answers point to another option than the key. Check the key against the item. If "
            "it is wrong, correct it and run again; regrade shows whose results change."
        )
        names = tuple(rows["item"])
        keys = tuple(map("keyed {}, but {} looks right".format, rows["key"], rows["suggested"]))
        yield Finding("wrong-key", "likely wrong key", "warning", names, (), advice, keys)
    if negative := tuple(items.loc[items["flag"] & items["suggested"].isna(), "item"]):
        advice = "Abler people do worse there. Check the key or the scoring."
        yield Finding("negative-r", "negative r", "warning", negative, (), advice)
