"""How much of a fitted dimension is real: its squared correlation ρ² with the true ability.

Free slopes find a dimension even in noise. So the reliability is worked out once more, from two
scores whose worth can be told without trusting the slopes. That of the sum is its alpha. The first
principal component of n people and k items, with γ = k / n and a signal s, has the eigenvalue
(1 + s)(1 + γ/s) and the reliability (s² − γ) / (s² + s), or 0 where s² < γ (Benaych-Georges and
Nadakuditi, 2012). The fitted score is a mixture of the two. ρ² is its reliability over the model's.
"""

import numpy as np

from ogive.common.arrays import Floats
from ogive.data.responses import Responses
from ogive.scale import Scale
from ogive.scoring.estimates import estimate
from ogive.scoring.information import fisher_information
from ogive.scoring.reliability import model_reliability

_NEGLIGIBLE, _BY_ABILITY = 0.01, 0.15
_MOST_CELLS = 4_000_000
# In samples much smaller than this, what the model gains over a linear score is chance too.
_PEOPLE_TO_TRUST = 100


def fidelity(scale: Scale, data: Responses | None, learnt: float, people: float) -> float:
    """`learnt` counts the slopes, each by the share of its precision that is from the `people`."""
    theta, weights = scale.pooled.quadrature(4.0, 9)
    given = np.array([entry.n or 0 for entry in scale.entries]) / (scale.pooled.n or people)
    error = weights @ (1 / (1 + given @ fisher_information(scale, theta) * scale.pooled.sd**2))
    # To first order: each person's answers have pulled the slopes towards their own score.
    pull = min(learnt / people * error / (1 - error + 1e-9), 0.99)
    loss, slopes = error / (1 - pull) ** 2 - error, scale.columns()["slope"]
    if loss < _NEGLIGIBLE:
        return 1.0
    roughly = float(max(1 - loss / (1 - error + 1e-9), 0.0))
    if data is None or data.n_persons * data.n_items > _MOST_CELLS or np.isnan(slopes).any():
        return roughly
    scores = np.nan_to_num(estimate(scale, data)[0])
    scores -= np.average(scores, weights=data.case_weights)
    takers, sums = (data.tally(data.case_weights * scores**k).sum(axis=(0, 2)) for k in (0, 1))
    # Where ability decided which items were given, plain correlations say little.
    if (
        (sums**2 / (takers + 1e-9)).sum() / (scores.var() + 1e-12) - len(sums)
    ) > _BY_ABILITY * takers.sum():
        return roughly
    stated, (apparent, real) = model_reliability(scale, data), _linear(data, slopes)
    gain = (stated / max(apparent, 0.8 * stated, 1e-12)) ** (people / (people + _PEOPLE_TO_TRUST))
    return min(float(real * gain / (stated + 1e-12)), 1.0)


def _linear(data: Responses, slopes: Floats) -> tuple[float, float]:
    """The reliability of Σ slope·score: as its own sample has it, and in truth."""
    scores, weights = data.to_frame().to_numpy(), data.case_weights
    answers = weights @ ~np.isnan(scores) + 1e-9
    z = (
        np.nan_to_num(scores - weights @ np.nan_to_num(scores) / answers)
        * np.sqrt(weights)[:, None]
    )
    norms = np.linalg.norm(z, axis=0)
    z, varies = z / (norms + 1e-9), norms > 1e-6
    length, ratio = (
        max(answers[varies].sum() / weights.sum(), 2.0),
        varies.sum() / max(weights.sum() - 1, 1),
    )
    # The component is found without sampling weights: a heavy person would make one of their own.
    plain = z * np.sqrt(data.head_counts / (weights + 1e-12))[:, None]
    plain /= np.linalg.norm(plain, axis=0) + 1e-9
    roots, vectors = np.linalg.eigh(plain.T @ plain if len(z) > len(norms) else plain @ plain.T)
    component = z @ (vectors[:, -1] if len(z) > len(norms) else plain.T @ vectors[:, -1])

    def with_alpha(loadings: Floats) -> tuple[Floats, float]:
        score = z @ loadings
        return score, (1 - loadings @ loadings / (score @ score + 1e-9)) * length / (length - 1)

    total, alpha = with_alpha(np.sqrt(answers) * varies)
    fitted, apparent = with_alpha(slopes * norms)
    # Of standardised items, the noise is what the signal leaves.
    root = roots[-1] / max(1 - (roots[-1] - 1 - ratio) / (length - 1), 1e-3)
    of_component = 0.0
    if root > (1 + ratio**0.5) ** 2 * (1 + 1 / length):
        signal = (root - 1 - ratio + ((root - 1 - ratio) ** 2 - 4 * ratio) ** 0.5) / 2
        of_component = (signal**2 - ratio) / (signal**2 + signal)
    three = np.array(
        [s * np.sign(s @ fitted) / (np.linalg.norm(s) + 1e-9) for s in (total, component, fitted)]
    )
    among, with_fitted = three[:2] @ three[:2].T, three[:2] @ three[2]
    # Each correlates with ability at least as much as it does by way of the other.
    with_ability = (among * np.sqrt([max(alpha, 0.0), of_component])).max(axis=1)
    mixture = np.linalg.solve(among + 0.01 * np.eye(2), with_fitted).clip(min=0.0)
    mixture *= mixture @ with_fitted / (mixture @ among @ mixture + 1e-9)
    return apparent, float(mixture @ with_ability) ** 2
