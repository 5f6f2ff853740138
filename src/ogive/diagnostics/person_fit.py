"""The verb `person_fit`: lz, and Snijders' lz*, which allows for the ability being estimated.

With W = Σ (log P − E log P) over a person's answers and the score S = Σ (log P)′, both at their
estimate, lz = W / √Var W (Drasgow, Levine and Williams, 1985), and

    lz* = (W − cS) / √(Var W − c Cov(W, S)),    c = Cov(W, S) / Var S

(Snijders, 2001; for polytomous items, Sinharay, 2016). At the estimate, −S is Snijders' r₀: 0 for
ML, the slope of the log prior for MAP, and Warm's J / 2I for WLE.
"""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.design.keywords import AnswerKeywords
from ogive.diagnostics.at_ability import add_terms
from ogive.diagnostics.significance import level
from ogive.errors import one_of
from ogive.scale import Scale
from ogive.scoring.estimates import estimate
from ogive.scoring.information import curve_slopes
from ogive.scoring.inputs import aligned, answers_for, indexed_like, person_table

# Under this variance, every pattern with the same estimate is as likely as any other.
_LEAST_VARIANCE = 1e-5


def person_fit(
    model: Any,
    data: Any = None,
    *,
    method: str = "wle",
    alpha: float = 0.05,
    **reading: Unpack[AnswerKeywords],
) -> pd.DataFrame:
    """How unusual each person's answers are for their ability, in the order of the input.

        ogive.person_fit(fit).query("flag")

    The columns are the ID and group where there are any, n, theta, lz, lz_star, p and flag.
    `lz_star` is about standard normal where the model holds, and negative for answers that are
    too unlikely, such as easy items failed and hard ones passed; `flag` is p < `alpha`. `method`
    estimates the ability: wle, map or ml. `model`, `data` and `reading` are as in `ogive.score`.
    """
    from scipy.special import ndtr

    method, alpha = one_of(method, ("wle", "map", "ml"), "method"), level(alpha)
    scale, responses = answers_for(model, data, reading, each_person=True)
    answers = aligned(scale, responses)
    theta, _ = estimate(scale, answers, method)
    sums = np.zeros((answers.n_persons, 5))
    add_terms(scale, answers, theta, _terms, sums, by_person=True)
    lz, lz_star = _standardised(*sums.T)
    lz[~np.isfinite(theta)] = lz_star[~np.isfinite(theta)] = np.nan
    p = ndtr(lz_star)
    columns = {"theta": theta, "lz": lz, "lz_star": lz_star, "p": p, "flag": p < alpha}
    return indexed_like(data, person_table(answers, {"n": answers.n_answers, **columns}))


def _standardised(
    centred: Floats, score: Floats, variance: Floats, covariance: Floats, information: Floats
) -> tuple[Floats, Floats]:
    """lz* is the part of the log-likelihood that its derivative in θ does not predict."""
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = covariance / information
        left = variance - slope * covariance
        left[~(left > _LEAST_VARIANCE)] = np.nan
        return centred / np.sqrt(variance), (centred - slope * score) / np.sqrt(left)


def _terms(scale: Scale, nodes: Floats) -> Floats:
    """Entries × categories × nodes × terms: an answer's log-probability less its expectation,
    the derivative of that, and their variances and covariance.
    """
    chances, slopes = curve_slopes(scale, nodes)
    logs, scores = np.log(chances + (chances == 0.0)), slopes / (chances + 1e-300)
    logs -= (chances * logs).sum(axis=1, keepdims=True)
    moments = (logs * logs, logs * scores, scores * scores)
    expected = ((chances * moment).sum(axis=1, keepdims=True) for moment in moments)
    return np.stack(np.broadcast_arrays(logs, scores, *expected), axis=3)
