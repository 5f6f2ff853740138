"""Calibration on a Dask cluster. The answers stay on the workers; curves and counts travel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.calibration.source import AnswerCounts, Recoding
from ogive.common.arrays import Floats, Integers
from ogive.common.names import Names
from ogive.data.remote import read_on_workers, shared, submit
from ogive.data.responses import Responses
from ogive.engine.sample import Persons, Sample, Total

if TYPE_CHECKING:
    from distributed import Client, Future


class _Places(NamedTuple):
    """Where a file's groups, subgroups and items stand among those of all files."""

    groups: Integers
    subgroups: Integers
    items: Integers


class RemoteSource:
    def __init__(
        self,
        client: "Client",
        source: Any,
        read: Callable[..., Responses],
        reading: Mapping[str, Any],
    ) -> None:
        # A file need not have the reference group, so it is put first when the files are joined.
        each = {name: value for name, value in reading.items() if name != "reference"}
        self._client, self._files = client, read_on_workers(client, source, read, each)
        counted = client.gather([submit(client, AnswerCounts.of, file) for file in self._files])
        self.totals, self._places = _joined(counted, reading.get("reference"))

    def prepare(self, recoding: Recoding, senate: bool) -> tuple[Persons, None]:
        client = self._client
        plan = shared(client, (recoding, self.totals.weight_factors(senate)))
        samples = [
            submit(client, _prepare, file, shared(client, places), plan)
            for file, places in zip(self._files, self._places, strict=True)
        ]
        lengths = client.gather([submit(client, getattr, s, "longest_test") for s in samples])
        return RemoteSample(client, samples, max(lengths)), None


@dataclass(eq=False)
class RemoteSample(Persons):
    client: "Client"
    samples: list["Future"]
    longest_test: int

    def total(
        self, task: Callable[..., Total], add: Callable[[Total, Total], Total], *arguments: Any
    ) -> Total:
        request = shared(self.client, (task, add, *arguments))
        parts = [submit(self.client, _total, sample, request) for sample in self.samples]
        return reduce(add, self.client.gather(parts))


def _total(sample: Sample, request: tuple[Any, ...]) -> Any:
    return sample.total(*request)


def _prepare(data: Responses, places: _Places, plan: tuple[Recoding, Floats]) -> Sample:
    recoding, factors = plan
    data = replace(recoding, new_index=recoding.new_index[np.ix_(*places[1:])])(data)
    groups = places.groups[data.groups].astype(np.int32)
    weights = data.head_counts * factors[groups] * (1.0 if data.weights is None else data.weights)
    return Sample.of(replace(data, group_index=groups), recoding.categories, weights)


def _joined(parts: Sequence[AnswerCounts], reference: object) -> tuple[AnswerCounts, list[_Places]]:
    infos = {info.name: info for part in parts for info in part.items}
    names = list(dict.fromkeys(name for part in parts for name in part.group_names))
    if reference is not None:
        names.insert(0, names.pop(names.index(Names("group", names).one(reference))))
    position = {name: k for k, name in enumerate(infos)}
    subgroups = list(dict.fromkeys(subgroup for part in parts for subgroup in part.subgroups))
    subgroups.sort(key=lambda subgroup: names.index(subgroup.group))
    places = [
        _Places(
            np.array([names.index(name) for name in part.group_names]),
            np.array([subgroups.index(subgroup) for subgroup in part.subgroups]),
            np.array([position[info.name] for info in part.items]),
        )
        for part in parts
    ]
    widest = max(part.answers.shape[2] for part in parts)
    answers, weighted = np.zeros((2, len(subgroups), len(infos), widest))
    sums = np.zeros((3, len(names)))
    for part, own in zip(parts, places, strict=True):
        cells = np.ix_(own.subgroups, own.items, np.arange(part.answers.shape[2]))
        answers[cells] += part.answers
        weighted[cells] += part.weighted_answers
        sums[:, own.groups] += part.sums
    first, left_out = parts[0].described, (part.described.set_aside.items() for part in parts)
    described = replace(
        first,
        set_aside={name: why for pairs in left_out for name, why in pairs if name not in infos},
        remarks=(
            f"{len(parts):,} files were read on the cluster, with {answers.sum():,.0f} answers.",
            *(f"First file: {note}" for note in first.notes),
        ),
        settings={**first.settings, **({} if reference is None else {"reference": reference})},
    )
    listed = tuple(infos.values()), tuple(names), tuple(subgroups)
    return AnswerCounts(*listed, answers, weighted, sums, described), places
