"""The result of `plausible_values`, and its file for secondary analysts."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ogive.common.display import InFull, Section
from ogive.common.files import FilePath, replacing, write_table
from ogive.common.findings import Finding, gravest_first
from ogive.common.results import ResultWithFindings
from ogive.design.recognition import DesignColumns
from ogive.errors import OgiveError, one_of
from ogive.roles.table import ColumnTable
from ogive.scale import Scale

FORMATS = ("csv", "parquet", "sav")


@dataclass(frozen=True, repr=False, eq=False)
class PlausibleValues(ResultWithFindings):
    """Random draws of each person's ability, for statements about groups and not about persons."""

    values: pd.DataFrame
    """A row for each person: who they are, the design's columns, and `pv1`, `pv2`, …"""
    means: pd.DataFrame
    """For each group, by Rubin's rules: `mean`, its `se`, `df` and 95% limits, and the `sd`."""
    coefficients: pd.DataFrame
    """group, subscale, term, estimate, se. A shrunk term has no `se`."""
    variances: pd.DataFrame
    """group, subscale, residual, schools, r2, free_terms, shrunk_terms."""
    correlations: pd.DataFrame
    """group, subscale, other, correlation, and the `residual` one within schools."""
    scale: Scale
    """With the reporting scale that the values are on."""
    covariates: pd.DataFrame
    """The columns that the values are conditional on, from those of the groups."""
    design: DesignColumns
    seed: int
    findings: tuple[Finding, ...] = ()
    read_from: tuple[Path, ...] = ()
    file_format: str | None = None
    """In which `save` also writes the file for secondary analysts."""

    column_table: ColumnTable = field(default_factory=ColumnTable)
    """The roles of the source's columns."""

    @property
    def table(self) -> pd.DataFrame:
        """The values beside their covariates: all that a secondary analyst needs."""
        others = {
            name: own.array for name, own in self.covariates.items() if name not in self.values
        }
        return pd.DataFrame({**self.values, **others}, copy=False)

    @property
    def value_columns(self) -> list[str]:
        return [name for name in self.values if re.fullmatch(r"(.+_)?pv\d+", name)]

    def export(self, path: FilePath) -> None:
        """Write `table` to a new file: .csv, .parquet, or .sav for SPSS, with labels."""
        if (path := Path(path).expanduser()).exists():
            raise OgiveError(
                f"{path} exists, and would be lost. Delete it, or choose another name."
            )
        _AnalysisFile(self, one_of(path.suffix[1:], FORMATS, "file ending")).save(path)

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        if self.variances[["schools", "free_terms", "shrunk_terms"]].any(axis=None):
            shown = self.variances.dropna(axis=1, how="all")
            yield "Variances", shown if len(self.correlations) else shown.drop(columns="subscale")
        if len(self.correlations):
            yield "Correlations of the subscales", self.correlations
        yield InFull(f"Group means from plausible values (seed {self.seed})", self.means)

    def files(self) -> Mapping[str, Any]:
        files: dict[str, Any] = {"plausible_values.csv": self.values, "group_means.csv": self.means}
        for name in ("coefficients", "variances", "correlations"):
            files |= {f"{name}.csv": table} if len(table := getattr(self, name)) else {}
        if self.scale.reporting is not None:
            files["reporting_scale.json"] = self.scale
        if self.file_format is not None:
            files[f"analysis.{self.file_format}"] = _AnalysisFile(self, self.file_format)
        return files | self.column_table.files()


class _AnalysisFile(NamedTuple):
    drawn: PlausibleValues
    format: str

    def save(self, path: Path) -> None:
        table = self.drawn.table.reset_index(drop=True)
        if self.format == "csv":
            return write_table(path, table)
        with replacing(path) as draft:
            if self.format == "parquet":
                return table.to_parquet(draft, index=False)
            _write_spss(table, draft)


def _write_spss(table: pd.DataFrame, path: Path) -> None:
    """Under names that SPSS allows, with the headers as labels, and categories as value labels."""
    import pyreadstat

    columns, labels, codes = dict[str, Any](), list[Any](), dict[str, Any]()
    for header, cells in table.items():
        name = re.sub(
            r"^(?![^\W\d_])|^(?=(all|and|by|eq|g[et]|l[et]|ne|not|or|to|with)$)",
            "v",
            re.sub(r"\W+", "_", header),
            flags=re.I,
        )
        name = name.encode()[:56].decode(errors="ignore")
        if name.lower() in map(str.lower, columns):
            name += f"_{len(columns)}"
        if isinstance(cells.dtype, pd.CategoricalDtype):
            codes[name] = dict(enumerate(map(str, cells.cat.categories), start=1))
            cells = (cells.cat.codes + 1).where(cells.notna())
        # SPSS's numbers hold 15 digits, which would merge longer IDs.
        is_number = cells.dtype.kind in "bf" or (
            cells.dtype.kind in "iu" and cells.abs().max() < 2**53
        )
        columns[name] = (
            cells.astype(float) if is_number else cells.astype("string").fillna("").astype(object)
        )
        labels.append(re.sub(r"(?:(.+)_)?pv(\d+)$", r"\1 Plausible value \2", header).strip())
    pyreadstat.write_sav(
        pd.DataFrame(columns), path, column_labels=labels, variable_value_labels=codes
    )
