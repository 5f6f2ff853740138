"""Which columns of a wide table are items, where no sheet, Scale or layout says so.

Items come in families of headers, hold the same kind of thing, and go together. What is computed
from them is a result. A column that could be an item and could be something else is asked about.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive.common.arrays import Floats
from ogive.common.questions import Question
from ogive.errors import listing
from ogive.roles import names
from ogive.roles.derived import computed, correlation, follows, rough_ability, sums_a_run
from ogive.roles.table import COVARIATE, FREQUENCY, IGNORED, ITEM, LABEL, RESULT, ColumnRole

_OPTION = re.compile(r"[A-Z*]|[A-H]([\s,;|/+&]*[A-H])+")
_HIGHEST_MARK, _FEW_VALUES = 50, 12
_MOST_CHECKED = 60
_MOST_ASKED = 12


class Kind(Enum):
    """What a column holds. Of two kinds that fill as many columns, the first is the items'."""

    SCORES = "scores"
    OPTIONS = "letters"
    NUMBERS = "small numbers without a 0"
    SHARES = "fractions"
    WORDS = "words"
    OTHER = "values that are no scores"
    EMPTY = "nothing"


class SomeRows(NamedTuple):
    """Some persons' cells. A declared code of a missing answer is as a blank."""

    numbers: Floats
    """Columns × persons, with NaN for what is no number."""
    words: Mapping[int, NDArray[np.str_]]
    """For the columns that have words: each person's, or ""."""

    def values(self, positions: Sequence[int]) -> tuple[Floats, list[str]]:
        numbers = self.numbers[positions]
        words = (w for k in positions[:8] if k in self.words for w in self.words[k].tolist())
        return numbers[~np.isnan(numbers)][:5000], [*filter(None, words)]

    def kind(self, positions: Sequence[int]) -> Kind:
        numbers, words = self.values(positions)
        if len(words) * max(len(positions) / 8, 1) > np.isfinite(self.numbers[positions]).sum():
            if 2 * sum(map(bool, map(_OPTION.fullmatch, words[:200]))) > len(words[:200]):
                return Kind.OPTIONS
            return Kind.WORDS if len(set(words)) <= max(_FEW_VALUES, len(words) / 3) else Kind.OTHER
        if not len(seen := np.unique(numbers)):
            return Kind.EMPTY
        are_steps = len(seen) <= _FEW_VALUES or not (seen * 4 % 1).any()
        is_low = (numbers >= 0) & (numbers <= _HIGHEST_MARK)
        if are_steps and len(seen) <= _HIGHEST_MARK + 4 and is_low.mean() >= 0.3:
            return Kind.SCORES if 0 in seen or seen[-1] == 1 else Kind.NUMBERS
        return Kind.SHARES if seen[0] >= 0 and seen[-1] <= 1 else Kind.OTHER


class Doubt(NamedTuple):
    likely: str
    why: str


def other_than_items(
    headers: Sequence[str],
    rows: SomeRows,
    keys: Sequence[Collection[str]],
    picked: Collection[int],
    stated: Collection[int],
) -> dict[int, ColumnRole]:
    """The columns that are no items. `keys` are in the items' order.

    One that a pattern has `picked` is an item unless it is a result, and a `stated` one always.
    """
    found, doubts = {}, dict[str, Doubt]()
    for k, verdict in _Judge(headers, rows, keys).verdicts().items():
        if k in stated:
            continue
        if isinstance(verdict, Doubt):
            doubts |= {} if k in picked else {headers[k]: verdict}
        elif k not in picked or verdict.role == RESULT:
            found[k] = verdict
    if doubts:
        raise _question(doubts)
    return found


def _question(doubts: Mapping[str, Doubt]) -> Question:
    alike: dict[Doubt, list[str]] = {}
    for header, doubt in doubts.items():
        alike.setdefault(doubt, []).append(header)
    sentences = [
        f"{'Columns' if len(some) > 1 else 'Column'} {listing(map(repr, some), _MOST_ASKED)}:"
        f" {why}. The likelier role is {likely}, and the other is"
        f" {COVARIATE if likely == ITEM else ITEM}."
        for (likely, why), some in alike.items()
    ]
    pairs = (f"{header}={doubt.likely}" for header, doubt in doubts.items())
    return Question(sentences, {"columns": ",".join(pairs)})


class _Judge:
    def __init__(
        self, headers: Sequence[str], rows: SomeRows, keys: Sequence[Collection[str]]
    ) -> None:
        self.headers, self.rows, self.keys = headers, rows, keys
        self.patterns = names.families(headers)
        members: dict[str | int, list[int]] = {}
        for k, pattern in enumerate(self.patterns):
            members.setdefault(pattern or k, []).append(k)
        largest = max(map(len, members.values()))
        # Beside a long family, two or three columns are judged one by one.
        self.families = [m for m in members.values() if len(m) >= max(min(4, largest / 3), 2)]
        self.single = sorted(set(range(len(headers))).difference(*self.families))
        self.kinds = {k: rows.kind([k]) for k in self.single}
        for family in self.families:
            self.kinds |= dict.fromkeys(family, rows.kind(family))
        unnamed = [k for k in self.single if not names.describes_persons(headers[k])]
        self.kind = self._usual_kind(unnamed)
        numbered = [k for family in self.families for k in family if self.kinds[k] == self.kind]
        worded = [k for k in unnamed if self.kinds[k] == self.kind]
        # A question's text may have a number in it, or not.
        are_texts = len(numbered) > 0 and headers[numbered[len(numbered) // 2]].count(" ") > 2
        self.are_numbered = len(numbered) >= max(3, len(worded)) and not are_texts
        self.core = sorted(numbered if self.are_numbered else numbered + worded)
        """The columns that are plainly of the test, unless they are computed from the others."""

    def _usual_kind(self, unnamed: Sequence[int]) -> Kind:
        votes = Counter[Kind]({kind: 0 for kind in Kind if kind not in (Kind.OTHER, Kind.EMPTY)})
        if self.keys:
            votes = Counter({Kind.OPTIONS: 0, Kind.NUMBERS: 0, **votes})
        shared = Counter(w for k in unnamed if k in self.rows.words for w in {*self.rows.words[k]})
        for k in (*unnamed, *(k for family in self.families for k in family)):
            kind, is_single = self.kinds[k], k in unnamed
            # Answers in words recur from one item to the next.
            is_lone = is_single and kind == Kind.WORDS and len(unnamed) > 2
            if kind in votes and not (is_lone and shared[self.rows.values([k])[1][0]] < 2):
                votes[kind] += 1 if is_single else 2
        kind, count = votes.most_common(1)[0]
        others = sum(len(family) for family in self.families if self.kinds[family[0]] == Kind.OTHER)
        return Kind.OTHER if count < min(others, 3) or not count else kind

    def verdicts(self) -> dict[int, ColumnRole | Doubt]:
        if not self.core:
            return {k: _BY_NAME for k in self.single if names.describes_persons(self.headers[k])}
        found: dict[int, ColumnRole | Doubt] = dict.fromkeys(self._results(), _COMPUTED)
        found |= self._beside_the_test()
        for family in self.families:
            if self.kinds[family[0]] != self.kind and (verdict := self._of_family(family)):
                found = dict.fromkeys(family, verdict) | found
        for k in self.single:
            if k not in found and (verdict := self._of_single(k)):
                found[k] = verdict
        return found

    def _beside_the_test(self) -> dict[int, Doubt]:
        """Families like the items that are none: a flag for each question, or a few covariates."""
        alike = [family for family in self.families if {*family} <= {*self.core}]
        if len(alike) < 2 or len(self.rows.numbers[0]) < 20:
            return {}
        scores = [self._scored(family[:_MOST_CHECKED]) for family in alike]
        within = [_usual_relation(each) for each in scores]
        main = max(range(len(alike)), key=lambda n: (len(alike[n]), within[n]))
        found = dict[int, Doubt]()
        ability, stem = rough_ability(scores[main]), self.patterns[alike[main][0]]
        for family, cells in zip(alike, scores, strict=True):
            r, se = np.median([correlation(each, ability) for each in cells], axis=0)
            is_parallel = self.patterns[family[0]].partition("*")[0] == stem.partition("*")[0]
            is_few = 3 * len(family) <= len(alike[main])
            if (
                family is not alike[main]
                and (is_parallel or is_few)
                and se < 0.3
                and r < within[main] / 3
            ):
                why = f"like the items {stem}, but unrelated to them"
                found |= dict.fromkeys(family, Doubt(IGNORED if is_parallel else COVARIATE, why))
        self.core = sorted({*self.core} - {*found})
        return found

    def _scored(self, positions: Sequence[int]) -> Floats:
        """Chosen options are scored by the key, or else by the commonest choice."""
        scores, is_keyed = self.rows.numbers[positions], len(self.keys) == len(positions)
        for row, k in enumerate(positions):
            if k in self.rows.words and np.isnan(scores[row]).all():
                words = self.rows.words[k]
                usual = Counter(filter(None, words.tolist())).most_common(1)[0][:1]
                is_right = np.isin(words, [*(self.keys[row] if is_keyed else usual)])
                scores[row] = np.where(words == "", np.nan, is_right)
            elif is_keyed and self.kind == Kind.NUMBERS:
                right = [float(key) for key in self.keys[row] if key.isdecimal()]
                scores[row] = np.isin(scores[row], right) + 0 * scores[row]
        return scores

    def _results(self) -> list[int]:
        """Totals, subtotals and the like. The core loses those that stood among the items."""
        numbers, found = self.rows.numbers, list[int]()
        tops = np.nan_to_num(numbers).max(axis=1, initial=0)
        usual = max(np.median(tops[self.core]), 1)
        marks = [k for k, kind in self.kinds.items() if kind in (Kind.SCORES, Kind.NUMBERS)]
        high = sorted((k for k in marks if tops[k] > usual), key=tops.__getitem__)[-_MOST_CHECKED:]
        parts = sorted({*self.core} - {*high})
        scores = self._scored(parts)
        # From the lowest up, as a total may hold an essay, and may be the sum of subtotals.
        for k in high:
            total = np.nansum(scores, axis=0)
            if sums_a_run(scores, numbers[k]) or (len(parts) > 2 and follows(numbers[k], total)):
                found.append(k)
            elif k > min(self.core) and (k in self.core or self.kind != Kind.NUMBERS):
                place = int(np.searchsorted(parts, k))
                parts, scores = sorted([*parts, k]), np.insert(scores, place, numbers[k], axis=0)
        far = {k for k in high if tops[k] > 2 * usual}
        plain = [k for k in self.core if k not in far and k not in found]
        if len(plain) > 2 and (rest := sorted({*far, *self.single} - {*plain, *found})):
            are_computed = computed(self._scored(plain), numbers[rest])
            are_computed |= [
                follows(numbers[k], np.nansum(scores, 0)) and k not in parts for k in rest
            ]
            found += np.array(rest)[are_computed].tolist()
        self.core = sorted({*self.core} - {*found})
        return found

    @cached_property
    def _scores(self) -> Floats:
        return self._scored(self.core)

    def _relation(self, k: int) -> tuple[float, float]:
        """A column's correlation with the other items, and its error."""
        others = self._scores[np.array(self.core) != k] if k in self.core else self._scores
        cells = self._scores[self.core.index(k)] if k in self.core else self.rows.numbers[k]
        return correlation(cells, rough_ability(others))

    @cached_property
    def _usual_relation(self) -> float:
        return _usual_relation(self._scores)

    def _is_unrelated(self, k: int, errors: float = 2.5) -> bool:
        """Plainly less related than an item would be, and not plainly related at all."""
        r, se = self._relation(k)
        is_number = k in self.core or k not in self.rows.words
        return is_number and abs(r) < 3 * se and abs(r) + errors * se < self._usual_relation

    def _is_alike(self, k: int) -> bool:
        """Whether it holds nothing that the items do not."""
        (numbers, words), (usual, usual_words) = self.rows.values([k]), self.rows.values(self.core)
        return bool(np.isin(numbers, usual).all()) and {*words} <= {*usual_words}

    def _of_family(self, family: Sequence[int]) -> ColumnRole | Doubt | None:
        """One that holds another kind of thing than the items do."""
        kind = self.kinds[family[0]]
        if len(family) > 2 and min(self.core) < family[1] and family[-2] < max(self.core):
            why = f"{kind.value} beside each item's {self.kind.value}"
            is_clear = kind in (Kind.OTHER, Kind.EMPTY) or (
                self.kind == Kind.SCORES and not self.keys
            )
            return ColumnRole(IGNORED, why) if is_clear else Doubt(IGNORED, why)
        if kind == Kind.OTHER or (kind == Kind.WORDS and not self.keys):
            return ColumnRole(COVARIATE, kind.value)
        if kind in (Kind.NUMBERS, Kind.SHARES) and not all(map(self._is_alike, family)):
            is_related = (
                self._relation(family[0])[0] >= self._usual_relation and kind != Kind.SHARES
            )
            why = f"{kind.value}, where the items hold {self.kind.value}"
            return Doubt(ITEM if is_related else COVARIATE, why)
        return None

    def _of_single(self, k: int) -> ColumnRole | Doubt | None:
        """None for an item."""
        header, kind = self.headers[k], self.kinds[k]
        is_inside = min(self.core) < k < max(self.core)
        if kind == Kind.EMPTY:
            is_item = is_inside or len(self.rows.numbers[k]) < _FEW_VALUES
            is_item &= not self.are_numbered and not names.describes_persons(header)
            return None if is_item else ColumnRole(COVARIATE, "empty")
        if names.describes_persons(header):
            return self._of_named(k, is_inside)
        numbers, words = self.rows.values([k])
        if names.plain(header) in names.FREQUENCIES and numbers.max(initial=0) > 2:
            return Doubt(FREQUENCY, "counts, as if each row stood for several persons")
        if k in self.core or (not self.are_numbered and self._is_alike(k)):
            return self._of_worded(k)
        lengths = {len(self.patterns[other]) for other in self.core}
        if self.patterns[k] and len(self.patterns[k]) in lengths and kind == self.kind:
            return None
        r, se = self._relation(k)
        could_be_marks = not words and ((numbers * 2 % 1 == 0) & (abs(numbers - 50) <= 50)).all()
        if kind == Kind.OTHER and could_be_marks and k > min(self.core) and r > max(0.3, 3 * se):
            return Doubt(COVARIATE, "it could hold marks, or the result of another test")
        if kind not in (Kind.SCORES, Kind.NUMBERS, self.kind):
            return ColumnRole(LABEL if words and kind == Kind.OTHER else COVARIATE, kind.value)
        total, usual = np.nansum(self._scores, axis=0) + self.rows.numbers[k], self._usual_relation
        if numbers.any() and any(
            (self.rows.numbers[n] == total).mean() > 0.95 for n in self.single if n != k
        ):
            return None
        # Before the first item stand the things that are known of a person.
        if k < min(self.core) and (
            self._is_unrelated(k) or (kind == Kind.NUMBERS != self.kind and r < max(usual, 3 * se))
        ):
            return ColumnRole(COVARIATE, "before the items, and less related than they are")
        if len({*numbers, *words}) == 1 and (numbers.max(initial=0) > 1 or k < min(self.core)):
            return ColumnRole(COVARIATE, "constant")
        has_steps = len({*numbers}) > 2
        is_item = names.is_named(names.AN_ITEM, header) or (has_steps and bool(self.patterns[k]))
        is_item |= bool(self.patterns[k]) and kind == self.kind and r > usual / 2
        if (is_item and r > -se) or (kind == Kind.SCORES and not self.are_numbered):
            return None
        is_likely = k > min(self.core) and r >= max(usual * (1 if has_steps else 0.7), 2 * se)
        first, last = (self.headers[self.core[end]] for end in (0, -1))
        return Doubt(
            (RESULT if r > 0.85 else ITEM) if is_likely else COVARIATE,
            f"{kind.value}, as an item could hold, but not of one family with {first} … {last}",
        )

    def _of_worded(self, k: int) -> Doubt | None:
        """Where the headers are words, only the columns at either end are in doubt."""
        if len(self.core) < 8 or self.core[2] <= k <= self.core[-3]:
            return None
        others = self._scores[np.array(self.core) != k]
        if follows(self.rows.numbers[k], np.nansum(others, axis=0), fewest=5):
            return Doubt(RESULT, "a step in the total of the others, as a pass flag is")
        if self._is_unrelated(k, errors=4):
            return Doubt(COVARIATE, "unrelated to the other items")
        return None

    def _of_named(self, k: int, is_inside: bool) -> ColumnRole | Doubt | None:
        """A header such as `school` describes persons, but is also a word of a vocabulary test."""
        is_apart = self.are_numbered and not is_inside
        numbers, words = self.rows.values([k])
        if (
            is_apart
            or len({*numbers, *words}) < 2
            or not self._is_alike(k)
            or self._is_unrelated(k)
        ):
            return _BY_NAME
        r, se = self._relation(k)
        is_related = r > max(self._usual_relation / 2, se)
        if is_inside and r > 2 * se and is_related and not self.are_numbered:
            return None
        if is_inside or is_related or (k > max(self.core) and len(self.core) >= 5 and se < 0.25):
            why = "it holds what the items do, under a header that usually describes persons"
            return Doubt(ITEM if is_related or is_inside else COVARIATE, why)
        return _BY_NAME


def _usual_relation(scores: Floats) -> float:
    """The median correlation of an item with the others."""
    ability, some = rough_ability(scores) * len(scores), scores[:: len(scores) // _MOST_CHECKED + 1]
    return float(np.median([correlation(cells, ability - cells)[0] for cells in some]))


_BY_NAME = ColumnRole(COVARIATE, "no item by its header and its place")
_COMPUTED = ColumnRole(RESULT, "computed from the answers")
