"""A few people on very many items: python -m benchmarks.few_people."""

import warnings
from functools import partial

import ogive
from benchmarks.harness import print_table, warm_time
from benchmarks.workloads import complete
from ogive.errors import ConvergenceWarning


def times(persons, items):
    frame = complete(persons, items)().frame
    row = {"data": f"{persons} × {items:,}"}
    for label, prior in {"": "auto", **({", plain": None} if persons > 30 else {})}.items():
        for model in ("2PL", "3PL"):
            row[model + label] = warm_time(partial(ogive.fit, frame, model, prior=prior), 0.5)[0]
    return row


if __name__ == "__main__":
    # The plain 3PL gives up here.
    warnings.simplefilter("ignore", ConvergenceWarning)
    print_table("Seconds", [times(*shape) for shape in ((35, 700), (40, 3_000), (12, 41_871))])
