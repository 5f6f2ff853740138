"""The keywords of `read`, which are also the options of every command that reads responses.

The command imports this before it knows that there is work to do, so it needs nothing heavy.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args

COLUMNS, MISSING, LAYOUT = "items and persons", "missing answers", "the file"

Codes = str | float | Iterable[str | float] | None
Selectors = str | Iterable[str] | None


class About(NamedTuple):
    section: str
    typed_as: Any
    """Its type on the command line, where that is not the library's."""
    text: str
    in_python: str = ""
    """What else the library takes."""


_VALUES = "Or a value for each person."


class ReadingKeywords(TypedDict, total=False):
    items: Annotated[
        Any,
        About(
            COLUMNS,
            Path,
            "Item sheet: item, and any of type, options, key, points, model, part_of.",
            "A path, a frame or a list of names.",
        ),
    ]
    key: Annotated[
        Any,
        About(
            COLUMNS,
            str,
            "The right options in the order of the items, such as ABDC or 1,2,4,3; a file with one"
            " row of them; or the column that holds each person's key.",
            "Or a list, or a mapping by name.",
        ),
    ]
    points: Annotated[
        str | None, About(COLUMNS, str, "The item sheet's column of points, or `none`.")
    ]
    columns: Annotated[
        Any,
        About(
            COLUMNS,
            list[str],
            "Roles of columns: an edited columns.csv, or pairs such as sex=covariate,essay=item.",
            "Or a mapping, or a table like `Responses.columns`.",
        ),
    ]
    rows: Annotated[
        Any,
        About(
            COLUMNS,
            list[str],
            "Roles of rows, numbered from 1 below the header: key, points, ignored or person, as in"
            " 1=key.",
            "Or a mapping.",
        ),
    ]
    attempt: Annotated[
        Literal["first", "last", "all"] | None,
        About(COLUMNS, None, "Which of a person's several rows, or answers to one item, counts."),
    ]
    pick: Annotated[
        Selectors,
        About(
            COLUMNS,
            list[str],
            "Take only these items: names or patterns such as 'M*', with commas between.",
        ),
    ]
    exclude: Annotated[
        Selectors,
        About(
            COLUMNS,
            list[str],
            "Columns that are not to be items: names or patterns, with commas between.",
        ),
    ]
    full_credit: Annotated[
        bool | None, About(COLUMNS, None, "Score 1 for full credit and 0 for anything less.")
    ]
    id: Annotated[Any, About(COLUMNS, str, "Column that identifies persons.", _VALUES)]
    weight: Annotated[
        Any,
        About(
            COLUMNS, str, "Column of sampling weights, or `none` to do without a scale's.", _VALUES
        ),
    ]
    frequency: Annotated[
        Any, About(COLUMNS, str, "Column of how many people each row stands for.", _VALUES)
    ]
    group: Annotated[
        Any,
        About(
            COLUMNS,
            str,
            "Column of groups, several with commas between, or `file` for a group from each file.",
            _VALUES,
        ),
    ]
    item_group: Annotated[
        Any,
        About(
            COLUMNS,
            str,
            "Whose versions of freed items people take: a column, one name, or GROUP=NAME pairs.",
            "Or a value for each person, or a mapping from groups.",
        ),
    ]
    form: Annotated[
        str | None,
        About(
            COLUMNS,
            None,
            "Column that says which form each person took, `file`, or `none` if all had one order.",
        ),
    ]
    rater: Annotated[
        str | None,
        About(COLUMNS, None, "Column that says who gave each mark, or who marked each script."),
    ]
    reference: Annotated[
        Any, About(COLUMNS, str, "The group to put first. Otherwise it is the first to appear.")
    ]

    omitted: Annotated[Codes, About(MISSING, list[str], "Codes of omitted answers, such as 9,99.")]
    not_reached: Annotated[Codes, About(MISSING, list[str], "Codes of items not reached.")]
    not_administered: Annotated[Codes, About(MISSING, list[str], "Codes of items not given.")]
    blank: Annotated[
        Literal["not-administered", "omitted"] | None,
        About(MISSING, None, 'What a blank, NA or "." means.'),
    ]
    blank_mark: Annotated[
        Literal["missing", "zero"] | None,
        About(MISSING, None, "Where blanks are omitted: what one means for an essay or a station."),
    ]
    derive_not_reached: Annotated[
        bool | None,
        About(MISSING, None, "Take the omissions after a person's last answer as not reached."),
    ]
    omitted_as: Annotated[
        Literal["wrong", "ignored"] | None,
        About(MISSING, None, "How omitted answers count: as wrong, unless a scale says otherwise."),
    ]
    not_reached_as: Annotated[
        Literal["wrong", "ignored", "wrong-in-scoring"] | None,
        About(
            MISSING,
            None,
            "How items not reached count. The last choice ignores them in calibration only.",
        ),
    ]

    coding: Annotated[
        Literal["scores", "from-1", "marks", "options", "iea"] | None,
        About(
            LAYOUT,
            None,
            "What the cells hold, where that is in doubt: scores from 0, scores from 1, marks such"
            " as 0 or 9, chosen options, or the codes of TIMSS and PIRLS.",
        ),
    ]
    item_column: Annotated[
        str | None,
        About(
            LAYOUT, None, "The column of item names in a long file; several with commas between."
        ),
    ]
    response_column: Annotated[
        str | None,
        About(
            LAYOUT,
            None,
            "The column of answers in such a file, or of answer strings such as ABDC.A*B.",
        ),
    ]
    transpose: Annotated[
        bool | None, About(LAYOUT, None, "The rows are items and the columns persons.")
    ]
    positions: Annotated[
        str | None,
        About(LAYOUT, None, "The fields of a fixed-width file, such as id=1-5,answers=12-21."),
    ]
    encoding: Annotated[
        str | None,
        About(LAYOUT, None, "Encoding of a text, SPSS, Stata or SAS file."),
    ]


KEYWORDS: dict[str, tuple[Any, About]] = {
    name: get_args(hint) for name, hint in ReadingKeywords.__annotations__.items()
}
"""Each with its type in the library."""


def choices(keyword: str) -> tuple[str, ...]:
    """The words that it takes, if only some are allowed."""
    words = (word for kind in get_args(KEYWORDS[keyword][0]) for word in get_args(kind))
    return tuple(word for word in words if isinstance(word, str))


def described() -> str:
    """The keywords as lines of a docstring's Args."""
    lines = []
    for name, (_, about) in KEYWORDS.items():
        more = about.in_python or " | ".join(map(repr, choices(name)))
        lines.append(f"        {name}: {about.text} {more}".rstrip())
    return "\n".join(lines)
