"""The rules of an adaptive test, and their course for many people at once, or for one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy.special import ndtri

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.jit import kernel
from ogive.common.names import Names
from ogive.errors import OgiveError, listing, one_of, whole_number
from ogive.forms.passages import PoolPassages
from ogive.forms.pool import ItemTable, abilities
from ogive.forms.totals import TotalScore
from ogive.generate import exact_scores
from ogive.scale import Scale
from ogive.scoring.direction import refuse_theta_against_sum
from ogive.scoring.grids import posterior_grid

STOPS = ("", "length", "precision", "decision", "no items")
OPEN, HELD_BACK, CLOSED = 0, 1, 2
"""An item that exposure control holds back is asked only where no other would do."""

_LONGEST_BY_DEFAULT = 200
_ROUNDS, _PERSONS_A_ROUND = 40, 2000

Answers = Callable[[Integers, Integers], Integers]
"""The scores of some persons, each on one item."""


class AdaptiveKeywords(TypedDict, total=False):
    min_length: int
    se: float | None
    cut: float | str | None
    confidence: float
    aim: str | None
    balance: str | Mapping[str, Mapping[str, float]] | None
    exposure: float | None


DEFAULT_RULES = {"min_length": 1, "confidence": 0.95}


class AdaptiveRules(NamedTuple):
    """The keywords of `AdaptiveTest`, checked, as plain data."""

    length: int
    min_length: int
    se: float | None
    cut: float | None
    confidence: float
    aim: str
    balance: tuple[str, tuple[tuple[str, float], ...]] | None
    exposure: float | None

    @classmethod
    def of(cls, pool: Scale, length: int | None, asked: AdaptiveKeywords) -> "AdaptiveRules":
        se, cut, aim = asked["se"], asked["cut"], asked["aim"]
        balance, exposure = asked["balance"], asked["exposure"]
        size, known = len(pool.entries), pool.provenance.long_test
        if length is None and se is None and cut is None:
            raise OgiveError(
                "Say when the test ends: length= (--length), se= (--se) or cut= (--cut)."
            )
        length = whole_number(
            min(size, _LONGEST_BY_DEFAULT) if length is None else length, "length"
        )
        if length > size:
            raise OgiveError(
                f"length is {length:,}, but the pool has {size:,} items. Ask for fewer."
            )
        if (min_length := whole_number(asked["min_length"], "min_length")) > length:
            raise OgiveError(f"min_length is {min_length}, above the length of {length}. Lower it.")
        if aim is None:
            is_plain = se is None and cut is None and exposure is None
            aim = "share" if is_plain and known and any(known.loadings.values()) else "ability"
        aim = one_of(aim, ("ability", "share"), "aim")
        if exposure is not None:
            exposure = _between(exposure, "exposure", length / size, 1 + 1e-9)
            if aim == "share":
                raise OgiveError("Exposure is controlled only under aim='ability'. Leave out aim.")
        if cut is not None and len(cuts := abilities(pool, cut, "cut")) != 1:
            raise OgiveError(f"cut is {cut!r:.60}. Give one ability, or the name of one level.")
        if cut is not None:
            refuse_theta_against_sum(pool, "no one can be passed or failed")
        return cls(
            length,
            min_length,
            None if se is None else _between(se, "se", 0, np.inf),
            None if cut is None else float(cuts[0]),
            _between(asked["confidence"], "confidence", 0.5, 1),
            aim,
            None if balance is None else _balance(pool, balance),
            exposure,
        )


@dataclass(frozen=True, eq=False)
class AdaptiveDesign:
    """A pool under some rules, tabulated once for all who take the test."""

    pool: Scale
    rules: AdaptiveRules

    @cached_property
    def totals(self) -> TotalScore:
        return TotalScore(self.pool)

    @cached_property
    def names(self) -> Names:
        return Names("item", self.pool.item_names)

    @cached_property
    def is_leaked(self) -> Mask:
        """These stay in the pool, so that a test that has asked one can go on."""
        return np.isin(self.pool.item_names, self.pool.leaked)

    @cached_property
    def nodes(self) -> Floats:
        priors = np.array([self.pool.pooled.values])
        return posterior_grid(self.pool, priors, self.rules.length, interpolate=False).nodes

    @cached_property
    def prior(self) -> Floats:
        return self.pool.pooled.node_weights(self.nodes)

    @cached_property
    def probabilities(self) -> Floats:
        return self.pool.probabilities(self.nodes)

    @cached_property
    def passages(self) -> PoolPassages | None:
        return PoolPassages(self.pool, self.nodes) if self.pool.effects else None

    @cached_property
    def rankings(self) -> Integers:
        """For each ability of `totals`, the items from the most informative."""
        information = self.totals.information
        information = self.passages.evened(information) if self.passages else information
        return np.argsort(-information.round(12), axis=1, kind="stable")

    @cached_property
    def content(self) -> tuple[Integers, Floats]:
        """Each item's content, and each content's share of a test."""
        if self.rules.balance is None:
            return np.zeros(len(self.pool.entries), np.intp), np.ones(1)
        attribute, shares = self.rules.balance
        places = {value: k for k, (value, _) in enumerate(shares)}
        of_item = [places[value] for value in ItemTable(self.pool).labels(attribute)]
        return np.array(of_item, np.intp), np.array([share for _, share in shares])

    @cached_property
    def eligibility(self) -> Floats:
        """The chance that each item is open to a person, so that few enough people see it.

        It is found by simulation, as Sympson and Hetter (1985) find theirs, but drawn once for
        the whole test (van der Linden and Veldkamp, 2004).
        """
        limit, rng = self.rules.exposure or 1.0, np.random.default_rng(0)
        logs = np.zeros(len(self.pool.entries))
        for done in range(_ROUNDS):
            theta = rng.choice(self.nodes, _PERSONS_A_ROUND, p=self.prior)
            sessions = Sessions(self, len(theta), rng, np.exp(logs))
            sessions.run(simulated_answers(self.pool, theta, rng))
            # Later steps shrink, which averages out the chance in each round.
            step = 1 / max(1, (done - _ROUNDS / 2) / 2)
            logs = (logs + step * np.log(limit / (sessions.uses() / len(theta) + 1e-9))).clip(
                -20, 0
            )
        return np.exp(logs)


def simulated_answers(pool: Scale, theta: Floats, rng: np.random.Generator) -> Answers:
    effects = rng.standard_normal((len(theta), len(pool.effects))) if pool.effects else None

    def answers(persons: Integers, items: Integers) -> Integers:
        at = theta[persons]
        if effects is not None:
            at += effects[persons, pool.passage_index[items]] * pool.effect_variances[items] ** 0.5
        return exact_scores(pool, items, at, rng.random(len(items)))

    return answers


class Sessions:
    """Where each of some people stands in their test."""

    def __init__(
        self, design: AdaptiveDesign, count: int, rng: np.random.Generator, eligibility: Any = None
    ) -> None:
        self.design, (content, shares) = design, design.content
        self.items = np.full((count, design.rules.length), -1, np.intp)
        self.scores, self.n = np.zeros(self.items.shape, np.int8), np.zeros(count, np.intp)
        self.stops = np.zeros(count, np.int8)
        """Positions in STOPS."""
        self.states = np.zeros((count, len(content)), np.int8)
        if design.rules.exposure is not None:
            chances = design.eligibility if eligibility is None else eligibility
            limited = np.flatnonzero(chances < 1)
            self.states[:, limited] = HELD_BACK * (
                rng.random((count, len(limited))) > chances[limited]
            )
            if design.passages:
                self.states = self.states.take(design.passages.first_entries, axis=1)
        self.states[:, (shares[content] == 0) | design.is_leaked] = CLOSED
        group = design.pool.pooled
        self.theta, self.se = np.full(count, group.mean, float), np.full(count, group.sd, float)
        self._posteriors = np.tile(design.prior, (count, 1))
        self._counts = np.zeros((count, len(shares)))

    def choose(self, persons: Integers) -> Integers:
        """The next item of each; −1 where none is left, which ends their test."""
        design, rows = self.design, self.design.totals.nearest(self.theta[persons])
        states, owners = self.states, persons
        if design.passages:
            left, owners = design.rules.length - self.n[persons], np.arange(len(persons))
            allowed = design.passages.allowed(states[persons] != CLOSED, self._last(persons), left)
            states = np.where(allowed, states[persons], np.int8(CLOSED))
        if design.rules.aim == "ability":
            rankings = design.rankings
        else:
            asked = persons, slice(self.n[persons].max(initial=0))
            gains = design.totals.gains(self.theta[persons], self.items[asked], self.scores[asked])
            gains[states[owners] == CLOSED] = -1
            rankings = _best_of_each(gains, design.content[0])
            rows = np.arange(len(persons))
        (content, shares), chosen = design.content, np.empty(len(persons), np.intp)
        behind = shares * (self.n[persons, None] + 1) - self._counts[persons]
        _choose(owners, rankings, rows, states, content, behind, chosen)
        self.stops[persons[chosen < 0]] = STOPS.index("no items")
        return chosen

    def record(self, persons: Integers, items: Integers, scores: Integers) -> None:
        design, rules, places = self.design, self.design.rules, self.n[persons]
        self.items[persons, places], self.scores[persons, places] = items, scores
        self.states[persons, items] = CLOSED
        self._counts[persons, design.content[0][items]] += 1
        self.n[persons] = n = places + 1
        theta, se = moments = np.empty((2, len(persons)))
        answers = items * design.probabilities.shape[1] + scores
        curves = design.probabilities.reshape(-1, len(design.nodes))
        if design.passages:
            curves, answers = curves[answers], np.arange(len(persons))
            design.passages.condition(curves, self.items[persons], self.scores[persons], places)
        _update(persons, answers, curves, design.nodes, self._posteriors, moments)
        self.theta[persons], self.se[persons] = theta, se
        stops, may_stop = (n >= rules.length) * STOPS.index("length"), n >= rules.min_length
        if design.passages:
            may_stop &= ~design.passages.rest_of(self.states[persons] != CLOSED, items).any(axis=1)
        if rules.se is not None:
            stops[may_stop & (se <= rules.se)] = STOPS.index("precision")
        if rules.cut is not None:
            is_clear = np.abs(theta - rules.cut) >= ndtri(rules.confidence) * se
            stops[may_stop & is_clear] = STOPS.index("decision")
        self.stops[persons] = stops

    def run(self, answers: Answers) -> None:
        """Take every test to its end."""
        while len(persons := np.flatnonzero(self.stops == 0)):
            items = self.choose(persons)
            persons, items = persons[items >= 0], items[items >= 0]
            self.record(persons, items, answers(persons, items))

    def _last(self, persons: Integers) -> Integers:
        """The item that each answered last; −1 before the first."""
        return self.items[persons, self.n[persons] - 1]

    def uses(self) -> Integers:
        """How many people saw each item."""
        return np.bincount(self.items[self.items >= 0], minlength=self.states.shape[1])

    def predictions(self) -> dict[str, Any]:
        longest = self.n.max()
        answers = self.items[:, :longest], self.scores[:, :longest]
        return self.design.totals.predict(self.theta, self.se, *answers)


def _best_of_each(gains: Floats, content: Integers) -> Integers:
    """Persons × contents: the best item of each, the highest gain first. It spares a full sort."""
    by_content = (np.where(content == k, gains, -1) for k in range(content.max() + 1))
    best = np.column_stack([own.argmax(axis=1) for own in by_content])
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(gains, best, 1), axis=1), 1)


def _between(value: Any, what: str, low: float, high: float) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not low < float(value) < high:
        limit = f" and below {high:.3g}" if high < np.inf else ""
        raise OgiveError(f"{what} is {value!r:.60}. Give a number above {low:.3g}{limit}.")
    return float(value)


def _balance(pool: Scale, balance: Any) -> tuple[str, tuple[tuple[str, float], ...]]:
    asked = {balance: None} if isinstance(balance, str) else balance
    if not isinstance(asked, Mapping) or len(asked) != 1:
        raise OgiveError(
            f"balance is {balance!r:.60}. Name one attribute, with or without its shares: "
            "'content', or {'content': {'Number': 0.6, 'Algebra': 0.4}}."
        )
    ((attribute, given),) = asked.items()
    labels = ItemTable(pool).labels(attribute)
    if lacking := [name for name, label in zip(pool.item_names, labels, strict=True) if not label]:
        raise OgiveError(
            f"{listing(lacking)} have no {attribute}. Give them one, or leave them out."
        )
    values, counts = (each.tolist() for each in np.unique(labels, return_counts=True))
    shares = dict(zip(values, counts, strict=True))
    if given is not None:
        if not isinstance(given, Mapping):
            raise OgiveError(
                f"The shares of {attribute} are {given!r:.60}. Give one for each value."
            )
        names = Names(str(attribute), values)
        shares = {
            names.one(k): _between(given[k], f"The share of {k}", -1e-300, np.inf) for k in given
        }
        if (unnamed := [value for value in values if value not in shares]) or not any(
            shares.values()
        ):
            raise OgiveError(
                f"balance gives no share to {listing(unnamed or values)}. Give each {attribute} "
                "one; 0 leaves it out."
            )
    return str(attribute), tuple((value, shares[value] / sum(shares.values())) for value in values)


@kernel
def _choose(
    persons: Integers,
    rankings: Integers,
    rows: Integers,
    states: Integers,
    content: Integers,
    behind: Floats,
    chosen: Integers,
) -> None:
    """The best item of the content that lags furthest behind its share, an open one if possible."""
    for k in range(len(persons)):
        furthest, best, chosen[k] = -np.inf, -np.inf, -1
        for lag in behind[k]:
            furthest = max(furthest, lag)
        for item in rankings[rows[k]]:
            state = states[persons[k], item]
            claim = behind[k, content[item]] - 1e-6 * state
            if state != CLOSED and claim > best + 1e-9:
                best, chosen[k] = claim, item
                if best > furthest - 1e-9:
                    break


@kernel
def _update(
    persons: Integers,
    answers: Integers,
    curves: Floats,
    nodes: Floats,
    posteriors: Floats,
    moments: Floats,
) -> None:
    centre = nodes[len(nodes) // 2]
    for k in range(len(persons)):
        posterior, curve = posteriors[persons[k]], curves[answers[k]]
        mass = first = second = 0.0
        for node in range(len(nodes)):
            # The floor keeps the tails out of slow subnormal arithmetic.
            posterior[node] = weight = posterior[node] * curve[node] + 1e-280
            mass += weight
            first += weight * (nodes[node] - centre)
            second += weight * (nodes[node] - centre) ** 2
        for node in range(len(nodes)):
            posterior[node] /= mass
        moments[0, k] = centre + first / mass
        moments[1, k] = np.sqrt(max(second / mass - (first / mass) ** 2, 1e-18))
