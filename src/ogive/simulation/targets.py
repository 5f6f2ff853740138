"""How many people a study says are needed, for errors no larger than a target."""

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.errors import OgiveError, one_of

CURVE = "curve"
COLUMNS = ("model", "type", "parameter", "target", "n", "lower", "upper", "basis")
AT_MOST, BETWEEN, BEYOND, NOT_REACHED = "at most", "interpolated", "extrapolated", "not reached"

# Bias makes an error level off, so its trend is followed only to this multiple of the largest size.
_FARTHEST = 3.0


def checked_target(target: Any, parameters: Iterable[str]) -> dict[str, float]:
    if not isinstance(target, Mapping) or not all(
        isinstance(error, Real) and 0 < float(error) < math.inf for error in target.values()
    ):
        raise OgiveError(
            f"The target is {target!r:.60}. Give the largest acceptable RMSE of each parameter, "
            'such as {"difficulty": 0.15} (--target difficulty=0.15).'
        )
    known = [*parameters, CURVE]
    return {one_of(name, known, "target"): float(error) for name, error in target.items()}


def needed(errors: pd.DataFrame, target: Mapping[str, float]) -> pd.DataFrame:
    """From a table of n, model, type, parameter, rmse and rmse_se, in the order of the sizes."""
    rows, asked = [], errors[errors["parameter"].isin([*target])].dropna(subset="rmse")
    for (model, kind, name), own in asked.groupby(["model", "type", "parameter"], sort=False):
        sizes, rmse, se = own[["n", "rmse", "rmse_se"]].to_numpy(float).T
        most = target[str(name)]
        n, lower, upper = (_crossing(sizes, rmse + z * np.nan_to_num(se), most) for z in (0, -2, 2))
        basis = AT_MOST if (rmse <= most).all() else BETWEEN if rmse[-1] <= most else BEYOND
        rows.append((model, kind, name, most, n, lower, upper, NOT_REACHED if n != n else basis))
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.astype(dict.fromkeys(("n", "lower", "upper"), "Int64"))


def _crossing(sizes: Floats, errors: Floats, target: float) -> float:
    """The size from which the error stays under the target. It falls as a power of the size."""
    if not len(above := np.flatnonzero(errors > target)):
        return float(sizes[0])
    last = min(above[-1], len(sizes) - 2)
    if last < 0 or errors[last + 1] >= errors[last]:
        return math.nan
    (small, large), (worse, better) = np.log([sizes, errors.clip(1e-12)])[:, last : last + 2]
    log_n = small + (large - small) * (worse - math.log(target)) / (worse - better)
    if log_n > math.log(_FARTHEST * sizes[-1]):
        return math.nan
    # Up, to two digits.
    step = 10 ** max(0, int(log_n / math.log(10)) - 1)
    return math.ceil(math.exp(log_n) / step - 1e-9) * step


def answers(table: pd.DataFrame, models: Iterable[str], largest: int) -> Iterator[str]:
    """A sentence for each model, about the part of the target that needs the most people."""
    for model in models:
        if (own := table[table["model"] == model]).empty:
            yield f"The {model} has no estimate that the target names."
            continue
        row = own.sort_values("n").iloc[-1]
        kind = "" if row["type"] == "all" else f"{row['type']} "
        error = "a RISE" if row["parameter"] == CURVE else "an RMSE"
        aim = f"{error} of {row['target']:g} in the {kind}{row['parameter']}"
        if row["basis"] == NOT_REACHED:
            yield f"The {model} does not reach {aim} with {largest:,} persons, the most tried."
        elif (own["basis"] == AT_MOST).all():
            yield f"The {model} meets the target with {row['n']:,} persons, the fewest tried."
        else:
            upper = "or more" if pd.isna(row["upper"]) else f"to {row['upper']:,}"
            span = "" if pd.isna(row["lower"]) else f" ({row['lower']:,} {upper})"
            beyond = " That is more than were tried: add it to the sizes."
            beyond *= row["basis"] == BEYOND
            yield f"The {model} needs about {row['n']:,} persons{span}, for {aim}.{beyond}"
