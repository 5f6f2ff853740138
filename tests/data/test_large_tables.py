"""Tables that are read in parts give what the same table gives at once."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import ogive
from ogive.common import threads
from ogive.data.formats import frames
from ogive.data.layouts import long


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("blank", [None, "omitted"])
@pytest.mark.parametrize("values", [[0, 1], [0, 1, 2, 9], [0, 1, 99], [0, 1, 9, np.nan]])
def test_every_cell_is_kept_and_counted_in_any_part(values, blank, order, monkeypatch):
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 100_000)
    cells = np.array(np.random.default_rng(0).choice(values, (2_000, 300)), order=order)
    cells[:, 0] = 1
    data = ogive.read(cells, omitted=[9, 99], blank=blank)
    omitted = (cells >= 9) | (np.isnan(cells) & bool(blank))
    assert_array_equal(data.to_frame(), np.where(omitted, 0, cells))
    assert data.missing["omitted"] == omitted.sum()
    assert data.missing["not_administered"] == (np.isnan(cells) & ~omitted).sum()


@pytest.mark.parametrize("code", [-1, -128, 100, 127])
@pytest.mark.parametrize("kind", ["int8", "Int8"])
def test_no_byte_passes_for_a_blank(code, kind):
    table = pd.DataFrame({"a": [1, 0, code, 1], "b": [0, 1, 1, 0]}, dtype=kind)
    if kind == "Int8":
        table.loc[3, "a"] = None
    with pytest.raises(ogive.OgiveError, match=f"value '{code}'"):
        ogive.read(table, items=["a", "b"])
    assert ogive.read(table, items=["a", "b"], omitted=code).missing["omitted"] == 1


@pytest.mark.parametrize(
    "ids", [np.arange(300) * 3, np.arange(300) ** 5, np.arange(300).astype(str)]
)
@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_long_parquet_file_in_batches(ids, is_sorted, tmp_path, monkeypatch):
    rng, names = np.random.default_rng(1), [f"q{k}" for k in range(12)]
    rows = pd.DataFrame(
        {"id": ids.repeat(12), "item": names * 300, "resp": rng.choice(2, 3600) / 1}
    )
    rows.loc[3000::12, "resp"], rows.loc[3599, "item"] = 0.5, "late"
    rows = rows if is_sorted else rows.sample(frac=1, random_state=0)
    expected = ogive.read(rows)
    pq.write_table(pa.table(rows.to_dict("list")), tmp_path / "x.parquet", row_group_size=700)
    monkeypatch.setattr(frames, "_CELLS_AT_ONCE", 4000)
    monkeypatch.setattr(long, "_ROWS_AT_ONCE", 1001)
    data = ogive.read(tmp_path / "x.parquet")
    assert data.items == expected.items and data.ids.tolist() == expected.ids.tolist()
    assert_array_equal(data.to_frame(), expected.to_frame())
