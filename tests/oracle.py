"""The marginal likelihood by brute force, sharing no code with the engine."""

import numpy as np
from scipy.special import logsumexp


def posterior_logs(scale, frame, theta, groups=None):
    """Persons × nodes: log(likelihood × prior weight)."""
    logs = np.log(scale.probabilities(theta) + 1e-300)
    answers = frame[list(scale.item_names)].to_numpy(float)
    total = sum((answers == score) @ logs[:, score] for score in range(logs.shape[1]))
    prior = np.log(scale.node_weights(theta) + 1e-300)
    return total + prior[0 if groups is None else groups]


def fine_loglik(scale, frame, groups=None, weights=1.0, nodes=1601, reach=10):
    theta = np.linspace(-reach, reach, nodes)
    return (weights * logsumexp(posterior_logs(scale, frame, theta, groups), axis=1)).sum()
