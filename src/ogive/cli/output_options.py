"""The options that say where a command's result goes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ogive.errors import OgiveError

if TYPE_CHECKING:
    from ogive.common.results import Result


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    out: Path | None = None
    """Folder to write the result's files to."""
    as_json: Annotated[bool, Parameter(name="--json")] = False
    """Print JSON instead of tables."""

    def deliver(self, result: "Result", inputs: Iterable[object]) -> None:
        """Write the result's files, never over one of `inputs`, and print it."""
        from ogive.common.files import to_json

        if self.out is not None:
            result.save(self.out, inputs=inputs)
        print(to_json(result.record()) if self.as_json else repr(result))
        if self.out is not None and not self.as_json:
            print(f"\nFiles are in {self.out}")


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class ReportedOutput(Output):
    report: bool = False
    """Also write report.html, a page to read and pass on. Needs --out."""

    def __post_init__(self) -> None:
        if self.report and self.out is None:
            raise OgiveError("--report needs a folder to write to. Add --out FOLDER.")

    def deliver(self, result: "Result", inputs: Iterable[object]) -> None:
        super().deliver(result, inputs)
        if self.report and self.out is not None:
            from ogive.output.report import report

            report(result, self.out / "report.html")
