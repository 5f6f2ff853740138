"""Rubin's rules for combining analyses of plausible values.

Of m estimates with the variance B between them and the mean sampling variance W, the mean has the
variance W + (1 + 1/m) B (Rubin, 1987). The degrees of freedom are Barnard and Rubin's (1999).
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ogive.common.arrays import Floats
from ogive.errors import OgiveError


def rubin(estimates: ArrayLike, variances: ArrayLike, df: ArrayLike = np.inf) -> pd.DataFrame:
    """Combine an analysis that was run once for each plausible value.

    `estimates` and their sampling `variances` have a row for each plausible value, and a column
    for each quantity. `df` is the analysis's own degrees of freedom. The result has a row for each
    quantity: `estimate`, `se`, `df` (Barnard and Rubin's) and the 95% limits `lower` and `upper`.

        ogive.rubin([0.31, 0.28, 0.35, 0.30, 0.33], [0.0016, 0.0015, 0.0016, 0.0017, 0.0016])
    """
    found, within = (np.asarray(cells, dtype=float) for cells in (estimates, variances))
    if found.shape != within.shape or found.ndim not in (1, 2) or len(found) < 2:
        raise OgiveError(
            f"The estimates have the shape {found.shape} and the variances {within.shape}. "
            "Give both a row for each of at least two plausible values."
        )
    if (within < 0).any():
        raise OgiveError(f"A variance is {np.nanmin(within):g}. Give squared standard errors.")
    found, within = found.reshape(len(found), -1), within.reshape(len(found), -1)
    figures = combined(found, within.mean(axis=0), df)
    return pd.DataFrame(
        {name: figures[name] for name in ("estimate", "se", "df", "lower", "upper")}
    )


def combined(
    found: Floats,
    sampling: Floats,
    df: ArrayLike,
    linking: Floats | float = 0.0,
    linking_df: float = np.inf,
) -> dict[str, Floats]:
    """From values × quantities and their sampling variances. One value has no imputation error.

    The variance of `linking`, the sampling of items, joins them by Satterthwaite's rule.
    """
    from scipy.special import stdtrit

    count, complete = len(found), np.asarray(df, dtype=float)
    between = (1 + 1 / count) * found.var(axis=0, ddof=1) if count > 1 else np.zeros(len(sampling))
    estimate, se = found.mean(axis=0), np.sqrt(sampling + between)
    with np.errstate(all="ignore"):
        lost = between / se**2
        observed = complete * (1 - 2 / (complete + 3)) * (1 - lost)
        freedom = 1 / (lost**2 / (count - 1) + 1 / observed) if count > 1 else complete + between
        if np.any(linking):
            share, sampling = linking / (se**2 + linking), sampling + linking
            # The square would trust a share that two or three passages made small by chance.
            of_link = share ** (2 - 1 / linking_df) / linking_df
            freedom = 1 / ((1 - share) ** 2 / freedom + of_link)
            se = np.sqrt(sampling + between)
    margin = np.where(se == 0, 0.0, stdtrit(freedom, 0.975) * se)
    parts = {"sampling_se": np.sqrt(sampling), "imputation_se": np.sqrt(between)}
    limits = {"lower": estimate - margin, "upper": estimate + margin}
    return {"estimate": estimate, "se": se, **parts, "df": freedom, **limits}
