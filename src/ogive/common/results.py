"""What every result of a verb can do: show itself, and write its files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ogive.common.display import Printable
from ogive.common.files import FilePath, paths_among, to_json, write_table, write_text
from ogive.errors import OgiveError


class Result(Printable):
    def files(self) -> Mapping[str, Any]:
        """Each file's name and content: a table, a mapping for JSON, or a thing with `save`."""
        raise NotImplementedError

    def inputs(self) -> Iterable[Path]:
        """The files that it is known to be made from."""
        return ()

    def record(self) -> dict[str, Any]:
        """The tables and mappings of `files`, for other programs."""
        return {
            name.rpartition(".")[0]: content
            for name, content in self.files().items()
            if isinstance(content, pd.DataFrame | Mapping)
        }

    def save(self, folder: FilePath, *, inputs: Iterable[object] = ()) -> None:
        """Write the files into a folder. Nothing is written if one would replace an input."""
        files = {Path(folder, name): content for name, content in self.files().items()}
        refuse_to_overwrite(files, [*inputs, *self.inputs()])
        for path, content in files.items():
            if isinstance(content, pd.DataFrame):
                write_table(path, content)
            elif isinstance(content, Mapping):
                write_text(path, to_json(content))
            else:
                content.save(path)


def stacked(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """One table under the other, with their names in a first column."""
    return pd.concat(tables, names=[column, None]).reset_index(0).reset_index(drop=True)


def refuse_to_overwrite(outputs: Iterable[Path], inputs: Iterable[object]) -> None:
    sources = [path for path in paths_among(*inputs) if path.exists()]
    for path in map(Path.expanduser, outputs):
        if path.exists() and any(path.samefile(source) for source in sources):
            raise OgiveError(
                f"Writing {path} would replace an input of this run. Choose another folder."
            )
