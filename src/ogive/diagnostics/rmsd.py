"""RMSD and MD: how far the observed item curves lie from the model's."""

import numpy as np

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.engine.likelihood import Likelihood
from ogive.scale import Scale


def deviations(
    scale: Scale, nodes: Floats, counts: Floats, density: Floats
) -> tuple[Floats, Floats]:
    """Each entry's RMSD and MD, from the E-step's counts: entries × categories × nodes.

    `density` weights the nodes: one row for all entries, or a row for each.
    """
    model = scale.probabilities(nodes)
    seen = counts.sum(axis=1, keepdims=True)
    gaps = np.where(seen > 0, counts[:, : model.shape[1]] / (seen + 1e-300) - model, 0.0)
    categories = np.array([item.family.categories for item in scale.entries])
    rmsd = np.sqrt((np.square(gaps).sum(axis=1) * density).sum(axis=1) / categories)
    md = (np.einsum("ikq,k->iq", gaps, np.arange(model.shape[1])) * density).sum(axis=1)
    return rmsd, md / (categories - 1)


def pooled_deviations(fit: Fit) -> tuple[Floats, Floats]:
    """RMSD and MD over all groups together."""
    solution, grid = fit.solution, fit.solution.grid.finer()
    counts = solution.counts
    if grid.interpolated:
        tables = Likelihood(solution.problem, grid).tables(solution.values)
        counts = solution.problem.sample.expect(tables, positive=True)
    sizes = counts.groups.sum(axis=1)
    density = np.average(fit.scale.node_weights(grid.nodes), axis=0, weights=sizes)
    return deviations(fit.scale, grid.nodes, counts.items, density)
