"""The cost of passages, beside a fit without them and the peers: python -m benchmarks.passages.

Time is processor time from a DataFrame, warm. Memory is the peak of a process that loads the
frame and fits it, and the peak of what the fit alone allocates. With --peers,
R's and Python's `mirt.bfactor` get the first workload, and are stopped at --patience times ogive's.
"""

import argparse
import pickle
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import ogive
from benchmarks.harness import print_table, run_peer, warm_time, whole_process
from benchmarks.workloads import paired_blocks, reading_items, simulated, two_pl_items


def in_passages(items, variances):
    """The table of items, cut into as many passages as there are variances."""
    sizes = [len(part) for part in np.array_split(items.index, len(variances))]
    passages = np.arange(len(variances)).repeat(sizes)
    return items.assign(passage=passages + 1, passage_variance=np.asarray(variances)[passages])


def workloads():
    short = in_passages(two_pl_items(36), np.linspace(0.2, 1.2, 6))
    yield "10,000 × 36 in 6", "2PL", short, simulated(ogive.Scale.from_table(short), 10_000)
    long = in_passages(two_pl_items(150), np.linspace(0.2, 0.8, 30))
    yield "20,000 × 150 in 30", "2PL", long, simulated(ogive.Scale.from_table(long), 20_000)
    pirls = in_passages(reading_items(), np.linspace(0.1, 0.4, 12))
    work = simulated(ogive.Scale.from_table(pirls), 41_000, paired_blocks(pirls, 12, (1, 5)))
    for model in ("2PL", "3PL"):
        yield "Booklets, 41,000 × 141 in 12", model, pirls, work


def cost(call):
    """Seconds, and the megabytes of a process and of the call alone."""
    warm_time(call, most=1)
    times = []
    for _ in range(5):
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    ogive.engine.scratch._spare.clear()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "call")).write_bytes(pickle.dumps(call))
        script = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))()"
        process = whole_process(sys.executable, "-c", script, path)[1]
    return np.array([np.median(times), process, peak])


def peers(frame, passages, seconds, patience):
    with tempfile.TemporaryDirectory() as folder:
        frame.astype(int).to_csv(Path(folder, "scores.csv"), index=False)
        np.savetxt(Path(folder, "passages.txt"), passages, "%d")
        for name, script in (("R mirt", "bifactor.R"), ("Python mirt", "bifactor.py")):
            answer = run_peer(script, folder, timeout=round(patience * seconds))
            times = {"times ogive's": answer["seconds"] / seconds} if "seconds" in answer else {}
            yield {"peer": name, **answer, **times}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--patience", type=float, default=5000)
    options, rows, jobs = parser.parse_args(), [], []
    for name, model, items, work in workloads():
        fit = partial(ogive.fit, work.frame, model, items=items.filter(["item", "type", "passage"]))
        plain, full = (cost(partial(fit, passages=passages)) for passages in (None, "auto"))
        ratios = dict(zip(("time", "process", "allocated"), full / plain, strict=True))
        rows.append({"data": name, "model": model, "with passages, s": full[0], **ratios})
        jobs.append((work.frame, items["passage"], full[0]))
    print_table("A fit with passages, over one without", rows)
    if options.peers:
        print_table("bfactor", [*peers(*jobs[0], options.patience)])


if __name__ == "__main__":
    main()
