"""The verb `local_dependence`: Yen's Q3, the correlation between two items' residuals."""

from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.threads import thread_map
from ogive.data.booklets import whole_number
from ogive.data.responses import Responses
from ogive.diagnostics.at_ability import stencils
from ogive.diagnostics.pairs import Singles, highest_correlations
from ogive.diagnostics.significance import efficiency, level
from ogive.diagnostics.subject import examine
from ogive.generate import by_item_name
from ogive.scale import Scale
from ogive.scoring.estimates import estimate
from ogive.scoring.grids import likelihood_nodes

NOTABLE = 0.2

_PERSONS_AT_ONCE = 2**13


def local_dependence(
    source: Any, data: Any = None, *, most: int = 100_000, alpha: float = 0.05, **reading: Any
) -> pd.DataFrame:
    """Q3 for each pair of items that at least ten people answered, the highest first.

        ogive.local_dependence(fit).head()

    The columns are item1, item2, n, q3, adjusted, p and flag. `adjusted` is Q3 less its mean over
    all pairs, which is negative even where the model holds. A pair is flagged when that is over
    0.2 and its one-sided `p` is under `alpha` divided by the number of pairs. Only the `most`
    highest pairs are listed. The other arguments are those of `item_fit`.
    """
    from scipy.special import ndtr

    most, alpha = whole_number(most, "most"), level(alpha)
    scale, subject = examine(source, data, reading)
    answers = by_item_name(subject.data)
    (first, second, n, q3), count, mean = highest_correlations(
        answers, _residuals(scale, subject.data), most
    )
    names = np.array(answers.item_names, object)
    distance = np.arctanh(q3.clip(-1 + 1e-12, 1 - 1e-12)) - np.arctanh(np.clip(mean, -0.999, 0.999))
    p = ndtr(-distance * np.sqrt((n * efficiency(answers) - 3).clip(min=0.0)))
    pairs = {"item1": names[first.astype(int)], "item2": names[second.astype(int)]}
    figures = {"n": n.round().astype(int), "q3": q3, "adjusted": q3 - mean, "p": p}
    return pd.DataFrame({**pairs, **figures, "flag": (q3 - mean > NOTABLE) & (p * count < alpha)})


def _residuals(scale: Scale, data: Responses) -> Singles:
    """Each score less what is expected at the person's posterior mean."""
    theta, _ = estimate(scale, data, "eap", scale.group_values)
    curve = likelihood_nodes(scale, scale.group_values)
    expected, residuals = scale.expected_scores(curve.nodes), np.empty(len(data.scores), np.float32)

    def fill(first: int) -> None:
        starts = data.starts[first : first + _PERSONS_AT_ONCE + 1]
        around = stencils(curve, theta[first : first + _PERSONS_AT_ONCE])
        _subtract(starts, data.item_index, data.scores, expected, *around, residuals)

    thread_map(fill, range(0, data.n_persons, _PERSONS_AT_ONCE))
    return residuals


@kernel
def _subtract(
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    expected: Floats,
    first: Integers,
    weights: Floats,
    residuals: Singles,
) -> None:
    for person in range(len(first)):
        for answer in range(np.uint64(starts[person]), np.uint64(starts[person + 1])):
            residual = float(scores[answer])
            for k in range(weights.shape[1]):
                residual -= (
                    weights[person, k] * expected[item_index[answer], np.uint64(first[person] + k)]
                )
            residuals[answer] = residual
