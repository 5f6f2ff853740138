"""The judge of every fit in the benchmarks: a plain likelihood that shares no code with ogive.

An answer is a mapping. Each item has a `slope`, a row of `intercepts` and perhaps a `guess` and a
`slip`; score k has log-odds k·slope·θ + intercepts[k − 1] against score 0, before those asymptotes.
Each group may have a `mean` and an `sd`.
"""

import numpy as np
from scipy.special import logsumexp, softmax

CELLS_AT_ONCE = 10_000_000


def fine_grid(most_answers):
    """Nodes no further apart than the narrowest posterior SD that items of slope 2.5 can give."""
    spacing = min(0.1, 0.8 / np.sqrt(most_answers))
    return np.arange(-7.0, 7.0 + spacing / 2, spacing)


def log_probabilities(answer, nodes):
    """Scores × items × nodes."""
    slope = np.array(answer["slope"], float)
    intercepts = np.nan_to_num(np.array(answer["intercepts"], float), nan=-1e4)
    guess, slip = (
        np.nan_to_num(np.array(answer.get(name, 0.0), float)).reshape(-1, 1)
        for name in ("guess", "slip")
    )
    offsets = np.vstack([np.zeros_like(slope), intercepts.T])[:, :, None]
    scores = np.arange(len(offsets))[:, None, None]
    table = (1.0 - guess - slip) * softmax(scores * np.outer(slope, nodes) + offsets, axis=0)
    table[0] += slip
    table[1] += guess
    return np.log(table.clip(min=1e-300))


def loglik(answer, scores, groups):
    """`scores` is persons × items, with −1 where an item was not given."""
    nodes = fine_grid((scores >= 0).sum(axis=1).max())
    table = log_probabilities(answer, nodes)
    mean, sd = np.reshape(answer.get("mean", 0.0), (-1, 1)), answer.get("sd", 1.0)
    prior = -0.5 * ((nodes - mean) / np.reshape(sd, (-1, 1))) ** 2
    prior -= logsumexp(prior, axis=1, keepdims=True)
    total, rows = 0.0, CELLS_AT_ONCE // max(scores.shape[1], len(nodes))
    for first in range(0, len(scores), rows):
        part = slice(first, first + rows)
        joint = sum((scores[part] == score) @ logs for score, logs in enumerate(table))
        total += logsumexp(joint + prior[groups[part]], axis=1).sum()
    return float(total)
