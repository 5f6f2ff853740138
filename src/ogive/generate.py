"""Simulated responses from a Scale."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.results import Result
from ogive.common.threads import thread_map
from ogive.data.headers import standardised
from ogive.data.request.options import NONE
from ogive.data.response_file import ResponseFile
from ogive.data.responses import ONE_GROUP, Responses
from ogive.data.tables import read_table
from ogive.design.forms import as_forms, hand_out
from ogive.errors import OgiveError, listing, seed_or_any, whole_number
from ogive.models import ability
from ogive.scale import Group, Scale, as_scale

# Each run of this many answers has its own random stream, so threads do not change the result.
_RUN = 2**17
_CELLS = 256
_UNDECIDED = -1
_STANDARD_NODES = np.linspace(-8.0, 8.0, 3201)


@dataclass(frozen=True, repr=False, eq=False)
class Simulated(Responses, Result):
    """Simulated Responses, which `fit` and `score` take as they are, and the truth behind them."""

    theta: Floats = field(kw_only=True)
    """Each person's true ability."""

    @property
    def abilities(self) -> pd.DataFrame:
        """Each person's true `theta`, after their `group` and `booklet` where there are any."""
        return pd.concat([self.persons, pd.Series(self.theta, name="theta")], axis=1)

    def files(self) -> Mapping[str, Any]:
        sheet = pd.DataFrame(self.items, dtype=object)[["name", "type", "options"]]
        return {
            "responses.csv": ResponseFile(self),
            "items.csv": sheet.rename(columns={"name": "item"}).dropna(axis=1, how="all"),
            "abilities.csv": self.abilities,
        }

    def record(self) -> dict[str, Any]:
        return {"persons": self.n_persons, "answers": len(self.scores), "notes": self.notes}


def simulate(
    scale: Any,
    n: int | Mapping[str, int] | None = None,
    *,
    booklets: Any = None,
    theta: Any = None,
    seed: int | None = None,
) -> Simulated:
    """Draw people from a Scale's groups, and their answers from its items.

    `scale` is a Scale, a fit or a saved Scale. `n` is the number of people, shared between the
    groups as in the calibration, or a number for each group by name. `theta` gives the abilities
    instead: an array, one for each group by name, or a table of `theta` and optionally `group`.
    `booklets` maps names to lists of items, or is a table of `booklet`, `item` and optionally
    `group`, or Responses whose design to copy; people get booklets in turn. Without it everyone
    gets every item. The same `seed` gives the same data.

        data = ogive.simulate(fit, 2000, seed=1)
        data.to_frame(), data.theta
    """
    scale = as_scale(scale)
    if n is None and theta is None:
        raise OgiveError("Say how many people to simulate with n= (--n), or give theta=.")
    rng = np.random.default_rng(seed := seed_or_any(seed))
    if theta is None:
        sizes, order = _group_sizes(scale, n), None
    else:
        theta, sizes, order = _given_abilities(scale, theta, n)
    items = [item._replace(points=None) for item in scale.rules.items]
    design = scale.align(hand_out(items, sizes, as_forms(booklets), order))
    theta = draw_abilities(scale, design, rng) if theta is None else theta
    drawn = by_item_name(redraw(scale, design, rng, theta))
    # Simulated people stand for themselves, whatever weights the calibration had.
    settings = {role: NONE for role in ("weight", "frequency") if role in scale.provenance.reading}
    notes = (f"Simulated with seed {seed}.",)
    return Simulated(**_fields(drawn, remarks=notes, settings=settings), theta=theta)


def _fields(data: Responses, **changes: Any) -> dict[str, Any]:
    return {field.name: getattr(data, field.name) for field in fields(Responses)} | changes


def by_item_name(data: Responses) -> Responses:
    """Answers that are numbered by a Scale's entries, with one column for each item given."""
    given = np.zeros(data.n_items, np.bool_)
    given[data.item_index] = True
    items = {item.name: item for item, used in zip(data.items, given, strict=True) if used}
    positions = {name: position for position, name in enumerate(items)}
    new_index = np.array([positions.get(name, -1) for name in data.item_names])
    return data.recoded(new_index, tuple(items.values()))


def redraw(
    scale: Scale, data: Responses, rng: np.random.Generator, theta: Floats | None = None
) -> Responses:
    """New answers for the same persons, items given, groups and weights.

    `data` is numbered by the Scale's entries, as a Fit's `data` is. Abilities are drawn from the
    groups unless given. A row that stands for several people becomes a row for each.
    """
    if data.frequencies is not None:
        copies = data.frequencies.round().astype(np.int64)
        data, theta = _repeated(data, copies), None if theta is None else theta.repeat(copies)
    if theta is None:
        theta = draw_abilities(scale, data, rng)
    scores = _draw_scores(scale, data, np.asarray(theta, dtype=float), rng)
    return Responses(**_fields(data, scores=scores, choices=None, scoring=None, origin=None))


def draw_abilities(scale: Scale, data: Responses, rng: np.random.Generator) -> Floats:
    """An ability for each person, from the distribution of their group."""
    ungrouped = data.group_index is None
    groups = scale.populations[:1] if ungrouped else [*map(scale.population, data.group_names)]
    standard = rng.standard_normal(data.n_persons)
    for position, group in enumerate(groups):
        if any(group.shape):
            members = data.groups == position
            standard[members] = _standard_quantiles(group, rng.random(members.sum()))
    means, sds = np.array([(group.mean, group.sd) for group in groups], dtype=float).T
    return means[data.groups] + sds[data.groups] * standard


def abilities_in(group: Group, count: int, rng: np.random.Generator) -> Floats:
    """Abilities drawn from one distribution."""
    return group.mean + group.sd * _standard_quantiles(group, rng.random(count))


def _standard_quantiles(group: Group, shares: Floats) -> Floats:
    mass = ability.node_weights(np.array([[0.0, 1.0, *group.shape]]), _STANDARD_NODES)[0]
    return np.interp(shares, mass.cumsum() - mass / 2, _STANDARD_NODES)


def _group_sizes(scale: Scale, n: Any) -> dict[str, int]:
    if isinstance(n, Mapping):
        return {scale.population(name).name: whole_number(n[name], f"n of {name}") for name in n}
    known = all(group.n for group in scale.populations)
    shares = np.cumsum([0.0, *(group.n if known else 1.0 for group in scale.populations)])
    sizes = np.diff((shares / shares[-1] * whole_number(n, "n (--n)")).round())
    return {name: int(size) for name, size in zip(scale.group_names, sizes, strict=True) if size}


def _given_abilities(scale: Scale, source: Any, n: Any) -> tuple[Floats, dict[str, int], Integers]:
    """The abilities, the size of each group, and each person's group."""
    table = _ability_table(source)
    theta = pd.to_numeric(table["theta"], errors="coerce").to_numpy(float, na_value=np.nan)
    if not len(theta) or not np.isfinite(theta).all():
        raise OgiveError("theta is empty or holds gaps or text. Give a number for each person.")
    if "group" in table:
        groups, labels = pd.factorize(table["group"], use_na_sentinel=False)
        names = [scale.population(label).name for label in labels]
    else:
        groups, names = np.zeros(len(theta), int), [_only_group(scale)]
    sizes = dict(zip(names, np.bincount(groups).tolist(), strict=True))
    if n is not None and n not in (sizes, len(theta)):
        raise OgiveError(f"n is {n}, but theta has {len(theta):,} values. Leave n out.")
    return theta, sizes, groups


def _ability_table(source: Any) -> pd.DataFrame:
    if isinstance(source, str | PathLike | pd.DataFrame):
        table, columns = read_table(source, text=["group"]), {"theta": ("ability",), "group": ()}
        return standardised(table, columns, ["theta"], "table of abilities")
    if isinstance(source, Mapping) and source:
        return pd.concat(_ability_table(own).assign(group=name) for name, own in source.items())
    return pd.DataFrame({"theta": np.ravel(source)})


def _only_group(scale: Scale) -> str:
    if len(scale.populations) == 1:
        return scale.group_names[0]
    if scale.varying:
        raise OgiveError(
            f"Some items differ between the groups {listing(scale.group_names)}. "
            "Give theta for each group by name, or as a table with a column group."
        )
    return ONE_GROUP


def _repeated(data: Responses, copies: Integers) -> Responses:
    rows = np.repeat(np.arange(data.n_persons), copies)
    persons = None if data.persons is None else data.persons.iloc[rows].reset_index(drop=True)
    return replace(data.take(rows), frequencies=None, persons=persons)


def _draw_scores(
    scale: Scale, data: Responses, theta: Floats, rng: np.random.Generator
) -> NDArray[np.int8]:
    """Turn a uniform draw for each answer into a score.

    Nearly every draw gives the same score at the tabulated abilities on both sides of the
    person's own. Only the others need the curve at the ability itself.
    """
    scores = np.full(len(data.item_index), _UNDECIDED, np.int8)
    means, sds = scale.group_values[:, :2].T
    nodes = np.linspace((means - 4 * sds).min(), (means + 4 * sds).max(), _CELLS + 1)
    worth_a_table = len(scores) > 2 * _CELLS * len(scale.entries) and not scale.has_passage_effects
    table = scale.probabilities(nodes)[:, :-1].cumsum(axis=1) if worth_a_table else None

    def draw(task: tuple[tuple[int, int], np.random.Generator]) -> None:
        (first, last), stream = task
        starts = data.starts[first : last + 1]
        run, entries = scores[starts[0] : starts[-1]], data.item_index[starts[0] : starts[-1]]
        uniform, offsets = stream.random(len(run)), starts - starts[0]
        if table is not None:
            cells = (theta[first:last] - nodes[0]) / (nodes[1] - nodes[0])
            _bracket(offsets, entries, cells, table, uniform, run)
        left = np.flatnonzero(run == _UNDECIDED)
        owners = first + np.searchsorted(offsets, left, side="right") - 1
        at = theta[owners]
        if scale.has_passage_effects:
            pairs = owners * (len(scale.effects) + 1) + scale.passage_index[entries]
            distinct, which = np.unique(pairs, return_inverse=True)
            at += (
                stream.standard_normal(len(distinct))[which]
                * scale.effect_variances[entries] ** 0.5
            )
        run[left] = exact_scores(scale, entries[left], at, uniform[left])

    edges = [*np.searchsorted(data.starts, np.arange(0, len(scores), _RUN)), data.n_persons]
    thread_map(draw, list(zip(pairwise(edges), rng.spawn(len(edges) - 1), strict=True)))
    return scores


def exact_scores(scale: Scale, entries: Integers, theta: Floats, uniform: Floats) -> Integers:
    """For an item of a passage, `theta` includes the person's effect."""
    scores = np.zeros(len(entries), np.int8)
    for family, positions, values in scale.batches:
        rows = np.full(len(scale.entries), -1)
        rows[positions] = np.arange(len(positions))
        own = np.flatnonzero(rows[entries] >= 0)
        if len(own):
            chances = family.probabilities(values.take(rows[entries[own]], 0), theta[own, None])
            remaining = uniform[own]
            for category in range(family.categories - 1):
                remaining -= chances[:, category, 0]
                scores[own] += remaining >= 0
    return scores


@kernel
def _bracket(
    starts: Integers,
    entries: Integers,
    cells: Floats,
    at_most: Floats,
    uniform: Floats,
    scores: Integers,
) -> None:
    for person in range(len(cells)):
        if 0 <= cells[person] < _CELLS:
            cell = int(cells[person])
            for answer in range(starts[person], starts[person + 1]):
                entry, draw, below, above = entries[answer], uniform[answer], 0, 0
                for category in range(at_most.shape[1]):
                    below += draw >= at_most[entry, category, cell]
                    above += draw >= at_most[entry, category, cell + 1]
                scores[answer] = below if below == above else _UNDECIDED
