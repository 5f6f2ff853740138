"""Renew the list of the kernels that each command needs: python -m benchmarks.kernel_list."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name

from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.types import BaseTuple

from ogive.cli.main import main
from ogive.common import jit
from ogive.common.ahead import KERNEL_LIST

EXAMPLES = Path(__file__).parents[1] / "examples"
SPRING = "{in}/exam/spring.csv --items {in}/exam/spring-items.csv --blank omitted"
AUTUMN = SPRING.replace("spring", "autumn")
BOOKLETS = "{in}/booklets/responses.csv --items {in}/booklets/items.csv"
SCALE = "{out}/fit/scale.json"
JOBS = (
    f"fit {SPRING}",
    f"compare {BOOKLETS}",
    f"score {SCALE} {SPRING}",
    f"items {SPRING}",
    f"persons {SPRING}",
    f"dependence {SPRING}",
    f"dif {BOOKLETS} --group country",
    f"link {SCALE} {SCALE}",
    f"equate {SCALE} {SCALE}",
    f"grade {SCALE} {SPRING} --cuts pass=26 --on sum-score",
    f"regrade {SCALE} {SPRING} --corrected {{in}}/exam/spring-corrected.csv --cuts pass=0",
    f"update {SCALE} {AUTUMN} --sitting autumn",
    f"convert {SCALE} --to catR",
    "bank {in}/bank/statistics.csv",
    f"stats {BOOKLETS} --form booklet",
    "predict {out}/bank/scale.json {in}/bank/draft.csv --group 2023",
    f"assemble {SCALE} --length 10 --over -1,1",
    f"adapt {SCALE} --n 200 --length 10",
    f"predict-share {SCALE} {SPRING}",
    f"simulate {SCALE} --n 500 --seed 1",
    f"mislabelled {SCALE}",
    f"plausible {SCALE} {SPRING} --target 500,100 --seed 1 --format sav",
    "estimate {out}/plausible/analysis.sav",
    "item-map {out}/plausible/reporting_scale.json",
    "study {in}/study/how-many.toml --replications 2",
    "replicate bank --replications 2",
)


def small_jobs(folder):
    """Each command with arguments from the examples. Later ones read what earlier ones wrote."""
    for job in JOBS:
        name, *rest = (
            part.format_map({"in": EXAMPLES, "out": folder}) for part in shlex.split(job)
        )
        yield name, (name, *rest, "--out", str(folder / name))


def record(file, arguments):
    """Run a command, and write the kernels that it asks for, with their types, in order."""
    used, compile_kernel = {}, Dispatcher.compile

    def noting(dispatcher, signature):
        is_ours = dispatcher.__module__.startswith("ogive.")
        # Named tuples have no spelling that numba reads back, so the job compiles those kernels.
        is_spelt = not any(isinstance(own, BaseTuple) for own in signature)
        # A kernel within another is asked for only while that one is being compiled.
        if is_ours and is_spelt and not global_compiler_lock.is_locked():
            types = repr(signature).replace(", False, aligned=True", "").replace("bool", "boolean")
            used.setdefault(f"{dispatcher.__module__}:{dispatcher.__name__}", types)
        return compile_kernel(dispatcher, signature)

    Dispatcher.compile, jit._WORTH_COMPILING = noting, 0
    try:
        main(arguments)
    finally:
        Path(file).write_text(json.dumps(used))


def renew(folder):
    env, kernels = {**os.environ, "OGIVE_THREADS": "1"}, {}
    for name, arguments in small_jobs(folder):
        command = sys.executable, "-m", __spec__.name, folder / "used.json", *arguments
        subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
        for kernel, types in json.loads((folder / "used.json").read_text()).items():
            if kernels.setdefault(kernel, (types, []))[0] == types:
                kernels[kernel][1].append(name)
    # Other processes start from the end, and a small job does without the light kernels.
    order = sorted(kernels, key=lambda kernel: isinstance(resolve_name(kernel), Dispatcher))
    lines = (f"{name} | {' '.join(kernels[name][1])} | {kernels[name][0]}\n" for name in order)
    heading = "# kernel | jobs | argument types. Written by python -m benchmarks.kernel_list.\n"
    KERNEL_LIST.write_text(heading + "".join(lines))


if __name__ == "__main__":
    if sys.argv[1:]:
        record(sys.argv[1], sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            renew(Path(scratch))
