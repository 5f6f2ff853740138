"""The roles of the columns that describe persons, with or without their answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, islice

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.roles import names
from ogive.roles import table as roles
from ogive.roles.derived import computed, correlation, follows, levels_differ, rough_ability
from ogive.roles.names import is_named, plain
from ogive.roles.replicates import FEWEST_REPLICATES, are_replicates, scheme_of
from ogive.roles.table import ColumnRole, ColumnTable
from ogive.roles.values import amounts, missing_codes, tidied

FEWEST_UNITS = 8
"""Fewer schools or classes than this are the categories of a covariate, not a sample."""
MOST_CODES = 10
"""Whole numbers are categories if they take at most so many values."""
MOST_CATEGORIES = 250

_MOST_NUMBERED_LEVELS, _MANY_LEVELS, _LARGEST_CLASS = 30, 20, 45
# Rows are judged in runs, which keep the persons of a school together.
_RUNS, _RUN = 60, 50


def all_differ(cells: pd.Series) -> bool:
    # An Index sees at once that rising numbers differ, but is slower on text.
    return bool((pd.Index(cells) if cells.dtype.kind in "iu" else cells).is_unique)


def could_identify(cells: pd.Series) -> bool:
    """Whether a column has a whole number or a word of its own for each person."""
    # A questionnaire has hundreds of columns of fractions, which their first cell gives away.
    if len(cells) < 2 or (isinstance(first := cells.iat[0], float | np.floating) and first % 1):
        return False
    if plain(cells.name) in names.FREQUENCIES or not cells.head(1000).is_unique:
        return False
    # Among a few persons, answers may all differ by chance.
    by_chance = len(cells) <= 10 and any(len(str(cell).removesuffix(".0")) == 1 for cell in cells)
    return _holds_labels(cells) and not by_chance and not cells.hasnans and all_differ(cells)


def likeliest_ids(persons: pd.DataFrame, free: Sequence[str]) -> tuple[str, str] | None:
    """The one of the `free` columns that tells persons apart, though some may come again."""
    headers = {plain(header): header for header in free}
    named = [persons[headers[word]] for word in names.IDS if word in headers]
    unknown = [header for header in free if not names.describes_persons(header)]
    row_names = (persons[headers[word]] for word in names.ROW_NAMES if word in headers)
    leading = (persons[h] for h in unknown[:3] if _repeats_like_ids(persons[h], h == free[0]))
    ways = (
        (filter(all_differ, named), "a value for each row, under a usual header"),
        ((c for c in named if c.nunique() > max(len(c) / 50, 1)), "a usual header"),
        (filter(could_identify, map(persons.get, unknown)), "a value for each row"),
        (leading, "nearly a value for each row"),
        (filter(all_differ, row_names), "the rows' names"),
    )
    first, why = next(((cells, why) for found, why in ways for cells in found), (None, ""))
    if (
        first is not None
        and first.dtype.kind in "iu"
        and first.iat[-1] - first.iat[0] == len(first) - 1
    ):
        # Numbers that run through the rows would hide a person who comes again.
        others = (persons[header] for header in unknown[:3] if header != first.name)
        if (codes := next(filter(_are_codes_of_persons, others), None)) is not None:
            return codes.name, "nearly a code for each row"
    return None if first is None else (first.name, why)


def _are_codes_of_persons(cells: pd.Series) -> bool:
    """Such as S0042 or 4711023, all of one length."""
    some = cells.head(1000).astype("string").dropna()
    are_codes = some.str.fullmatch(r"[^\W\d]*\d{3,}").all() and some.str.len().nunique() == 1
    is_long = are_codes and len(some.iat[0]) > (5 if cells.dtype.kind in "iu" else 3)
    return bool(is_long and max(0.3 * len(some), 10) < some.nunique() < len(some))


def _repeats_like_ids(cells: pd.Series, is_first: bool) -> bool:
    if len(cells) < 20 or not _holds_labels(cells) or cells.hasnans:
        return False
    sizes = cells.value_counts().to_numpy()
    if is_first and len(sizes) >= _MANY_LEVELS and sizes.max() <= 20 and np.ptp(sizes) == 0:
        return True
    return bool(len(sizes) >= len(cells) * (0.4 if is_first else 0.7) and len(sizes) >= 15) and (
        is_first or cells.dtype.kind not in "iuf"
    )


def _holds_labels(cells: pd.Series) -> bool:
    if cells.dtype.kind == "f":
        return bool((cells.dropna() % 1 == 0).all())
    return cells.dtype.kind in "iu" or pd.api.types.is_string_dtype(cells.dtype)


def are_draws(columns: Sequence[Floats]) -> bool:
    """Draws from one posterior have the same mean and SD, and are equally alike."""
    if len(columns) < 3 or len(np.unique(columns[0])) < min(50, len(columns[0]) / 2):
        return False
    means, sds = np.nanmean(columns, axis=1), np.nanstd(columns, axis=1)
    pairs, noise = (
        [correlation(*two)[0] for two in combinations(columns, 2)],
        len(columns[0]) ** -0.5,
    )
    are_level = max(np.ptp(means), np.ptp(sds)) < (0.05 + 4 * noise) * sds.mean()
    return bool(are_level and min(pairs) > 0.5 and np.ptp(pairs) < 0.03 + 2 * noise)


def describe(
    persons: pd.DataFrame,
    known: Mapping[str, ColumnRole],
    answers: Callable[[Integers], Floats] | None = None,
) -> ColumnTable:
    """The `known` columns and all those of `persons`, each in its role.

    A column that is only known to be no item has the role of a covariate, not stated. `answers`
    gives the scores of some rows, as items × persons.
    """
    table = ColumnTable(known)
    are_open = (known.get(h, ColumnRole(roles.COVARIATE, "")) for h in persons.columns)
    headers = [
        h for h, c in zip(persons.columns, are_open, strict=True) if c.role == roles.COVARIATE
    ]
    if headers:
        judged = _Persons(persons, table, headers, answers)
        for header, role, reason in judged.verdicts():
            is_stated = judged.stated.pop(header, False) and role in roles.COVARIATES
            table[header] = ColumnRole(role, reason, is_stated)
            judged.open.pop(header, None)
    return table


class _Persons:
    """Each step takes its columns from those that are still `open`."""

    def __init__(
        self,
        persons: pd.DataFrame,
        table: ColumnTable,
        headers: Sequence[str],
        answers: Callable[[Integers], Floats] | None,
    ) -> None:
        self.persons, self.table, self.answers = persons, table, answers
        self.rows: Integers = np.arange(len(persons))
        if len(persons) > _RUNS * _RUN:
            starts = np.linspace(0, len(persons) - _RUN, _RUNS).astype(int)
            self.rows = (starts[:, None] + np.arange(_RUN)).ravel()
        self.stated = {h: True for h in headers if h in table and table[h].stated}
        weights = [h for h in table.having(roles.WEIGHT, roles.SURVEY_WEIGHT) if h in persons]
        self.cells = {h: tidied(persons[h].take(self.rows)) for h in (*headers, *weights)}
        self.numbers = {
            h: cells.to_numpy(float, na_value=np.nan)
            for h, cells in self.cells.items()
            if cells.dtype.kind in "biuf"
        }
        self.codes = {h: pd.factorize(cells)[0] for h, cells in self.cells.items()}
        self.levels = {h: int(codes.max(initial=-1)) + 1 for h, codes in self.codes.items()}
        self.open = dict.fromkeys(h for h in headers if h not in self.stated)

    def verdicts(self) -> Iterator[tuple[str, str, str]]:
        steps = (self._sets, self._results, self._labels, self._named_design, self._weights)
        for step in (*steps, self._clusters):
            yield from [*step()]
        yield from [(h, *self._coding(h)) for h in (*self.open, *self.stated)]

    @cached_property
    def _scores(self) -> Floats | None:
        return self.answers and self.answers(self.rows)

    @cached_property
    def _outcome(self) -> Floats:
        """What is known of each person's ability."""
        if self._scores is not None:
            return rough_ability(self._scores)
        values = [self.persons[h].take(self.rows) for h in self.table.having(roles.PLAUSIBLE)[:5]]
        values = [pd.to_numeric(cells, errors="coerce").to_numpy(float) for cells in values]
        return np.mean(values, axis=0) if values else np.full(len(self.rows), np.nan)

    def _is_whole(self, header: str) -> bool:
        return header not in self.numbers or not (self.numbers[header] % 1 > 0).any()

    def _sets(self) -> Iterator[tuple[str, str, str]]:
        """Replicate weights and plausible values, which come as several columns of a kind."""
        varied = [h for h in self.open if h in self.numbers and self.levels[h] > 1]
        sets: dict[str | int, list[str]] = {}
        run, last = 0, np.nan
        # Columns that are not numbered form a set by standing together, with about the same mean.
        for header, pattern in zip(varied, names.families(varied), strict=True):
            mean = np.nanmean(self.numbers[header])
            spread = 0.3 * np.nanstd(self.numbers[header])
            run, last = run + (not abs(mean - last) < max(spread, 0.25 * abs(mean))), mean
            sets.setdefault(pattern or run, []).append(header)
        for headers in sets.values():
            columns = {h: self.numbers[h] for h in headers}
            scheme = scheme_of(columns, self.numbers) if len(headers) >= FEWEST_REPLICATES else None
            if scheme and are_replicates(scheme) and (scheme.full or self._vary_a_weight(headers)):
                reason = f"they vary a weight, with a variance factor of {scheme.factor:.3g}"
                if not self.table.having(roles.REPLICATE):
                    yield from ((h, roles.REPLICATE, reason) for h in scheme.replicates)
                if scheme.full in self.open:
                    yield scheme.full, roles.SURVEY_WEIGHT, "the weight that the replicates vary"
            elif are_draws([*columns.values()][:5]):
                yield from ((h, roles.PLAUSIBLE, "one of several like draws") for h in headers)
            else:
                named = (h for h in headers if is_named(names.PLAUSIBLE, h))
                yield from ((h, roles.PLAUSIBLE, "numbers, under a usual header") for h in named)

    def _vary_a_weight(self, headers: Sequence[str]) -> bool:
        """Without the weight itself, ratings or flags could pass for replicates."""
        return self.levels[headers[0]] > 2 * MOST_CODES or not self._is_whole(headers[0])

    def _labels(self) -> Iterator[tuple[str, str, str]]:
        for header in self.open:
            cells, levels = self.cells[header], self.levels[header]
            is_text = header not in self.numbers
            if self._is_place(header):
                continue
            if not levels and self.persons[header].isna().all():
                yield header, roles.IGNORED, "empty"
            elif plain(header) == names.ANSWERED and self.answers is None:
                yield header, roles.ANSWER_COUNT, "as ogive heads it"
            elif is_named(names.FORMS, header):
                yield header, roles.FORM, "few values, under a usual header"
            elif cells.dtype.kind in "mM" or (is_text and 2 * levels > max(cells.count(), 10)):
                yield header, roles.LABEL, "names, dates or text"
            elif names.names_an_id(header) or is_named(names.PERSONAL, header):
                if is_text or (self._is_whole(header) and levels > MOST_CODES) or levels < 2:
                    yield header, roles.LABEL, "labels, under a usual header"
            elif len(cells) > 100 and levels == len(cells) and could_identify(self.persons[header]):
                yield header, roles.LABEL, "a value for each row"

    def _is_place(self, header: str) -> bool:
        return plain(header) in names.SCHOOLS + names.CLASSES or is_named(names.PLACES, header)

    def _results(self) -> Iterator[tuple[str, str, str]]:
        headers = [h for h in (*self.open, *self.stated) if self.levels[h] > 1]
        headers = [header for header in headers if not is_named(names.FORMS, header)]
        if not headers or self._scores is None or np.isnan(self._outcome).all():
            return
        columns = [self.numbers[h] if h in self.numbers else self._level_means(h) for h in headers]
        are_computed = computed(self._scores, np.array(columns))
        for header, cells, is_computed in zip(headers, columns, are_computed, strict=True):
            r, se = correlation(cells, self._outcome)
            if is_computed or (abs(r) > 0.4 and self._follows_within_a_level(header, cells)):
                yield header, roles.RESULT, "computed from the answers"
            elif (
                header in self.open
                and is_named(names.RESULTS, header)
                and (abs(r) + 2 * se > 0.5 or header[-2:] == "se")
            ):
                yield header, roles.POSSIBLE_RESULT, "close to the answers, and named like a result"

    def _follows_within_a_level(self, header: str, cells: Floats) -> bool:
        """As a rank within each school or province does."""
        assert self._scores is not None
        others = (
            h for h, levels in self.levels.items() if h != header and 1 < levels <= len(cells) / 10
        )
        members = (
            self.codes[h] == np.bincount(self.codes[h] + 1)[1:].argmax() for h in islice(others, 20)
        )
        sums = np.nansum(self._scores, axis=0)
        return any(follows(cells[each], sums[each], fewest=10) for each in members)

    def _level_means(self, header: str) -> Floats:
        """Words such as pass and fail as numbers, in the order of their persons' answers."""
        codes, known = self.codes[header] + 1, ~np.isnan(self._outcome)
        sums, sizes = (np.bincount(codes, w) for w in (np.where(known, self._outcome, 0), known))
        return np.where((codes > 0) & (sizes[codes] > 1), (sums / sizes.clip(1))[codes], np.nan)

    def _named_design(self) -> Iterator[tuple[str, str, str]]:
        headers = {plain(h): h for h in self.open}
        pairs = ([headers.get(word, "") for word in words] for words in names.JACKKNIVES)
        for zone, half in pairs if not self.table.having(roles.ZONE) else ():
            if zone and half and self.levels[half] <= 2 and self._is_whole(zone):
                yield zone, roles.ZONE, "whole numbers, under IEA's header"
                yield half, roles.HALF, "two values, under IEA's header"
                break
        for role, words in (roles.CLUSTER, names.SCHOOLS), (roles.CLASS, names.CLASSES):
            header = next((headers[word] for word in words if word in headers), None)
            if header and not self.table.having(role):
                sizes = self.persons[header].value_counts().to_numpy()
                is_nested = role == roles.CLASS and any(word in headers for word in names.SCHOOLS)
                are_units = role == roles.CLUSTER or self._are_classes(header, sizes)
                if (len(sizes) >= FEWEST_UNITS and are_units) or (is_nested and are_units):
                    yield header, role, f"{len(sizes):,} units, under a usual header"

    def _are_classes(self, header: str, sizes: Integers) -> bool:
        """A social class has thousands of members, who are found in every school."""
        if len(sizes) >= _MANY_LEVELS or self._stand_together(header):
            return True
        return bool(sizes.max(initial=0) <= min(_LARGEST_CLASS, 2 * sizes.min(initial=10**9)))

    def _stand_together(self, header: str) -> bool:
        return bool(np.count_nonzero(np.diff(self.codes[header])) < len(self.rows) / 4)

    def _weights(self) -> Iterator[tuple[str, str, str]]:
        has_weight = bool(self.table.having(roles.WEIGHT, roles.SURVEY_WEIGHT))
        usual = [h for h in self.open if plain(h) in names.SURVEY_WEIGHTS and h in self.numbers]
        for header in self.open:
            numbers = self.numbers.get(header, np.zeros(0))
            numbers = numbers[numbers >= 0]
            could_weigh = len(numbers) > 0.9 * len(self.rows) and numbers.any()
            is_named_so = could_weigh and is_named(names.WEIGHTS, header)
            if usual[:1] == [header] and could_weigh and not self.table.having(roles.SURVEY_WEIGHT):
                yield header, roles.SURVEY_WEIGHT, "positive numbers, under IEA's or PISA's header"
            elif could_weigh and plain(header) in names.FREQUENCIES[:2] and self._is_whole(header):
                yield header, roles.POSSIBLE_FREQUENCY, "counts, under a usual header"
            elif is_named_so or (could_weigh and self._is_like_a_weight(header, numbers)):
                if not (has_weight or usual):
                    yield header, roles.POSSIBLE_WEIGHT, "positive numbers, as weights are"
                elif is_named_so or self._follows_the_weight(header):
                    yield header, roles.DESIGN, "another weight"
            elif is_named(names.OF_THE_SAMPLE, header):
                yield header, roles.DESIGN, "of the sample's design, by its header"

    def _is_like_a_weight(self, header: str, numbers: Floats) -> bool:
        """Weights vary widely or are shared within a school. Measures of a person do neither."""
        levels, spread = self.levels[header], numbers.std() / numbers.mean()
        if np.count_nonzero(numbers) < 0.9 * len(numbers):
            return False
        is_whole, is_shared = self._is_whole(header), self._stand_together(header)
        if is_named(names.ENDS_IN_WEIGHT, header):
            is_shared |= levels <= MOST_CODES or abs(numbers.mean() - 1) < 0.02
            return bool(is_shared or spread > 0.25)
        if names.describes_persons(header) or any(code > 90 for code in missing_codes(numbers)):
            return False
        # Shares, and marks in halves or tenths, are no weights.
        is_rounded = np.allclose(numbers.round(1), numbers) and numbers.max() <= 20
        if is_whole:
            # A school's weight is skewed, as its number is not.
            is_skewed = spread > 0.25 and numbers.mean() > 1.08 * np.median(numbers)
            if not (is_skewed and MOST_CODES < levels < numbers.max() - 1):
                return False
            return is_shared or levels_differ(
                self.codes[header], self._outcome, self.numbers[header]
            )
        if numbers.max() <= 1 or (is_rounded and abs(numbers.mean() - 1) > 0.02):
            return False
        r, se = correlation(self.numbers[header], self._outcome)
        is_relative = 0.7 < numbers.mean() < 1.5 and spread > 0.05
        return bool((is_shared or spread > 0.25 or is_relative) and r < 0.6 + se)

    def _follows_the_weight(self, header: str) -> bool:
        """A senate or house weight is the full one times a constant for each country."""
        weight = self.numbers.get(self.table.first(roles.SURVEY_WEIGHT, roles.WEIGHT) or "")
        with np.errstate(all="ignore"):
            steps = np.diff(np.log(self.numbers[header] / (np.nan if weight is None else weight)))
        return bool((np.abs(steps) < 0.01).mean() > 0.3)

    def _clusters(self) -> Iterator[tuple[str, str, str]]:
        """Many levels between which ability differs are sampled units, or else a fixed list."""
        if self.table.having(roles.CLUSTER, roles.CLASS, roles.ZONE, roles.REPLICATE):
            return
        outcome, most = self._outcome, len(self.rows) / 2
        for header in sorted(self.open, key=self.levels.__getitem__):
            codes, is_known = self.codes[header], names.describes_persons(header)
            if is_known or not (
                _MANY_LEVELS <= self.levels[header] <= most and self._is_whole(header)
            ):
                continue
            if levels_differ(codes, outcome, self.numbers.get(header)):
                yield header, roles.POSSIBLE_CLUSTER, "many levels, between which ability differs"
                within = outcome - self._level_means(header)
                for half in (h for h in (*self.open, *self.stated) if self.levels[h] == 2):
                    side = np.where(self.codes[half] == 0, -1, 1)
                    if levels_differ(codes, within * side):
                        yield half, roles.POSSIBLE_HALF, f"it cuts each {header} in two units"
                        break
                return

    def _coding(self, header: str) -> tuple[str, str]:
        levels = self.levels[header]
        if is_named(names.SAMPLES, header) and levels <= MOST_CATEGORIES and self._is_whole(header):
            return roles.SAMPLE, "few values, under the header of countries or cycles"
        if header not in self.numbers:
            return roles.CATEGORY, "words"
        if not self._is_whole(header):
            return roles.COVARIATE, "fractions"
        if self._is_place(header):
            return roles.CATEGORY, "whole numbers, under the header of a place"
        if names.ENDS_IN_ID.fullmatch(header) and header not in self.stated:
            return roles.LABEL, "whole numbers, under the header of an ID"
        numbers = amounts(self.cells[header])
        seen = np.unique(numbers[~np.isnan(numbers)])
        if len(seen) <= MOST_CODES:
            return roles.COVARIATE, "few whole numbers, each a level"
        is_numbering = seen[0] in (0, 1) and seen[-1] <= min(_MOST_NUMBERED_LEVELS, len(seen))
        codes = np.where(np.isnan(numbers), -1, self.codes[header])
        is_uneven = len(seen) <= MOST_CATEGORIES and levels_differ(codes, self._outcome, numbers)
        if is_uneven or (is_numbering and not self._rises(numbers)):
            return roles.CATEGORY, "whole numbers, along which ability follows no curve"
        return roles.COVARIATE, "amounts"

    def _rises(self, numbers: Floats) -> bool:
        r, se = correlation(numbers, self._outcome)
        return abs(r) > 3 * se
