"""Likelihood-ratio tests between nested models, where they are valid."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from ogive.calibration.calibrator import can_reach
from ogive.calibration.errors import checked_count
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.common.display import Section
from ogive.common.resampling import replicate
from ogive.data.responses import Responses
from ogive.diagnostics.significance import chi_square_p
from ogive.generate import redraw
from ogive.models.catalogue import family_named
from ogive.models.family import Family

COLUMNS = ("smaller", "larger", "statistic", "df", "p", "method")

CHI_SQUARE, BOOTSTRAP = "chi-square", "bootstrap"
ON_A_BOUND = "none: on a bound"
WEIGHTED, CLUSTERED = "none: sampling weights", "none: clustered sample"
PENALISED, NOT_CONVERGED = "none: penalised", "none: not converged"

_FEWEST_REPLICATIONS = 19
# Log-likelihoods this close differ only by their grids and by how far each fit was polished.
TIE = 2e-3


def check_bootstrap(replications: int, seed: int) -> None:
    checked_count("seed", seed, 0, 2**63)
    if replications:
        checked_count("bootstrap", replications, _FEWEST_REPLICATIONS)


def likelihood_ratio_tests(
    fits: Mapping[str, Fit], replications: int = 0, seed: int = 0
) -> pd.DataFrame:
    """A row for each pair of nested models; `p` is NaN where `method` says that no test holds."""
    pairs = [pair for pair in permutations(fits.values(), 2) if _is_nested(*pair)]
    rows = []
    for smaller, larger in pairs:
        statistic, df = _statistic(smaller.loglik, larger.loglik), larger.n_free - smaller.n_free
        method = _method(smaller, larger)
        p = float(chi_square_p(*np.array([statistic, df]))) if method == CHI_SQUARE else np.nan
        rows.append((smaller.model, larger.model, statistic, df, p, method))
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"statistic": float, "p": float})
    bounded = table[table["method"] == ON_A_BOUND] if replications else table[:0]
    for name, own in bounded.groupby("smaller", sort=False):
        drawn = _simulated(fits[name], [*map(fits.__getitem__, own["larger"])], replications, seed)
        as_large = (drawn >= own["statistic"].to_numpy() - 2 * TIE).sum(axis=0)
        table.loc[own.index, "p"] = (1 + as_large) / (1 + replications)
        table.loc[own.index, "method"] = BOOTSTRAP
    return table


def for_clustered_sample(tests: pd.DataFrame) -> pd.DataFrame:
    """The table without its p-values, all of which take persons as independent."""
    return tests.assign(p=np.nan, method=CLUSTERED)


def shown(tests: pd.DataFrame) -> list[Section]:
    if tests["method"].isin([WEIGHTED, CLUSTERED, PENALISED]).all():
        invalid = (
            "There are no likelihood-ratio tests: they hold neither with sampling weights, "
            "clusters nor penalties."
        )
        return [invalid] if len(tests) else []
    sections: list[Section] = [("Likelihood-ratio tests of nested models", tests)]
    if tests["method"].isin([ON_A_BOUND, BOOTSTRAP]).any():
        sections.append(
            "df counts every parameter that the larger model adds. AIC and BIC do not count a "
            "guess or slip that is estimated at 0, so their counts can differ by less."
        )
    if (tests["method"] == ON_A_BOUND).any():
        sections.append(
            "Where the smaller model puts a parameter on its bound of 0, the statistic is not "
            "chi-square. For those p-values add bootstrap=199 (--bootstrap 199)."
        )
    return sections


def _statistic(smaller: float, larger: float) -> float:
    return 2 * (larger - smaller) if larger > smaller + TIE else 0.0


def _method(smaller: Fit, larger: Fit) -> str:
    if larger.is_weighted:
        return WEIGHTED
    if smaller.is_penalised or larger.is_penalised:
        return PENALISED
    if not (smaller.converged and larger.converged):
        return NOT_CONVERGED
    return ON_A_BOUND if larger.n_asymptotes > smaller.n_asymptotes else CHI_SQUARE


def _is_nested(smaller: Fit, larger: Fit) -> bool:
    entries = zip(smaller.scale.entries, larger.scale.entries, strict=True)
    families = {(small.family, large.family) for small, large in entries}
    if smaller.n_free >= larger.n_free or not all(_contains(*pair) for pair in families):
        return False
    return can_reach(larger, smaller)


def _contains(small: Family, large: Family) -> bool:
    """Whether every curve of the small family is one of the large, if need be on another scale."""
    nested = (family_named(name, large.categories) for name in large.nested)
    if small is large or any(_contains(small, family) for family in nested):
        return True
    if type(small) is not type(large) or small.value_names != large.value_names:
        return False
    # The same form, with a parameter that is held or shared in the small family alone.
    pairs = zip(small.parameters, large.parameters, strict=True)
    freed = [2 * (a.fixed - b.fixed) + a.common - b.common for a, b in pairs]
    return min(freed) >= 0 and max(freed) > 0


def _simulated(smaller: Fit, larger: Sequence[Fit], replications: int, seed: int) -> Floats:
    """The statistics of data drawn from the smaller model: replications × larger models."""

    def statistics(data: Responses) -> list[float]:
        null = smaller.refit(data, search=True)
        # From the usual start, as the observed statistic was, and not from its estimates.
        return [_statistic(null.loglik, fit.fitted_as(null).loglik) for fit in larger]

    rng = np.random.default_rng(seed)
    draws = (redraw(smaller.scale, smaller.data, rng) for _ in range(replications))
    return np.array(replicate(statistics, draws, replications, f"Drawing from the {smaller.model}"))
