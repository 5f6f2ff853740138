"""Calibration on a Dask cluster. The answers stay on the workers; curves and counts travel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.calibration.source import Census, Recoding, raw_weights
from ogive.common.arrays import Floats, Integers
from ogive.data.read import read_part
from ogive.data.remote import read_on_workers, shared, submit
from ogive.data.responses import Responses
from ogive.engine.sample import Population, Sample, Total
from ogive.errors import one_of

if TYPE_CHECKING:
    from distributed import Client, Future


class _Places(NamedTuple):
    """Where a file's groups and items stand among those of all files."""

    groups: Integers
    items: Integers


class RemoteSource:
    def __init__(self, client: "Client", source: Any, reading: Mapping[str, Any]) -> None:
        # A file need not have the reference group, so it is put first when the files are joined.
        each = {name: value for name, value in reading.items() if name != "reference"}
        self._client, self._files = client, read_on_workers(client, source, read_part, each)
        counted = client.gather([submit(client, Census.of, file) for file in self._files])
        self.census, self._places = _joined(counted, reading.get("reference"))

    def prepare(self, recoding: Recoding, senate: bool) -> tuple[Population, None]:
        client = self._client
        plan = shared(client, (recoding, self.census.weight_factors(senate)))
        samples = [
            submit(client, _prepare, file, shared(client, places), plan)
            for file, places in zip(self._files, self._places, strict=True)
        ]
        lengths = client.gather([submit(client, getattr, s, "longest_test") for s in samples])
        return RemoteSample(client, samples, max(lengths)), None


@dataclass(eq=False)
class RemoteSample(Population):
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
    data = data.recoded(recoding.new_index[np.ix_(*places)], recoding.entries)
    groups = places.groups[data.groups].astype(np.int32)
    weights = raw_weights(data) * factors[groups]
    return Sample.of(replace(data, group_index=groups), recoding.categories, weights)


def _joined(parts: Sequence[Census], reference: object) -> tuple[Census, list[_Places]]:
    infos = {info.name: info for part in parts for info in part.items}
    names = list(dict.fromkeys(name for part in parts for name in part.group_names))
    if reference is not None:
        names.insert(0, names.pop(names.index(one_of(reference, names, "reference group"))))
    position = {name: k for k, name in enumerate(infos)}
    places = [
        _Places(
            np.array([names.index(name) for name in part.group_names]),
            np.array([position[info.name] for info in part.items]),
        )
        for part in parts
    ]
    answers = np.zeros((2, len(names), len(infos), max(part.answers.shape[2] for part in parts)))
    people = np.zeros((2, len(names)))
    for part, own in zip(parts, places, strict=True):
        cells = np.ix_(*own, np.arange(part.answers.shape[2]))
        answers[0][cells] += part.answers
        answers[1][cells] += part.weighted_answers
        people[:, own.groups] += part.people, part.weighted_people
    set_aside = {n: why for part in parts for n, why in part.set_aside.items() if n not in infos}
    notes = (
        f"{len(parts):,} files were read on the cluster, with {answers[0].sum():,.0f} answers.",
        *(f"First file: {note}" for note in parts[0].notes),
    )
    settings = {**parts[0].settings, **({} if reference is None else {"reference": reference})}
    totals = (answers[0], answers[1], people[0], people[1])
    return Census(tuple(infos.values()), tuple(names), *totals, set_aside, notes, settings), places
