"""Pictures of a whole Scale: what it measures, and whom."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ogive.common.arrays import Floats
from ogive.data.responses import SCORED
from ogive.errors import OgiveError
from ogive.output.chart import (
    GUIDE,
    MAIN,
    MOST_STYLES,
    THETA,
    Axis,
    Chart,
    Label,
    Marks,
    abilities,
    ability_axis,
    dot_size,
    row_axis,
    segments,
    short,
    shortened,
    spaced,
    spanning,
    style,
)
from ogive.output.page import Figure, counted
from ogive.scale import Group, Scale
from ogive.scoring.information import fisher_information

_MOST_DENSITIES = 5
# The person-item map: the numbers of rows to try, and the letters or dots that fit in one.
_ROWS, _LETTERS, _DOTS = (21, 31, 41), 36, 32


def scale_figures(scale: Scale) -> Iterator[Figure]:
    """What any calibration can show. With booklets the test is that of the average person."""
    shares = np.array([item.status == SCORED for item in scale.entries], float)
    test = "all the items together"
    if scale.pooled.n and all(item.n is not None for item in scale.entries):
        shares = shares_answered(scale)
    if shares.sum() < 0.98 * len(set(scale.item_names)):
        test = f"the average person's {counted(shares.sum(), 'item')}"
    information, error = precision(scale, shares)
    yield Figure(information, f"Higher is more precise. For {test}.")
    yield Figure(error, "The same, in units of ability.")
    if np.isfinite(scale.columns()["difficulty"]).any():
        caption = "Items measure best near their difficulty. Those beyond 3 SDs stand at the ends."
        yield Figure(person_item_map(scale, tall=False), caption)


def shares_answered(scale: Scale) -> Floats:
    """For each entry, the share of all persons who answered it; 0 unless it is scored."""
    answers, persons = np.array([item.n for item in scale.entries], float), scale.pooled.n
    if not persons or np.isnan(answers).any():
        raise OgiveError(
            "This Scale does not say how many persons answered each item. Leave out typical=True, "
            "and name the items of one form with items=."
        )
    return answers / persons * [item.status == SCORED for item in scale.entries]


def item_information(form: Scale) -> Chart:
    theta = abilities(form)
    curves = fisher_information(form, theta)
    across, up = ability_axis(theta), spanning("Information", 0.0, curves)
    if len(curves) <= MOST_STYLES:
        named = enumerate(zip(shortened(form.item_names, 24), curves, strict=True))
        marks = [Marks("line", theta, y, style(k), name) for k, (name, y) in named]
        return Chart("Item information", across, up, marks)
    broken = np.column_stack([curves, np.full(len(curves), np.nan)])
    lines = Marks("line", np.tile([*theta, np.nan], len(curves)), broken.ravel(), size=0.3)
    highest = np.argsort(-curves.max(axis=1))[:4]
    peaks = (Label(theta[curves[k].argmax()], curves[k].max(), form.item_names[k]) for k in highest)
    return Chart("Item information", across, up, [lines], spaced(peaks, across, up))


def precision(form: Scale, shares: Floats) -> tuple[Chart, Chart]:
    """The test's information, and its standard error."""
    theta = abilities(form)
    total, across = shares @ fisher_information(form, theta), ability_axis(theta)
    marks = [Marks("line", theta, total), _people(form, theta, 0.5 * total.max())]
    up = spanning("Information", 0.0, 1.1 * total.max())
    information, errors = Chart("Test information", across, up, marks), (total + 1e-12) ** -0.5
    # In the tails the error grows without end, and would flatten the part that matters.
    up = spanning("Standard error of θ", 0.0, min(errors.max(), 5.0 * errors.min()))
    marks = [Marks("line", theta, errors), _people(form, theta, 0.7 * errors.min())]
    return information, Chart("Standard error of measurement", across, up, marks)


def test_curve(form: Scale, shares: Floats) -> Chart:
    theta = abilities(form)
    top = float(shares @ form.marks[:, -1])
    curve = Marks("line", theta, shares @ form.expected_marks(theta))
    up = Axis("Expected total score", 0.0, 1.02 * top)
    return Chart("Test characteristic curve", ability_axis(theta), up, [curve])


def person_item_map(scale: Scale, tall: bool = True) -> Chart:
    """The items stand by name if they fit, in a `tall` chart if need be, and else as dots."""
    for count in _ROWS if tall else _ROWS[:1]:
        levels, rows = _by_difficulty(scale, count)
        texts = ["  ".join(map(short, names[:_LETTERS])) for names in rows]
        if max(map(len, texts)) <= _LETTERS:
            labels = [Label(0.0, y, text) for y, text in zip(levels, texts, strict=True) if text]
            return _beside_people(scale, "", [])._replace(labels=labels, height=(count + 4) / 20)
    levels, rows = _by_difficulty(scale, _ROWS[0])
    per_dot = math.ceil(max(map(len, rows)) / _DOTS)
    each = f", {per_dot:,} to a dot" if per_dot > 1 else ""
    return _beside_people(scale, each, [_stacked(levels, rows, per_dot)])


def groups(populations: Sequence[Group]) -> Chart:
    means, sds = np.array([(group.mean, group.sd) for group in populations]).T
    if len(populations) <= _MOST_DENSITIES:
        theta = np.linspace((means - 3.5 * sds).min(), (means + 3.5 * sds).max(), 241)
        names = shortened([group.name for group in populations], 40)
        marks = [
            Marks("line", theta, _density(group, theta), style(k), names[k])
            for k, group in enumerate(populations)
        ]
        up = spanning("Density", 0.0, *(mark.y for mark in marks))
        return Chart("Ability by group", ability_axis(theta), up, marks)
    order, rows = np.argsort(-means), np.arange(float(len(means)))
    means, sds, names = means[order], sds[order], [populations[k].name for k in order]
    up, height = row_axis(names)
    spread = segments((means - sds, means + sds), (rows, rows), MAIN, 0.6)
    centres = Marks("points", means, rows, size=dot_size(len(rows)), names=names)
    across = spanning(f"{THETA}: mean ± SD", spread.x)
    return Chart("Ability by group", across, up, [spread, centres], height=height)


def guessers(scale: Scale) -> Chart:
    """Figure 1 of Robitzsch (2022)."""
    shares = _column(scale, "guessers", "the 4PGL or the R4PL")
    return _stems(scale, shares, "Share of guessers", "Guessers (g)")


def guess_and_slip(scale: Scale) -> Chart:
    """Figure 2 of Robitzsch (2022)."""
    remedy = "the 3PL, 4PL, R4PL or 4PGL"
    guess, slip = (_column(scale, name, remedy) for name in ("guess", "slip"))
    chosen = np.flatnonzero(has_asymptotes(scale))
    if not len(chosen):
        raise OgiveError(f"No item here has a guess or a slip. This plot needs {remedy}.")
    if not np.nan_to_num(slip).any():
        return _stems(
            scale, np.where(has_asymptotes(scale), guess, np.nan), "Guessing", "Guess (c)"
        )
    x, y, names = guess[chosen], slip[chosen], [scale.item_names[k] for k in chosen]
    across, up = spanning("Guess (c)", x, -0.001, 0.3), spanning("Slip (d)", y, -0.001, 0.1)
    farthest = np.argsort(-np.maximum(across.share(x), up.share(y)))[:4]
    dots = Marks("points", x, y, size=dot_size(len(x)), names=names)
    labels = spaced((Label(x[k], y[k], names[k]) for k in farthest), across, up, [dots])
    return Chart("Guessing and slipping", across, up, [dots], labels)


def has_asymptotes(scale: Scale) -> list[bool]:
    return [any(p.vanishes for p in item.family.parameters) for item in scale.entries]


def _stems(scale: Scale, values: Floats, title: str, label: str) -> Chart:
    chosen = np.flatnonzero(np.isfinite(values))
    x, y = np.arange(1.0, len(chosen) + 1), values[chosen]
    names, size = [scale.item_names[k] for k in chosen], dot_size(len(x))
    across, up = Axis("Items in order", 0.0, len(x) + 1.0), spanning(label, -0.001, 0.25, y)
    highest = (Label(x[k], y[k], names[k]) for k in np.argsort(-y)[:4] if y[k] > 0)
    marks = [Marks("points", x, y, size=size, names=names)]
    marks += [segments((x, x), (0.0, y), GUIDE, 0.3)] if size > 0.5 else []
    return Chart(title, across, up, marks, spaced(highest, across, up, marks[:1]))


def _column(scale: Scale, name: str, remedy: str) -> Floats:
    cells = scale.columns().get(name)
    if cells is None or np.isnan(cells).all():
        raise OgiveError(f"No item here has the parameter {name}. This plot needs {remedy}.")
    return cells


def _density(group: Group, theta: Floats) -> Floats:
    return group.node_weights(theta) / (theta[1] - theta[0])


def _people(scale: Scale, theta: Floats, peak: float) -> Marks:
    """Where everyone is: the mixture of the groups' distributions, to no scale."""
    sizes, wide = [group.n or 1.0 for group in scale.populations], abilities(scale, 9.0, 361)
    density = np.interp(theta, wide, sizes @ scale.node_weights(wide))
    x, y = np.r_[theta[0], theta, theta[-1]], np.r_[0.0, density * peak / density.max(), 0.0]
    return Marks("area", x, y, GUIDE, "Where the persons are")


def _by_difficulty(scale: Scale, count: int) -> tuple[Floats, list[list[str]]]:
    """Some levels of ability, and the items nearest to each."""
    difficulty = _column(scale, "difficulty", "a model with a difficulty, such as the 2PL")
    levels, known = abilities(scale, count=count), np.flatnonzero(np.isfinite(difficulty))
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, difficulty)
    rows: list[list[str]] = [[] for _ in levels]
    for entry in known[np.argsort(difficulty[known])]:
        rows[nearest[entry]].append(scale.item_names[entry])
    return levels, rows


def _beside_people(scale: Scale, remark: str, items: list[Marks]) -> Chart:
    theta = abilities(scale, 3.3)
    people, divider = _people(scale, theta, 0.45), segments((0, 0), (theta[0], theta[-1]))
    marks = [people._replace(x=-people.y, y=people.x, legend=None), divider, *items]
    across = Axis("", -0.5, 1.0, [(-0.25, "Persons"), (0.5, f"Items by difficulty{remark}")])
    return Chart("Person-item map", across, ability_axis(theta), marks)


def _stacked(levels: Floats, rows: Iterable[list[str]], per_dot: int) -> Marks:
    dots = [
        ((place + 1) / (_DOTS + 1), level, name)
        for level, names in zip(levels, rows, strict=True)
        for place, name in enumerate(names[::per_dot])
    ]
    x, y, names = zip(*dots, strict=True)
    return Marks("points", np.array(x), np.array(y), MAIN, None, 0.9, names if per_dot == 1 else ())
