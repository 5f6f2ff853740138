"""A person's column as it was meant: without codes for missing, and in one spelling."""

import re

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats

_SIGNS = r"[\W_]*|(?i:n/?a|nan|null|#n/a)"
_LIKE_A_CODE = re.compile(r"-?9*[6-9](\.9+)?|-?(77+|88+)|-\d")
_LEAST_NUMBERS = 0.7


def tidied(cells: pd.Series) -> pd.Series:
    """Numbers, where nearly every cell is one; else levels, whatever their letter case."""
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    codes, levels = pd.factorize(cells)
    words, counts = pd.Series(levels, dtype="string").str.strip(), np.bincount(codes + 1)[1:]
    is_filled = ~words.str.fullmatch(_SIGNS).to_numpy(bool)
    numbers = pd.to_numeric(words.str.replace(",", "."), errors="coerce")
    numbers = numbers.to_numpy(float, na_value=np.nan)
    known = np.isfinite(numbers)
    # 007 and 1.10 are labels, and so is a column that a reader kept as text though it could parse.
    are_numbers = counts[known].sum() > _LEAST_NUMBERS * counts[is_filled].sum()
    has_strays = not known.all() and is_filled[~known].sum() <= 3
    if (
        are_numbers
        and has_strays
        and len(set(numbers[known])) > max(0.9 * known.sum(), 3 * is_filled[~known].sum())
    ):
        return pd.Series(np.append(numbers, np.nan)[codes], cells.index, name=cells.name)
    commonest = words.iloc[np.argsort(-counts, kind="stable")]
    spelt = commonest.groupby(commonest.str.casefold()).transform("first").sort_index()
    # A sign is a level among other signs, such as + and -.
    is_blank = ~is_filled & (words != "NA").to_numpy(bool) & (is_filled.sum() > 1)
    if not is_blank.any() and (spelt == pd.Series(levels, dtype="string")).all():
        return cells
    spellings = np.array([*spelt.mask(is_blank).to_numpy(object, na_value=None), None], object)
    return pd.Series(spellings[codes], cells.index, name=cells.name)


def missing_codes(numbers: Floats) -> list[float]:
    """Values such as 9999 or −9 that lie far outside the rest."""
    seen, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    found: list[float] = []
    for values, times in (seen, counts), (seen[::-1], counts[::-1]):
        # Up to four codes may stand together, as 96 to 99 do.
        for size in range(min(4, len(values) - 2), 0, -1):
            codes, rest = values[-size:], values[:-size]
            gap = abs(codes[0] - rest[-1]) / abs(rest[-1] - rest[len(rest) // 50])
            are_usual = all(_LIKE_A_CODE.fullmatch(f"{code:.12g}") for code in codes)
            # Anything else must be far off, and heaped as measurements are not.
            is_heaped = gap > 3 and len(rest) > 10 and times[-size:].min() > 2 and codes.all()
            is_negative = (codes < 0).all() and rest.min() >= 0 and len(rest) > 10
            is_spike = gap > 0.1 and len(rest) > 10 and times[-size:].max() > 2 * times[-size - 1]
            is_repeated = times[-size:].min() > 2 and (is_negative or is_spike)
            if is_heaped or (are_usual and (gap >= 0.75 or is_repeated)):
                found += codes.tolist()
                break
    return found


def amounts(cells: pd.Series) -> Floats:
    """A column of numbers as floats, with NaN for its `missing_codes`."""
    is_plain = isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "f"
    numbers = cells.to_numpy() if is_plain else cells.to_numpy(float, na_value=np.nan)
    # The ends of the whole column, so that a rare code is seen, and enough of the rest to judge it.
    step, known = len(numbers) // 2000 + 1, np.isfinite(numbers)
    ends = [numbers.min(initial=np.inf, where=known), numbers.max(initial=-np.inf, where=known)]
    codes = missing_codes(numbers if step == 1 else np.append(numbers[::step], ends))
    return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers
