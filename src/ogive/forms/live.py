"""`AdaptiveTest`: one person's test, an answer at a time."""

import json
import zlib
from collections.abc import Mapping
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ogive.common.files import FilePath, refuse_to_replace, to_json, write_text
from ogive.common.signatures import spelt_out, with_defaults
from ogive.data.worth import ROUNDING, as_answered
from ogive.errors import OgiveError, listing, seed_or_any
from ogive.forms.pool import pool_for
from ogive.forms.sessions import (
    DEFAULT_RULES,
    STOPS,
    AdaptiveDesign,
    AdaptiveKeywords,
    AdaptiveRules,
    Sessions,
)
from ogive.scale import Scale, as_scale

_FORMAT = "ogive-adaptive-test"
_ONE = np.zeros(1, np.intp)


class AdaptiveTest:
    """Chooses each next item from a Scale, and says when to stop.

    The test ends at `length` items; or, from `min_length` on, when the error of θ is at most `se`,
    or when θ is on one side of `cut` with a probability of `confidence`. With `se` or `cut`,
    `length` is 200 unless given. `aim` is what the items are chosen to measure: "ability", or the
    "share" of all the Scale's points. The latter is the default for a test of fixed length from a
    long benchmark whose calibration found more than ability in the answers.

    `balance` names an attribute whose values keep their shares of the pool, or gives the shares:
    `{"content": {"Number": 0.6, "Algebra": 0.4}}`. `exposure` is the largest share of people who
    should see any one item; `seed` fixes its draws. `item_group` says whose versions of the items
    to use, where they differ. Tests of one Scale object and the same rules share their tables.

        test = ogive.AdaptiveTest(scale, length=30, se=0.3)
        while (item := test.next_item()) is not None:
            test.answer(ask(item))
        test.theta, test.se
    """

    @spelt_out(**DEFAULT_RULES)
    def __init__(
        self,
        scale: Any,
        length: int | None = None,
        *,
        item_group: str | None = None,
        seed: int | None = None,
        **keywords: Unpack[AdaptiveKeywords],
    ) -> None:
        pool = _pool(id(scale := as_scale(scale)), scale, item_group)
        rules = AdaptiveRules.of(pool, length, with_defaults(AdaptiveTest.__init__, keywords))
        self._settings = {"item_group": item_group, "seed": (seed := seed_or_any(seed))}
        self._design = _design(id(pool), pool, rules)
        self._session = Sessions(self._design, 1, np.random.default_rng(seed))
        self._next: int | None = None

    def next_item(self) -> str | None:
        """The item to ask, which stays the same until it is answered; None at the end."""
        if self._next is None and not self._session.stops[0]:
            self._next = int(self._session.choose(_ONE)[0])
        return None if self._next in (None, -1) else self._design.pool.item_names[self._next or 0]

    def answer(self, score: float, item: str | None = None) -> None:
        """Record the score on `next_item()`, or on another `item` that has not been asked."""
        if self.done:
            raise OgiveError(f"The test has ended ({self.stopped}), so it takes no more answers.")
        self._record(self.next_item() if item is None else item, score)

    @property
    def done(self) -> bool:
        return self.next_item() is None

    @property
    def stopped(self) -> str | None:
        """Why it ended: length, precision, decision or no items. None while it goes on."""
        return STOPS[self._session.stops[0]] if self.done else None

    @property
    def theta(self) -> float:
        """The posterior mean, as `score` gives it."""
        return float(self._session.theta[0])

    @property
    def se(self) -> float:
        return float(self._session.se[0])

    @property
    def passed(self) -> bool | None:
        """Whether `theta` reaches the cut; None without one."""
        return None if (cut := self._design.rules.cut) is None else self.theta >= cut

    @property
    def predicted(self) -> float:
        """The share of all the Scale's points that this person would earn."""
        return float(self._session.predictions()["predicted"][0])

    @property
    def interval(self) -> tuple[float, float]:
        """Of 95%, for `predicted`."""
        columns = self._session.predictions()
        return float(columns["lower"][0]), float(columns["upper"][0])

    @property
    def answers(self) -> dict[str, float]:
        """The scores so far, in the order asked."""
        session, pool = self._session, self._design.pool
        steps = zip(session.items[0, : session.n[0]], session.scores[0], strict=False)
        return {
            pool.item_names[k]: float(as_answered(pool.entries[k], pool.marks[k])[score])
            for k, score in steps
        }

    @property
    def state(self) -> dict[str, Any]:
        """Plain data, from which `resume` goes on."""
        rules = self._design.rules._asdict()
        if rules["balance"]:
            rules["balance"] = {rules["balance"][0]: dict(rules["balance"][1])}
        # A list keeps its order in any store of JSON.
        answers = [[*pair] for pair in self.answers.items()]
        state = {"settings": rules | self._settings, "answers": answers}
        return {"format": _FORMAT, "scale": _fingerprint(self._design), **state}

    def save(self, path: FilePath) -> None:
        refuse_to_replace(path, rf'\{{\s*"format": ?"{_FORMAT}"', "a saved adaptive test")
        write_text(path, to_json(self.state))

    @classmethod
    def resume(cls, scale: Any, state: Mapping[str, Any] | FilePath) -> "AdaptiveTest":
        """The test as it stood, from its Scale and its `state` or the file that `save` wrote."""
        scale = as_scale(scale)
        try:
            is_file = not isinstance(state, Mapping)
            saved: Any = (
                json.loads(Path(str(state)).expanduser().read_bytes()) if is_file else state
            )
            test = cls(scale, **saved["settings"])
            # The states of 0.2.0 do not say which Scale was theirs.
            if saved.get("scale") not in (None, _fingerprint(test._design)):
                raise OgiveError(
                    "This test was begun on another Scale, on which its answers mean another "
                    "ability. Resume it on that one, as it was before any update or link."
                )
            for item, score in saved["answers"]:
                test._record(item, score)
        except OgiveError:
            raise
        except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
            raise OgiveError(
                f"Cannot resume from {state!s:.60}: {error}. Give a test's state or its file."
            ) from error
        return test

    def __repr__(self) -> str:
        ending = f", ended by {self.stopped}" if self.done else ""
        estimate = f"theta {self.theta:z.3f}, se {self.se:.3f}"
        return f"AdaptiveTest({self._session.n[0]} answers, {estimate}{ending})"

    def _record(self, item: object, score: Any) -> None:
        names = self._design.names
        position = names.matching(name := names.one(item))[0]
        if position in self._session.items[0]:
            raise OgiveError(f"{name} has been answered already. Ask next_item().")
        marks = as_answered(self._design.pool.entries[position], self._design.pool.marks[position])
        is_number = isinstance(score, Real | np.bool_)
        if not is_number or not (fits := np.abs(marks - float(score)) < ROUNDING).any():
            raise OgiveError(
                f"The score on {name} is {score!r:.40}. Give one of: "
                f"{listing(f'{mark:g}' for mark in np.unique(marks))}."
            )
        self._session.record(_ONE, np.array([position]), np.array([fits.argmax()], np.int8))
        self._next = None


# Equal Scales may differ in their provenance, so each is known by its identity too.
@lru_cache(4)
def _pool(identity: int, scale: Scale, item_group: str | None) -> Scale:
    return pool_for(scale, item_group)


@lru_cache(4)
def _design(identity: int, pool: Scale, rules: AdaptiveRules) -> AdaptiveDesign:
    return AdaptiveDesign(pool, rules)


@lru_cache(4)
def _fingerprint(design: AdaptiveDesign) -> str:
    """Of the items and the prior, in single precision, so that a table of them gives the same."""
    pool = design.pool
    items = sorted(pool.entries, key=lambda item: item.name)
    numbers = [*pool.pooled.values, *(value for item in items for value in item.values)]
    numbers += [item.passage.variance for item in items if item.passage]
    names = repr([(item.name, item.family.name) for item in items])
    return f"{zlib.crc32(names.encode() + (np.array(numbers, '<f4') + 0.0).tobytes()):08x}"
