"""The keywords of `standard_errors` and `Fit.with_errors`. The commands import them early."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict


class ErrorKeywords(TypedDict, total=False):
    cluster: Any
    jackknife: Sequence[Any] | None
    directions: int
    replicates: str | Sequence[str] | None
    fay: str | Sequence[str] | None
    fay_coefficient: float | None
    intervals: Literal["wald", "bootstrap"] | None
    level: float
    replications: int
    seed: int
