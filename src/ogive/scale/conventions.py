"""What the columns of item parameters mean in other programs and papers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ogive.common.arrays import Floats, Mask
from ogive.common.questions import option
from ogive.errors import OgiveError, listing
from ogive.models.family import Columns
from ogive.models.heterogeneity import Heterogeneous
from ogive.models.logistic import Logistic
from ogive.models.partial_credit import Graded, PartialCredit
from ogive.roles.names import plain
from ogive.scale.entries import Item
from ogive.scale.item_table import PARAMETERS, CurveColumns, filled
from ogive.scale.parameter_table import ParameterTable
from ogive.scale.program_files import BILOG, FLEXMIRT, OF_PERSONS, WINSTEPS, ProgramFile

# D, which brings a logistic curve close to a normal ogive.
NORMAL_FACTOR = 1.7


class Export:
    """A Scale's parameters, as a convention needs them."""

    def __init__(self, entries: Sequence[Item], columns: Columns, convention: str) -> None:
        self.entries, self.convention = entries, convention
        missing = np.full(len(entries), np.nan)
        self.columns = dict.fromkeys(PARAMETERS, missing) | dict(columns)
        most = max(item.family.categories for item in entries)
        steps = [columns.get(f"step{point}", missing) for point in range(1, most) if most > 2]
        self.steps = np.array(steps).reshape(len(steps), len(missing)).T

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name]

    def of(self, *kinds: type) -> Mask:
        return np.array([isinstance(item.family, kinds) for item in self.entries])

    def located(self) -> Mask:
        """A flat curve has no difficulty."""
        return self["slope"] != 0.0

    def require(self, expressible: Mask, holds: str) -> None:
        if not expressible.all():
            items = compress(self.entries, ~expressible)
            raise OgiveError(
                f"The {self.convention} convention holds {holds}, so it cannot express "
                f"{listing((f'{item.name} ({item.family.name})' for item in items), 4)}. "
                "Use the ogive convention or scale.json, or leave those items out."
            )


def _numbered(stem: str, matrix: Floats, first: int = 1) -> dict[str, Floats]:
    return {f"{stem}{point}": column for point, column in enumerate(matrix.T, start=first)}


def _binary(columns: dict[str, Floats]) -> CurveColumns:
    return CurveColumns(columns, np.empty((len(columns["slope"]), 0)))


def _stepped(
    columns: dict[str, Floats], steps: Floats, graded: Mask | bool = False
) -> CurveColumns:
    """Curves where an item with a single step is a binary item."""
    if steps.shape[1]:
        single = np.isnan(steps[:, 1:]).all(axis=1, keepdims=True)
        only_step = np.where(single, steps, np.nan)[:, 0]
        columns["difficulty"] = filled(only_step, columns.get("difficulty", np.nan))
        steps = np.where(single, np.nan, steps)
    return CurveColumns(columns, steps, graded)


def _read_ogive(table: ParameterTable) -> CurveColumns:
    columns = {name: table.numbers(name) for name in PARAMETERS}
    columns["slip"] = filled(columns["slip"], 1.0 - table.numbers("upper"))
    slope, difficulty = columns["slope"], columns["difficulty"]
    proportions = (difficulty >= 0) & (difficulty <= 1) & (np.abs(slope) < 1)
    if len(slope) > 4 and proportions.all() and plain(table.values["slope"].name) != "slope":
        raise OgiveError(
            "These difficulties and discriminations look like proportions correct and"
            " correlations. Calibrate those with calibrate_bank (`ogive bank`). If they are"
            " parameters, head the discriminations 'slope'."
        )
    return _stepped(columns, table.numbered("step"))


def _read_mirt(table: ParameterTable) -> CurveColumns:
    g, u = (filled(table.numbers(name), expit(table.numbers(f"logit{name}"))) for name in "gu")
    asymptotes = {"guess": g, "slip": 1.0 - u}
    if "a1" not in table:
        return _read_mirt_irtpars(table, asymptotes)
    slope, intercepts, scoring = table.numbers("a1"), table.numbered("d"), table.numbered("ak")
    other = (np.abs(table.numbered("a")[:, 1:]) > 0).any(axis=1)
    other |= np.abs(table.numbers("ak0")) > 0
    other |= (np.abs(scoring - np.arange(1, scoring.shape[1] + 1)) > 0).any(axis=1)
    if other.any():
        raise OgiveError(
            f"These items are multidimensional or nominal: {listing(table.names[other])}. "
            "Ogive has one dimension and ordered categories: leave them out."
        )
    # mirt's partial credit items alone have a d0, and hold running sums of their intercepts.
    first = table.numbers("d0")[:, None]
    intercepts = np.where(np.isnan(first), intercepts, np.diff(intercepts, prepend=first))
    steps = -intercepts / np.where(slope == 0.0, np.nan, slope)[:, None]
    line = {"slope": slope, "intercept": table.numbers("d")}
    return _stepped(line | asymptotes, steps, np.isnan(first[:, 0]))


def _read_mirt_irtpars(table: ParameterTable, asymptotes: dict[str, Floats]) -> CurveColumns:
    steps = table.numbered("b")
    if steps.shape[1] > 1 and "model" not in table:
        raise OgiveError(
            "With IRTpars=TRUE, mirt's graded and partial credit items look alike (b1, b2). "
            "Add a column model with GRM or GPCM, or export without IRTpars."
        )
    line = {"slope": table.numbers("a"), "difficulty": table.numbers("b")}
    return _stepped(line | asymptotes, steps)


def _write_mirt(export: Export) -> dict[str, Floats]:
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


def _read_catsim(table: ParameterTable) -> CurveColumns:
    a, b, c, d = map(table.numbers, "abcd")
    return _binary({"slope": a, "difficulty": b, "guess": c, "slip": 1.0 - d})


def _write_catsim(export: Export) -> dict[str, Floats]:
    export.require(export.of(Logistic) & export.located(), "binary logistic items")
    upper = 1.0 - export["slip"]
    return {"a": export["slope"], "b": export["difficulty"], "c": export["guess"], "d": upper}


def _read_catr(table: ParameterTable) -> CurveColumns:
    if "betaj1" not in table and "deltaj1" not in table:
        return _read_catsim(table)
    if "lambdaj" in table:
        raise OgiveError(
            "catR's rating scale tables are not read. Give each item its own deltaj1, …."
        )
    graded = "betaj1" in table
    steps = table.numbered("betaj" if graded else "deltaj")
    return _stepped({"slope": table.numbers("alphaj")}, steps, graded)


def _write_catr(export: Export) -> dict[str, Floats]:
    if not export.steps.size:
        return _write_catsim(export)
    kind, stem = (Graded, "betaj") if export.of(Graded).any() else (PartialCredit, "deltaj")
    simple = export.of(Logistic) & (export["guess"] == 0.0) & (export["slip"] == 0.0)
    holds = "one model for a bank with several points: the GPCM or the GRM, without guessing"
    export.require((simple | export.of(kind)) & export.located(), holds)
    steps = export.steps.copy()
    steps[simple, 0] = export["difficulty"][simple]
    return {"alphaj": export["slope"], **_numbered(stem, steps)}


def _read_robitzsch(table: ParameterTable) -> CurveColumns:
    letters = {"guess": "c", "slip": "d", "guessers": "g", "chance": "pi", "asymmetry": "delta"}
    line = {"slope": table.numbers("a"), "intercept": -table.numbers("b")}
    return _binary(line | {name: table.numbers(letter) for name, letter in letters.items()})


def _write_robitzsch(export: Export) -> dict[str, Floats]:
    unmoved = export.of(Heterogeneous) & (export["origin"] * export["asymmetry"] == 0.0)
    holds = "binary logistic items, and 3PLRH items whose origin is 0"
    export.require(export.of(Logistic) | unmoved, holds)
    letters = {"c": "guess", "d": "slip", "g": "guessers", "pi": "chance", "delta": "asymmetry"}
    columns = {letter: export[name] for letter, name in letters.items()}
    used = {letter: column for letter, column in columns.items() if not np.isnan(column).all()}
    return {"a": export["slope"], "b": -export["intercept"], **used}


def _read_iea(table: ParameterTable) -> CurveColumns:
    location = table.numbers("b")
    steps = location[:, None] - table.numbered("d")
    # Published steps are rounded, so their mean need not be the location exactly.
    difficulty = np.where(np.isnan(steps).all(axis=1), location, np.nan)
    line = {"slope": NORMAL_FACTOR * table.numbers("a"), "difficulty": difficulty}
    return _stepped(line | {"guess": table.numbers("c")}, steps)


def _write_iea(export: Export) -> dict[str, Floats]:
    usable = (export.of(Logistic) & (export["slip"] == 0.0)) | export.of(PartialCredit)
    export.require(usable & export.located(), "3PL and partial credit items, with no slip")
    return {
        "a": export["slope"] / NORMAL_FACTOR,
        "b": export["difficulty"],
        "c": np.where(export["guess"] > 0.0, export["guess"], np.nan),
        **_numbered("d", export["difficulty"][:, None] - export.steps),
    }


def _read_promis(table: ParameterTable) -> CurveColumns:
    return _stepped({"slope": table.numbers("a")}, table.numbered("cb"), graded=True)


def _read_bilog(factor: float, table: ParameterTable) -> CurveColumns:
    a, b, c = map(table.numbers, "abc")
    return _binary({"slope": factor * a, "difficulty": b, "guess": c})


def _read_tam(table: ParameterTable) -> CurveColumns:
    """From `$item`, whose intercepts are running sums; from `$item_irt`; or from `$xsi`."""
    if "xsi" in table:
        if any(re.search(r"(Cat|step)\d+$", name) for name in table.names):
            raise OgiveError("This $xsi of TAM has steps among its items. Export $item instead.")
        return _binary({"slope": table.numbers("alpha"), "difficulty": table.numbers("xsi")})
    if "axsicat1" not in table:
        slope, location = table.numbers("alpha"), table.numbers("beta")
        steps = location[:, None] + table.numbered("taucat")
        difficulty = np.where(np.isnan(steps).all(axis=1), location, np.nan)
        return _stepped({"slope": slope, "difficulty": difficulty}, steps)
    slope, sums = table.numbers("bcat1dim1"), table.numbered("axsicat")
    scores = table.numbered("bcat", "dim1") / slope[:, None]
    nominal = ~np.isnan(sums) & (np.abs(scores - np.arange(1, sums.shape[1] + 1)) > 0.02)
    if nominal.any():
        raise OgiveError(
            f"These items have a slope for each category: {listing(table.names[nominal.any(1)])}."
            ' Fit them with irtmodel="GPCM", or leave them out.'
        )
    steps = np.diff(sums, prepend=0.0) / slope[:, None]
    return _stepped({"slope": slope, "guess": table.numbers("guess")}, steps)


def _read_winsteps(table: ParameterTable) -> CurveColumns:
    measure, error, n, score, _ = map(table.numbers, ("measure", "error", "n", "score", "status"))
    grouping, share = np.array(table.text("g")), score / np.maximum(n, 1)
    table.consulted.add("g")
    # Abler persons score more, and harder items less. Only items have a grouping.
    if pd.Series(measure).corr(pd.Series(share)) > (0.9 if "g" in table else 0.5):
        raise OgiveError(OF_PERSONS)
    # In logits, a binary item's error is at least 1/√(npq), and so at least 2/√n.
    binary = np.sqrt(np.where((share > 0) & (share < 1), score * (1 - share), np.nan))
    most_error = np.where(error * n > 0, error + 0.005, np.nan)
    if np.median(filled(error * binary, 1.0)) > 3 or np.abs(measure).max() > 30:
        raise OgiveError("These measures are not in logits. Write the IFILE with USCALE=1 UMEAN=0.")
    stepped = (share > 1) | (most_error * np.sqrt(n) < 2)
    # Grouping 0 gives an item its own steps, if it has any, so there the test is strict.
    stepped |= most_error * binary < np.where(grouping == "0", 0.98, 0.75)
    if stepped.any():
        raise OgiveError(
            f"By their scores and errors, {listing(table.names[stepped], 4)} have several points,"
            " and an IFILE lacks their steps. Give a table with item, step1, step2, …: each measure"
            " plus its thresholds from the SFILE. If they are binary, write it with USCALE=1."
        )
    if (weighted := filled(table.numbers("weight"), 1.0) != 1).any():
        raise OgiveError(
            f"{listing(table.names[weighted], 4)} have a WEIGHT other than 1, and ogive's abilities"
            f" count every item once. To accept that, say so ({option('attributes', 'WEIGHT')})."
        )
    return _binary({"slope": np.full(len(measure), np.nan), "difficulty": measure})


def _has_a_measure(table: ParameterTable) -> Mask:
    """Winsteps lists deleted and inestimable items too, with a status below −1."""
    return ~(table.numbers("status") < -1)


def _is_no_heading(table: ParameterTable) -> Mask:
    """IEA's workbooks have headings and notes among the items."""
    rows = ([word for word in row if word] for row in zip(*table.words.values(), strict=True))
    return np.array([len(row) > 1 or " " not in row[0] for row in rows], bool)


def _unmerged(table: ParameterTable) -> ParameterTable:
    """IEA's headers span columns: a parameter and its error, or an item's place and its ID."""
    spans: dict[str, list[str]] = {}
    for header in table.words:
        if spans and header.startswith("Unnamed: "):
            spans[next(reversed(spans))] += [header] * any(table.text(header))
        else:
            spans[header] = []
    errors, names = [], {}
    for header, unnamed in spans.items():
        if plain(header) != "item":
            errors += unnamed[:1]
        elif ids := [h for h in unnamed if all(re.fullmatch(r"\S+", w) for w in table.words[h])]:
            others = (h for h in (header, *unnamed) if h != ids[-1] and any(table.text(h)))
            errors += [header] * (not any(table.text(header)))
            names = {h: f"place{k or ''}" for k, h in enumerate(others)} | {ids[-1]: header}
    return replace(table, words={h: c for h, c in table.words.items() if h not in errors}).renamed(
        names
    )


class Convention(NamedTuple):
    """Its patterns are for headers without case or punctuation."""

    parameters: str
    """The headers that `read` takes."""
    read: Callable[[ParameterTable], CurveColumns]
    write: Callable[[Export], dict[str, Floats]] | None = None
    aliases: Mapping[str, str] = {}
    """Other headers for the same parameters."""
    signature: str = "(?!)"
    """A header that no other convention has, so that this one need not be named."""
    statistics: str = "(?!)"
    """The headers of what the program reports beside its parameters."""
    item_rows: Callable[[ParameterTable], Mask] | None = None
    tidied: Callable[[ParameterTable], ParameterTable] = lambda table: table
    """Puts the items' names and parameters under a header each."""
    file: ProgramFile | None = None

    def headers_in(self, table: ParameterTable) -> dict[str, str]:
        """Those of the table's headers that it knows, each with its usual spelling."""
        patterns = {self.parameters: r"\g<0>", **self.aliases}
        return {
            header: match.expand(name)
            for header in table.words
            for pattern, name in patterns.items()
            if (match := re.fullmatch(pattern, plain(header)))
        }


_IN_WORDS = {
    "discrimination": "slope",
    "(pseudo)?guessing|lowerasymptote": "guess",
    "slipping": "slip",
    "feasibility|upperasymptote": "upper",
}
CONVENTIONS = {
    "ogive": Convention("|".join([*PARAMETERS, r"step\d+"]), _read_ogive, aliases=_IN_WORDS),
    "mirt": Convention(r"(a|b|d|ak)\d*|(logit)?[gu]", _read_mirt, _write_mirt),
    "catR": Convention(r"[abcd]|(alpha|lambda)j|(beta|delta)j\d+", _read_catr, _write_catr),
    "catsim": Convention("[abcd]", _read_catsim, _write_catsim),
    "robitzsch": Convention(
        "[abcdg]|pi|delta", _read_robitzsch, _write_robitzsch, {"π": "pi", "δ": "delta"}
    ),
    "iea": Convention(
        r"[abc]|d\d+",
        _read_iea,
        _write_iea,
        {
            **{"slopea[ij]?": "a", "locationb[ij]?": "b", "guessingc[ij]?": "c"},
            r"step(\d)d[ij]?\d?": r"d\1",
        },
        signature="slopea[ij]",
        tidied=_unmerged,
        item_rows=_is_no_heading,
    ),
    "promis": Convention(r"a|cb\d+", _read_promis, signature="cb1"),
    "TAM": Convention(
        r"alpha|beta|xsi|guess|(tau|axsi)cat\d+|bcat\d+dim\d+",
        _read_tam,
        signature="xsi|(tau|axsi)cat1",
        statistics="m|xsiitem|estguess",
    ),
    "winsteps": Convention(
        "measure|error|score|status|weight|g",
        _read_winsteps,
        aliases={"st": "status", "count": "n", "modlse|realse": "error", "group(ing)?": "g"},
        signature="inmsq",
        statistics="(?!name$|item$).*",
        item_rows=_has_a_measure,
        file=WINSTEPS,
    ),
    "flexMIRT": Convention(r"a1|d\d*|logitg", _read_mirt, file=FLEXMIRT),
    "bilog-normal": Convention("[abc]", partial(_read_bilog, NORMAL_FACTOR), file=BILOG),
    "bilog-logistic": Convention("[abc]", partial(_read_bilog, 1.0), file=BILOG),
}
