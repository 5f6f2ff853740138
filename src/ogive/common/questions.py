"""The refusal of input that could mean several things, with the keywords that settle it."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ogive.errors import OgiveError

_Result = TypeVar("_Result")
# Keywords to which an answer adds, where it replaces any other.
_LISTS = ("columns", "rows", "omitted")


class Question(OgiveError):
    """`doubts` are sentences, and `answer` has the keywords for the likeliest meaning, if any."""

    def __init__(self, doubts: str | Sequence[str], answer: Mapping[str, object]) -> None:
        self.doubts, self.answer = [doubts] if isinstance(doubts, str) else [*doubts], dict(answer)
        super().__init__(self.doubts, self.answer)

    def __str__(self) -> str:
        doubts = self.doubts
        if len(doubts) > 1:
            doubts = [f"{len(doubts)} things are in doubt.", *(f"- {doubt}" for doubt in doubts)]
        answer = " and ".join(f"({option(*pair)})" for pair in self.answer.items())
        return "\n".join([*doubts, *[f"For the likeliest meaning, add {answer}."] * bool(answer)])

    @property
    def options(self) -> list[str]:
        """The answer as a command's arguments."""
        return [word for pair in self.answer.items() for word in _arguments(*pair)]

    def __add__(self, other: "Question") -> "Question":
        both = self.answer.keys() & other.answer.keys() & {*_LISTS}
        joined = {name: f"{self.answer[name]},{other.answer[name]}" for name in both}
        return Question([*self.doubts, *other.doubts], self.answer | other.answer | joined)

    def settling(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Those keywords with the answer."""
        found = {**keywords, **self.answer}
        for name in self.answer.keys() & {*_LISTS}:
            if (given := keywords.get(name)) is not None:
                found[name] = [
                    *(given if isinstance(given, list | tuple) else [given]),
                    found[name],
                ]
        return found


def asking_once(
    attempt: Callable[[dict[str, Any]], _Result], keywords: Mapping[str, Any]
) -> _Result:
    """The result of an attempt, or else all its questions in one.

    Each answer is tried, which brings up the next question, and shows that the advice works.
    """
    try:
        return attempt(dict(keywords))
    except Question as question:
        asked = question
    while True:
        try:
            attempt(asked.settling(keywords))
        except Question as question:
            if not set(question.doubts) <= set(asked.doubts):
                asked += question
                continue
        except OgiveError as error:
            asked += Question(str(error), {})
        raise asked from None


def option(keyword: str, value: object = None) -> str:
    """A keyword as the library and the command spell it, for messages."""
    spelt = shlex.join(_arguments(keyword, value))
    return f"{keyword}=, {spelt}" if value is None else f"{keyword}={value!r}, {spelt}"


def _arguments(keyword: str, value: object) -> list[str]:
    values = value if isinstance(value, tuple) else () if value is None else [value]
    return ["--" + keyword.replace("_", "-"), *map(str, values)]
