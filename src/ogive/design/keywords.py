"""The keywords that name a sample's design, in the library and as options of the commands.

The commands import this before they know that there is work to do, so it needs nothing heavy.
"""

from typing import Annotated, Any, TypedDict, get_args

from ogive.data.keywords import ReadingKeywords


class DesignKeywords(TypedDict, total=False):
    """Each has its type in the library, its type on the command line, and its meaning."""

    cluster: Annotated[
        Any, str, "Column of the sampled units, such as schools; `none` for independent persons."
    ]
    strata: Annotated[Any, str, "Column of the strata within which they were sampled."]
    jackknife: Annotated[
        Any, tuple[str, str], "Columns of the zones and of their halves. IEA's are found."
    ]
    directions: Annotated[
        int | None, int, "Replicates for each zone: 1 in TIMSS and PIRLS until 2011, 2 from 2015."
    ]
    replicates: Annotated[
        Any, str, "Replicate weights of any scheme: a stem, a pattern or columns. They are found."
    ]
    fay: Annotated[Any, str, "The same, under the name of PISA's scheme."]
    fay_coefficient: Annotated[
        float | None, float, "What Fay's lowered weights are multiplied by. The weights show it."
    ]


class AnswerKeywords(ReadingKeywords, total=False):
    """Those of `read`, for answers that meet a Scale."""

    allow_mismatch: bool


class DesignAndReadingKeywords(DesignKeywords, AnswerKeywords):
    pass


DESIGN_KEYWORDS = {
    name: get_args(hint)[1:] for name, hint in DesignKeywords.__annotations__.items()
}
DESIGN_ARGS = "\n        ".join(f"{name}: {text}" for name, (_, text) in DESIGN_KEYWORDS.items())
"""As lines of a docstring's Args."""


def take_design(keywords: DesignKeywords) -> DesignKeywords:
    """Remove them from a verb's keywords, which leaves those of `read`."""
    given: Any = keywords
    taken: Any = {name: given.pop(name) for name in DESIGN_KEYWORDS if name in given}
    return taken
