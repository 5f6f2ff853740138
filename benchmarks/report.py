"""How large a report is, and how quick to write and to open: python -m benchmarks.report.

Opening is timed in headless Chromium, until the item table has its rows. Sorting is by slope.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import ogive
from benchmarks.fitting import write_job
from benchmarks.harness import REAL_DATA, print_table, run_peer, warm_time
from benchmarks.workloads import WORKLOADS, complete
from tests import chromium

NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def seconds_until_drawn(page, action):
    began = time.perf_counter()
    action()
    page.evaluate(NEXT_FRAME)
    return time.perf_counter() - began


def in_chromium(path):
    if chromium.PROGRAM is None:
        return {"open, s": "no Chromium"}
    with chromium.launched() as browser:
        page = browser.new_page()
        opening = seconds_until_drawn(page, lambda: page.goto(path.as_uri()))
        heading = page.locator("#item-table th").get_by_text("Slope", exact=True)
        sorting = seconds_until_drawn(page, lambda: heading.dispatch_event("click"))
    return {"open, s": opening, "sort, s": sorting}


def measured(name, result, folder):
    seconds, path = warm_time(lambda: ogive.report(result, folder))
    return {
        "report": name,
        "MB": path.stat().st_size / 1e6,
        "write, s": seconds,
        **in_chromium(path),
    }


def beside_mirt(folder):
    work = WORKLOADS["timss2011"]()
    comparison = ogive.compare(work.data, options=4)
    row = measured("timss2011, five models", comparison, folder)
    write_job(folder, work, comparison.fits["2PL"].items)
    peer = run_peer("fit.R", folder, "mirt")
    if "failed" in peer:
        return row | {"R mirt's 2PL, s": peer["failed"]}
    gap = np.abs(comparison.fits["2PL"].items["slope"] - peer["slope"]).max()
    ratio = peer["seconds"] / row["write, s"]
    return row | {"R mirt's 2PL, s": peer["seconds"], "ratio": ratio, "slopes differ by": gap}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [beside_mirt(folder)] if REAL_DATA.is_dir() else []
        for items in (10_000, 30_000):
            fit = ogive.fit(complete(500, items)().data)
            rows.append(measured(f"simulated, 500 × {items:,}, 2PL", fit, folder))
    print_table("The report", rows)


if __name__ == "__main__":
    main()
