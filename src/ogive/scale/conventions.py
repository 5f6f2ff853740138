"""Tables of item parameters as other programs and papers write them."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Mask
from ogive.data import headers
from ogive.data.tables import read_table
from ogive.errors import OgiveError, listing, one_of
from ogive.models import ability
from ogive.models.heterogeneity import Heterogeneous
from ogive.models.logistic import Logistic
from ogive.models.partial_credit import Graded, PartialCredit
from ogive.scale.entries import Group, Item
from ogive.scale.item_table import PARAMETERS, Cells, Curves, filled, groups_from, items_from

if TYPE_CHECKING:
    from ogive.scale.scale import Scale

IEA_FACTOR = 1.7

# R writes its row names under an empty header.
_NAME_HEADERS = (*headers.ITEM, "id", "", "Unnamed: 0")
_SYNONYMS = {"type": headers.TYPE, "options": headers.OPTIONS, "pi": ("π",), "delta": ("δ",)}


class _Export:
    """A Scale's parameters, as a convention needs them."""

    def __init__(self, scale: "Scale", convention: str) -> None:
        self.scale, self.convention = scale, convention
        missing = np.full(len(scale.entries), np.nan)
        self.columns = dict.fromkeys(PARAMETERS, missing) | scale.columns()
        points = range(1, scale.most_categories) if scale.most_categories > 2 else ()
        steps = [self.columns.get(f"step{point}", missing) for point in points]
        self.steps = np.array(steps).reshape(len(steps), len(missing)).T

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name]

    def of(self, *kinds: type) -> Mask:
        return np.array([isinstance(item.family, kinds) for item in self.scale.entries])

    def located(self) -> Mask:
        """A flat curve has no difficulty."""
        return self["slope"] != 0.0

    def require(self, expressible: Mask, holds: str) -> None:
        if not expressible.all():
            items = (self.scale.entries[position] for position in np.flatnonzero(~expressible))
            raise OgiveError(
                f"The {self.convention} convention holds {holds}, so it cannot express "
                f"{listing((f'{item.name} ({item.family.name})' for item in items), 4)}. "
                "Use the ogive convention or scale.json, or leave those items out."
            )


def _numbered(stem: str, matrix: Floats, first: int = 1) -> dict[str, Floats]:
    return {f"{stem}{point}": column for point, column in enumerate(matrix.T, start=first)}


def _binary(columns: dict[str, Floats]) -> Curves:
    return Curves(columns, np.empty((len(columns["slope"]), 0)))


def _stepped(columns: dict[str, Floats], steps: Floats, graded: Mask | bool = False) -> Curves:
    """Curves where an item with a single step is a binary item."""
    if steps.shape[1]:
        single = np.isnan(steps[:, 1:]).all(axis=1, keepdims=True)
        only_step = np.where(single, steps, np.nan)[:, 0]
        columns["difficulty"] = filled(only_step, columns.get("difficulty", np.nan))
        steps = np.where(single, np.nan, steps)
    return Curves(columns, steps, graded)


def _read_ogive(cells: Cells) -> Curves:
    return _stepped({name: cells.numbers(name) for name in PARAMETERS}, cells.numbered("step"))


def _read_mirt(cells: Cells) -> Curves:
    asymptotes = {"guess": cells.numbers("g"), "slip": 1.0 - cells.numbers("u")}
    if "a1" not in cells:
        return _read_mirt_irtpars(cells, asymptotes)
    slope, intercepts, scoring = cells.numbers("a1"), cells.numbered("d"), cells.numbered("ak")
    other = (np.abs(cells.numbered("a")[:, 1:]) > 0).any(axis=1)
    other |= (np.abs(scoring - np.arange(1, scoring.shape[1] + 1)) > 0).any(axis=1)
    if other.any():
        raise OgiveError(
            f"These items are multidimensional or nominal: {listing(cells.names[other])}. "
            "Ogive has one dimension and ordered categories: leave them out."
        )
    # mirt's partial credit items alone have a d0, and hold running sums of their intercepts.
    first = cells.numbers("d0")[:, None]
    intercepts = np.where(np.isnan(first), intercepts, np.diff(intercepts, prepend=first))
    steps = -intercepts / np.where(slope == 0.0, np.nan, slope)[:, None]
    line = {"slope": slope, "intercept": cells.numbers("d")}
    return _stepped(line | asymptotes, steps, np.isnan(first[:, 0]))


def _read_mirt_irtpars(cells: Cells, asymptotes: dict[str, Floats]) -> Curves:
    steps = cells.numbered("b")
    if steps.shape[1] > 1 and "model" not in cells:
        raise OgiveError(
            "With IRTpars=TRUE, mirt's graded and partial credit items look alike (b1, b2). "
            "Add a column model with GRM or GPCM, or export without IRTpars."
        )
    line = {"slope": cells.numbers("a"), "difficulty": cells.numbers("b")}
    return _stepped(line | asymptotes, steps)


def _write_mirt(export: _Export) -> dict[str, Floats]:
    binary, partial = export.of(Logistic), export.of(PartialCredit)
    ordered = export.of(PartialCredit, Graded) & export.located()
    export.require(binary | ordered, "logistic, partial credit and graded items")
    intercepts = -export["slope"][:, None] * export.steps
    intercepts[partial] = intercepts[partial].cumsum(axis=1)
    return {
        "a1": export["slope"],
        "d": np.where(binary, export["intercept"], np.nan),
        "g": export["guess"],
        "u": 1.0 - export["slip"],
        **({"d0": np.where(partial, 0.0, np.nan)} if partial.any() else {}),
        **_numbered("d", intercepts),
    }


def _read_catsim(cells: Cells) -> Curves:
    a, b, c, d = map(cells.numbers, "abcd")
    return _binary({"slope": a, "difficulty": b, "guess": c, "slip": 1.0 - d})


def _write_catsim(export: _Export) -> dict[str, Floats]:
    export.require(export.of(Logistic) & export.located(), "binary logistic items")
    upper = 1.0 - export["slip"]
    return {"a": export["slope"], "b": export["difficulty"], "c": export["guess"], "d": upper}


def _read_catr(cells: Cells) -> Curves:
    if "betaj1" not in cells and "deltaj1" not in cells:
        return _read_catsim(cells)
    if "lambdaj" in cells:
        raise OgiveError("Ogive has no rating scale model. Give each item its own deltaj1, ….")
    graded = "betaj1" in cells
    steps = cells.numbered("betaj" if graded else "deltaj")
    return _stepped({"slope": cells.numbers("alphaj")}, steps, graded)


def _write_catr(export: _Export) -> dict[str, Floats]:
    if not export.steps.size:
        return _write_catsim(export)
    kind, stem = (Graded, "betaj") if export.of(Graded).any() else (PartialCredit, "deltaj")
    plain = export.of(Logistic) & (export["guess"] == 0.0) & (export["slip"] == 0.0)
    holds = "one model for a bank with several points: the GPCM or the GRM, without guessing"
    export.require((plain | export.of(kind)) & export.located(), holds)
    steps = export.steps.copy()
    steps[plain, 0] = export["difficulty"][plain]
    return {"alphaj": export["slope"], **_numbered(stem, steps)}


def _read_robitzsch(cells: Cells) -> Curves:
    letters = {"guess": "c", "slip": "d", "guessers": "g", "chance": "pi", "asymmetry": "delta"}
    line = {"slope": cells.numbers("a"), "intercept": -cells.numbers("b")}
    return _binary(line | {name: cells.numbers(letter) for name, letter in letters.items()})


def _write_robitzsch(export: _Export) -> dict[str, Floats]:
    unmoved = export.of(Heterogeneous) & (export["origin"] * export["asymmetry"] == 0.0)
    holds = "binary logistic items, and 3PLRH items whose origin is 0"
    export.require(export.of(Logistic) | unmoved, holds)
    letters = {"c": "guess", "d": "slip", "g": "guessers", "pi": "chance", "delta": "asymmetry"}
    columns = {letter: export[name] for letter, name in letters.items()}
    used = {letter: column for letter, column in columns.items() if not np.isnan(column).all()}
    return {"a": export["slope"], "b": -export["intercept"], **used}


def _read_iea(cells: Cells) -> Curves:
    location = cells.numbers("b")
    steps = location[:, None] - cells.numbered("d")
    # Published steps are rounded, so their mean need not be the location exactly.
    difficulty = np.where(np.isnan(steps).all(axis=1), location, np.nan)
    line = {"slope": IEA_FACTOR * cells.numbers("a"), "difficulty": difficulty}
    return _stepped(line | {"guess": cells.numbers("c")}, steps)


def _write_iea(export: _Export) -> dict[str, Floats]:
    usable = (export.of(Logistic) & (export["slip"] == 0.0)) | export.of(PartialCredit)
    export.require(usable & export.located(), "3PL and partial credit items, with no slip")
    return {
        "a": export["slope"] / IEA_FACTOR,
        "b": export["difficulty"],
        "c": np.where(export["guess"] > 0.0, export["guess"], np.nan),
        **_numbered("d", export["difficulty"][:, None] - export.steps),
    }


class Convention(NamedTuple):
    headers: str
    """A pattern for the headers that hold its parameters."""
    read: Callable[[Cells], Curves]
    write: Callable[[_Export], dict[str, Floats]] | None = None


CONVENTIONS = {
    "ogive": Convention("|".join([*PARAMETERS, r"step\d+"]), _read_ogive),
    "mirt": Convention(r"(a|b|d|ak)\d*|g|u", _read_mirt, _write_mirt),
    "catR": Convention(r"[abcd]|(alpha|lambda)j|(beta|delta)j\d+", _read_catr, _write_catr),
    "catsim": Convention("[abcd]", _read_catsim, _write_catsim),
    "robitzsch": Convention("[abcdg]|pi|delta", _read_robitzsch, _write_robitzsch),
    "iea": Convention(r"[abc]|d\d+", _read_iea, _write_iea),
}
_DESCRIBING = ("model", "group", "n", *ability.VALUE_NAMES)
_ANY_HEADER = "|".join([*_DESCRIBING, *(entry.headers for entry in CONVENTIONS.values())])


def read_items(source: Any, convention: str) -> tuple[Item, ...]:
    name = one_of(convention, CONVENTIONS, "convention")
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = pd.DataFrame(dict(zip("abcd", source.T, strict=False)))
    cells = _cells(source, "item", _NAME_HEADERS)
    _check_headers(list(map(str, cells.table)), name)
    return items_from(cells, CONVENTIONS[name].read(cells))


def read_groups(source: Any) -> tuple[Group, ...]:
    return groups_from(_cells(source, "group"))


def write_items(scale: "Scale", convention: str) -> pd.DataFrame:
    name = one_of(convention, CONVENTIONS, "convention")
    export, write = _Export(scale, name), CONVENTIONS[name].write
    if write is None:
        if not export.of(Logistic, Heterogeneous, PartialCredit, Graded).all():
            raise OgiveError("No table can express a curve of your own. Save it as scale.json.")
        return scale.items
    return scale.items.filter(["item", "group"]).assign(**write(export))


def _cells(source: Any, what: str, synonyms: Sequence[str] = ()) -> Cells:
    """The table, with its rows named by a column, by its index, or by their numbers."""
    table = read_table(source, text=(what, "group", *synonyms))
    own_names = {word: () for word in map(headers.plain, table) if re.fullmatch(_ANY_HEADER, word)}
    table = headers.standardised(table, {**own_names, **_SYNONYMS, what: synonyms})
    cells = Cells(table, np.array([f"{what}{row + 1}" for row in range(len(table))], object))
    if what not in cells:
        return cells
    names = cells.text(what)
    if any(name is None for name in names):
        raise OgiveError(f"A row of the table has no {what} name. Name it or remove it.")
    return Cells(table, names)


def _check_headers(found: Sequence[str], convention: str) -> None:
    """Refuse a table whose parameters the convention would miss or misread."""
    known = {
        name: [header for header in found if re.fullmatch(entry.headers, header)]
        for name, entry in CONVENTIONS.items()
    }
    lettered = [header for header in found if any(header in own for own in known.values())]
    stray = [] if convention == "ogive" else [h for h in lettered if h not in known[convention]]
    if known[convention] and not stray:
        return
    if not lettered:
        raise OgiveError(
            f"The table has no item parameters: its columns are {listing(found)}. "
            "Give a Scale, or a table with the columns item, slope and difficulty."
        )
    cause = (
        f"The {convention} convention has no column {listing(stray)}."
        if stray
        else f"The columns {listing(lettered)} mean different things in different programs."
    )
    raise OgiveError(
        f"{cause} Say which convention the table follows ({', '.join(CONVENTIONS)}): "
        "Scale.from_table(table, convention=...), or `ogive convert TABLE --from ...`."
    )
