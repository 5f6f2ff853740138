"""Weighted sums of cells' statistics: a cell itself, an average, a gap, or the change in a gap."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ogive.design.survey import SurveyDesign
from ogive.populations.rubin import combined
from ogive.populations.statistics import Statistics, limits, weighted_sum
from ogive.populations.trends import Levels, LinkError

FIGURES = ["estimate", "se", "sampling_se", "imputation_se", "df", "lower", "upper"]


class CellStatistics(NamedTuple):
    """Some statistics of a cell; None where they are withheld."""

    names: list[str]
    found: Statistics | None
    n: int


class Contrast(NamedTuple):
    labels: Mapping[str, object]
    weights: Mapping[Levels, float]
    link: LinkError = LinkError()

    def less(self, other: "Contrast", **labels: object) -> "Contrast":
        cells = {**self.weights, **other.weights}
        weights = {c: self.weights.get(c, 0.0) - other.weights.get(c, 0.0) for c in cells}
        return Contrast({**self.labels, **labels}, weights, self.link)


class Estimator(NamedTuple):
    design: SurveyDesign
    first_only: bool
    apart: Sequence[int]
    """The places in a cell's levels that tell independent samples, such as countries, apart.
    Those share nothing, though their zones have the same names."""

    def table(
        self,
        contrasts: Sequence[Contrast],
        parts: Mapping[str, Mapping[Levels, Sequence[CellStatistics]]],
        tests: bool = False,
    ) -> pd.DataFrame:
        """A row for each statistic of each contrast. `parts` are by the variable and the cell."""
        from scipy.special import stdtr

        rows = []
        for variable, by_cell in parts.items():
            which = {"variable": variable} if len(parts) > 1 else {}
            for contrast in contrasts:
                for alike in zip(*(by_cell[cell] for cell in contrast.weights), strict=True):
                    n = sum(part.n for part in alike)
                    rows += [
                        {**contrast.labels, **which, "statistic": name, **figures, "n": n}
                        for name, figures in zip(
                            alike[0].names, self._figures(contrast, alike), strict=True
                        )
                    ]
        table = pd.DataFrame(rows)
        if tests and rows:
            table["p"] = 2 * stdtr(table["df"], -(table["estimate"] / table["se"]).abs())
        return _within_limits(table) if rows and not tests else table

    def _figures(
        self, contrast: Contrast, parts: Sequence[CellStatistics]
    ) -> Iterable[dict[str, float]]:
        samples: dict[Levels, list[tuple[float, Statistics]]] = {}
        moved = np.zeros(len(parts[0].names))
        for (cell, weight), part in zip(contrast.weights.items(), parts, strict=True):
            if part.found is None:
                return [dict.fromkeys(FIGURES, np.nan)] * len(part.names)
            samples.setdefault(tuple(cell[k] for k in self.apart), []).append((weight, part.found))
            # An error of the link moves all of one cycle's cells alike, so it drops out of a gap.
            moved += weight * part.found.slopes * (cell[-1:] == next(iter(contrast.weights))[-1:])
        sums = [*map(weighted_sum, samples.values())]
        df = self.design.df(np.unique(np.concatenate([each.units for each in sums])))
        used = slice(1 if self.first_only else None)
        variances = [self.design.variance(each.units, each.changes[:, used]) for each in sums]
        figures = combined(
            np.sum([each.values for each in sums], axis=0).T,
            np.sum(variances, axis=0).mean(axis=1) * (1 if df else np.nan),
            df,
            (contrast.link.size * moved) ** 2,
            contrast.link.df,
        )
        rows = zip(*(figures[name] for name in FIGURES), strict=True)
        return [dict(zip(FIGURES, row, strict=True)) for row in rows]


def _within_limits(table: pd.DataFrame) -> pd.DataFrame:
    """Shares and correlations get their intervals on the logit scale, which keeps them possible."""
    from scipy.special import expit, logit

    least, most = np.array([*map(limits, table["statistic"])]).T
    with np.errstate(all="ignore"):
        share = (table["estimate"] - least) / (most - least)
        reach = (table["upper"] - table["estimate"]) / ((most - least) * share * (1 - share))
        for end, sign in ("lower", -1), ("upper", 1):
            inside = least + (most - least) * expit(logit(share) + sign * reach)
            table[end] = inside.fillna(table[end]).clip(least, most)
    return table
