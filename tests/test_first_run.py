"""What a first run compiles, and where."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ogive
from ogive.common import jit
from ogive.engine import ascent, patterns, search, shrinkage, steps

JOB = """
import sys
import numpy as np
from numba.core import caching

if sys.argv[1] == "read-only":
    def refuse(self):
        raise PermissionError
    caching._CacheLocator.ensure_cache_path = refuse
from ogive.engine import interpolation

interpolation.Interpolant.on(np.arange(8.0)).normalise(np.zeros((1, 8)))
"""


@pytest.mark.parametrize(
    ("disk", "outlook"), [("writable", "later runs skip"), ("read-only", "NUMBA_CACHE_DIR")]
)
def test_the_pause_is_explained_truly(disk, outlook, tmp_path):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", JOB, disk]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    (line,) = done.stderr.splitlines()
    assert outlook in line and any(tmp_path.rglob("*.nbc")) == (disk == "writable")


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
