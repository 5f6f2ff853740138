"""The verb `dimensions`: parallel analysis on the fit (Drasgow and Lissak, 1983), and DETECT."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ogive.calibration.given import examine
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers
from ogive.common.display import InFull, Section
from ogive.common.findings import Finding
from ogive.common.progress import progress
from ogive.common.results import ResultWithFindings
from ogive.common.threads import serial_blas
from ogive.data.keywords import ReadingKeywords
from ogive.data.responses import Responses
from ogive.diagnostics.overall.clusters import FEWEST_TO_HALVE, HARM, Structure
from ogive.diagnostics.overall.pairs import OutOfReachError, pair_sums
from ogive.errors import seed_or_any
from ogive.generate import by_item_name, redraw
from ogive.scale import Scale
from ogive.scale.entries import Grouping
from ogive.scoring.estimates import estimate

_MOST_ITEMS, _MOST_ANSWERS = 1000, 500_000
_SIMULATIONS, _OF_DETECT = 20, 4
_SDS_BY_CHANCE = 3.0
_MOST_EIGENVALUES = 12
_TERMS, _STEPS, _HIGHEST = 14, 6, 0.95


@dataclass(frozen=True, repr=False, eq=False)
class Dimensions(ResultWithFindings):
    n: int
    """The leading eigenvalues that are beyond chance, up to the number of clusters."""
    eigenvalues: pd.DataFrame
    """dimension, observed, and the mean of the `simulated` ones with their `limit` by chance."""
    clusters: pd.DataFrame
    """item, cluster."""
    groupings: pd.DataFrame
    """For the clusters, and any grouping that was named: its `parts`, `detect`, what the model
    gives as `detect_expected`, the parts' `correlation`, and the `reliability` of what they share.
    """
    reliability: float
    """As the model has it."""
    findings: tuple[Finding, ...]
    read_from: tuple[Path, ...]

    @property
    def detect(self) -> float:
        """Of the grouping that was named, or else of the clusters."""
        return float(self.groupings["detect"].iloc[-1])

    def verdict(self) -> str:
        if warnings := [finding for finding in self.findings if finding.severity == "warning"]:
            return str(warnings[0])
        found = self.groupings.iloc[0]
        if found["parts"] == 1:
            return (
                "No second dimension shows: no clusters of items hold in both halves of the people."
            )
        return (
            f"The items fall into {found['parts']} clusters, but one dimension will do: they take "
            f"less than {HARM} off the reliability of {self.reliability:.2f}."
        )

    def sections(self) -> Iterable[Section]:
        yield self.verdict()
        yield from (note for note in self.notes if note != self.verdict())
        yield InFull(f"Eigenvalues (dimensions found: {self.n})", self.eigenvalues[: self.n + 2])
        if len(groupings := self.groupings[self.groupings["parts"] > 1]):
            yield InFull("Groupings of the items", groupings)
        if self.clusters["cluster"].max() > 1:
            yield "Clusters", self.members

    @property
    def members(self) -> pd.DataFrame:
        """Each `cluster` with its `items`."""
        names = self.clusters.groupby("cluster")["item"].agg(", ".join)
        return names.reset_index(name="items")

    def files(self) -> Mapping[str, Any]:
        return {
            f"{name}.csv": getattr(self, name) for name in ("clusters", "eigenvalues", "groupings")
        }


def dimensions(
    model: Any,
    data: Any = None,
    *,
    by: Grouping | None = None,
    seed: int = 0,
    **reading: Unpack[ReadingKeywords],
) -> Dimensions:
    """How many things the items measure, which items go together, and whether that matters.

        ogive.dimensions(fit, by="content").groupings

    The result has `n`, `eigenvalues` and `clusters`, which can be given as `passages=` or
    `subscales=`. `by` is a grouping to judge beside them: a column of the item sheet, or a table of
    item and cluster. `seed` is that of the simulated data. Other arguments are as in `item_fit`.
    """
    fit = examine(model, data, reading)
    with serial_blas():
        return dimensions_of(fit, by, seed_or_any(seed))


def dimensions_of(
    fit: Fit,
    by: Grouping | None = None,
    seed: int = 0,
    most_items: int = _MOST_ITEMS,
    eap: Floats | None = None,
) -> Dimensions:
    structure, rng = Structure(fit, eap, most_items, _MOST_ANSWERS), np.random.default_rng(seed)
    scale, answers, clusters = structure.scale, structure.answers, structure.clusters
    if np.count_nonzero(structure.weights >= FEWEST_TO_HALVE) < 6:
        raise OutOfReachError(
            f"Dimensions need three items or more that {FEWEST_TO_HALVE} people answered together."
        )
    groupings, shared = {"clusters": clusters}, [structure.shared_by_clusters]
    if by is not None:
        groupings["named"] = structure.labels_by(by)
        shared.append(structure.shared(groupings["named"], structure.correlations))

    simulated, detects, people = [], [], None
    with progress("Simulating from the fit", _SIMULATIONS) as advance:
        for count in range(_SIMULATIONS + 1):
            sample = redraw(scale, structure.data, rng) if count else structure.data
            named = by_item_name(sample) if count else answers
            # Every simulation has the same persons, items and weights.
            people = _pair_weights(named) if count < 2 else people
            simulated.append(_eigenvalues(named, people)[:_MOST_EIGENVALUES])
            if count <= _OF_DETECT:
                detects.append(_detect(scale, sample, structure.signs, [*groupings.values()]))
            advance()
    observed, mean = simulated.pop(0), np.mean(simulated, axis=0)
    limit = mean + _SDS_BY_CHANCE * np.std(simulated, axis=0, ddof=1)
    n = min(1 + int(np.cumprod((observed > limit)[1:]).sum()), int(clusters.max()) + 1)
    correlations, shares = np.array(shared).T
    part = Finding("some-items", f"These are the {most_items:,} items with the most answers.")
    eigenvalues = {"observed": observed, "simulated": mean, "limit": limit}
    judged = {
        "grouping": [*groupings],
        "parts": [labels.max() + 1 for labels in groupings.values()],
        "detect": detects[0],
        "detect_expected": np.mean(detects[1:], axis=0),
        "correlation": correlations,
        "reliability": structure.reliability * shares,
    }
    return Dimensions(
        n,
        pd.DataFrame({"dimension": np.arange(len(mean)) + 1, **eigenvalues}),
        pd.DataFrame({"item": answers.item_names, "cluster": clusters + 1}),
        pd.DataFrame(judged),
        structure.reliability,
        (*structure.findings(), *(() if structure.is_whole else (part,))),
        fit.data.read_from,
    )


def _pair_weights(data: Responses) -> Floats:
    return pair_sums(data, np.ones(len(data.scores)), data.case_weights)


def latent_correlations(data: Responses, people: Floats | None = None) -> tuple[Floats, Floats]:
    """Those of normal variables that give the scores' covariances when cut; and their precisions.

    For binary items they are tetrachoric. The covariance is Σₖ ρᵏ·hᵢₖ·hⱼₖ, where hₖ is an item's
    coefficient of the k-th normalised Hermite polynomial (Pearson, 1900). Newton's method finds ρ.
    """
    counts = data.tally(data.case_weights).sum(axis=0)
    shares, points = (
        counts / (counts.sum(axis=1, keepdims=True) + 1e-300),
        np.arange(counts.shape[1]),
    )
    people = _pair_weights(data) if people is None else people
    sums = pair_sums(data, points - (shares @ points)[:, None], data.case_weights)
    first, second = pairs = np.nonzero(np.triu(people, 1))
    cuts = ndtri(shares.cumsum(axis=1)[:, :-1].clip(1e-12, 1 - 1e-12))
    terms, below, here = [], 0 * cuts, np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
    for k in range(1, _TERMS + 1):
        terms.append(here.sum(axis=1)[first] * here.sum(axis=1)[second] / k)
        below, here = here, (cuts * here - (k - 1) ** 0.5 * below) / k**0.5
    target, rho = sums[pairs] / people[pairs], np.zeros(len(first))
    for _ in range(_STEPS):
        value, slope = np.zeros((2, len(rho)))
        for term in terms[::-1]:
            value += term
            slope *= rho
            slope += value
            value *= rho
        rho += (target - value) / (np.maximum(slope, terms[0] / 4) + 1e-9)
        rho = rho.clip(-_HIGHEST, _HIGHEST)
    variances = shares @ points**2 - (shares @ points) ** 2 + 1e-9
    matrix, precisions = np.zeros((2, *people.shape))
    matrix[pairs] = rho
    precisions[pairs] = people[pairs] * terms[0] ** 2 / (variances[first] * variances[second])
    return matrix + matrix.T, precisions + precisions.T


def _eigenvalues(data: Responses, people: Floats | None) -> Floats:
    """The largest first. One factor fills the diagonal, and the pairs that are poorly known.

    Those of an item that nearly everyone passes are noise, which would hide real dimensions.
    """
    correlations, precisions = latent_correlations(data, people)
    trust = np.minimum(2 * precisions / np.median(precisions[precisions > 0]), 1.0)
    known = trust * correlations
    loadings = known[np.square(known).sum(axis=1).argmax()] + 0.1
    for _ in range(50):
        loadings = (loadings + (known @ loadings / (trust @ loadings**2 + 1e-9)).clip(-1, 1)) / 2
    return np.linalg.eigvalsh(known + (1 - trust) * np.outer(loadings, loadings))[::-1]


def _detect(scale: Scale, data: Responses, signs: Floats, groupings: list[Integers]) -> Floats:
    """100 × the mean covariance given the WLE, with a minus sign for pairs across the parts.

    The covariances are kernel estimates (Douglas, Kim, Habing and Gao, 1998), averaged over the
    density of the WLE. The bandwidths are those with which R's sirt reports it.
    """
    if not any(labels.any() for labels in groupings):
        return np.full(len(groupings), np.nan)
    answers, weights = by_item_name(data), data.case_weights
    given, scores = np.zeros((2, answers.n_persons, answers.n_items))
    cells = data.owners, answers.item_index
    given[cells], scores[cells] = 1.0, data.scores
    theta = np.nan_to_num(estimate(scale, data, "wle")[0], nan=scale.pooled.mean)
    theta /= np.cov(theta, aweights=weights) ** 0.5 + 1e-9
    quartiles, unit = np.quantile(theta, [0.25, 0.75]), weights.sum() ** -0.2
    widths = 0.408 * unit, 0.9 * unit * min(1.0, np.ptp(quartiles) / 1.34 or 1.0)
    members = [np.eye(labels.max() + 1)[labels] for labels in groupings]
    sums, pairs = np.zeros(len(groupings)), 0.0
    for place in np.linspace(theta.min(), theta.max(), 200):
        kernel, density = (weights * np.exp(-(((theta - place) / w) ** 2) / 2) for w in widths)
        near = np.abs(theta - place) < 4 * widths[0]
        kernel, seen = kernel[near] * density.sum() / (kernel[near].sum() + 1e-300), given[near]
        residuals = signs * (
            scores[near] - seen * (kernel @ scores[near]) / (kernel @ seen + 1e-300)
        )
        every = residuals.sum(axis=1) ** 2 + np.square(residuals).sum(axis=1)
        sums += [kernel @ (2 * np.square(residuals @ m).sum(axis=1) - every) for m in members]
        pairs += kernel @ (seen.sum(axis=1) * (seen.sum(axis=1) - 1))
    return 100 * sums / pairs
