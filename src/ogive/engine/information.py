"""Kernels that turn counts and the derivatives of curves into gradients and information."""

import math

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.engine.lanes import dot


@kernel
def add_gradient(
    probabilities: Floats, derivatives: Floats, counts: Floats, items: Integers, gradient: Floats
) -> None:
    """The exact gradient of the marginal log-likelihood, from the E-step's counts."""
    size = counts.shape[2]
    residual = np.empty(size)
    for row in range(len(items)):
        item = items[row]
        for category in range(1, probabilities.shape[1]):
            for node in range(size):
                residual[node] = (
                    counts[item, category, node] / probabilities[row, category, node]
                    - counts[item, 0, node] / probabilities[row, 0, node]
                )
            for parameter in range(derivatives.shape[1]):
                change = 0.0
                for node in range(size):
                    change += residual[node] * derivatives[row, parameter, category - 1, node]
                gradient[item, parameter] += change


@kernel
def blurred_fit(
    probabilities: Floats,
    derivatives: Floats,
    posteriors: Floats,
    answers: Floats,
    owners: Integers,
    loglik: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    """The likelihood of each row's curves, for people whose ability is known only roughly.

    `answers[owner, category, stratum]` people gave that answer, and what else is known of their
    ability is a row of `posteriors`, a distribution over nodes, in the same order.
    """
    n_rows, n_parameters, n_above, size = derivatives.shape
    curves = probabilities.reshape(-1, size)
    slopes = derivatives.reshape(-1, size)
    change = np.empty(n_parameters)
    for row in range(n_rows):
        owner = owners[row]
        for stratum in range(answers.shape[2]):
            people = 0.0
            for category in range(n_above + 1):
                people += answers[owner, category, stratum]
            if people < 1e-3:
                continue
            for category in range(n_above + 1):
                posterior = (owner * (n_above + 1) + category) * answers.shape[2] + stratum
                for a in range(n_parameters):
                    change[a] = 0.0
                    # The lowest category loses what all the others gain.
                    for k in range(category - 1, category) if category else range(n_above):
                        source = (row * n_parameters + a) * n_above + k
                        change[a] += dot(slopes, source, posteriors, posterior)
                chance = max(
                    dot(curves, row * (n_above + 1) + category, posteriors, posterior), 1e-12
                )
                given = answers[owner, category, stratum]
                loglik[row] += given * math.log(chance)
                for a in range(n_parameters):
                    gradient[row, a] += (given if category else -given) / chance * change[a]
                for a in range(n_parameters):
                    scaled = people / chance * change[a]
                    for b in range(n_parameters):
                        information[row, a, b] += scaled * change[b]
