"""The options that say where a command's result goes."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence, Sized
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ogive.errors import OgiveError

if TYPE_CHECKING:
    from ogive.common.results import Result

_MOST_INDENTED = 10_000
# The arguments of this run, for its report.
command_line: ContextVar[Sequence[str]] = ContextVar("command_line", default=())


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    out: Path | None = None
    """Folder to write the result's files to."""
    as_json: Annotated[bool, Parameter(name="--json")] = False
    """Print JSON instead of tables."""

    def deliver(
        self,
        result: "Result",
        inputs: Iterable[object],
        *,
        printed: object = None,
        reported: object = None,
        **more: Callable[[], object],
    ) -> None:
        """Write the result's files, never over one of `inputs`, and print it.

        What is `printed` and `reported` may say more than the files. `more` is for JSON alone.
        """
        from ogive.common.files import to_json

        if self.out is not None:
            inputs = list(inputs)
            pages = self._pages(reported or result, [self.out, *inputs])
            result.save(self.out, inputs=inputs, reports=pages)
        if self.as_json:
            record = result.record()
            # Indenting takes Python five times as long, and no one reads so many rows.
            is_long = any(
                len(part) > _MOST_INDENTED for part in record.values() if isinstance(part, Sized)
            )
            print(
                to_json(
                    record | {name: part() for name, part in more.items()}, None if is_long else 1
                )
            )
        else:
            print(repr(printed or result))
        if self.out is not None and not self.as_json:
            print(f"\n{self._closing_line(self.out)}")

    def _pages(self, result: object, files: list[object]) -> dict[str, Any]:
        """What is written beside the result's own files. `files` are those that the run names."""
        return {}

    def _closing_line(self, folder: Path) -> str:
        return f"Files are in {folder}"


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class StudyOutput(Output):
    """For a command that can write a report, and has a folder of its own without --out."""

    report: bool = False
    """Also write report.html in that folder: a page to read and pass on."""
    title: str | None = None
    """The heading of the report, and of any candidates' pages."""

    def _pages(self, result: object, files: list[object]) -> dict[str, Any]:
        if not self.report:
            return {}
        from ogive.output.report import report_files

        return report_files(result, _shareable(command_line.get(), files), self.title)

    def _closing_line(self, folder: Path) -> str:
        start = f"\nThe report is {folder / 'report.html'}" if self.report else ""
        return super()._closing_line(folder) + start


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class ReportedOutput(StudyOutput):
    def __post_init__(self) -> None:
        if self.report and self.out is None:
            raise OgiveError("--report needs a folder to write to. Add --out FOLDER.")
        if self.title and not (self.report or getattr(self, "pages", False)):
            raise OgiveError("--title is the heading of a page. Add --report.")


def _shareable(arguments: Sequence[str], files: list[object]) -> str:
    """The command, without the folders and addresses of the user's machines."""
    words = ["ogive"]
    for argument in arguments:
        for word in argument.split("=", 1) if argument.startswith("--") else [argument]:
            if words[-1] == "--scheduler":
                word = "ADDRESS"
            elif Path(word) in files or os.access(word, os.F_OK):
                word = Path(word).name or word
            words.append(word)
    return shlex.join(words)
