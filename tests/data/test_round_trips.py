"""A table written in any supported form reads back the same; a damaged one is refused."""

import csv
import gzip
import json
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ogive

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
GROUPS = ["Nord", "Süd", "Côte d’Or", "Île; est", 'the "West", far', "Åland"]


@st.composite
def tables(draw):
    """id, country and weight, then items of one or two points with blanks."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    persons, items = draw(st.integers(3, 60)), draw(st.integers(2, 7))
    scores = rng.integers(0, rng.integers(2, 4, items), (persons, items)).astype(float)
    scores[rng.random(scores.shape) < draw(st.sampled_from([0, 0.3]))] = np.nan
    scores[0], scores[:, 0] = 0, rng.integers(0, 2, persons)
    table = pd.DataFrame(scores, columns=[f"Q{k + 1}" for k in range(items)])
    table.insert(0, "weight", rng.uniform(0.1, 9, persons).round(3))
    groups = draw(st.lists(st.sampled_from(GROUPS), min_size=1, max_size=3, unique=True))
    table.insert(0, "country", rng.choice(groups, persons))
    table.insert(0, "id", [f"{number:04}" for number in rng.permutation(900)[:persons]])
    return table


def long(table):
    rows = table.melt(["id", "country", "weight"], var_name="item", value_name="resp")
    return rows.dropna()


def write_py_irt(table, path):
    lines = (
        {
            "subject_id": row["id"],
            **row[["country", "weight"]],
            "responses": row.iloc[3:].dropna().to_dict(),
        }
        for _, row in table.iterrows()
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.to_csv().encode())),
    "long.csv": lambda table, path: long(table).to_csv(path, index=False),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "titled.xlsx": lambda table, path: table.to_excel(path, startrow=2, startcol=1),
    "parquet": lambda table, path: table.to_parquet(path),
    "long.parquet": lambda table, path: long(table).to_parquet(path),
    "polars.parquet": lambda table, path: pl.from_pandas(table).write_parquet(path),
    "sav": lambda table, path: pyreadstat.write_sav(table, str(path)),
    "dta": lambda table, path: pyreadstat.write_dta(table, str(path)),
    "xpt": lambda table, path: pyreadstat.write_xport(table, str(path)),
    "jsonl": write_py_irt,
    "flat.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
}
FRAMES = {
    "pandas": lambda table: table,
    "indexed": lambda table: table.set_index("id"),
    "nullable": lambda table: table.convert_dtypes(),
    "objects": lambda table: table.astype(object),
    "arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "long": long,
    "long categories": lambda table: long(table).astype({"item": "category", "id": "category"}),
    "long polars": lambda table: pl.from_pandas(long(table)).cast({"item": pl.Categorical}),
    "two frames": lambda table: [table[:2], table[2:].iloc[:, ::-1]],
    "two long frames": lambda table: [long(table)[:-2], long(table)[-2:]],
}


def assert_reads_as(source, table):
    data = ogive.read(source, weight="weight", group="country")
    scores = data.to_frame().rename(columns=str.upper)
    assert sorted(scores.columns) == list(table.columns[3:])
    np.testing.assert_array_equal(scores[table.columns[3:]], table.iloc[:, 3:])
    assert data.ids.tolist() == table["id"].tolist()
    assert [data.group_names[k] for k in data.groups] == table["country"].tolist()
    assert data.group_names == tuple(table["country"].unique())
    np.testing.assert_allclose(data.weights, table["weight"], rtol=1e-12)


@pytest.mark.parametrize("suffix", WRITERS)
@settings(seeded, max_examples=5)
@given(table=tables())
def test_every_format_reads_back(suffix, table, tmp_path):
    WRITERS[suffix](table, tmp_path / f"data.{suffix}")
    assert_reads_as(tmp_path / f"data.{suffix}", table)


@pytest.mark.parametrize("form", FRAMES)
@settings(seeded, max_examples=8)
@given(table=tables())
def test_every_frame_reads_back(form, table):
    assert_reads_as(FRAMES[form](table), table)


@settings(seeded, max_examples=120)
@given(
    table=tables(),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    blank=st.sampled_from(["", "NA", ".", " "]),
    title=st.sampled_from(["", "Results\n", "Maths, year 8\n\n", "sep=;\n", "Test;;;;\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    habits=st.sets(st.sampled_from(["row names", "case", "TRUE", "1.0", "empty rows"])),
)
def test_untidy_text_reads_back(
    table, marks, encoding, line_end, blank, title, quoting, habits, tmp_path
):
    saved = table.copy() if "1.0" in habits else table.convert_dtypes()
    if "TRUE" in habits:
        saved["Q1"] = saved["Q1"].map({0: "FALSE", 1: "TRUE"})
    if "case" in habits:
        saved.columns = saved.columns.str.swapcase()
    # With one weight under 1, a comma cannot be a thousands separator.
    table.loc[0, "weight"] = saved.iloc[0, 2] = 0.5 if saved.iloc[:, 2].dtype.kind == "f" else 1
    text = saved.to_csv(
        sep=marks[0], decimal=marks[1], na_rep=blank, quoting=quoting, index="row names" in habits
    )
    lines = text.splitlines()
    if "empty rows" in habits:
        empty = marks[0] * (saved.shape[1] - ("row names" not in habits))
        lines = [*lines[:2], "", empty, *lines[2:], empty, ""]
    path = tmp_path / "data.csv"
    path.write_text(title + "\n".join(lines) + "\n", encoding, newline=line_end)
    assert_reads_as(path, table)


@pytest.mark.parametrize("suffix", WRITERS)
@settings(seeded, max_examples=2)
@given(table=tables(), seed=st.integers(0, 10**6))
def test_damage_never_gives_another_error(suffix, table, seed, tmp_path):
    path, rng = tmp_path / f"data.{suffix}", np.random.default_rng(seed)
    WRITERS[suffix](table, path)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    # These formats are read by a new process each time.
    for _ in range(1 if suffix in ("sav", "dta", "xpt") else 10):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=3)] = rng.integers(256, size=3)
        for content in damaged, whole[: rng.integers(len(whole))]:
            path.write_bytes(content.tobytes())
            with suppress(ogive.OgiveError):
                data = ogive.read(path, weight="weight", group="country")
                assert data.starts[-1] == len(data.scores) and data.scores.min(initial=0) >= 0


@pytest.mark.parametrize("suffix", WRITERS)
@settings(seeded, max_examples=2)
@given(table=tables())
def test_a_truncated_file_is_refused(suffix, table, tmp_path):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](table, path)
    content = path.read_bytes()
    # Text that is cut at the end of a line is a whole, shorter file.
    is_text = suffix.endswith(("csv", "jsonl"))
    path.write_bytes(content[: content.rindex(b"\n", 0, -1) + 4 if is_text else -101])
    with pytest.raises(ogive.OgiveError, match="truncated"):
        ogive.read(path)
