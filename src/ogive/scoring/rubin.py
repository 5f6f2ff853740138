"""Rubin's rules, and the sampling variance of group means that goes into them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import Responses
from ogive.errors import OgiveError


def rubin(estimates: ArrayLike, variances: ArrayLike, df: ArrayLike = np.inf) -> pd.DataFrame:
    """Combine an analysis that was run once for each plausible value.

    `estimates` and their sampling `variances` have a row for each plausible value, and a column
    for each quantity. `df` is the analysis's own degrees of freedom. The result has a row for each
    quantity: `estimate`, `se`, `df` (Barnard and Rubin's) and the 95% limits `lower` and `upper`.

        ogive.rubin([0.31, 0.28, 0.35, 0.30, 0.33], [0.0016, 0.0015, 0.0016, 0.0017, 0.0016])
    """
    from scipy.special import stdtrit

    found, within = (np.asarray(cells, dtype=float) for cells in (estimates, variances))
    if found.shape != within.shape or found.ndim not in (1, 2) or len(found) < 2:
        raise OgiveError(
            f"The estimates have the shape {found.shape} and the variances {within.shape}. "
            "Give both a row for each of at least two plausible values."
        )
    if (within < 0).any():
        raise OgiveError(f"A variance is {np.nanmin(within):g}. Give squared standard errors.")
    count, complete = len(found), np.asarray(df, dtype=float)
    found, within = found.reshape(count, -1), within.reshape(count, -1)
    between = (1 + 1 / count) * found.var(axis=0, ddof=1)
    total = within.mean(axis=0) + between
    with np.errstate(all="ignore"):
        lost = between / total
        observed = complete * (1 - 2 / (complete + 3)) * (1 - lost)
        freedom = 1 / (lost**2 / (count - 1) + 1 / observed)
    estimate, se = found.mean(axis=0), np.sqrt(total)
    margin = stdtrit(freedom, 0.975) * se
    limits = {"lower": estimate - margin, "upper": estimate + margin}
    return pd.DataFrame({"estimate": estimate, "se": se, "df": freedom, **limits})


class Design(NamedTuple):
    """The persons who count, with their groups, weights and sampling units."""

    rows: Integers
    groups: Integers
    shares: Floats
    """Each row's share of its group."""
    units: Integers
    unit_groups: Integers
    unit_copies: Floats
    """How many independent units each stands for: more than 1 for a row with a frequency."""
    n_groups: int

    @classmethod
    def of(cls, data: Responses, clusters: pd.Series | None) -> "Design":
        rows = np.flatnonzero(data.case_weights > 0)
        groups, weights, n_groups = (
            data.groups[rows],
            data.case_weights[rows],
            len(data.group_names),
        )
        shares = weights / np.bincount(groups, weights)[groups]
        if clusters is None:
            units = np.arange(len(rows))
            return cls(rows, groups, shares, units, groups, data.head_counts[rows], n_groups)
        labels = pd.factorize(clusters)[0][rows]
        if (labels < 0).any():
            raise OgiveError(
                f"Column {clusters.name} is empty in row {rows[labels.argmin()] + 1:,}. "
                "Give every person a cluster."
            )
        codes, units = np.unique(labels * n_groups + groups, return_inverse=True)
        return cls(rows, groups, shares, units, codes % n_groups, np.ones(len(codes)), n_groups)

    @property
    def n_units(self) -> Floats:
        return np.bincount(self.unit_groups, self.unit_copies, self.n_groups).astype(float)

    def mean(self, values: Floats) -> Floats:
        """By group, from a value for each of `rows`. A group without persons gets NaN."""
        means = np.bincount(self.groups, self.shares * values, self.n_groups)
        return np.where(self.n_units > 0, means, np.nan)

    def variance_of_mean(self, values: Floats) -> Floats:
        residuals = self.shares * (values - self.mean(values)[self.groups])
        squares = np.bincount(self.units, residuals) ** 2 / self.unit_copies
        count = np.where(self.n_units > 1, self.n_units, np.nan)
        return np.bincount(self.unit_groups, squares, self.n_groups) * count / (count - 1)
