"""The verb `equate`: from the sum score on a form X to that on Y (Kolen and Brennan, 2004)."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.common.names import Names
from ogive.data.headers import standardised
from ogive.data.responses import SCORED
from ogive.data.tables import read_table
from ogive.design.forms import one_form
from ogive.errors import OgiveError, listing, one_of
from ogive.linking.link import PASSAGES_IN_SOME, link
from ogive.linking.result import Link
from ogive.scale import Item, Scale, as_scale
from ogive.scale.entries import in_batches
from ogive.scoring.direction import refuse_theta_against_sum
from ogive.scoring.grids import posterior_grid
from ogive.scoring.information import curve_slopes
from ogive.scoring.sum_scores import in_marks, mark_likelihoods, possible_sums

METHODS = ("true-score", "observed-score")
MOST_POINTS = 2_000

# In SDs: 0.02 apart near the mean, and out to where every curve has reached its asymptote.
_EVEN = np.linspace(-1.0, 1.0, 301)
STANDARD_NODES = np.sinh(3 * (_EVEN + _EVEN**9))
_ROUNDING = 1e-9
_LINK_FIRST = (
    "Equate link(reference, form).scale (the scale.json that `ogive link` writes), or fit the "
    "form with anchors=. If like groups took the two, give equivalent_groups=True "
    "(--equivalent-groups)."
)


class Equivalents(NamedTuple):
    """A change dT of the two expected sums at `nodes` moves them by of_y·dT_Y − of_x·dT_X.

    Sums count each form's `mark_unit`.
    """

    equated: Floats
    nodes: Floats
    of_x: Floats
    """Sum scores × nodes."""
    of_y: Floats
    columns: dict[str, Floats]
    """What else the method has to show."""


def equate(
    form: Any,
    reference: Any,
    method: str = "true-score",
    *,
    items: Any = None,
    reference_items: Any = None,
    group: str | None = None,
    population: Any = None,
    equivalent_groups: bool = False,
) -> pd.DataFrame:
    """For each `sum_score` on a form: the `equated` score on a reference form, and its `se`.

    The two are Scales on one metric, or the `items` and `reference_items` of such Scales; `group`
    chooses among their versions. Separate calibrations are refused unless they are linked, or were
    made on `equivalent_groups`.

    true-score matches the expected sums at each ability `theta`. observed-score matches percentile
    ranks in the form's population, or in a `population` given as a table of `theta` and `weight`.

        ogive.equate(ogive.link(last_year, this_year).scale, last_year)
    """
    method = one_of(str(method).replace("_", "-"), METHODS, "method of equating")
    if population is not None and method == "true-score":
        raise OgiveError("True scores are equated alike in every population. Use observed-score.")
    new, old = as_scale(form), as_scale(reference)
    if items is None:
        _refuse_bank(new, "form", "items= (--pick)")
    if reference_items is None:
        _refuse_bank(old, "reference", "reference_items= (--reference-pick)")
    x, y = one_form(new, items, group), one_form(old, reference_items, group)
    if (points := max(form.mark_steps[:, -1].sum() for form in (x, y))) > MOST_POINTS:
        raise OgiveError(
            f"A form has {points:,} points, and at most {MOST_POINTS:,} are equated. Name its "
            "items with items= and reference_items= (--pick, --reference-pick)."
        )
    linked = None if equivalent_groups else link_between(new, old)
    if linked and any(finding.code == PASSAGES_IN_SOME for finding in linked.findings):
        # θ means something else with passages, so the two are one metric only without them.
        x, y = x.without_passages(), y.without_passages()
    if method == "true-score":
        found = true_score(x, y)
    else:
        found = observed_score(x, y, *_abilities(x, y, population))
    for each in x, y:
        refuse_theta_against_sum(each, "the sums cannot be equated")
    sums = {
        "sum_score": x.credit + in_marks(x, np.arange(len(found.equated))),
        "equated": y.credit + found.equated * y.mark_unit,
    }
    found = found._replace(of_x=found.of_x * (y.mark_unit / x.mark_unit))
    columns, possible = (
        {**sums, "se": _errors(found, x, y, linked), **found.columns},
        possible_sums(x),
    )
    return pd.DataFrame({name: cells[possible] for name, cells in columns.items()}, copy=False)


def _refuse_bank(scale: Scale, role: str, option: str) -> None:
    """No one ever took all the items that several sittings have brought together."""
    scored = {item.name for item in scale.entries if item.status == SCORED}
    given = {(row.sitting, row.item) for row in scale.provenance.history if row.item in scored}
    sittings = Counter(sitting for sitting, _ in given)
    if len(sittings) > 1 and max(sittings.values()) < len(scored):
        raise OgiveError(
            f"The {role} is a bank of {len(scored):,} items from the sittings "
            f"{listing(sorted(sittings))}, and no form that anyone took. Name the items of its "
            f"form, or give that form's item sheet, with {option}."
        )


def _namesakes(new: Scale, old: Scale) -> dict[str, Item]:
    """By the names of the new items: the old ones that they stand for."""
    earlier = {item.name: item for item in old.entries if item.group is None}
    names = [*dict.fromkeys(new.item_names)]
    matched = zip(names, Names("item", earlier).match(names), strict=True)
    return {name: earlier[other] for name, other in matched if other}


def link_between(new: Scale, old: Scale) -> Link | None:
    """Where the common items were calibrated twice, their link, which must have nothing to do."""
    earlier = _namesakes(new, old)
    twice = any(
        item.values != earlier[item.name].values
        for item in new.entries
        if item.name in earlier and item.group is None
    )
    samples = [set(scale.provenance.samples) for scale in (new, old)]
    apart = twice or new.populations != old.populations
    if all(samples):
        apart = samples[0].isdisjoint(samples[1])
    # A calibration without anchors puts its first group's mean at exactly 0.
    if apart and all(s.populations[0].n and s.populations[0].mean == 0.0 for s in (new, old)):
        raise OgiveError(f"The two Scales were calibrated each on its own metric. {_LINK_FIRST}")
    if not twice:
        return None
    linked = link(old, new)
    (mean, sd), unit_se = new.pooled[1:3], linked.constants["unit_se"].item()
    shift, stretch = linked.scale.pooled.mean - mean, linked.unit - 1.0
    # Wide enough for a link by another method or through fewer anchors.
    limits = np.maximum([0.15 * sd, 0.2], [4 * linked.link_error, 4 * unit_se])
    if (np.abs([shift, stretch]) > limits).any():
        raise OgiveError(
            f"The two Scales are not on one metric: their common items give the unit "
            f"{linked.unit:.2f} and the origin {linked.origin:.2f}. {_LINK_FIRST}"
        )
    return linked


def _abilities(x: Scale, y: Scale, population: Any) -> tuple[Floats, Floats]:
    if population is None:
        grids = [posterior_grid(f, x.group_values, len(f.entries), False) for f in (x, y)]
        low, high = min(grid.low for grid in grids), max(grid.high for grid in grids)
        nodes = np.linspace(low, high, max(grid.size for grid in grids))
        sizes = [group.n or 0.0 for group in x.populations]
        return nodes, np.average(x.node_weights(nodes), 0, sizes if all(sizes) else None)
    source = pd.DataFrame(population) if isinstance(population, Mapping) else population
    columns = {"theta": (), "weight": ("weights", "share")}
    table = standardised(read_table(source), columns, [*columns], "population")[[*columns]]
    nodes, weights = table.apply(pd.to_numeric, errors="coerce").to_numpy(float).T
    if not (np.isfinite(nodes + weights).all() and (weights >= 0).all() and weights.sum() > 0):
        raise OgiveError(
            "Give the population a number theta and a weight of 0 or more in each row."
        )
    return nodes, weights / weights.sum()


def _errors(found: Equivalents, x: Scale, y: Scale, linked: Link | None) -> Floats:
    """By the delta method, with items independent of each other.

    The errors of a common item cancel as far as it counts alike on both forms. If it was
    calibrated twice, the link has passed them on to X's own items, as its own error.
    """
    if not any(item.covariance for item in (*x.entries, *y.entries)):
        return np.full(len(found.equated), np.nan)
    moved = set() if linked is None else {*linked.anchors.query("drifting")["item"]}
    common = {
        name: item
        for name, item in _namesakes(x, y).items()
        if item.name not in moved
        and (linked is not None or item.values == x.entries[x.item_names.index(name)].values)
    }
    both = {item.name for item in common.values()}
    own = [item for item in x.entries if item.name not in common]
    variance = (
        _variance(own, found.of_x, found.nodes)
        + _variance([i for i in y.entries if i.name not in both], found.of_y, found.nodes)
        + _variance([*common.values()], found.of_y - found.of_x, found.nodes)
    )
    if linked is not None and own:
        part = Scale(tuple(own), x.populations)
        rise = np.einsum("ikq,ik->q", curve_slopes(part, found.nodes)[1], part.marks)
        stretch = linked.constants["unit_se"].item() * (found.nodes - x.pooled.mean)
        for error in (linked.link_error, stretch):
            variance += (found.of_x @ (rise * error)) ** 2
    return np.sqrt(variance.clip(min=0.0))


def _variance(items: list[Item], of_sum: Floats, nodes: Floats) -> Floats:
    uncertain, variance = [item for item in items if item.covariance], np.zeros(len(of_sum))
    for family, positions, values in in_batches(uncertain):
        derivatives = family.evaluate(values, nodes)[1]
        marks = Scale(tuple(uncertain[k] for k in positions)).marks
        marks = marks[:, 1:] - marks[:, :1]
        gradients = np.tensordot(np.einsum("ik,ipkq->ipq", marks, derivatives), of_sum.T, 1)
        covariances = np.array([uncertain[k].covariance for k in positions])
        variance += (gradients * (covariances @ gradients)).sum(axis=(0, 1))
    return variance


def true_score(x: Scale, y: Scale) -> Equivalents:
    """Y's expected sum at the ability where X's is the score.

    No ability has an expected sum below chance, or above the upper asymptotes. There the
    conversion runs straight to (0, 0), and to the two perfect scores.
    """
    nodes = x.pooled.mean + x.pooled.sd * STANDARD_NODES
    sums = np.array([form.expected_marks(nodes).sum(axis=0) / form.mark_unit for form in (x, y)])
    falls = np.flatnonzero((np.diff(sums) < -_ROUNDING).any(axis=0))
    if (np.abs(STANDARD_NODES[falls]) < 2).any() or np.ptp(sums, axis=1).min() < _ROUNDING:
        raise OgiveError(
            "The expected sum of a form does not rise with ability, so a true score stands for no "
            "one ability. Correct the items with negative slopes."
        )
    middle = len(nodes) // 2
    first, last = (
        falls[falls < middle].max(initial=-1),
        falls[falls > middle].min(initial=len(nodes)),
    )
    rising = slice(first + 1, last + 1)
    nodes, (on_x, on_y) = nodes[rising], np.maximum.accumulate(sums[:, rising], axis=1)

    most_x, most_y = (form.mark_steps[:, -1].sum() for form in (x, y))
    scores = np.arange(most_x + 1.0)
    knots_x, knots_y = np.r_[0.0, on_x.clip(max=most_x), most_x], np.r_[0.0, on_y, most_y]
    equated = np.r_[0.0, np.interp(scores[1:-1], knots_x, knots_y), most_y]
    above = np.searchsorted(knots_x, scores).clip(1, len(knots_x) - 1)
    slope = np.diff(knots_y)[above - 1] / np.diff(knots_x)[above - 1].clip(min=_ROUNDING)
    # Past an asymptote, a score depends on it less and less.
    reach = np.interp(scores, knots_x, np.r_[0.0, np.ones(len(nodes)), 0.0])
    reach[[0, -1]] = 0.0
    theta = np.interp(scores, on_x, nodes)
    inside = (scores > on_x[0] + 1e-6) & (scores < on_x[-1] - 1e-6)
    columns = {"theta": np.where(inside, theta, np.nan)}
    return Equivalents(equated, theta, np.diag(reach * slope), np.diag(reach), columns)


def observed_score(x: Scale, y: Scale, nodes: Floats, weights: Floats) -> Equivalents:
    """The score on Y with the same percentile rank, in the distributions that the model expects.

    Each score is spread evenly over ± 0.5. For the errors, a change of an item is taken to shift
    the distribution of sums at each ability, and not to reshape it.
    """
    joint_x, joint_y = (mark_likelihoods(f, nodes) * weights for f in (x, y))
    on_x, on_y = joint_x.sum(axis=1), joint_y.sum(axis=1)

    def from_below(own: Floats, other: Floats) -> Floats:
        edges = np.arange(len(other) + 1) - 0.5
        return np.interp(own.cumsum() - own / 2, np.append(0.0, other.cumsum()), edges)

    # Each half is summed from its own end, so that the upper tail is not lost to rounding.
    from_above = len(on_y) - 1 - from_below(on_x[::-1], on_y[::-1])[::-1]
    equated = np.where(on_x.cumsum() < 0.5, from_below(on_x, on_y), from_above)
    nearest = equated.round().astype(int).clip(0, len(on_y) - 1)
    density = on_y[nearest, None] + 1e-300
    return Equivalents(
        equated, nodes, joint_x / density, joint_y[nearest] / density, {"share": on_x}
    )
