"""The verb `link`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.files import paths_among
from ogive.common.findings import Finding
from ogive.common.graph import connected_sets
from ogive.common.results import Result, stacked
from ogive.errors import OgiveError, listing, one_of
from ogive.linking import textbook
from ogive.linking.agreement import ItemMeans, check_agreement
from ogive.linking.anchors import Anchors, Pair, held_twice, held_unit, recentred, shared
from ogive.linking.constants import Constants, Passages, along_chain, usable
from ogive.linking.drift import FEWEST_ANCHORS
from ogive.linking.error import degrees_of_freedom, inherited_by, to_anchors
from ogive.linking.identity import refuse_other_ids
from ogive.linking.result import Link
from ogive.linking.weighted import WeightedLink, screen
from ogive.scale import Scale, as_anchors
from ogive.scale.entries import Linking

PASSAGES_IN_SOME = "passages-in-some-only"
_BY_CURVES, _BY_MOMENTS = ("stocking-lord", "haebara"), ("mean-mean", "mean-sigma")
_AS_IF_EXACT = 1e6
DEFAULT = "weighted"
METHODS = (DEFAULT, *_BY_CURVES, *_BY_MOMENTS, "haberman")


def link(
    *scales: Any,
    method: str | None = None,
    items: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] = (),
    keep_drifting: bool = False,
    drop_drifting: bool = False,
    symmetric: bool = False,
    passage: str | None = None,
    allow_mismatch: bool = False,
) -> Link:
    """Put Scales on the metric of the first, through the items that they share by name.

    Each Scale is a fit, a Scale, a saved Scale or an item table; one list, or one dict by name,
    may hold them all. They need only form a chain. The anchors are the shared items, or those of
    them in `items`, less `exclude`. Rasch scales are only shifted.

    The default `method`, weighted, matches the curves on all Scales at once and weights each anchor
    by its precision. It leaves out the anchors that drift, unless `keep_drifting`. The textbook
    methods are stocking-lord, haebara, mean-mean, mean-sigma and haberman. As published, they use
    every anchor, unless `drop_drifting`. With `symmetric`, the first two match the curves over both
    populations, not only the new.

    Errors are from a jackknife over the item attribute that `passage` names: by default passage or
    testlet where there is one, and else item. Scales that do not describe the same items are
    refused, unless `allow_mismatch`.

        linked = ogive.link(last_year, this_year)
        linked.unit, linked.origin, linked.link_error, linked.scale
    """
    if len(scales) > 2 and method is None and _spelled(scales[-1]) in METHODS:
        scales, method = scales[:-1], scales[-1]
    method = one_of(_spelled(method or DEFAULT), METHODS, "method of linking")
    if symmetric and method not in (DEFAULT, *_BY_CURVES):
        raise OgiveError(f"{method} is symmetric already. Leave out symmetric (--symmetric).")
    if keep_drifting and drop_drifting:
        raise OgiveError("keep_drifting and drop_drifting contradict each other. Give one of them.")
    sources = _named(scales)
    named = {name: as_anchors(source) for name, source in sources.items()}

    anchors, unlike = shared(named, items, exclude)
    if ignoring := _passages_in_some_only(named, anchors):
        named = {name: scale.without_passages() for name, scale in named.items()}
        anchors, unlike = shared(named, items, exclude)
    dropped = drop_drifting or (method == DEFAULT and not keep_drifting)
    screened = _screened(_of_anchors(named, anchors), dropped, passage, allow_mismatch)
    start, table, doubts, with_near_misses = screened
    if dropped:
        anchors = _without_drifting(anchors, table)
    used = _of_anchors(named, recentred(named, anchors) if method == DEFAULT else anchors)
    every = [item for own in anchors.values() for item in own]
    passages = Passages.of(every, passage)
    if one_passage := passages.size == 1 < len(passages.numbers):
        passages = Passages.of(every, "item")
    constants = _constants(used, start, passages, method, symmetric)

    findings = (
        *doubts,
        *ignoring,
        *_about_anchors(used, unlike, passages, one_passage),
        *_about_drift(table, dropped, keep_drifting, bool(doubts)),
    )
    linkings = _linkings(named, used, constants, passages, with_near_misses)
    summary, moved = _constants_table(used, constants, linkings), _moved(named, constants)
    for name, linking in linkings.items():
        moved[name] = replace(
            moved[name], provenance=moved[name].provenance._replace(linking=linking)
        )
    return Link(method, moved, summary, table, findings, _files(sources))


def _spelled(method: Any) -> str:
    return re.sub(r"[\s_/]+", "-", method.casefold()) if isinstance(method, str) else ""


def _files(sources: Mapping[str, Any]) -> tuple[Path, ...]:
    return paths_among(*([*s.inputs()] if isinstance(s, Result) else s for s in sources.values()))


def _named(sources: Sequence[Any]) -> dict[str, Any]:
    if len(sources) == 1 and isinstance(sources[0], Mapping):
        names, sources = [*map(str, sources[0])], [*sources[0].values()]
    else:
        sources = sources[0] if sources and isinstance(sources[0], list | tuple) else sources
        names = _names_of(sources)
    if len(sources) < 2:
        raise OgiveError("Linking needs two Scales or more. Give the reference first.")
    return dict(zip(names, sources, strict=True))


def _names_of(sources: Sequence[Any]) -> list[str]:
    """What tells the files apart, or else the Scales' places."""
    if all(isinstance(source, str | PathLike) for source in sources):
        paths = [Path(source) for source in sources]
        for names in ([p.stem for p in paths], [p.parent.name for p in paths], [*map(str, paths)]):
            if all(names) and len(set(names)) == len(paths):
                return names
    return [f"scale{place + 1}" for place in range(len(sources))]


def _passages_in_some_only(scales: Mapping[str, Scale], anchors: Anchors) -> list[Finding]:
    """A slope means something else where the item's passage has an effect."""
    modelled = {item.name for items in anchors.values() for item in items if item.passage}
    plain = (item.name for name in anchors if not scales[name].effects for item in anchors[name])
    if modelled.isdisjoint(plain):
        return []
    message = (
        "Some of the Scales allow for passages and some do not. So that the trend does not jump, "
        "all are linked as they are without passages, and so is the result."
    )
    advice = "To allow for passages, calibrate each set of responses with them."
    return [Finding(PASSAGES_IN_SOME, message, "warning", advice=advice)]


def _of_anchors(scales: Mapping[str, Scale], anchors: Anchors) -> dict[str, Scale]:
    """Each Scale with its anchors alone, if they join all the Scales."""
    owners = np.repeat(np.arange(len(anchors)), [*map(len, anchors.values())])
    items = np.array([item.name for own in anchors.values() for item in own], object)
    sets = connected_sets(owners, pd.factorize(items)[0], len(anchors))
    if len(sets) > 1:
        names = np.array([*anchors])
        raise OgiveError(
            f"No anchors join {' with '.join(listing(names[part], 4) for part in sets[:4])}. "
            "Anchors are matched by name and need the same number of points."
        )
    return {name: Scale(tuple(own), scales[name].populations) for name, own in anchors.items()}


def _screened(
    scales: Mapping[str, Scale], dropped: bool, passage: str | None, allow_mismatch: bool
) -> tuple[dict[str, Constants], pd.DataFrame, list[Finding], dict[str, Linking | None]]:
    """A first link through the sound anchors, the table of all anchors, and any doubts.

    Last, for a Scale that loses anchors which only just drift, the error that allows for those.
    """
    tables, doubts, errors = {}, list[Finding](), {}

    def link_pair(name: str, pair: Pair) -> Constants:
        refuse_other_ids(pair.reference, pair.new.entries)
        _check_direction(name, pair)
        constants, tables[name] = screen(name, pair)
        drifting = tables[name].query("drifting")["item"].tolist() * dropped
        means = _item_means(pair, constants)
        doubts.extend(check_agreement(means, f"the items of {name}", allow_mismatch, drifting))
        kept = ~np.isin(means.names, drifting)
        if (means.are_near() & ~kept).any():
            items = (*pair.reference.entries, *pair.new.entries)
            found = to_anchors(pair.reference.provenance, items, means, kept, passage)
            # A link moves every item, anchors too.
            errors[name] = found and found._replace(held=())
        return constants

    found = along_chain(scales, link_pair)
    return found, stacked({name: tables[name] for name in found}, "scale"), doubts, errors


def _item_means(pair: Pair, line: Constants) -> ItemMeans:
    """As if the new Scale's people had answered just as it expects."""
    theta, weights = pair.new.pooled.quadrature(4.0, 33)
    takers = np.outer([item.n or _AS_IF_EXACT for item in pair.new.entries], weights)
    observed = (takers * pair.new.expected_scores(theta)).sum(axis=1)
    return ItemMeans.of(pair.reference, line.unit * theta + line.origin, takers, observed)


def _check_direction(name: str, pair: Pair) -> None:
    ends = (s.expected_scores(s.pooled.mean + s.pooled.sd * np.array([-2.0, 2.0])) for s in pair)
    before, now = (high >= low for low, high in map(np.transpose, ends))
    if np.mean(before != now) > 0.5:
        raise OgiveError(
            f"Most anchors of {name} slope the other way than before, so that Scale runs "
            "backwards. Check the scoring, and fit it again."
        )


def _without_drifting(anchors: Anchors, table: pd.DataFrame) -> Anchors:
    dropped = set(table.loc[table["drifting"], ["scale", "item"]].itertuples(False, None))
    return held_twice(
        {name: [i for i in own if (name, i.name) not in dropped] for name, own in anchors.items()}
    )


def _constants(
    scales: Mapping[str, Scale],
    start: Mapping[str, Constants],
    passages: Passages,
    method: str,
    symmetric: bool,
) -> dict[str, Constants]:
    if method == DEFAULT:
        lines = np.array([(1.0, 0.0), *(own[:2] for own in start.values())])
        return WeightedLink(scales).constants(lines, passages)
    if method in _BY_CURVES:
        match = partial(textbook.Match, by_item=method == "haebara", symmetric=symmetric)
        return along_chain(scales, lambda _, pair: match(pair).constants(passages))
    textbook.check_comparable([*scales.values()])
    textbook.check_determined([*_moved(scales, start).values()], by_step := method == "mean-sigma")
    if method in _BY_MOMENTS:
        return along_chain(scales, lambda _, pair: textbook.from_moments(pair, passages, by_step))
    found = textbook.haberman([*scales.values()], passages)
    return {name: usable(own, name) for name, own in zip(start, found, strict=True)}


def _moved(scales: Mapping[str, Scale], constants: Mapping[str, Constants]) -> dict[str, Scale]:
    """On the first Scale's metric, and so with its reporting scale and cuts, where it has them."""
    moved, first = dict(scales), next(iter(scales.values()))
    for name, (unit, origin, _) in constants.items():
        own = scales[name].rescaled(float(unit), float(origin))
        reporting, cuts = first.reporting or own.reporting, first.cuts or own.cuts
        moved[name] = replace(own, reporting=reporting, cuts=cuts)
    return moved


def _linkings(
    scales: Mapping[str, Scale],
    used: Mapping[str, Scale],
    constants: Mapping[str, Constants],
    passages: Passages,
    with_near_misses: Mapping[str, Linking | None],
) -> dict[str, Linking | None]:
    """The jackknife's, unless an anchored fit hides its error: its anchors cannot disagree."""
    reference = next(iter(scales.values()))
    inherited = inherited_by(next(iter(used.values())).item_names, reference.provenance)
    linkings: dict[str, Linking | None] = {}
    for name, line in constants.items():
        scale, sizes = scales[name], np.bincount(passages.of_each(used[name].item_names))
        found = [Linking(line.error(scale.pooled.mean, 1.0), degrees_of_freedom(sizes))]
        found += filter(None, [with_near_misses.get(name)])
        for one, other, unit in (scale, reference, line.unit), (reference, scale, 1.0):
            made = one.provenance
            is_ancestor = {*made.samples[-1:]} & {*other.provenance.samples[:-1]}
            if made.linking and made.linking.error and not is_ancestor and _is_held(one, other):
                found.append(made.linking.rescaled(unit))
        widest = max(found, key=lambda linking: np.nan_to_num(linking.of_trend, nan=-1.0))
        pulls = scale.provenance.linking and scale.provenance.linking.rescaled(line.unit).pulls
        linkings[name] = (
            widest._replace(pulls=pulls or {}, inherited=inherited)
            if widest.of_trend >= 0
            else None
        )
    return linkings


def _is_held(scale: Scale, other: Scale) -> bool:
    """Whether some of its items took their values from the other, or from a common source."""
    shares_samples = not {*scale.provenance.samples}.isdisjoint(other.provenance.samples)
    return shares_samples or not {i.values for i in scale.entries}.isdisjoint(
        i.values for i in other.entries
    )


def _constants_table(
    scales: Mapping[str, Scale],
    constants: Mapping[str, Constants],
    linkings: Mapping[str, Linking | None],
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "scale": name,
            "anchors": len(scales[name].entries),
            "unit": own.unit,
            "origin": own.origin,
            "unit_se": own.error(1.0, 0.0),
            "origin_se": own.error(0.0, 1.0),
            "link_error": linking.error if (linking := linkings[name]) else np.nan,
        }
        for name, own in constants.items()
    )


def _about_anchors(
    scales: Mapping[str, Scale], unlike: Sequence[str], passages: Passages, one_passage: bool
) -> Iterator[Finding]:
    if unlike:
        message = "not used as anchors, since their points differ between the Scales"
        yield Finding("unlike-points", message, "warning", tuple(unlike))
    first, *others = (scale.entries for scale in scales.values())
    if all(held_unit(first, own) for own in others):
        yield Finding(
            "held-unit", "The anchors' slopes are fixed, so only the origin is estimated."
        )
    if one_passage:
        message = (
            "All anchors are of one passage, so the errors omit what would move them together."
        )
        yield Finding("one-passage", message, "warning")
    elif passages.size < len(passages.numbers):
        message = f"The errors are from a jackknife over {passages.size:,} passages or lone items."
        yield Finding("passages", message)


def _about_drift(
    table: pd.DataFrame, dropped: bool, asked_to_keep: bool, in_doubt: bool
) -> Iterator[Finding]:
    counts, items = table["scale"].value_counts(sort=False), table.loc[table["drifting"], "item"]
    if few := counts.index[counts < FEWEST_ANCHORS].tolist():
        message = (
            f"Drift cannot be judged with fewer than {FEWEST_ANCHORS} anchors: {listing(few)}."
        )
        yield Finding("few-anchors", message, "warning")
    if items.empty:
        yield from () if few or in_doubt else [Finding("no-drift", "No anchor drifts.")]
    elif dropped:
        yield Finding("drift", "drifting, and left out of the link", "warning", (*items.unique(),))
    else:
        advice = "Leave them out with drop_drifting=True (--drop-drifting)." * (not asked_to_keep)
        message = "drifting, but kept in the link"
        yield Finding("drift-kept", message, "warning", (*items.unique(),), advice=advice)
