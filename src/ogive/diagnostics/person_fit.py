"""The verb `person_fit`: lz, and Snijders' lz*, which allows for the ability being estimated.

With W = Σ (log P − E log P) over a person's answers and the score S = Σ (log P)′, both at their
estimate, lz = W / √Var W (Drasgow, Levine and Williams, 1985), and

    lz* = (W − cS) / √(Var W − c Cov(W, S)),    c = Cov(W, S) / Var S

(Snijders, 2001; for polytomous items, Sinharay, 2016). At the estimate, −S is Snijders' r₀: 0 for
ML, the slope of the log prior for MAP, and Warm's J / 2I for WLE.

Within a passage, P is an item's mean curve over the effect γ, and the answers' terms w covary. By
Hermite's expansion in γ, two of them do so by Σₙ vⁿ/n!·(Σ P⁽ⁿ⁾w)(Σ P⁽ⁿ⁾w), of which n ≤ 2 is kept.
"""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.data.responses import Responses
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
    shared = (
        _within_passages(scale, answers, theta) if scale.has_passage_effects else np.zeros((3, 1))
    )
    lz, lz_star = _standardised(sums, *shared)
    lz[~np.isfinite(theta)] = lz_star[~np.isfinite(theta)] = np.nan
    p = ndtr(lz_star)
    columns = {"theta": theta, "lz": lz, "lz_star": lz_star, "p": p, "flag": p < alpha}
    return indexed_like(data, person_table(answers, {"n": answers.n_answers, **columns}))


def _standardised(
    sums: Floats, of_w: Floats, of_both: Floats, of_s: Floats
) -> tuple[Floats, Floats]:
    """lz* is the part of the log-likelihood that its derivative in θ does not predict.

    The last three are what passages add to Var W, Cov(W, S) and Var S.
    """
    centred, score, variance, covariance, information = sums.T
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = covariance / information
        left = variance - slope * covariance + of_w - 2 * slope * of_both + slope**2 * of_s
        left[~(left > _LEAST_VARIANCE)] = np.nan
        return centred / np.sqrt(variance + of_w), (centred - slope * score) / np.sqrt(left)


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


def _within_passages(scale: Scale, answers: Responses, theta: Floats) -> Floats:
    """3 × persons: what the pairs of their answers to one passage add to the moments of W and S."""
    terms = np.zeros((len(answers.scores), 4))
    add_terms(scale, answers, theta, _loadings, terms, by_person=False)
    persons = answers.owners
    keys = persons * (len(scale.effects) + 1) + scale.passage_index[answers.item_index]
    blocks = np.unique(keys, return_inverse=True)[1]
    others = np.column_stack([np.bincount(blocks, term)[blocks] for term in terms.T]) - terms
    w, s = slice(0, 2), slice(2, 4)
    products = ((terms[:, a] * others[:, b]).sum(axis=1) for a, b in ((w, w), (w, s), (s, s)))
    return np.array([np.bincount(persons, each, answers.n_persons) for each in products])


def _loadings(scale: Scale, nodes: Floats) -> Floats:
    """As `_terms`: the first two Hermite coefficients of an item's part of W, and of S."""
    step, variances = 1e-3 * scale.pooled.sd, scale.effect_variances[:, None, None]
    (_, below), (_, above) = (curve_slopes(scale, nodes + change) for change in (-step, step))
    changes = variances**0.5 * (above + below) / 2, variances * (above - below) / (8**0.5 * step)
    terms = _terms(scale, nodes)
    columns = [(terms[..., k] * change).sum(axis=1) for k in (0, 1) for change in changes]
    return np.stack(columns, axis=2)[:, None]
