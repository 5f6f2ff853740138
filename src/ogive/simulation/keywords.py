"""The keywords of `study`, which are also the keys of a design's TOML file."""

from collections.abc import Iterable, Mapping
from typing import Any

from ogive.calibration.fit import ModelKeywords


class StudyKeywords(ModelKeywords, total=False):
    sizes: int | Iterable[int]
    models: Any
    replications: int
    seed: int
    booklets: Any
    target: Mapping[str, float]
