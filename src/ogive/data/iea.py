"""The codes and labels of TIMSS and PIRLS."""

import re
from collections.abc import Mapping

from ogive.data.codebook import NOT_ADMINISTERED, NOT_REACHED, OMITTED, Codebook
from ogive.data.columns import Table, Variable, as_arrow
from ogive.data.responses import ItemInfo
from ogive.data.vocabulary import spelling

_MISSING_LABELS = {
    NOT_REACHED: re.compile(r"\s*not reached", re.IGNORECASE),
    OMITTED: re.compile(r"\s*omit", re.IGNORECASE),
    NOT_ADMINISTERED: re.compile(r"\s*not admin", re.IGNORECASE),
}
_OPTION = re.compile(r"([A-Z])\s*(\*?)")
_ONE_DIGIT_MISSING = {"6": NOT_REACHED, "8": NOT_ADMINISTERED, "9": OMITTED}
_TWO_DIGIT_MISSING = {"96": NOT_REACHED, "98": NOT_ADMINISTERED, "99": OMITTED}
# The first digit of a constructed response's code is its points; 7 is wrong.
_POINTS = {
    str(code): int(str(code)[0]) % 7 for code in (0, 1, 2, 3, 7, *range(10, 40), *range(70, 80))
}


def missing_codes(variable: Variable) -> dict[str, int]:
    """The kind of each code whose label says that it is missing, in any labelled file."""
    return {
        spelling(code): kind
        for code, label in variable.value_labels.items()
        for kind, pattern in _MISSING_LABELS.items()
        if pattern.match(label)
    }


def labelled_item(name: str, variable: Variable) -> ItemInfo | None:
    """The item that IEA's value labels describe, if they do."""
    missing = missing_codes(variable)
    if NOT_REACHED not in missing.values():
        return None
    labels = {spelling(code): label.strip() for code, label in variable.value_labels.items()}
    answers = {code: label for code, label in labels.items() if code not in missing}
    options = [_OPTION.fullmatch(label) for label in answers.values()]
    if options and all(options):
        key = tuple(option[1] for option in options if option and option[2])
        return ItemInfo(name, "MC", len(options), key, 1)
    if answers and answers.keys() <= _POINTS.keys() and 0 in map(_POINTS.get, answers):
        return ItemInfo(name, "CR", points=max(1, *(_POINTS[code] for code in answers)))
    return None


def survey(table: Table) -> dict[str, str]:
    """The columns of an IEA file that look like items, each with any reason why it is none."""
    items = {name: labelled_item(name, about) for name, about in table.variables.items()}
    if not any(items.values()):
        return {}
    labels = {name: about.label.upper() for name, about in table.variables.items()}
    totals = {name.removesuffix("Z"): name for name, label in labels.items() if "DERIVED" in label}
    reasons = {}
    for name, column in zip(table.headers, table.columns, strict=True):
        if (item := items.get(name)) is not None:
            empty = as_arrow(column).null_count == table.n_rows
            reasons[name] = "empty" if empty else _reason(item, labels[name], totals)
        elif "NONRESPONSE INDICATOR" in labels.get(name, ""):
            reasons[name] = "a nonresponse indicator"
    return reasons


def declare_missing(book: Codebook, item: int) -> None:
    """IEA's missing codes where no label gives them: 6 is an answer where codes have two digits."""
    two_digits = (book.items[item].options or 0) > 5 or any(
        len(w) == 2 for w in book.open_words(item)
    )
    for code, kind in (_TWO_DIGIT_MISSING if two_digits else _ONE_DIGIT_MISSING).items():
        book.declare([code], kind, item)


def score_constructed(book: Codebook, item: int, labelled: bool) -> None:
    """Codes that could be the options of an item whose key is missing stay open."""
    info, words = book.items[item], book.open_words(item).keys()
    if not labelled and info.type != "CR" and "2" in words and "0" not in words:
        return
    for word in words & _POINTS.keys():
        if _POINTS[word] <= (info.points or (1 if info.type == "MC" else 3)):
            book.declare([word], _POINTS[word], item)


def _reason(item: ItemInfo, label: str, totals: Mapping[str, str]) -> str:
    if "(EXCLUDED)" in label:
        return "marked as excluded"
    total = totals.get(item.name[:-1], item.name)
    if item.name[-1].isalpha() and total != item.name:
        return f"part of {total}"
    return "no key in its labels" if item.type == "MC" and not item.key else ""
