"""Timing, memory and peers, for every benchmark.

The peers live in environments of their own: OGIVE_RSCRIPT names an Rscript that has mirt, sirt,
TAM, CDM, jsonlite and data.table, and OGIVE_PEER_PYTHON a Python that has theta-irt, mirt,
fast-mlsirm, catsim and pandas.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from ogive.common import jit

PEERS = Path(__file__).parent / "peers"
REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


def warm_time(call, seconds=2.0, most=25):
    """The median time of `call` after one untimed call, and its result."""
    # Warm means compiled, which a light kernel is only after some hundred small calls.
    jit._WORTH_COMPILING = 0
    result, times = call(), []
    while not times or (sum(times) < seconds and len(times) < most):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return sorted(times)[len(times) // 2], result


def run_peer(script, *arguments, timeout=900):
    """Run a script of `peers/` and return the JSON on its last line, or why there is none."""
    if script.endswith(".R"):
        program = os.environ.get("OGIVE_RSCRIPT", "Rscript")
    else:
        program = os.environ.get("OGIVE_PEER_PYTHON", sys.executable)
    command = [program, str(PEERS / script), *map(str, arguments)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return {"failed": f"no answer in {timeout} s"}
    if done.returncode:
        return {"failed": (done.stderr.strip() or f"exit {done.returncode}").splitlines()[-1]}
    return json.loads(done.stdout.splitlines()[-1])


def whole_process(*command, env=None):
    """The seconds and the peak megabytes of a process."""
    # A child starts with its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - began, resource.getrusage(-1).ru_maxrss / 1024)"
    )
    printed = subprocess.check_output([sys.executable, "-c", measure, *map(str, command)], env=env)
    seconds, megabytes = map(float, printed.split())
    return seconds, megabytes


def print_table(title, rows):
    """A Markdown table from a list of dicts."""
    headers = list(dict.fromkeys(key for row in rows for key in row))
    print(f"\n### {title}\n\n| {' | '.join(headers)} |\n|{' --- |' * len(headers)}")
    for row in rows:
        print(f"| {' | '.join(_cell(row.get(key, '')) for key in headers)} |", flush=True)


def _cell(value):
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
