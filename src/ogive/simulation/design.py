"""What a simulation study is to do, from keywords or from a TOML file."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ogive.calibration.fit import ModelKeywords
from ogive.common.files import FilePath, read_toml, to_json
from ogive.common.version import __version__
from ogive.design.forms import Form, as_forms
from ogive.errors import OgiveError, listing, one_of, whole_number
from ogive.models.catalogue import MODEL_NAMES
from ogive.models.custom import tabulate
from ogive.models.family import Family
from ogive.scale import Scale, as_scale
from ogive.simulation.estimators import BANKS
from ogive.simulation.keywords import StudyKeywords

REQUIRED = ("scale", "sizes", "models")
KEYS = tuple(dict.fromkeys([*REQUIRED, *StudyKeywords.__annotations__]))


@dataclass(frozen=True, eq=False)
class StudyDesign:
    scale: Scale
    """The truth."""
    sizes: tuple[int, ...]
    models: tuple[str | Family, ...]
    replications: int
    seed: int
    booklets: tuple[Form, ...]
    fitting: Mapping[str, Any]
    """Keywords for every fit."""
    target: Any
    """The largest acceptable errors. No fit depends on it, so another one needs no new run."""
    inputs: tuple[Any, ...]
    """What it was made from. No result may be written over those that are files."""

    @classmethod
    def of(cls, keys: Mapping[str, Any], source: FilePath | None = None) -> "StudyDesign":
        _check_keys(keys)
        booklets, scale = as_forms(keys.get("booklets")), as_scale(keys["scale"])
        given = {name for booklet in booklets for name in booklet.items}
        used = [name for name in scale.item_names if name in given]
        fitting = {key: keys[key] for key in ModelKeywords.__annotations__ if key in keys}
        if fitting.get("prior") == "none":
            # TOML has no None.
            fitting["prior"] = None
        return cls(
            scale.select(used) if used else scale,
            tuple(sorted({whole_number(n, "A size", 2) for n in _some(keys, "sizes")})),
            _models(_some(keys, "models")),
            whole_number(keys.get("replications", 100), "replications (--replications)"),
            whole_number(keys.get("seed", 1), "seed", least=0),
            booklets,
            fitting,
            keys.get("target", {}),
            (source, keys["scale"], keys.get("booklets")),
        )

    @property
    def model_names(self) -> tuple[str, ...]:
        return tuple(model if isinstance(model, str) else model.name for model in self.models)

    def seed_of(self, n: int, replication: int) -> int:
        """The seed of one replication: short enough to survive a spreadsheet."""
        sequence = np.random.SeedSequence(self.seed, spawn_key=(n, replication))
        return int(sequence.generate_state(1, np.uint64)[0]) >> 16

    def fingerprint(self) -> dict[str, Any]:
        """Everything that the results depend on."""
        items = [
            (item._asdict(), _curve(item.family, np.array(item.values)))
            for item in self.scale.entries
        ]
        curves = [m for m in self.models if not isinstance(m, str)]
        starts = [(m.parameters, _curve(m, m.starts(np.full((1, 2), 0.5))[0])) for m in curves]
        return {
            "scale": digest([items, self.scale.populations]),
            "sizes": self.sizes,
            "models": [*self.model_names, *map(digest, starts)],
            "replications": self.replications,
            "seed": self.seed,
            "booklets": digest(self.booklets) if self.booklets else None,
            **self.fitting,
            "version": __version__,
        }


def digest(content: Any) -> str:
    return hashlib.sha256(to_json(content).encode()).hexdigest()[:16]


def read_design(path: FilePath) -> dict[str, Any]:
    """The keys of a design file. The files that it names are looked for beside it."""
    keys = read_toml(path)
    for key in ("scale", "booklets"):
        if isinstance(keys.get(key), str):
            keys[key] = Path(path).parent / keys[key]
    return keys


def _check_keys(keys: Mapping[str, Any]) -> None:
    if unknown := [key for key in keys if key not in KEYS]:
        raise OgiveError(f"A design has no key {listing(unknown)}. Use: {listing(KEYS, 20)}.")
    if missing := [key for key in REQUIRED if key not in keys]:
        raise OgiveError(
            f"The design lacks {listing(missing)}. The least that it needs is like this: "
            'scale = "scale.json", sizes = [500, 1000], models = ["2PL"].'
        )


def _some(keys: Mapping[str, Any], key: str) -> list[Any]:
    value = keys[key]
    values = [value] if isinstance(value, str) or not isinstance(value, Iterable) else [*value]
    if not values:
        raise OgiveError(f"The design's list of {key} is empty. Give at least one.")
    return values


def _models(asked: Iterable[Any]) -> tuple[str | Family, ...]:
    models = [
        m if isinstance(m, Family) else one_of(m, (*MODEL_NAMES, *BANKS), "model") for m in asked
    ]
    return tuple({m if isinstance(m, str) else m.name: m for m in models}.values())


def _curve(family: Family, values: Any) -> Any:
    """What tells two of a user's curves apart, though they have the same name."""
    logits = tabulate(family, values)
    return None if logits is None else logits[::20].round(6)
