"""The speed of `calibrate_bank`, on simulated statistics: python -m benchmarks.bank"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import least_squares

import ogive
from benchmarks.harness import print_table, warm_time, whole_process
from ogive.bank.constraints import AnchorItems, Guesses
from ogive.bank.estimation import ESTIMATORS, BankEstimation
from ogive.bank.moments import NormalNodes
from ogive.bank.table import read_statistics
from ogive.simulation.papers.truths import bank_booklets, bank_scale

NODES = 21


class ScipyObjective:
    """Eq. 12 for SciPy, with its sparse analytic Jacobian and ogive's limit on the slope.

    The first group is held at N(0, 1). The parameters are each item's slope and intercept in the
    standard units of its first form, the other groups' means and log SDs, and c.
    """

    def __init__(self, statistics):
        self.form, self.item = (pd.factorize(statistics[name])[0] for name in ("form", "item"))
        self.home = self.form[np.unique(self.item, return_index=True)[1]]
        self.n_items, self.n_forms = len(self.home), self.form.max() + 1
        self.z, weights = np.polynomial.hermite_e.hermegauss(NODES)
        self.weights, self.p = weights / weights.sum(), statistics["p"].to_numpy()
        self.in_form = np.eye(self.n_forms)[self.form]
        spread = np.sqrt(self.p * (1 - self.p))
        loading = statistics["rit"].to_numpy() * spread
        self.rest = loading * (loading @ self.in_form)[self.form] - spread**2
        others, n = np.bincount(self.form)[self.form] - 1, statistics["n"].to_numpy()
        self.on_p, self.on_rest = np.sqrt(n), np.sqrt(n / (2 * others))

        self.pairs = np.nonzero((self.form[:, None] == self.form) & ~np.eye(len(n), dtype=bool))

    def curves(self, x):
        """The rows' curves, centred, their p, their rests, and what the derivatives need."""
        slope, intercept, mean, log_sd, (guess,) = np.split(
            x, np.cumsum([self.n_items, self.n_items, self.n_forms - 1, self.n_forms - 1])
        )
        mean, sd, home = np.append(0, mean), np.exp(np.append(0, log_sd)), self.home[self.item]
        theta = (mean[self.form] - mean[home])[:, None] + sd[self.form, None] * self.z
        logits = (slope[self.item] / sd[home])[:, None] * theta + intercept[self.item, None]
        solved = 1 / (1 + np.exp(-logits))
        right = guess + (1 - guess) * solved
        p = right @ self.weights
        centred = right - p[:, None]
        rests = (self.in_form.T @ centred)[self.form] - centred
        return centred, p, rests, (solved, guess, theta, slope[self.item], sd[home], sd[self.form])

    def residuals(self, x):
        centred, p, rests, _ = self.curves(x)
        rest = (centred * rests) @ self.weights
        return np.concatenate([self.on_p * (p - self.p), self.on_rest * (rest - self.rest)])

    def jacobian(self, x):
        """Of the statistics by each row's slope, intercept and guess, times those by x."""
        centred, _, rests, (solved, guess, theta, slope, home_sd, sd) = self.curves(x)
        count, rows, (one, other) = len(slope), np.arange(len(slope)), self.pairs
        rise = (1 - guess) * solved * (1 - solved)
        changes = np.stack([rise * self.z, rise, 1 - solved]) * self.weights
        values = [
            self.on_p * changes.sum(axis=2),
            self.on_rest * (changes * rests).sum(axis=2),
            self.on_rest[one] * (changes @ centred.T)[:, other, one],
        ]
        down = np.tile(np.r_[rows, count + rows, count + one], 3)
        across = (np.r_[rows, rows, other] + count * np.arange(3)[:, None]).ravel()
        by_rows = sparse.csr_array((np.hstack(values).ravel(), (down, across)))
        home, gap, unit = self.home[self.item], theta @ self.weights, slope / home_sd
        means, log_sds = 2 * self.n_items - 1, 2 * self.n_items + self.n_forms - 2
        cells = [
            (0, self.item, sd / home_sd),
            (0, log_sds + self.form, unit * sd * (self.form > 0)),
            (0, log_sds + home, -unit * sd * (home > 0)),
            (1, self.item, gap / home_sd),
            (1, self.n_items + self.item, np.ones(count)),
            (1, means + self.form, unit * (self.form > 0)),
            (1, means + home, -unit * (home > 0)),
            (1, log_sds + home, -unit * gap * (home > 0)),
            (2, np.full(count, len(x) - 1), np.ones(count)),
        ]
        down, across, values = np.hstack([(k * count + rows, at, v) for k, at, v in cells])
        return by_rows @ sparse.csr_array((values, (down.astype(int), across.astype(int))))

    def start(self, urry):
        """From Urry's values, as ogive starts."""
        mean, sd = urry.groups["mean"].to_numpy(), urry.groups["sd"].to_numpy()
        slope, intercept = urry.items["slope"], urry.items["intercept"]
        lines = [(slope * sd[self.home]).clip(-5, 5), intercept + slope * mean[self.home]]
        groups = [(mean[1:] - mean[0]) / sd[0], np.log(sd[1:] / sd[0])]
        return np.concatenate([*lines, *groups, urry.guesses["guess"]])

    def solve(self, start):
        upper = np.r_[np.full(self.n_items, 5.1), np.full(len(start) - self.n_items - 1, 40), 0.95]
        lower = np.append(-upper[:-1], 0)
        return least_squares(
            self.residuals, start, self.jacobian, bounds=(lower, upper), ftol=1e-6, x_scale="jac"
        )


def against_scipy(seeds=(1, 2, 3, 4, 5)):
    rows = []
    for seed in seeds:
        data = ogive.simulate(bank_scale(), 1250, booklets=bank_booklets(), seed=seed)
        rows.append({"seed": seed, **one_comparison(ogive.item_statistics(data, form="booklet"))})
    print_table("The paper's design, Eq. 12, against SciPy's least_squares", rows)
    print("\nBoth stop at a relative gain of 1e-6. SciPy is given its start; ogive's fit finds it.")
    print("The whole call also reads and checks the table, and adds standard errors and tables.")


def one_comparison(table):
    sittings = read_statistics(table, r=None, percent=None, drop_last=0, pairs=None)
    plan = (
        AnchorItems.of(None, sittings),
        Guesses.planned(sittings, "type", ()),
        ESTIMATORS["paper"],
    )
    grid = NormalNodes.gauss_hermite(NODES)
    fit, _ = warm_time(lambda: BankEstimation(sittings, *plan, grid).run(keep_misfits=True), 0.5)
    whole, bank = warm_time(
        lambda: ogive.calibrate_bank(table, estimator="paper", nodes=NODES), 0.5
    )
    objective = ScipyObjective(table)
    start = objective.start(ogive.calibrate_bank(table, estimator="urry"))
    theirs, found = warm_time(lambda: objective.solve(start), 1.0)
    return {
        "SciPy, s": theirs,
        "fit, s": fit,
        "ratio": theirs / fit,
        "whole call, s": whole,
        "its ratio": theirs / whole,
        "minimum, ogive / SciPy": f"{bank.objective:.4f} / {2 * found.cost:.4f}",
        "c, ogive / SciPy": f"{bank.guesses['guess'][0]:.4f} / {found.x[-1]:.4f}",
        "default estimator, s": warm_time(lambda: ogive.calibrate_bank(table), 0.5)[0],
    }


def large_bank(forms, links, seed=0):
    """Statistics of 500 examinees a form, and the true difficulties.

    Each form has 40 new items and 20 older ones: of the form before it, of any earlier form, or
    the same 20 throughout.
    """
    rng, parts = np.random.default_rng(seed), []
    slope, difficulty = 1.5 * rng.lognormal(0, 0.25, 40 * forms), rng.normal(0, 0.8, 40 * forms)
    for form in range(forms):
        first = 40 * form
        older = {"chain": range(first - 40, first), "random": range(first), "common": range(20)}
        reused = rng.choice(older[links], 20, replace=False) if form else []
        items = np.r_[reused, first : first + 40].astype(int)
        theta = rng.normal(rng.normal(0, 0.4), rng.uniform(0.85, 1.15), (500, 1))
        right = 0.2 + 0.8 / (1 + np.exp(-slope[items] * (theta - difficulty[items])))
        scores = rng.random(right.shape) < right
        with np.errstate(invalid="ignore"):
            rit = np.corrcoef(scores.sum(axis=1), scores.T)[0, 1:]
        columns = {"form": f"f{form}", "item": items, "n": 500, "p": scores.mean(0), "rit": rit}
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts), difficulty


def growth(sizes=(125, 250, 500, 1000)):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "statistics.csv")
        for links, forms in [
            *(("chain", size) for size in sizes),
            ("random", 500),
            ("common", 500),
        ]:
            table, difficulty = large_bank(forms, links)
            table.to_csv(path, index=False)
            began = time.perf_counter()
            bank = ogive.calibrate_bank(path)
            seconds = time.perf_counter() - began
            whole, megabytes = whole_process(sys.executable, "-m", "ogive", "bank", path)
            true = difficulty[bank.items["item"].astype(int)]
            rows.append(
                {
                    "links": links,
                    "forms": forms,
                    "items": len(difficulty),
                    "call, s": seconds,
                    "command, s": whole,
                    "peak MB": megabytes,
                    "converged": bank.converged,
                    "corr. of difficulties": bank.items["difficulty"].corr(pd.Series(true)),
                }
            )
    print_table("Large banks, default estimator, with standard errors", rows)


if __name__ == "__main__":
    against_scipy()
    growth()
