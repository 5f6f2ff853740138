"""Responses that were read beforehand, as the cells and keywords that they came from.

They are marked anew as their file would be, so reading in two steps is reading in one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import mark_in
from ogive.data.layouts.cells import Cells, Vocabulary
from ogive.data.layouts.long import chosen_among
from ogive.data.request import ReadRequest, ScaleRules
from ogive.data.request.options import ROLES
from ogive.data.request.sheet import Sheet
from ogive.data.responses import ItemInfo, Responses, merged
from ogive.data.worth import LOWEST, REVERSE, WORTH, attribute_of, worth_of
from ogive.errors import OgiveError, listing
from ogive.roles.table import COVARIATE, IGNORED, ITEM, ColumnRole, stated_roles

# These have done their work once there are cells.
_OF_THE_FILE = (
    "rows",
    "attempt",
    "rater",
    "item_column",
    "response_column",
    "transpose",
    "positions",
    "encoding",
)
_USED_UP = (
    *_OF_THE_FILE,
    *ROLES,
    "reference",
    "items",
    "key",
    "points",
    "pick",
    "exclude",
    "columns",
    "form",
)


def _as_scored(item: ItemInfo) -> ItemInfo:
    """Its scores need no key, and are reversed already."""
    done = ((REVERSE, 0.0),) if attribute_of(item, REVERSE, 0.0) else ()
    return item._replace(key=(), attributes=merged(item.attributes, done))


class Origin(NamedTuple):
    cells: Cells
    """Where their tokens became the scores, they are those scores, and one too low."""
    described: Sequence[ItemInfo]
    """What the file, the sheet and the key said of the items."""
    keywords: Mapping[str, Any]
    scale: ScaleRules | None = None
    new_items: bool = True

    @classmethod
    def kept(cls, cells: Cells, described: Sequence[ItemInfo], request: ReadRequest) -> "Origin":
        given = request.options.given.difference(_USED_UP)
        keywords = {k: request.options.values[k] for k in given}
        return cls(cells, described, keywords, request.scale, request.new_items)

    @classmethod
    def of(cls, data: Responses) -> "Origin":
        """Simulated answers come from no file, and are plain scores."""
        if (origin := data.origin) is not None:
            return origin
        once = [*{item.name: _as_scored(item) for item in data.items}.values()]
        position = {item.name: k for k, item in enumerate(once)}
        data = data.recoded(np.array([position[name] for name in data.item_names]), once)
        counts = data.tally(np.ones(data.n_persons)).sum(axis=0).T.astype(np.int64)
        arrays = data.starts, data.item_index, data.scores, np.pad(counts, ((1, 0), (0, 0)))
        return cls(
            Cells(*arrays, [*position], words=Vocabulary(()).words), once, {"coding": "scores"}
        )

    def stated_maxima(self) -> set[str]:
        """The items whose full points a sheet, a header, a row or marks such as 3/5 give."""
        cells = self.cells
        if mark_in(cells.words, cells.words)[1].any():
            return set(cells.names)
        in_file = {name for name, variable in cells.variables.items() if variable.out_of}
        return in_file | {item.name for item in self.described if item.points or worth_of(item)}

    def sheet(self, data: Responses) -> Sheet:
        """With the attributes that the items have been given since."""
        now = {item.task or item.name: item.attributes for item in data.items if item.attributes}
        items = [*self.described]
        for k, item in enumerate(items if now else ()):
            on_scale = self.scale.by_name.get(item.name, item) if self.scale else item
            # What the sheet says comes before the Scale, so any other value was given since.
            inherited = [p for p in on_scale.attributes if p[0] not in dict(item.attributes)]
            new = (
                p
                for p in now.get(item.name, ())
                if p[0] not in (WORTH, LOWEST, REVERSE) and p not in inherited
            )
            items[k] = item._replace(attributes=merged(item.attributes, (*new,)))
        return Sheet(items)

    def cells_for(self, data: Responses, request: ReadRequest) -> Cells:
        """Those of the items that are asked for now."""
        cells, options = self.cells, request.options
        if cells.tokens.dtype == np.int8:
            cells = replace(cells, tokens=cells.tokens.view(np.uint8) + 1)
        elif cells.tokens.dtype == np.uint8:
            cells = replace(cells, tokens=cells.tokens.copy())
        given, before = options.settings(), data.settings
        late = [k for k in _OF_THE_FILE if k in options.given and given[k] != before.get(k)]
        if request.keeps_blanks and (cells.n_cells > cells.counts.sum(axis=0)).any():
            late += ["blank"] * bool(np.ptp(cells.n_cells))
            cells = cells.with_blanks()
        added = (h for h in data.person_columns if h not in data.roles)
        known = {**data.roles, **dict.fromkeys(added, ColumnRole(COVARIATE, ""))}
        roles = stated_roles(known, options.columns)
        moved = (h for h, role in roles.items() if (role.role == ITEM) != (known[h].role == ITEM))
        if late := late + ["columns"] * any(moved):
            raise OgiveError(
                f"These responses are read already, so {listing(f'{k}=' for k in late)} cannot"
                " apply. Give that to ogive.read with the file."
            )
        if options.pick or given.get("exclude", []) != before.get("exclude", []):
            met = [*cells.names, *data.roles, *data.set_aside, *before.get("exclude", ())]
            met += request.listed.names.names if request.listed else ()
            options.refuse_idle_patterns(met, request.types_of(met))
        new_index, names, others = chosen_among(cells.names, request, None)
        left_out = (name for name, k in zip(cells.names, new_index, strict=False) if k < 0)
        roles |= {n: ColumnRole(IGNORED, "not chosen") for n in left_out if n in data.roles}
        return replace(
            cells.only(new_index[:-1], names),
            persons=data.persons,
            roles=known | roles,
            set_aside={**cells.set_aside, **others},
        )
