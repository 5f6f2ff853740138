"""What every result of a verb can do: show itself, and write its files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from ogive.common.display import Printable, Section
from ogive.common.files import FilePath, to_json, write_table, write_text
from ogive.common.findings import Finding
from ogive.common.folders import OutputFolder, checksum

# The checksums of reports that were asked for one by one. Saving their result keeps them.
_reports: WeakKeyDictionary["Result", dict[Path, str]] = WeakKeyDictionary()


class Result(Printable):
    @property
    def output_kind(self) -> str:
        """Results of one kind replace each other. Folders record it, so keep it on renaming."""
        owner = next(cls for cls in type(self).__mro__ if "files" in vars(cls))
        return re.sub(r"\B([A-Z])", r"_\1", owner.__name__).lower()

    def files(self) -> Mapping[str, Any]:
        """Each file's name and content: a table, a mapping for JSON, or a thing with `save`."""
        raise NotImplementedError

    def inputs(self) -> Iterable[Path]:
        """The files that it is known to be made from."""
        return ()

    def roll(self) -> pd.DataFrame | None:
        """Where it is the record of one sitting: what tells that from any other."""
        return None

    def record(self) -> dict[str, Any]:
        """The tables and mappings of `files`, for other programs."""
        return {
            name.rpartition(".")[0]: content
            for name, content in self.files().items()
            if isinstance(content, pd.DataFrame | Mapping)
        }

    def save(
        self, folder: FilePath, *, inputs: Iterable[object] = (), reports: Mapping[str, Any] = {}
    ) -> None:
        """Write the files into a folder, in place of an earlier result of the same kind.

        Nothing is written if that would replace any other file, one of the `inputs`, or the
        results of other people.
        """
        output = OutputFolder(folder, self.output_kind, [*inputs, *self.inputs()])
        files = {**self.files(), **reports}
        written, place = _reports.get(self, {}), output.path.resolve()
        kept = {path.name: written[path] for path in written if path.parent == place}
        writers = {name: partial(_write, content) for name, content in files.items()}
        output.write(writers, kept, self.roll())


class ResultWithFindings(Result):
    findings: tuple[Finding, ...]
    read_from: tuple[Path, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.findings))

    def inputs(self) -> Iterable[Path]:
        return self.read_from


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Result):
    """What a command prints and writes, where its verb gives plain tables."""

    shown: Sequence[Section]
    tables: Mapping[str, object]
    kind: str = ""
    """By default the name of its first file."""

    @property
    def output_kind(self) -> str:
        return self.kind or next(iter(self.tables)).partition(".")[0]

    def sections(self) -> Iterable[Section]:
        return self.shown

    def files(self) -> Mapping[str, object]:
        return self.tables


def count_as_part(report: Path, result: Result) -> None:
    """Let a report go stale with the result that is saved beside it, before or after."""
    _reports.setdefault(result, {})[report.parent.resolve() / report.name] = checksum(report)
    OutputFolder(report.parent, result.output_kind).add(report.name)


def _write(content: Any, path: Path) -> None:
    if isinstance(content, pd.DataFrame):
        write_table(path, content)
    elif isinstance(content, Mapping):
        write_text(path, to_json(content))
    else:
        content.save(path)


def stacked(tables: Mapping[Any, pd.DataFrame], column: str) -> pd.DataFrame:
    """One table under the other, with their names in a first column."""
    return pd.concat(tables, names=[column, None]).reset_index(0).reset_index(drop=True)
