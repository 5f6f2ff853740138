"""What a first run compiles, and where."""

import inspect
import os
import subprocess
import sys
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from numba.core.sigutils import normalize_signature

import ogive
from ogive.cli.main import COMMANDS
from ogive.common import jit
from ogive.common.ahead import listed_kernels
from ogive.engine import ascent, patterns, search, shrinkage, steps

# The job stands still until the other process has begun on the kernel that it needs.
JOB = """
import sys, time
import numpy as np
from ogive.common import ahead
from ogive.engine import interpolation, likelihood

types = "(float64[:, ::1], int64[::1], float64[:, :, ::1], boolean, float64[::1])"
lines = [f"ogive.engine.posterior:gone{k} | job | ()" for k in range(3)]
lines += [f"ogive.engine.interpolation:normalise_logs | job | {types}"]
lines += ["ogive.engine.posterior:gather | job | ()"]
ahead.KERNEL_LIST = ahead.Path(sys.argv[1])
ahead.KERNEL_LIST.write_text("\\n".join(["#", *lines]))
ahead.announce("job")
likelihood.add_gradient(*(np.ones((0,) * k) for k in (3, 4, 3)), np.arange(0), np.ones((0, 0)))
compilation = ahead._compilations["ogive.engine.interpolation:normalise_logs"]
while not (compilation.running() or compilation.done()):
    time.sleep(0.01)
rows, stats = np.zeros((1, 8)), interpolation.normalise_logs.stats
interpolation.Interpolant.on(np.arange(8.0)).normalise(rows)
print(rows[0, 0], len(stats.cache_hits), len(stats.cache_misses))
"""


def test_another_process_compiles_a_kernel_and_wrong_lines_do_no_harm(tmp_path):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "OGIVE_THREADS": "2"}
    command = [sys.executable, "-c", JOB, tmp_path / "kernels.txt"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.stdout.strip() == "0.125 1 0"
    assert done.stderr == "ogive is compiling for this machine; later runs skip this.\n"


@pytest.mark.parametrize(("model", "prior"), [("2PL", "auto"), ("4PL", "auto"), ("4PL", None)])
def test_light_kernels_give_the_very_same_fit_in_python(model, prior, monkeypatch):
    table = pd.DataFrame({"item": [*"ABCDEFGHIJKL"], "difficulty": np.linspace(-2, 2, 12)})
    data = ogive.simulate(ogive.Scale.from_table(table.assign(slope=1.5, guess=0.2)), 400, seed=3)
    monkeypatch.setattr(jit, "_WORTH_COMPILING", 0)
    compiled = ogive.fit(data, model, prior=prior)
    replaced = 0
    for module in (ascent, patterns, search, shrinkage, steps):
        for name, member in list(vars(module).items()):
            if inspect.isfunction(member) and hasattr(member, "py_func"):
                monkeypatch.setattr(module, name, member.py_func)
                replaced += 1
    with np.errstate(all="ignore"):
        interpreted = ogive.fit(data, model, prior=prior)
    assert replaced > 8
    np.testing.assert_array_equal(interpreted.solution.free, compiled.solution.free)


def test_a_light_kernel_is_compiled_only_once_it_has_had_enough_work(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def double(numbers):
        for k in range(len(numbers)):
            numbers[k] *= 2

    few, many, first = np.ones(3), np.ones(300_000), jit.light_kernel(double)
    first(few)
    assert (few == 2).all() and not any(tmp_path.rglob("*.nbc"))
    first(many)
    assert (many == 2).all() and any(tmp_path.rglob("*.nbc"))


def test_the_list_of_kernels_is_current():
    """If not: python -m benchmarks.kernel_list."""
    for kernel, types, jobs in listed_kernels():
        parameters = inspect.signature(resolve_name(kernel).py_func).parameters
        assert len(normalize_signature(types)[0]) == len(parameters), kernel
        assert jobs <= set(COMMANDS)
