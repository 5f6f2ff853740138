"""The verb `assemble`: forms that meet a blueprint."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Mask
from ogive.common.display import Section
from ogive.common.files import paths_among, read_toml
from ogive.common.findings import Finding, gravest_first
from ogive.common.names import Names, as_list
from ogive.common.results import ResultWithFindings, stacked
from ogive.design.forms import one_form
from ogive.errors import OgiveError, listing, one_of, whole_number
from ogive.exams.grading import cut_table
from ogive.exams.rules import SUM_SCORE, GivenForm, Rule
from ogive.forms.blueprint import Blueprint, Requirement, pool_under
from ogive.forms.pool import abilities, mean_information
from ogive.forms.prediction import predict_form
from ogive.forms.selection import Aim, Program, values_of
from ogive.forms.totals import TotalScore
from ogive.scale import Scale, as_scale, is_scale
from ogive.scale.leaks import leak_findings
from ogive.scoring.sum_scores import in_marks

_MOST_CHOICES = 2_000_000
_POINTS_IN_A_RANGE = 9
_AIMS = {
    "information": "the most information at the weakest of the abilities below",
    "target": "closeness to the target, as 1 − the largest difference over the curve's peak",
    "reference": "closeness to the reference, as 1 − the largest relative difference",
}
_LIKENESS = ("parallel", "not-parallel")
# Forms are parallel within half a point, which rounding hides, and a tenth of the standard error.
_PARALLEL_POINTS, _PARALLEL_ERRORS = 0.5, 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Assembly(ResultWithFindings):
    items: pd.DataFrame
    """form, column, item, and the items' attributes: the item sheet for a scanner's file."""
    constraints: pd.DataFrame
    """form, constraint, least, most, value."""
    forms: pd.DataFrame
    """form, items, points, and the mean, sd, reliability and alpha that `predict_form` expects."""
    information: pd.DataFrame
    """form, theta, information, se, expected_score, and any targets."""
    cuts: pd.DataFrame | None
    """Each form's raw cuts, where the Scale has cuts."""
    aim: str
    value: float
    """What the aim came to. The aim "share" has neither this nor a bound."""
    bound: float
    """No forms that meet the blueprint have a higher `value`."""
    scale: Scale
    """The pool that the items were chosen from."""
    findings: tuple[Finding, ...] = ()
    read_from: tuple[Path, ...] = ()

    @property
    def gap(self) -> float:
        """How far `value` may be from the optimum, as a share of the bound."""
        return _gap(self.value, self.bound)

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(f for f in self.findings if f.code not in _LIKENESS)
        yield from self.verdicts()
        yield from self.overview()
        for form, names in self.items.groupby("form")["item"]:
            yield f"Form {form}: {', '.join(names)}"

    def verdicts(self) -> Iterator[str]:
        """Whether the constraints are met and the forms parallel, and what the aim came to."""
        limits = self.constraints
        met = limits["value"].between(limits["least"] - 1e-6, limits["most"] + 1e-6)
        unmet = listing(limits["constraint"][~met].unique())
        yield "Every constraint is met." if met.all() else f"These are not met: {unmet}."
        yield from (str(finding) for finding in self.findings if finding.code in _LIKENESS)
        if self.aim == "share":
            yield "The items were chosen one by one, to predict the share of all the pool's points."
        else:
            reached = f"{self.value:.3f}, within {self.gap:.2%} of the best possible"
            yield f"The aim is {_AIMS[self.aim]}. It came to {reached}."

    def overview(self) -> Iterable[Section]:
        """The tables of the forms."""
        yield "Forms", self.forms
        yield "Information", self.information
        if self.cuts is not None:
            yield "Raw cuts, with the errors of grading by the sum", self.cuts
        by_form = self.constraints["value"].to_numpy().reshape(len(self.forms), -1)
        table = self.constraints[["constraint", "least", "most"]].head(by_form.shape[1])
        table = table.assign(**{f"form {k}": row for k, row in enumerate(by_form, start=1)})
        yield "Constraints", table.replace([-np.inf, np.inf], np.nan).convert_dtypes()

    def files(self) -> Mapping[str, Any]:
        figures = {name: getattr(self, name) for name in ("aim", "value", "bound", "gap")}
        return {
            "forms.csv": self.items,
            "constraints.csv": self.constraints,
            "form_statistics.csv": self.forms,
            "form_information.csv": self.information,
            **({} if self.cuts is None else {"form_cuts.csv": self.cuts}),
            "assembly.json": {**figures, "notes": self.notes},
        }


def assemble(
    model: Any,
    length: int | tuple[int, int],
    *,
    forms: int = 1,
    blueprint: Any = None,
    at: Any = None,
    over: Sequence[float | str] | None = None,
    target: Any = None,
    reference: Any = None,
    aim: str | None = None,
    items: Any = None,
    group: str | None = None,
    gap: float = 0.01,
    seconds: float = 60.0,
) -> Assembly:
    """Choose `forms` forms of `length` items from a Scale's scored items, or from those in `items`.

    Items that may have leaked are left out, unless the blueprint requires them.

    By default the least information at the abilities `at`, or `over` a range, is maximised. `at`
    may name levels; without it, it is the Scale's cuts, or else the mean and an SD either side.
    Other aims are a `target` information for each of `at`; likeness to a `reference` form (names, a
    table or a Scale) in information and expected score; and `aim="share"`, to predict the share of
    the whole pool's points. The search ends within `gap` of the optimum, or after `seconds`.

    The `blueprint` is a mapping or a TOML file. Each bound is a number or (least, most):

        "content": {"Number": (8, 10)}              items with a value of an attribute
        "time": (None, 60), "points": 30            sums
        "points": {"content": {"Number": 12}}       sums by a value
        "together": "passage"                       sets kept whole; {"passage": 3} for 3 sets
        "enemies": [["A1", "A2"]]                   at most one of each list, or of an attribute
        "required": ["A3"], "barred": ["B*"]        a required item may be one that was pretested
        "overlap": 5                                the most that two forms share; by default 0
        "anchors": {"form": last, "count": 10}      items of the last form

        ogive.assemble(bank, 24, at=[-1, 1], blueprint={"content": {"Number": (8, 10)}}).items
    """
    scale, forms = as_scale(model), whole_number(forms, "forms")
    scale = scale if group is None else scale.select(group=group)
    sources = [model, items, reference, blueprint]
    if isinstance(blueprint, str | PathLike):
        blueprint = _read_blueprint(blueprint)
    pool = pool_under(blueprint, scale, items)
    for end in as_list(length):
        whole_number(end, "length")
    if not (isinstance(gap, Real) and 0 <= gap < 1 and isinstance(seconds, Real) and seconds > 0):
        raise OgiveError(f"gap is {gap} and seconds is {seconds}. Give 0 ≤ gap < 1, seconds > 0.")
    if forms**2 * len(pool.entries) > _MOST_CHOICES:
        raise OgiveError(f"{forms:,} forms are too many for one search. Assemble a few at a time.")
    if isinstance(blueprint, Mapping) and isinstance(blueprint.get("anchors"), Mapping):
        sources.append(blueprint["anchors"].get("form"))
    if isinstance(target, Mapping) and at is None:
        at, target = [*target], [*target.values()]
    aim = _aim_named(aim, at=at, over=over, target=target, reference=reference)
    if reference is not None:
        reference = _reference(scale, reference, group)
    theta = _abilities(pool, at, over, is_curve=aim in ("reference", "share"))
    reader = Blueprint(scale, pool, None if reference is None else reference.item_names)
    requirements = reader.requirements({} if blueprint is None else blueprint, length, forms)
    program, curves = Program(requirements, forms, seconds), item_curves(pool, theta)
    targets, findings = _targets(theta, target, reference), []
    if left_out := set(scale.leaked) - set(pool.item_names):
        findings += leak_findings(scale.provenance, left_out)
    findings += leak_findings(scale.provenance, pool.leaked, "The blueprint requires them.")
    if aim == "share":
        chosen = program.in_turn(TotalScore(pool).gains_for_everyone())
        value = bound = np.nan
    else:
        objective = _objective(curves, targets)
        chosen, bound = program.best(objective, gap)
        value = objective.value(chosen)
    if program.is_out_of_time and not _gap(value, bound) <= gap:
        message = "The time ran out, so better forms may exist."
        findings.append(Finding("time", message, "warning", advice="Allow more seconds."))
    tests = {
        k: pool.select(np.array(pool.item_names)[own].tolist()) for k, own in enumerate(chosen, 1)
    }
    sizes = dict(pool.passages[["passage", "items"]].to_numpy().tolist())
    in_forms = (row for test in tests.values() for row in test.passages.itertuples())
    if split := dict.fromkeys(row.passage for row in in_forms if row[2] < sizes[row.passage]):
        message = (
            f"The forms take parts of {listing(split)}. The search valued each item at its share "
            "of its whole passage, so a form's information is more than the aim counted."
        )
        advice = 'To keep passages whole, put "together": "passage" in the blueprint.'
        findings.append(Finding("passages-split", message, "warning", advice=advice))
    findings += [_likeness(pool, tests.values())] if forms > 1 else []
    return Assembly(
        items=stacked({k: _described(test) for k, test in tests.items()}, "form"),
        constraints=_constraints(requirements, chosen),
        forms=pd.DataFrame([_expected(k, test) for k, test in tests.items()]),
        information=_information(theta, targets, tests),
        cuts=_raw_cuts(pool, chosen) if pool.cuts else None,
        aim=aim,
        value=value,
        bound=max(bound, value),
        scale=pool,
        findings=tuple(findings),
        read_from=paths_among(sources),
    )


def _likeness(pool: Scale, tests: Iterable[Scale]) -> Finding:
    theta = pool.pooled.mean + pool.pooled.sd * np.linspace(-2, 2, 41)
    sums = [[curves.sum(axis=0) for curves in item_curves(t, theta).values()] for t in tests]
    information, scores = np.swapaxes(sums, 0, 1)
    points = np.ptp(scores, axis=0).max()
    errors = np.sqrt(information.max(axis=0) / information.min(axis=0)).max() - 1
    figures = (
        f"within 2 SDs of the mean ability, their expected scores differ by up to {points:.2f} "
        f"points, and their expected standard errors by up to {errors:.0%}."
    )
    if points <= _PARALLEL_POINTS and errors <= _PARALLEL_ERRORS:
        return Finding("parallel", f"The forms are parallel: {figures}")
    advice = "Compare people by θ, or equate the sum scores with ogive.equate (ogive equate)."
    return Finding("not-parallel", f"The forms are not parallel: {figures}", advice=advice)


def _gap(value: float, bound: float) -> float:
    return 0.0 if bound - value < 1e-9 else (bound - value) / max(abs(bound), 1e-9)


def _read_blueprint(path: Any) -> dict[str, Any]:
    """A file that it names is looked for beside it."""
    keys = read_toml(path)
    if isinstance(anchors := keys.get("anchors"), dict) and isinstance(anchors.get("form"), str):
        anchors["form"] = Path(path).expanduser().parent / anchors["form"]
    return keys


def _aim_named(aim: str | None, **given: Any) -> str:
    named = [name for name, value in given.items() if value is not None]
    implied = next((name for name in ("target", "reference") if name in named), "information")
    if aim is not None and one_of(aim, ("information", "share"), "aim") == "share":
        implied, named = "share", ["aim='share'", *named]
    for pair in ({"at", "over"}, {"target", "reference"}, {"target", "over"}):
        if pair <= set(named) or (implied == "share" and len(named) > 1):
            raise OgiveError(f"{' and '.join(named)} do not go together. Leave one out.")
    return implied


def _reference(scale: Scale, reference: Any, group: str | None) -> Scale:
    if is_scale(reference):
        own = as_scale(reference)
        return one_form(own, group=group if own.varying else None)
    return one_form(scale, reference)


def _abilities(pool: Scale, at: Any, over: Any, is_curve: bool) -> Floats:
    if at is not None:
        return abilities(pool, at, "at")
    if over is not None:
        if len(ends := abilities(pool, over, "over")) != 2:
            raise OgiveError(f"over is {over!r:.60}. Give the two ends of a range.")
        return np.linspace(ends.min(), ends.max(), _POINTS_IN_A_RANGE)
    cuts, reach = [theta for _, theta in pool.cuts], 2 if is_curve else 1
    usual = pool.pooled.mean + pool.pooled.sd * np.arange(-reach, reach + 1)
    return np.union1d(usual, cuts) if is_curve or not cuts else np.array(cuts)


def item_curves(scale: Scale, theta: Floats) -> dict[str, Floats]:
    """Each is items × abilities. The expected scores are those that `grade` goes by."""
    return {
        "information": mean_information(scale, theta),
        "expected_score": scale.expected_marks(theta),
    }


def _targets(theta: Floats, target: Any, reference: Scale | None) -> dict[str, Floats]:
    if reference is not None:
        return {name: table.sum(axis=0) for name, table in item_curves(reference, theta).items()}
    if target is None:
        return {}
    values = np.asarray(pd.to_numeric(pd.Series(as_list(target)), errors="coerce"), float)
    if len(values) not in (1, len(theta)) or not (np.isfinite(values) & (values > 0)).all():
        raise OgiveError(
            f"target is {target!r:.60}. Give a positive information for each of the {len(theta)} "
            "abilities in at= (--at)."
        )
    return {"information": np.broadcast_to(values, theta.shape)}


def _objective(curves: Mapping[str, Floats], targets: Mapping[str, Floats]) -> Aim:
    if not targets:
        return Aim(curves["information"].T, np.zeros(curves["information"].shape[1]))
    rows = np.vstack([curves[name].T / own.max() for name, own in targets.items()])
    goals = np.concatenate([own / own.max() for own in targets.values()])
    return Aim(np.vstack([rows, -rows]), np.append(1 - goals, 1 + goals))


def _described(test: Scale) -> pd.DataFrame:
    attributes = pd.DataFrame([dict(item.attributes) for item in test.entries])
    # Under these headers an attribute would be read back as the form or its group.
    names = Names("column", ("form", "booklet", "group", "item", "column", "order"))
    kept = {column: cells for column, cells in attributes.items() if not names.find(column)}
    return pd.DataFrame(
        {"column": range(1, len(test.entries) + 1), "item": test.item_names, **kept}
    )


def _constraints(requirements: list[Requirement], chosen: Mask) -> pd.DataFrame:
    limits = [(own.name, own.least, own.most) for own in requirements]
    table = pd.DataFrame(limits, columns=["constraint", "least", "most"])
    values = np.array([values_of(own, chosen) for own in requirements]).round(9).T
    return stacked({form: table.assign(value=row) for form, row in enumerate(values, 1)}, "form")


def _expected(form: int, test: Scale) -> dict[str, Any]:
    expected = predict_form(test)
    figures = {name: getattr(expected, name) for name in ("mean", "sd", "reliability", "alpha")}
    points = in_marks(test, test.mark_steps[:, -1].sum())
    return {"form": form, "items": len(test.entries), "points": points, **figures}


def _raw_cuts(pool: Scale, chosen: Mask) -> pd.DataFrame:
    """As `grade` will find them by default."""
    nobody = np.empty(0, np.intp)
    forms = [GivenForm(str(k), np.flatnonzero(own), nobody, 0) for k, own in enumerate(chosen, 1)]
    return cut_table(Rule(SUM_SCORE, "up", pool, forms, 0)).astype({"form": int})


def _information(
    theta: Floats, targets: Mapping[str, Floats], tests: Mapping[int, Scale]
) -> pd.DataFrame:
    tables = {}
    for form, test in tests.items():
        sums = {name: curves.sum(axis=0) for name, curves in item_curves(test, theta).items()}
        table = pd.DataFrame({"theta": theta, **sums})
        table.insert(2, "se", table["information"] ** -0.5)
        tables[form] = table.assign(**{f"target_{name}": targets[name] for name in targets})
    return stacked(tables, "form")
