"""Several files as one: items side by side by name, and persons below one another or by ID."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.common.names import Names
from ogive.common.questions import Question, option
from ogive.data.columns import Variable, as_name, check_size
from ogive.data.layouts.cells import BLANK, Cells
from ogive.data.layouts.persons import FILE, ids_of, with_ids
from ogive.data.request.options import Options
from ogive.data.responses import index_type
from ogive.errors import OgiveError, listing
from ogive.roles.names import plain
from ogive.roles.table import ID, ITEM, ColumnRole


def joined(parts: Mapping[str, Cells], options: Options) -> Cells:
    """`parts` are named after their files. In long files, one ID is one person throughout."""
    by_file = plain(options.column_for("group")) == FILE
    # A Scale's groups were files, and a frame has no such name.
    by_file &= "group" not in options.remembered or list(parts) != ["1"]
    if len(parts) == 1 and not by_file:
        return next(iter(parts.values()))
    if by_file:
        return stacked(parts)
    if all(part.ids for part in parts.values()):
        return _merged(stacked(_with_the_same_questions(parts)))
    return _side_by_side(parts, options) or stacked(parts)


def stacked(named: Mapping[str, Cells]) -> Cells:
    parts, persons = [*named.values()], _persons(named)
    names: dict[str, int] = {}
    positions = []
    for part in parts:
        found = zip(Names("item", names).match(part.names), part.names, strict=True)
        positions.append([names.setdefault(known or own, len(names)) for known, own in found])
    check_size("the files", persons=len(persons), items=len(names))
    moves = [np.array(own, index_type(len(names))) for own in positions]
    items, variables = Names("item", names), dict[str, Variable]()
    for part in parts:
        for own, about in part.variables.items():
            first = variables.setdefault(items.find(own) or own, about)
            if (first.key, first.out_of) != (about.key, about.out_of):
                raise OgiveError(
                    f"Item {own} has another key or other points in each file. If it is not the"
                    " same question, give it another name in each."
                )
    n_cells = np.zeros(len(names), np.int64)
    counts = np.zeros((max(len(part.counts) for part in parts), len(names)), np.int64)
    for part, move in zip(parts, moves, strict=True):
        n_cells[move] += part.n_cells
        counts[: len(part.counts), move] += part.counts
    return Cells(
        np.append(0, np.cumsum(np.concatenate([np.diff(part.starts) for part in parts]))),
        np.concatenate([move[part.item_index] for part, move in zip(parts, moves, strict=True)]),
        np.concatenate([part.tokens for part in parts]),
        counts,
        list(names),
        n_cells,
        persons,
        variables,
        {n: why for p in parts for n, why in p.set_aside.items() if not items.matching(n)},
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        parts[0].ids if all(part.ids for part in parts) else None,
        roles=_joined_roles(parts, items, persons),
        hashes=parts[0].hashes,
        has_keys=any(part.has_keys for part in parts),
        unordered=frozenset[str]().union(*(part.unordered for part in parts)),
    )


def _joined_roles(
    parts: Sequence[Cells], items: Names, persons: pd.DataFrame
) -> dict[str, ColumnRole]:
    roles: dict[str, ColumnRole] = {}
    columns = Names("column", persons.columns)
    for header, column in (pair for part in parts for pair in part.roles.items()):
        name = (items if column.role == ITEM else columns).find(header) or header
        if name not in roles or column.role == ITEM:
            roles[name] = column
    return roles


def _persons(parts: Mapping[str, Cells]) -> pd.DataFrame:
    headers: dict[str, None] = {}
    first_ids = next(iter(parts.values())).ids
    frames = []
    for name, part in parts.items():
        frame = pd.DataFrame(index=range(part.n_persons)) if part.persons is None else part.persons
        found = zip(frame.columns, Names("column", headers).match([*frame.columns]), strict=True)
        new = {own: known or own for own, known in found}
        headers |= dict.fromkeys(new.values())
        if part.ids and first_ids:
            new[part.ids] = first_ids
        frame = frame.rename(columns=new) if len(set(new.values())) == len(new) else frame
        frames.append(frame if FILE in map(plain, frame.columns) else frame.assign(**{FILE: name}))
    persons = pd.concat(frames, ignore_index=True)
    # Numbers in one file and text in another.
    for header in persons.columns[persons.dtypes == np.dtype(object)]:
        persons[header] = persons[header].map(as_name, na_action="ignore")
    return persons


def _merged(cells: Cells) -> Cells:
    assert cells.persons is not None
    person, ids = pd.factorize(cells.persons[cells.ids])
    if len(ids) == cells.n_persons:
        return cells
    by_person = cells.persons.groupby(person)
    constant = by_person.nunique().max() <= 1
    cells = cells.moved(person[cells.owners], cells.item_index, len(ids))
    cells.persons = by_person.first().loc[:, constant]
    return cells


def _with_the_same_questions(parts: Mapping[str, Cells]) -> dict[str, Cells]:
    """Runs may number a task's questions differently. Each gets the number that it first had."""
    first_names: dict[tuple[str, str], str] = {}
    first_hashes: dict[str, str] = {}
    found = {}
    for file, part in parts.items():
        names = [*part.names]
        for k, name in enumerate(names if any(part.hashes.values()) else ()):
            content = part.hashes.get(name, "")
            if first_hashes.setdefault(name, content) == content:
                first_names.setdefault((name.rpartition("/")[0], content), name)
            else:
                names[k] = first_names.get((name.rpartition("/")[0], content), "")
        if "" in names or len(set(names)) < len(names):
            odd = [old for old, new in zip(part.names, names, strict=True) if new != old]
            raise OgiveError(
                f"{listing(odd, 4)} in {file} are other questions than in the earlier files, by"
                " their doc_hash. Run all models on one version of the task, or read each version"
                " alone."
            )
        found[file] = replace(part, names=names)
    return found


def _side_by_side(parts: Mapping[str, Cells], options: Options) -> Cells | None:
    """Files with the same IDs and other items hold parts of one test, such as its essays."""
    pairs = [
        (a, b)
        for a, b in combinations(parts, 2)
        if not any(Names("item", parts[a].names).match(parts[b].names))
    ]
    if not pairs or not (options.id is None or options.column_for("id")):
        return None
    rows = {name: part if part.ids else with_ids(part, options) for name, part in parts.items()}
    ids = {name: ids_of(part, options) for name, part in rows.items()}
    known = {name: _comparable(cells) for name, cells in ids.items() if cells is not None}
    shared = [known[a].isin(known[b]).mean() for a, b in pairs if a in known and b in known]
    if not any(shared) or len(known) < len(parts):
        return None
    header = str(next(iter(known.values())).name)
    if max(shared + [known[b].isin(known[a]).mean() for a, b in pairs]) < 0.5 or any(
        cells.eq("").any() for cells in known.values()
    ):
        raise OgiveError(
            f"{listing(parts)} have different items, and only some rows have the same {header}. If"
            " they are parts of one test, give each row its ID in every file. If not, say that it"
            f" is no ID ({option('exclude', header)})."
        )
    cells = stacked(
        {name: replace(part, ids=_header_of(part, known[name])) for name, part in rows.items()}
    )
    assert cells.persons is not None and cells.ids is not None
    comparable, written = pd.concat(known.values()).to_numpy(), cells.persons[cells.ids]
    cells.persons[cells.ids] = written.groupby(comparable).transform("first")
    cells = _merged(cells)
    everyone, note = pd.Series(pd.unique(comparable)), f"The files were joined by {header}."
    for name, own in known.items():
        # Files that share no one, such as two forms, stand in for each other.
        rest = [other for other in known.values() if not other.isin(own).any()]
        if len(lacking := np.flatnonzero(~everyone.isin(pd.concat([own, *rest])))):
            assert cells.persons is not None
            who = listing(cells.persons[cells.ids].iloc[lacking].map(as_name), 4)
            note += (gap := f" No row in {name} has the {header} {who}.")
            if options.blank == "omitted" and not options.blank_mark:
                raise Question(
                    f"{gap.lstrip()} Add the rows, or correct the IDs. Otherwise what is lacking is"
                    " 'missing', and left out; or 'zero', if it earns nothing.",
                    {"blank_mark": "missing"},
                )
            if options.blank == "omitted" and options.blank_mark == "zero":
                cells = _with_blanks(cells, lacking, rows[name].names)
    roles = {h: c for h, c in cells.roles.items() if c.role != ID} | {
        str(cells.ids): ColumnRole(ID, "it joins the files")
    }
    if repeat := cells.first_repeat():
        raise OgiveError(
            f"Two files have an answer of one person to {cells.names[repeat[1]]}. Keep one."
        )
    return replace(cells, ids=None, roles=roles, notes=(*cells.notes, note))


def _with_blanks(cells: Cells, persons: Integers, names: Sequence[str]) -> Cells:
    """With a blank wherever these persons have no cell for these items."""
    size, found = len(cells.names), Names("item", cells.names).match(names)
    wanted = np.add.outer(persons * size, [cells.names.index(str(name)) for name in found])
    present = cells.owners.astype(np.int64) * size + cells.item_index
    every = np.append(present, np.setdiff1d(wanted, present))
    tokens = np.pad(cells.tokens, (0, len(every) - len(present)), constant_values=BLANK)
    return replace(cells, tokens=tokens).moved(every // size, every % size, cells.n_persons)


def _comparable(ids: pd.Series) -> pd.Series:
    """A spreadsheet drops the zeros of 007."""
    return ids.map(as_name).str.casefold().str.replace(r"^0+(?=\d+$)", "", regex=True)


def _header_of(part: Cells, ids: pd.Series) -> str:
    assert part.persons is not None
    return str(ids.name if ids.name in part.persons else part.persons.columns[0])
