"""Reading simulated files and frames, beside pyarrow's own readers, which only parse.

python -m benchmarks.reading [SHARE]     # SHARE: a part of the persons, for a quick look
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import ogive
from benchmarks.harness import print_table, warm_time, whole_process
from benchmarks.workloads import WORKLOADS


def wide_table(data):
    scores = data.scores.reshape(data.n_persons, data.n_items)
    columns = dict(zip(data.item_names, scores.T, strict=True))
    return pa.table({"id": np.arange(1, data.n_persons + 1), **columns})


def long_table(data):
    persons = np.arange(data.n_persons).repeat(data.n_answers)
    items = pa.DictionaryArray.from_arrays(data.item_index.astype(np.int32), data.item_names)
    return pa.table({"id": persons, "item": items, "resp": data.scores.astype(np.int64)})


FILES = [
    ("national", wide_table, "csv"),
    ("national", wide_table, "parquet"),
    ("wider", wide_table, "csv"),
    ("sparse", long_table, "parquet"),
]
# Without Arrow's own schema, the item names come back as plain strings, as from other programs.
WRITERS = {
    "csv": pyarrow.csv.write_csv,
    "parquet": partial(pyarrow.parquet.write_table, store_schema=False),
}


def parse(path, n_columns):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).num_rows
    # At its default block size pyarrow is many times slower on very wide files.
    options = pyarrow.csv.ReadOptions(block_size=max(2**20, 2_000 * n_columns))
    return pyarrow.csv.read_csv(path, options).num_rows


def shape(data):
    return f"{data.n_persons:,} × {data.n_items:,}"


def agrees(read, data):
    """The same answers in the same order, by item name."""
    position = {name: k for k, name in enumerate(data.item_names)}
    items = np.array([position[name] for name in read.item_names], data.item_index.dtype)
    pairs = [
        (read.starts, data.starts),
        (items[read.item_index], data.item_index),
        (read.scores, data.scores),
    ]
    return "yes" if all(np.array_equal(*pair) for pair in pairs) else "NO"


def file_row(name, layout, suffix, share, folder):
    data, path = WORKLOADS[name](share).data, folder / f"{name}.{suffix}"
    table = layout(data)
    WRITERS[suffix](table, path)
    width = table.num_columns
    del table
    # Memory that is new to the process can double a call's time, so the median needs several.
    seconds, read = warm_time(partial(ogive.read, path), seconds=10)
    peer, _ = warm_time(partial(parse, path, width), seconds=10)
    _, megabytes = whole_process(sys.executable, "-c", f"import ogive; ogive.read({str(path)!r})")
    path.unlink()
    return {
        "file": f"{name}, {'long' if layout is long_table else 'wide'} {suffix}",
        "persons × items": shape(data),
        "ogive (s)": seconds,
        "pyarrow (s)": peer,
        "ogive / pyarrow": seconds / peer,
        "process peak (MB)": megabytes,
        "same answers": agrees(read, data),
    }


def frame_row(name, share):
    work = WORKLOADS[name](share)
    seconds, read = warm_time(partial(ogive.read, work.frame, **work.keywords), seconds=0.5)
    return {
        "frame": name,
        "persons × items": shape(work.data),
        "ogive (ms)": 1000 * seconds,
        "same answers": "yes"
        if np.array_equal(read.to_frame(), work.data.to_frame(), equal_nan=True)
        else "NO",
    }


def main(share=1.0):
    with tempfile.TemporaryDirectory() as folder:
        print_table("Reading files", [file_row(*file, share, Path(folder)) for file in FILES])
    print_table(
        "Reading DataFrames",
        [frame_row(name, share) for name in ("classroom", "paper", "booklets", "national")],
    )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
