"""Running a study. Its finished replications are kept in a journal, so a killed run can go on."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ogive.common.files import FilePath, to_json
from ogive.common.folders import OutputFolder
from ogive.common.progress import progress
from ogive.errors import OgiveError, listing, whole_number
from ogive.generate import simulate
from ogive.simulation.design import StudyDesign
from ogive.simulation.estimators import check_estimable
from ogive.simulation.replication import Experiment
from ogive.simulation.result import FILE_NAMES, Study
from ogive.simulation.workers import outcomes

MOST_BYTES = 4 * 10**9
# What fails in a sample this large is not bad luck.
_AMPLE = 1000
JOURNAL = "journal.sqlite"

_FORMAT = 1
# The same design can have other checksums in another version.
_DIFFER_BY_VERSION = {"version", "scale", "booklets"}
_TABLE_NAMES = "SELECT name FROM sqlite_master WHERE type = 'table'"
_TABLES = """
CREATE TABLE IF NOT EXISTS design (only_row INTEGER PRIMARY KEY, content TEXT);
CREATE TABLE IF NOT EXISTS records (
    n INTEGER, replication INTEGER, content BLOB, PRIMARY KEY (n, replication)
);
"""


def run(
    design: StudyDesign, folder: FilePath | None, workers: int | None, scheduler: str | None
) -> Study:
    """Do the replications that the folder's journal lacks."""
    workers = None if workers is None else whole_number(workers, "workers (--workers)")
    experiment = Experiment.of(design)
    _check(experiment, folder)
    tasks = [(n, number) for number in range(1, design.replications + 1) for n in design.sizes]
    with open_journal(folder, design.fingerprint()) as journal:
        done = journal.done()
        records = outcomes(
            experiment.replicate, (t for t in tasks if t not in done), workers, scheduler
        )
        with progress("Replications", len(tasks) - len(done)) as advance, closing(records):
            for record in records:
                journal.add(*record)
                advance()
        fits = np.frombuffer(journal.contents(), experiment.record_type)
    return Study(experiment, fits.reshape(len(design.sizes), design.replications, -1))


def _check(experiment: Experiment, folder: FilePath | None) -> None:
    """Refuse now what would otherwise fail in every replication, or at the very end."""
    design = experiment.design
    experiment.target(design.target)
    fits = len(design.sizes) * design.replications * len(design.models)
    if (needed := fits * experiment.record_type.itemsize) > MOST_BYTES:
        raise OgiveError(
            f"The records of {fits:,} fits would take {needed / 1e9:,.1f} GB, and a study holds "
            f"{MOST_BYTES / 1e9:g} GB. Ask for fewer replications, or split the sizes or models."
        )
    if folder is not None:
        OutputFolder(folder, "study", design.inputs).check(FILE_NAMES)
    n = max(*design.sizes, _AMPLE)
    sample = simulate(design.scale, n, booklets=design.booklets, seed=design.seed)
    check_estimable(sample, design.models, design.fitting)


class Journal:
    """A record is stored whole or not at all, and never twice: the database sees to both."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def done(self) -> set[tuple[int, int]]:
        return set(self._database.execute("SELECT n, replication FROM records"))

    def add(self, n: int, replication: int, content: bytes) -> None:
        row = (n, replication, content)
        self._database.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?)", row)

    def contents(self) -> bytes:
        """All the records, by size and then by replication."""
        rows = self._database.execute("SELECT content FROM records ORDER BY n, replication")
        return b"".join(content for (content,) in rows)


@contextmanager
def open_journal(folder: FilePath | None, design: Mapping[str, Any]) -> Iterator[Journal]:
    """The journal of this design in a folder, or one in memory."""
    path = ":memory:" if folder is None else Path(folder, JOURNAL)
    try:
        if folder is not None:
            Path(folder).mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            if {*database.execute(_TABLE_NAMES)} - {("design",), ("records",)}:
                raise sqlite3.Error("it is another program's database")
            database.executescript(_TABLES)
            _claim(database, to_json(design), folder)
            yield Journal(database)
    except (sqlite3.Error, OSError) as error:
        raise OgiveError(
            f"Cannot keep the study's journal in {path}: {error}. "
            "Choose another folder with out= (--out)."
        ) from error


def _claim(database: sqlite3.Connection, design: str, folder: FilePath | None) -> None:
    database.execute("INSERT OR IGNORE INTO design VALUES (1, ?)", (design,))
    before = json.loads(database.execute("SELECT content FROM design").fetchone()[0])
    now = json.loads(design)
    changed = [key for key in now | before if before.get(key) != now.get(key)]
    is_current = database.execute("PRAGMA user_version").fetchone() == (_FORMAT,)
    is_current &= "version" not in changed
    if changed and not is_current and set(changed) & before.keys() <= _DIFFER_BY_VERSION:
        # Another version's replications cannot be mixed with ours, so the study starts afresh.
        database.executescript("BEGIN; DELETE FROM records; DELETE FROM design; COMMIT")
        database.execute("INSERT OR IGNORE INTO design VALUES (1, ?)", (design,))
    elif changed:
        raise OgiveError(
            f"{folder} holds a study of another design: it differs in {listing(changed)}. Restore "
            "the design to resume it, or choose another folder with out= (--out)."
        )
    database.execute(f"PRAGMA user_version = {_FORMAT}")
