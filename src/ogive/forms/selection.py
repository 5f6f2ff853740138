"""Choosing items under requirements, by mixed-integer programs (van der Linden, 2005) in HiGHS."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog, milp

from ogive.common.arrays import Floats, Integers, Mask
from ogive.errors import OgiveError
from ogive.forms.blueprint import Requirement

_INFEASIBLE = 2
_TOLERANCE = 1e-6
# Up to this many choices the search first tries to prove the optimum, in so many nodes.
_SMALL, _NODES_FOR_A_PROOF = 500, 200_000
_NODES_FOR_A_FORM, _TURNS = 200, 2
_BEYOND_THE_RELAXATION = 80
_SECONDS_FOR_A_SMALLER_CONFLICT = 5.0


class Aim(NamedTuple):
    """To maximise the least of rows · x + offsets, over the rows and the forms."""

    rows: Floats
    offsets: Floats

    def value(self, chosen: Mask) -> float:
        return float((chosen @ self.rows.T + self.offsets).min())


class Program:
    """The search for some forms, within a time."""

    def __init__(self, requirements: Sequence[Requirement], forms: int, seconds: float) -> None:
        self.requirements, self.forms = requirements, forms
        self.size, self.deadline = requirements[0].rows.shape[1], time.monotonic() + seconds
        self._every = np.arange(self.size)

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def best(self, aim: Aim, gap: float) -> tuple[Mask, float]:
        """Forms × items within `gap` of the optimum, or the best in time; and a bound on any."""
        bound = self._core(self.requirements, aim, self.forms)[1]
        if bound == -np.inf:
            raise _out_of_time() if self.is_out_of_time else self._conflict()
        found: list[Mask] = []

        def is_near(within: float) -> bool:
            return bool(found) and bound - max(map(aim.value, found)) <= within * abs(bound) + 1e-9

        def all_at_once(**options: Any) -> float:
            result, chosen = self._solve(self.requirements, (1,) * self.forms, aim, **options)
            if result.status == _INFEASIBLE:
                raise self._conflict()
            found.extend([] if chosen is None else [chosen])
            return bound if result.mip_dual_bound is None else min(bound, -result.mip_dual_bound)

        if (choices := self.forms * self.size) <= _SMALL:
            bound = all_at_once(mip_rel_gap=0.0, node_limit=_NODES_FOR_A_PROOF // choices)
        for turn in range(_TURNS * self.forms):
            if is_near(gap) or self.is_out_of_time or (turn and not found):
                break
            # At first every form is made. Later the worst is made again, with one other or alone.
            kept = np.zeros((0, self.size), bool)
            if turn:
                best = max(found, key=aim.value)
                worst = np.argmin([aim.value(form) for form in best])
                kept = np.delete(best, [worst, (worst + turn - 1) % self.forms], axis=0)
            found += self._completed(kept, aim, gap / (4 + turn))
        if not is_near(gap):
            bound = all_at_once(mip_rel_gap=gap)
        if not found:
            raise _out_of_time()
        return max(found, key=aim.value), bound

    def in_turn(self, gains: Callable[[Integers], Floats]) -> Mask:
        """Forms that grow by the item worth most, given those that they have.

        Each item comes from a whole form that meets the requirements, its shadow test.
        """
        sizes, kept = (1,) * self.forms, np.zeros((self.forms, self.size), bool)
        result, shadow = self._solve(
            self.requirements, sizes, np.ones(kept.shape), mip_rel_gap=0.01
        )
        if shadow is None:
            raise self._conflict() if result.status == _INFEASIBLE else _out_of_time()
        while (shadow & ~kept).any():
            for form in np.flatnonzero((shadow & ~kept).any(axis=1)):
                worth = np.where(kept[form], 0.0, gains(np.flatnonzero(kept[form])) + 1e-30)
                # The solver is needed only where the best items do not meet the requirements.
                left, trial = (shadow & ~kept)[form].sum(), shadow.copy()
                is_free = ~np.delete(shadow, form, axis=0).any(axis=0) | shadow[form]
                trial[form] = kept[form]
                trial[form, np.argsort(-worth * is_free, kind="stable")[:left]] = True
                if all(is_met(own, trial) for own in self.requirements):
                    shadow = trial
                elif not self.is_out_of_time:
                    # The few best count most: the next step changes the worth of the rest.
                    costs = np.zeros(kept.shape)
                    costs[form] = (worth / worth.max()) ** 4 + 1e-4
                    better = self._solve(
                        self.requirements, sizes, costs, kept=kept, mip_rel_gap=0.1, node_limit=1
                    )[1]
                    shadow = shadow if better is None else better
                if (left_over := (shadow & ~kept)[form]).any():
                    kept[form, np.argmax(worth * left_over)] = True
        return kept

    def _completed(self, chosen: Mask, aim: Aim, gap: float) -> list[Mask]:
        """These forms and the others, or nothing where that fails.

        Forms are made one at a time, each beside a fractional mean of those still to come, which
        keeps it from taking the best items. A search over all at once is lost in their symmetry.
        """
        while left := self.forms - len(chosen):
            apart = (
                own._replace(rows=own.rows.multiply(form).tocsr(), between_forms=False)
                for own in self.requirements
                for form in chosen
                if own.between_forms
            )
            requirements, sizes = [*self.requirements, *apart], (1, left - 1)[: min(left, 2)]
            for items in (self._core(requirements, aim, left)[0], self._every):
                limits = {"mip_rel_gap": gap, "node_limit": _NODES_FOR_A_FORM}
                limits["time_limit"] = self._seconds_left() / (left + 1)
                form = self._solve(requirements, sizes, aim, items, None, True, **limits)[1]
                if form is not None:
                    break
            if form is None:
                return []
            chosen = np.vstack([chosen, form[:1]])
        return [chosen]

    def _core(self, requirements: Sequence[Requirement], aim: Aim, forms: int) -> tuple[Any, float]:
        """The items that the linear relaxation takes or nearly takes, and its bound."""
        matrix, least, most = _constraints(requirements, (forms,), aim, self._every)
        has_least, has_most, count = np.isfinite(least), np.isfinite(most), matrix.shape[1]
        relaxed = linprog(
            np.append(np.zeros(count - 1), -1.0),
            sparse.vstack([-matrix[has_least], matrix[has_most]]),
            np.append(-least[has_least], most[has_most]),
            bounds=[*[(0, 1)] * (count - 1), (None, None)],
            options={"time_limit": self._seconds_left()},
        )
        if not relaxed.success:
            return self._every, -np.inf
        used = relaxed.x[: self.size] > _TOLERANCE
        order = np.argsort(
            np.where(used, -1.0, relaxed.lower.marginals[: self.size]), kind="stable"
        )
        return np.sort(order[: used.sum() + _BEYOND_THE_RELAXATION]), -relaxed.fun

    def _solve(
        self,
        requirements: Sequence[Requirement],
        sizes: tuple[int, ...],
        aim: Aim | Floats | None,
        items: Integers | None = None,
        kept: Mask | None = None,
        has_mean: bool = False,
        **options: Any,
    ) -> tuple[Any, Mask | None]:
        """`sizes` is as in `_constraints`; with `has_mean`, all but the first are fractional.

        An array in place of an Aim gives each x its worth.
        """
        items = self._every if items is None else items
        matrix, least, most = _constraints(requirements, sizes, aim, items)
        choices, (costs, lower, whole) = len(sizes) * len(items), np.zeros((3, matrix.shape[1]))
        upper, whole[:choices] = np.ones(len(costs)), 1
        if has_mean:
            whole[len(items) :] = 0
        if isinstance(aim, Aim):
            costs[-1], lower[-1], upper[-1] = -1.0, -np.inf, np.inf
        elif aim is not None:
            costs[:choices] = -aim.ravel()
        if kept is not None:
            lower[:choices] = kept.ravel()
        # On rows as long as a large pool, HiGHS's presolve takes longer than its search.
        options = {"time_limit": self._seconds_left(), "presolve": len(items) <= _SMALL} | options
        constraints = matrix, least, most
        result = milp(
            costs,
            integrality=whole,
            bounds=(lower, upper),
            constraints=constraints,
            options=options,
        )
        if result.x is None:
            return result, None
        chosen = np.zeros((len(sizes), self.size), bool)
        chosen[:, items] = result.x[:choices].reshape(len(sizes), -1) > 0.5
        return result, chosen

    def _conflict(self) -> OgiveError:
        """Names requirements that cannot all hold, though any fewer of them can."""
        satisfiable: list[set[int]] = []

        def conflicts(numbers: Sequence[int]) -> bool:
            if not numbers or any(known.issuperset(numbers) for known in satisfiable):
                return False
            some = [self.requirements[k] for k in numbers]
            result, chosen = self._solve(some, (1,) * self.forms, None)
            if chosen is not None:
                satisfiable.append({k for k in every if is_met(self.requirements[k], chosen)})
            return bool(result.status == _INFEASIBLE)

        needed = every = [*range(len(self.requirements))]
        size = len(every)
        while size := size // 2 if size < 2 else (size + 1) // 2:
            for part in [needed[k : k + size] for k in range(0, len(needed), size)][::-1]:
                if conflicts(rest := [k for k in needed if k not in part]):
                    needed = rest
        # Elsewhere in the blueprint there may be a conflict of fewer.
        self.deadline = min(self.deadline, time.monotonic() + _SECONDS_FOR_A_SMALLER_CONFLICT)
        for numbers in (own for size in range(1, len(needed)) for own in combinations(every, size)):
            if self.is_out_of_time:
                break
            if conflicts(numbers):
                needed = [*numbers]
                break
        names = "; ".join(str(self.requirements[k]) for k in needed)
        forms = f"in {self.forms} forms " if self.forms > 1 else ""
        return ImpossibleBlueprint(
            f"The {self.size:,} items of the pool cannot meet this {forms}at once: {names}. "
            "Loosen one of these, or add items.",
            tuple(self.requirements[k].name for k in needed),
        )

    def _seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 1e-3)


class ImpossibleBlueprint(OgiveError):
    """`conflict` names the constraints that cannot hold together."""

    def __init__(self, message: str, conflict: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.conflict = conflict


def _constraints(
    requirements: Sequence[Requirement], sizes: tuple[int, ...], aim: Any, items: Integers
) -> tuple[Any, Floats, Floats]:
    """The matrix and its bounds. Its columns are x, then what overlap needs, then the aim's value.

    There is an x for each of `items` in each set of forms, which have `sizes`. For a set of
    several forms it is the share of them that have the item.
    """
    each, forms, cells, bounds = sparse.eye_array(len(sizes)), sum(sizes), [], []

    def add(
        x: Any, least: Any, most: Any, pairs: Any = None, uses: Any = None, value: int = 0
    ) -> None:
        cells.append([x, pairs, uses, sparse.csr_array(np.full((x.shape[0], 1), value))])
        bounds.append([np.broadcast_to(end, x.shape[0]) for end in (least, most)])

    if within := [own for own in requirements if not own.between_forms]:
        rows = sparse.vstack([own.rows for own in within], format="csr")[:, items]
        ends = np.repeat([own[2:4] for own in within], [own.rows.shape[0] for own in within], 0)
        add(sparse.kron(each, rows, "csr"), *np.tile(ends.T, len(sizes)))
    for own in requirements:
        if not own.between_forms or forms == 1:
            continue
        counted = sparse.eye_array(len(items), format="csr")[own.rows[:, items].indices]
        count, uses = counted.shape[0], sparse.kron(np.array([sizes]), counted, "csr")
        if own.most == 0:
            add(uses, -np.inf, 1)
            continue
        # An item in u forms is shared by u(u − 1)/2 pairs, which is at least ku − k(k + 1)/2.
        every_pair, nothing = math.comb(forms, 2), sparse.csr_array((1, uses.shape[1]))
        for k in range(1, forms):
            add(k * uses, -np.inf, k * (k + 1) / 2, uses=-every_pair * sparse.eye_array(count))
        add(nothing, -np.inf, own.most, uses=sparse.csr_array(np.ones((1, count))))
        if len(sizes) > 1 and forms > 2:
            # For each pair and each item, a variable that is 1 if both have it.
            pairs = np.eye(len(sizes))[[*combinations(range(len(sizes)), 2)], :].sum(axis=1)
            both = sparse.kron(pairs, counted, "csr")
            add(both, -np.inf, 1, pairs=-sparse.eye_array(both.shape[0]))
            sums = sparse.kron(np.eye(len(pairs)), sparse.csr_array(np.ones((1, count))), "csr")
            add(sparse.vstack([nothing] * len(pairs)), -np.inf, own.most, pairs=sums)
    if isinstance(aim, Aim):
        rows = sparse.kron(each, sparse.csr_array(aim.rows[:, items]), "csr")
        add(rows, -np.tile(aim.offsets, len(sizes)), np.inf, value=-1)
    return sparse.block_array(cells, format="csr"), *np.hstack(bounds)


def values_of(requirement: Requirement, chosen: Mask) -> Floats:
    """What it comes to in each form. Of several rows, or other forms, the largest counts."""
    if requirement.between_forms:
        shared = (chosen * requirement.rows.toarray()) @ chosen.T
        return (shared * (1 - np.eye(len(chosen)))).max(axis=1)
    sums = requirement.rows @ chosen.T.astype(float)
    return sums[0] if len(sums) == 1 else np.abs(sums).max(axis=0)


def is_met(requirement: Requirement, chosen: Mask) -> bool:
    values = values_of(requirement, chosen)
    return max(requirement.least - values.min(), values.max() - requirement.most) <= _TOLERANCE


def _out_of_time() -> OgiveError:
    return OgiveError(
        "No forms that meet the blueprint were found in time. Allow more seconds= (--seconds), or "
        "loosen exact sums to ranges."
    )
