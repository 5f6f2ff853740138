"""The built-in models by name, and which curve an item gets under each."""

import copyreg
from collections import Counter
from functools import cache, lru_cache
from typing import Any

from ogive.errors import OgiveError, listing, one_of
from ogive.models import logistic
from ogive.models.family import Family
from ogive.models.heterogeneity import Heterogeneous
from ogive.models.many_marks import MANY_MARKS, SmoothPartialCredit, SmoothRaschPartialCredit
from ogive.models.partial_credit import Graded, PartialCredit, RaschPartialCredit
from ogive.models.rating_scale import RatingScale

_BINARY = {family.name: family for family in (*logistic.FAMILIES, Heterogeneous())}
_POLYTOMOUS: dict[str, Any] = {
    kind.name: kind
    for kind in (
        *(PartialCredit, RaschPartialCredit, Graded, RatingScale),
        *(SmoothPartialCredit, SmoothRaschPartialCredit),
    )
}
_SMOOTH = {"GPCM": "SGPCM", "PCM": "SPCM"}

MODEL_NAMES = (*_BINARY, *_POLYTOMOUS)


def model_name(model: str | Family) -> str:
    return model.name if isinstance(model, Family) else one_of(model, MODEL_NAMES, "model")


@cache
def family_named(model: str, categories: int = 2) -> Family:
    """The family of a built-in model for an item with this many categories."""
    name = model_name(model)
    if categories <= 2:
        return _BINARY.get(name) or _BINARY[_POLYTOMOUS[name].binary]
    if name == model and name in _POLYTOMOUS:
        return _POLYTOMOUS[name](categories)
    return family_named(_BINARY[name].polytomous if name in _BINARY else name, categories)


def is_built_in(family: Family) -> bool:
    return family.name in MODEL_NAMES and family is family_named(family.name, family.categories)


@lru_cache(maxsize=256)
def family_for(model: str | Family, item_type: str | None, categories: int) -> Family:
    """The family that an item gets when a whole test is fitted with `model`.

    Guessing models and users' curves leave constructed-response items to the 2PL, and items with
    several points to the GPCM. A model for binary items leaves those with many marks to the SGPCM.
    """
    binary = model if isinstance(model, Family) else family_named(model)
    if categories > 2:
        if binary is not model and model_name(model) in _POLYTOMOUS:
            return family_named(model_name(model), categories)
        name = binary.polytomous
        return family_named(
            _SMOOTH.get(name, name) if categories > MANY_MARKS else name, categories
        )
    return family_named("2PL") if item_type == "CR" and binary.has_several_peaks else binary


def model_giving(sizes: Counter[Family]) -> str | Family:
    """The model of a test that has so many items of each family."""
    # Any model gives these to items that its own curve does not suit.
    telling = (f for f, _ in sizes.most_common() if f.name not in ("2PL", "GPCM", "SGPCM"))
    family = next(telling, family_named("2PL"))
    family = family_named("Rasch") if family.name == "SPCM" else family
    return family.name if family.name in MODEL_NAMES else family


def family_of_its_own(item: str, named: str, categories: int, model: str | Family) -> Family:
    """The family that the item sheet names for an item: a built-in one, or the user's `model`."""
    is_curve = isinstance(model, Family) and named.casefold() == model.name.casefold()
    name = model_name(model) if is_curve else one_of(named, MODEL_NAMES, f"model of item {item}:")
    if categories > 2 and name not in (*_POLYTOMOUS, *(k.binary for k in _POLYTOMOUS.values())):
        raise OgiveError(
            f"Item {item} has scores up to {categories - 1}, and the {name} is for scores of 0 and "
            f"1. Give it one of {listing(_POLYTOMOUS)}, or recode with full_credit=True "
            "(--full-credit)."
        )
    return family_for(model if is_curve else name, None, categories)


# Families compare by identity, so a copy in another process must be that process's own.
for _kind in {*map(type, _BINARY.values()), *_POLYTOMOUS.values()}:
    copyreg.pickle(_kind, lambda family: (family_named, (family.name, family.categories)))
