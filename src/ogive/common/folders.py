"""An output folder, where a result replaces its earlier files and no others.

Each kind of result keeps a hidden list of the files that it wrote, with their checksums. A file
that no list vouches for is the user's.

A run holds the folder's lock, and writes all its files aside. It then moves the old ones out, the
new ones in, and last their list. Until that last move, it or the next run can move them all back.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import pandas as pd
from filelock import FileLock

from ogive.common.files import FilePath, paths_among, to_json, write_table, write_text, writing
from ogive.common.records import ROLL, refuse_other_people
from ogive.errors import OgiveError, listing

_LIST = ".ogive-{}.json"


class OutputFolder:
    """A folder as one `kind` of result sees it, in a run that was made from `inputs`."""

    def __init__(self, path: FilePath, kind: str, inputs: Iterable[object] = ()) -> None:
        self.path, self.kind = Path(path).expanduser(), kind
        self._inputs = [source for source in paths_among(*inputs) if source.exists()]
        self._list, self._lock = self.path / _LIST.format(kind), self.path / ".ogive.lock"
        self._roll = ROLL.format(kind)
        self._aside = self.path / ".ogive-unfinished"
        self._old, self._new, self._new_list = (self._aside / n for n in ("old", "new", "list"))

    def check(self, names: Collection[str]) -> None:
        """Refuse to write these files if that would lose one."""
        # A refused run leaves no lock file in a folder that holds no result.
        with writing(self.path), self._held() if self._lock.exists() else nullcontext():
            self._refuse_losses(names, self._vouched(self._list))

    def write(
        self,
        writers: Mapping[str, Callable[[Path], None]],
        kept: Mapping[str, str] = {},
        roll: pd.DataFrame | None = None,
    ) -> None:
        """Write each file by its function, in place of the earlier ones.

        `kept` has the checksums of files that are there already, and belong to the new result.
        A result of one sitting has a `roll`, and gives way only to results of that sitting.
        """
        if roll is not None:
            writers = {**writers, self._roll: partial(write_table, table=roll)}
        self.check(writers)
        with self._held():
            self._new.mkdir(parents=True)
            for name, write in writers.items():
                write(self._new / name)
            # Writing takes time, in which the user may have edited a file.
            earlier = self._vouched(self._list)
            self._refuse_losses(writers, earlier)
            staying = {n: earlier[n] for n in earlier if self._is_input(n)} | dict(kept)
            outgoing = {name for name in earlier if name in writers or name not in staying}
            refuse_other_people(self.path, outgoing, self._new, self._roll)
            checksums = staying | {name: checksum(self._new / name) for name in writers}
            moves = self._moves_out(outgoing)
            write_text(self._new_list, to_json(checksums))
            for name in moves:
                _move(self.path / name, self._old / name)
            _move(self._new, self.path)
            self._new_list.replace(self._list)

    def add(self, name: str) -> None:
        """Take a file that is there already as part of this kind's result, if there is one."""
        if self._list.exists():
            with self._held():
                checksums = self._vouched(self._list) | {name: checksum(self.path / name)}
                write_text(self._list, to_json(checksums))

    @contextmanager
    def _held(self) -> Iterator[None]:
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self._lock):
                self._undo_unfinished()
                try:
                    yield
                finally:
                    self._undo_unfinished()

    def _undo_unfinished(self) -> None:
        if self._new_list.exists():
            old_lists = _lists(self.path)
            for name, now in self._vouched(self._new_list).items():
                # An old file with the same content stays, unless its twin waits to come back.
                if (self._old / name).exists() or all(old.get(name) != now for old in old_lists):
                    (self.path / name).unlink()
                    _remove_if_empty(self.path, name)
            _move(self._old, self.path)
            self._new_list.unlink()
        if self._aside.exists():
            shutil.rmtree(self._aside)

    def _moves_out(self, names: set[str]) -> list[str]:
        """The files; but a subfolder of nothing else goes as a whole, in one step."""
        whole = set()
        for folder in {name.partition("/")[0] for name in names if "/" in name}:
            path = self.path / folder
            within = {file.relative_to(self.path).as_posix() for file in path.rglob("*")}
            if within <= names and not path.is_symlink():
                whole.add(folder)
                if (self._new / folder).is_dir():
                    shutil.copymode(path, self._new / folder)
        return [*whole, *(name for name in names if name.partition("/")[0] not in whole)]

    def _refuse_losses(self, names: Collection[str], vouched: Collection[str]) -> None:
        taken = [name for name in names if os.path.lexists(self.path / name)]
        if inputs := [self.path / name for name in taken if self._is_input(name)]:
            raise OgiveError(
                f"Writing {inputs[0]} would replace an input of this run. Choose another folder."
            )
        folders = {name.partition("/")[0] for name in names if "/" in name}
        taken += [f for f in folders if os.path.lexists(p := self.path / f) and not p.is_dir()]
        if others := [name for name in taken if name not in vouched]:
            raise OgiveError(
                f"Writing to {self.path} would replace {listing(others)}, which no earlier"
                f" {self.kind.replace('_', ' ')} result wrote, or which changed since. Choose"
                " another folder, or move what is in the way."
            )
        earlier = _listed(self._list).keys() - vouched if self._roll in vouched else ()
        if edited := sorted(name for name in earlier if self._is_within(name)):
            raise OgiveError(
                f"{self.path} has edited files of the earlier result, which would stay among the"
                f" new ones: {listing(edited)}. Choose another folder, or move them out."
            )

    def _is_input(self, name: str) -> bool:
        path = self.path / name
        return path.exists() and any(map(path.samefile, self._inputs))

    def _vouched(self, list_file: Path) -> dict[str, str]:
        """Those files of a list that are as they were written."""
        listed = {name: then for name, then in _listed(list_file).items() if self._is_within(name)}
        return {name: then for name, then in listed.items() if checksum(self.path / name) == then}

    def _is_within(self, name: str) -> bool:
        """Whether it is a file of this folder, and not of a result that has its own subfolder."""
        path = self.path / name
        inside = path.parent.resolve().is_relative_to(self.path.resolve()) and path.is_file()
        return inside and (path.parent == self.path or not _lists(path.parent))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _lists(folder: Path) -> list[dict[str, str]]:
    return [_listed(path) for path in folder.glob(_LIST.format("*"))]


def _listed(list_file: Path) -> dict[str, str]:
    # A damaged list counts as none.
    with suppress(FileNotFoundError, ValueError, TypeError):
        return {**json.loads(list_file.read_bytes())}
    return {}


def _move(source: Path, target: Path) -> None:
    """A folder is merged into one that exists. Nothing is ever replaced."""
    if source.is_dir() and target.is_dir():
        for child in sorted(source.iterdir()):
            _move(child, target / child.name)
    elif source.exists() and not os.path.lexists(target):
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)


def _remove_if_empty(root: Path, name: str) -> None:
    for folder in Path(name).parents[:-1]:
        with suppress(OSError):
            (root / folder).rmdir()
