"""The verb `standard_errors`. The commands take their options from it, so it imports little."""

from typing import TYPE_CHECKING, Unpack

from ogive.calibration.error_keywords import ErrorKeywords
from ogive.common.signatures import spelt_out
from ogive.errors import OgiveError, one_of

if TYPE_CHECKING:
    import pandas as pd

    from ogive.calibration.result import Fit


@spelt_out(directions=2, level=0.95, replications=400, seed=0)
def standard_errors(
    fit: "Fit",
    method: str | None = None,
    *,
    of: str = "items",
    **keywords: Unpack[ErrorKeywords],
) -> "pd.DataFrame":
    """The standard error of every reported parameter: `item`, `slope_se`, `difficulty_se`, …

        ogive.standard_errors(fit, cluster="school")

    A parameter that is fixed, on a bound or not identified gets NaN. Values for each person may
    stand in for a column, and a list of columns for the stem of the replicates.

    Args:
        fit: What `ogive.fit` returned.
        method: `"information"`, or `"sandwich"` for independent persons under sampling weights.
            By default a weighted fit follows the design that its columns show, as `estimate` does.
        of: `"items"`, or `"groups"` for `group`, `mean_se` and `sd_se`.
        cluster: The column of the units that were sampled, such as schools; or "none".
        jackknife: The columns of IEA's zones and of their halves, such as JKZONE and JKREP.
        directions: 2 doubles each half of a zone in turn; 1 only the second, as IEA did until 2011.
        replicates: Replicate weights of any scheme: a stem such as W_FSTURWT, or a pattern.
        fay: The same, under the name of PISA's scheme.
        fay_coefficient: What Fay's lowered weights are multiplied by. The weights show it.
        intervals: Add slope_low, slope_high and so on. The bootstrap's do better near a bound.
        level: The share of samples that an interval is to cover.
        replications: Refits for bootstrap intervals.
        seed: The seed of any bootstrap.
    """
    from ogive.calibration.errors import ErrorSettings, errors_of
    from ogive.calibration.result import Fit

    if not isinstance(fit, Fit) or fit.local_data is None:
        given = "one made on a cluster" if isinstance(fit, Fit) else f"a {type(fit).__name__}"
        raise OgiveError(
            f"Standard errors need a fit with its responses, not {given}. Pass what ogive.fit "
            "returned, or one of a comparison's fits. With a scheduler, the commands give them."
        )
    table = one_of(of, ("items", "groups"), "table")
    return getattr(errors_of(fit, ErrorSettings(method, **keywords)), table)
