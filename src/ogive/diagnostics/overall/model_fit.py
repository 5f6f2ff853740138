"""The verb `model_fit`: M2 (Maydeu-Olivares and Joe, 2005) and C2 (Cai and Monroe, 2014).

With the residuals e, covariance Ξ and derivatives Δ of `moments`, the statistic is

    the maximum of 2vᵀe − vᵀΞv over the v with Δᵀv = 0,

which projected conjugate gradients find from products Ξv alone. Whatever a change of the parameters
could explain is thereby left out, so it is χ² for any consistent estimate: under a prior too.

For a clustered sample it is divided by its mean design effect (Rao and Scott, 1981): the same form
summed over the design's deviations of e, per degree of freedom.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from scipy import linalg, sparse, special

from ogive.calibration.given import examine
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.common.display import Section
from ogive.common.findings import Finding
from ogive.common.results import Result
from ogive.common.signatures import spelt_out
from ogive.common.threads import map_slices, serial_blas
from ogive.data.request.options import NONE
from ogive.design.booklets import positions_by_code
from ogive.design.keywords import DesignAndReadingKeywords, take_design
from ogive.design.recognition import DesignColumns
from ogive.design.survey import SurveyDesign
from ogive.diagnostics.overall.moments import Moments
from ogive.diagnostics.overall.pairs import OutOfReachError
from ogive.diagnostics.rmsd import together
from ogive.diagnostics.significance import chi_square_p, squared_weights
from ogive.errors import OgiveError
from ogive.scoring.estimates import estimate

MOST_PAIRS = 2_500_000

_TOLERANCE, _ROUGHLY = 1e-7, 1e-4
_MOST_STEPS = 1000
_POOLS = 20
# What a command spends unasked on one product Ξv: about 20 ms.
_WORK_UNASKED, _PAIRS_UNASKED = 100_000_000, 200_000
_TOO_LONG = "M2 would take long here. ogive.model_fit (ogive dependence) gives it."
_CLOSE, _ADEQUATE = 0.05, 0.089


@dataclass(frozen=True, repr=False, eq=False)
class ModelFit(Result):
    name: str
    """M2, or C2 where items have several scores."""
    statistic: float
    df: int
    p: float
    rmsea: float
    rmsea_low: float
    """With `rmsea_high`, its 90% interval."""
    rmsea_high: float
    srmsr: float
    """The root mean square of observed less expected correlations."""
    cfi: float
    design_effect: float
    """What the statistic was divided by for a clustered sample; else 1."""
    findings: tuple[Finding, ...]

    def verdict(self) -> str:
        """By the size of the misfit, with the limits of Maydeu-Olivares and Joe (2014)."""
        if self.p >= 0.05:
            words = f"The pairs of items show no misfit beyond chance (p = {self.p:.2f})"
        elif self.rmsea <= _CLOSE and self.srmsr <= _CLOSE:
            words = "The model's misfit is significant, but small"
        else:
            words = "The model " + (
                "misfits somewhat" if self.rmsea <= _ADEQUATE else "fits poorly"
            )
        return (
            f"{words}: {self.name} = {self.statistic:,.1f} on {self.df:,} df, RMSEA "
            f"{self.rmsea:.3f} (90% interval {self.rmsea_low:.3f} to {self.rmsea_high:.3f}), "
            f"SRMSR {self.srmsr:.3f}, CFI {self.cfi:.3f}."
        )

    def sections(self) -> Iterable[Section]:
        return [self.verdict(), *map(str, self.findings)]

    def files(self) -> Mapping[str, Any]:
        findings = [finding._asdict() for finding in self.findings]
        return {"model_fit.json": {**vars(self), "findings": findings}}


@spelt_out()
def model_fit(
    model: Any, data: Any = None, **keywords: Unpack[DesignAndReadingKeywords]
) -> ModelFit:
    """Whether the model reproduces each item's scores and each pair's covariance, in each group.

        ogive.model_fit(fit).rmsea

    The result has M2 or C2 as its `statistic`, with `df`, `p`, `rmsea`, `srmsr` and `cfi`. The
    arguments are those of `item_fit`. The sample's design is found or named as in `dif`.
    """
    columns = DesignColumns.of(None, **take_design(keywords))
    fit = examine(model, data, keywords)
    with serial_blas():
        return fit_test(fit, columns)


def fit_test_if_quick(fit: Fit, columns: DesignColumns | None = None) -> ModelFit | str:
    """For tables and reports: the test, or a sentence that says why there is none."""
    if fit.local_data is None:
        return "M2 needs the responses, which stayed on the cluster."
    try:
        with serial_blas():
            return fit_test(examine(fit, None, {}), columns or DesignColumns(), asked=False)
    except OgiveError as refusal:
        return str(refusal)


def fit_test(fit: Fit, columns: DesignColumns, asked: bool = True) -> ModelFit:
    """Unless it was `asked` for, one that would take long is refused too."""
    data, counts = fit.data, (fit.sizes > 0).sum(axis=1)
    if (pairs := int((counts * (counts - 1) // 2).sum())) > MOST_PAIRS:
        raise OutOfReachError(
            f"M2 takes up to {MOST_PAIRS:,} pairs of items in all groups, and here are {pairs:,}. "
            "Fit a part of the items, or of the groups."
        )
    if not asked and pairs > _PAIRS_UNASKED:
        raise OutOfReachError(_TOO_LONG)
    members = (
        own[data.head_counts[own] > 0] for own in positions_by_code(data.groups, len(counts))
    )
    squares = squared_weights(fit.weighted_data)
    groups = [Moments(fit, g, rows, squares[rows]) for g, rows in enumerate(members) if len(rows)]
    columns = replace(columns, weight=NONE if data.weights is None else data.weights)
    columns = columns.completed(data.person_columns, data.column_table, [data.groups], 2, asked)
    design = columns.design(fit.weighted_data, weight=None)
    # Fay's replicates all vary the same units, so they cannot be pooled.
    pools = design.replicates.size if design.replicates and columns.replicates else _POOLS
    work = (1 + pools * columns.names_a_method) * sum(group.work for group in groups)
    if not asked and work > _WORK_UNASKED:
        raise OutOfReachError(_TOO_LONG)
    form = _QuadraticForm(fit, groups)
    statistic, df, effect = form.at([group.residuals() for group in groups]), form.df, 1.0
    findings = [*_given_by_ability(fit)]
    if columns.names_a_method:
        weights = _deviations(fit, design, pools)
        deviations = ([g.residuals(each[g.rows]) for g in groups] for each in weights)
        effect = sum(form.at(each, _ROUGHLY) for each in deviations) / df
        # The products are about estimated means, which takes one unit's worth from the deviations.
        units = data.n_persons if design.clusters is None else design.clusters.max() + 1
        effect *= 1 + 1 / float(design.replicates.df if design.replicates else units)
        statistic /= effect
        findings += replace(columns, weight=data.settings.get("weight")).findings(design)
    elif fit.is_penalised:
        # Shrunk curves expect more noise than their own sample has, by a few persons' worth.
        statistic /= min(float(np.nanmean(together(fit).mean_squares()[0])), 1.0) ** 2
    each = zip(*(group.correlations() for group in groups), strict=True)
    observed, expected, people = map(np.concatenate, each)
    people /= effect
    excess = max(statistic - df, 0.0)
    of_independence = max(people @ observed**2 - len(people), excess, 1e-9)
    ends = (_noncentrality(statistic, df, share) for share in (0.95, 0.05))
    # With booklets or groups, a moment rests on fewer people than the sample has.
    rmsea, low, high = (float(own / df / (people.mean() - 1)) ** 0.5 for own in (excess, *ends))
    return ModelFit(
        *("M2" if fit.scale.most_categories == 2 else "C2", statistic, df),
        *(float(chi_square_p(np.array(statistic), np.array(df))), rmsea, low, high),
        float(np.average((observed - expected) ** 2, weights=people) ** 0.5),
        *(float(1 - excess / of_independence), effect, tuple(findings)),
    )


class _QuadraticForm:
    def __init__(self, fit: Fit, groups: list[Moments]) -> None:
        self.groups, parameters = groups, fit.solution.problem.parameters
        # An estimate on a bound cannot explain what lies beyond it, so it counts as held.
        inside = (parameters.lower < fit.solution.free) & (fit.solution.free < parameters.upper)
        cells = np.flatnonzero(np.append(inside, False)[parameters.index])
        to_free = sparse.csr_array(
            (parameters.coefficient.flat[cells], (cells, parameters.index.flat[cells])),
            (parameters.index.size, parameters.n_free),
        )
        slopes = sparse.vstack([group.derivatives() for group in groups], "csr") @ to_free
        self.precision = 1 / np.concatenate([group.diagonal() for group in groups])
        gram = (slopes.T @ (sparse.diags_array(self.precision) @ slopes)).toarray()
        sizes = np.sqrt(gram.diagonal()) + 1e-30
        # Parameters that these moments cannot tell apart cost one degree of freedom together.
        root, order, rank, _ = linalg.lapack.dpstrf(gram / sizes / sizes[:, None], tol=1e-12)
        kept = order[:rank] - 1
        self.slopes, self.root = slopes[:, kept], np.triu(root[:rank, :rank]) * sizes[kept]
        self.transposed, self.df = self.slopes.T, int(len(self.precision) - rank)
        if self.df < 1 or not any(len(group.pairs[0]) for group in groups):
            raise OutOfReachError(
                f"M2 needs more moments than parameters, and here are {len(self.precision):,} for "
                f"{parameters.n_free:,}. Use more items that ten people share, or a smaller model."
            )

    def at(self, residuals: list[Floats], tolerance: float = _TOLERANCE) -> float:
        left = self._projected(np.concatenate(residuals))
        direction, total = self.precision * left, 0.0
        size = left @ direction
        for _ in range(_MOST_STEPS):
            if size <= tolerance * (total + 1e-9):
                return float(total)
            change = self._times(direction)
            step = size / (direction @ change)
            left, total = self._projected(left - step * change), total + float(step * size)
            size, before = left @ (self.precision * left), size
            direction = self.precision * left + size / before * direction
        raise OutOfReachError(
            "M2 cannot be found, as the model makes some pairs of answers all but impossible. "
            'Leave out the items whose estimates are at a limit, or fit with prior="auto".'
        )

    def _times(self, vector: Floats) -> Floats:
        """Ξv."""
        parts = np.split(vector, np.cumsum([group.size for group in self.groups])[:-1])

        def of_groups(some: slice) -> Floats:
            return np.concatenate([*map(Moments.times, self.groups[some], parts[some])])

        work = sum(group.work for group in self.groups) // 8
        return np.concatenate(map_slices(of_groups, len(parts), work))

    def _projected(self, residuals: Floats) -> Floats:
        """Less their weighted regression on Δ."""
        pull = self.transposed @ (self.precision * residuals)
        change = linalg.cho_solve((self.root, False), pull, check_finite=False)
        return residuals - self.slopes @ change


def _deviations(fit: Fit, design: SurveyDesign, count: int) -> Iterator[Floats]:
    """Weights whose totals t have Σ ttᵀ near the design's covariance, from `count` pools."""
    weights, rng = fit.weighted_data.case_weights, np.random.default_rng(0)
    if (replicates := design.replicates) is not None:
        scale = replicates.factor**0.5 * weights.sum() / design.case_weights.sum()
        for pool in range(min(count, replicates.size)):
            members = range(pool, replicates.size, count)
            changes = (
                rng.choice([-1, 1]) * (replicates.weights(k) - design.weights) for k in members
            )
            yield scale * design.frequencies * sum(changes)
        return
    units = np.arange(len(weights)) if design.clusters is None else design.clusters
    pools, signs = (
        rng.permutation(units.max() + 1) % count,
        rng.choice([-1.0, 1.0], units.max() + 1),
    )
    for pool in range(pools.max() + 1):
        yield weights * design.unit_deviations((signs * (pools == pool))[:, None])[units, 0]


def _noncentrality(statistic: float, df: int, share: float) -> float:
    """That at which this `share` of χ² lies below the statistic."""
    if special.chdtr(df, statistic) <= share:
        return 0.0
    return float(special.chndtrinc(statistic, df, share))


def _given_by_ability(fit: Fit) -> Iterator[Finding]:
    """The moments are those of the whole group, so each item's takers must be like the rest."""
    data = fit.weighted_data
    if len(data.scores) == data.n_items * np.count_nonzero(data.n_answers):
        return
    groups = SurveyDesign.of(data).by(data.groups, len(data.group_names))
    theta = np.nan_to_num(estimate(fit.scale, data, "eap", fit.scale.group_values)[0])
    z = (theta - np.nan_to_num(groups.mean(theta))[data.groups]) / fit.scale.pooled.sd
    terms = data.case_weights, data.case_weights * z, squared_weights(data) * z**2
    people, sums, noise = (data.tally(term).sum(axis=(0, 2)) for term in terms)
    # Both far beyond chance, and by a tenth of an SD.
    if (uneven := (sums**2 > 16 * noise) & (np.abs(sums) > 0.1 * people)).any():
        names = tuple(np.array(data.item_names)[uneven].tolist())
        advice = (
            "M2 takes that for misfit. If forms were handed out by ability, give them as groups; "
            "for adaptive tests go by item_fit and dimensions, which allow for it."
        )
        message = "answered by abler or weaker people than the rest"
        yield Finding("given-by-ability", message, "warning", names, (), advice)
