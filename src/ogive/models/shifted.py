"""A task's curves under a rater."""

import numpy as np

from ogive.common.arrays import Floats
from ogive.models.family import Family, Parameter

SEVERITY = Parameter("severity", -30.0, 30.0)


class Shifted(Family):
    """Another family's curves at θ − severity (Linacre, 1989), the last of `width` values."""

    def __init__(self, task: Family, width: int) -> None:
        self.task, self.name, self.categories = task, task.name, task.categories
        self.parameters = (*task.parameters, *[SEVERITY] * (width - len(task.parameters)))
        self._size = len(task.parameters)

    def probabilities(self, values: Floats, theta: Floats) -> Floats:
        return self.task.probabilities(values[:, : self._size], theta - values[:, -1:])

    def evaluate(self, values: Floats, theta: Floats) -> tuple[Floats, Floats]:
        of_task = values[:, : self._size]
        probabilities, known = self.task.evaluate(of_task, theta - values[:, -1:])
        derivatives = np.zeros((*values.shape, *known.shape[2:]))
        derivatives[:, : self._size] = known
        shift = of_task @ self.task.scale_derivatives[0]
        derivatives[:, -1] = np.einsum("ia,iakq->ikq", shift, known)
        return probabilities, derivatives

    def rescaled(self, values: Floats, unit: float, origin: float) -> Floats:
        of_task = self.task.rescaled(values[:, : self._size], unit, origin)
        return np.hstack([of_task, values[:, self._size : -1], unit * values[:, -1:]])
