"""The default estimator against plain maximum likelihood and against the truth.

    python -m benchmarks.validation.estimator [PART ...] [--effort 1.0]

The simulated answers are drawn here, without ogive.
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from scipy.stats import norm, zscore

import ogive

REAL = Path(__file__).parents[3] / "shared" / "data"
NODES = np.linspace(-4, 4, 41)
DENSITY = softmax(-(NODES**2) / 2)
# The median slope, the mean difficulty, and the share of items that are miskeyed.
TESTS = {
    "low slopes": (0.7, 0.0, 0.0),
    "high slopes": (2.0, 0.0, 0.0),
    "easy": (1.2, -1.3, 0.0),
    "hard": (1.2, 1.0, 0.0),
    "miskeyed": (1.2, 0.0, 0.08),
    "mixed formats": (1.2, 0.0, 0.0),
}


class Truth(NamedTuple):
    """Binary 4PL items, and GPCM items of three categories where `gap` is not NaN."""

    slope: np.ndarray
    difficulty: np.ndarray
    guess: np.ndarray
    slip: np.ndarray
    gap: np.ndarray

    @classmethod
    def drawn(cls, rng, count, model, test=None):
        slope, difficulty, miskeyed = TESTS.get(test, (1.2, 0.0, 0.0))
        slopes = slope * rng.lognormal(0, 0.3, count)
        slopes[rng.random(count) < miskeyed] = -0.5
        slopes = {"Rasch": 1.0, "PCM": 1.0, "1PL": slope}.get(model, slopes) + np.zeros(count)
        guessers = rng.beta(3, 9, count) * (model == "4PGL")
        guess = rng.beta(8, 32, count) * (model in ("3PL", "4PL", "3PLRH")) + guessers / 4
        slip = rng.beta(2, 40, count) * (model == "4PL") + guessers * 3 / 4
        stepped = (
            rng.random(count) < (model in ("PCM", "GPCM", "GRM")) + (test == "mixed formats") / 4
        )
        gap = np.where(stepped, rng.uniform(0, 1, count), np.nan)
        return cls(slopes, rng.normal(difficulty, 1, count), guess, slip, gap)

    def take(self, items):
        return Truth(*(column[items].copy() for column in self))

    def at_least(self, theta):
        """Persons × items × (P(1 or more), P(2))."""
        line = self.slope * (theta[:, None] - self.difficulty)
        binary = self.guess + (1 - self.guess - self.slip) * expit(line)
        steps = softmax([0 * line, line + np.nan_to_num(self.gap), 2 * line], axis=0)
        stepped = ~np.isnan(self.gap)
        return np.stack([np.where(stepped, 1 - steps[0], binary), stepped * steps[2]], axis=2)

    def answers(self, rng, theta, first=0):
        scores = (rng.random((len(theta), len(self.slope), 1)) < self.at_least(theta)).sum(axis=2)
        names = [f"i{first + k}" for k in range(scores.shape[1])]
        return ogive.read(pd.DataFrame(scores, columns=names), coding="scores")

    def error(self, fit, names):
        """The mean over some items of the root integrated squared error of the expected score."""
        truth = self.at_least(NODES).sum(axis=2).T[[int(name[1:]) for name in names]]
        return np.sqrt(
            (fit.scale.select(names).expected_scores(NODES) - truth) ** 2 @ DENSITY
        ).mean()


def cohort(rng, size):
    return zscore(rng.normal(size=size))


def both_fits(data, model):
    return [
        ogive.fit(data, model, options=4, prior=prior, passages=None) for prior in ("auto", None)
    ]


def error_ratio(rng, model, size, test, count):
    errors = []
    for _ in range(count):
        truth = Truth.drawn(rng, 40, model, test)
        fits = both_fits(truth.answers(rng, cohort(rng, size)), model)
        errors.append([truth.error(fit, fits[1].scale.item_names) for fit in fits])
    return np.divide(*np.mean(errors, axis=0))


def curves(rng, effort):
    """The 3PL's error as a share of plain ML's, on 40 items."""
    count = round(10 * effort)
    return {
        t: {n: error_ratio(rng, "3PL", n, t, count) for n in (60, 150, 500, 2000)} for t in TESTS
    }


def families(rng, effort):
    """The same for every family, over all those tests."""
    models = ("Rasch", "1PL", "2PL", "4PL", "4PGL", "3PLRH", "PCM", "GPCM", "GRM")
    count = max(round(effort), 1)
    return {
        model: {
            n: np.mean([error_ratio(rng, model, n, test, count) for test in TESTS])
            for n in (60, 150, 500, 2000)
        }
        for model in models
    }


def large(rng, effort):
    """At 20,000 people: the distance from plain ML, in its standard errors."""
    table = {}
    for model in ("Rasch", "2PL", "3PL", "4PGL", "GPCM"):
        data = Truth.drawn(rng, 40, model).answers(rng, cohort(rng, 20_000))
        default, plain = both_fits(data, model)
        errors = ogive.standard_errors(plain).filter(like="_se").rename(columns=lambda n: n[:-3])
        gaps = ((default.items[errors.columns] - plain.items[errors.columns]) / errors).abs()
        table[model] = {"mean": gaps.mean(axis=None), "largest": gaps.max(axis=None)}
    return table


def persons(rng, effort):
    """Coverage of 95% intervals, reliability less the truth, and the sample anchored on itself."""
    table = {}
    for model in ("Rasch", "2PL", "3PL"):
        for size, length in (40, 2000), (60, 30), (150, 100), (600, 60), (10_000, 30):
            rows = []
            for test in list(TESTS) * max(round(effort * (6 if size < 200 else 1)), 1):
                theta = cohort(rng, size)
                data = Truth.drawn(rng, length, model, test).answers(rng, theta)
                fit = ogive.fit(data, model)
                scores, own = ogive.score(fit), ogive.fit(data, model, anchors=fit).groups
                covered = np.mean(np.abs(scores["theta"] - theta) < 1.96 * scores["se"])
                truth = np.corrcoef(scores["theta"], theta)[0, 1] ** 2
                excess = ogive.reliability(fit)["reliability"][0] - truth
                rows.append([covered, excess, own["mean"][0], own["sd"][0] / fit.groups["sd"][0]])
            names = ("coverage", "reliability", "own mean", "own SD")
            table[f"{model} {size} × {length}"] = dict(
                zip(names, np.mean(rows, axis=0), strict=True)
            )
    return table


def chain(rng, model, sittings, leaked, test):
    """Sittings of 150 on 100 items, each anchored on the last by 30 of them."""
    bank, scale = Truth.drawn(rng, 30 + 70 * sittings, model, test), None
    for first in range(0, 70 * sittings, 70):
        form = bank.take(np.arange(first, first + 100))
        form.difficulty[:leaked] -= (scale is not None) / form.slope[:leaked]
        data = form.answers(rng, cohort(rng, 150), first)
        if scale is not None:
            # An item whose top score no one reached last time cannot be an anchor now.
            reached = data.to_frame().max().reindex(scale.item_names)
            scale = scale.select(list(reached.index[reached <= scale.points]))
        fit = ogive.fit(data, model, anchors=scale)
        scale = fit.scale
    failed = np.mean(ogive.score(fit)["theta"] < norm.ppf(0.2))
    named = any(finding.code == "drifting-anchor" for finding in fit.findings)
    return *fit.groups.loc[0, ["mean", "sd"]], failed, named


def years(rng, effort):
    """The last cohort of five; and the second of two, with five anchors leaked by a logit."""
    table, tests = {}, ["low slopes", "high slopes", "easy", "hard", "mixed formats"]
    for model in ("Rasch", "2PL", "3PL"):
        for name, sittings, leaked in ("five sittings", 5, 0), ("leaked", 2, 5):
            rows = np.array(
                [chain(rng, model, sittings, leaked, t) for t in tests * round(20 * effort)]
            )
            figures = dict(zip(("mean", "SD", "failed", "named"), rows.mean(axis=0), strict=True))
            errors = rows[:, :2].std(axis=0) / len(rows) ** 0.5
            table[f"{model}, {name}"] = figures | {"± mean": errors[0], "± SD": errors[1]}
    return table


def inference(rng, effort):
    """Under the default, on 30 items: coverage of errors, and false flags of item fit and DIF."""
    table = {}
    for model, size in ("2PL", 150), ("2PL", 600), ("3PL", 150), ("3PL", 600):
        rows = []
        for _ in range(round(20 * effort)):
            truth, group = Truth.drawn(rng, 30, model), np.arange(size) % 2
            data = truth.answers(rng, rng.normal(size=size))
            fit = ogive.fit(data, model)
            items, errors = fit.items, ogive.standard_errors(fit)
            covered = [
                np.mean(np.abs(items[name] - getattr(truth, name)) < 1.96 * errors[f"{name}_se"])
                for name in ("slope", "difficulty")
            ]
            misfit = ogive.item_fit(fit, bootstrap=19, seed=len(rows))
            shifted = truth.answers(rng, rng.normal(size=size) + 0.5 * group)
            differs = ogive.dif(ogive.fit(shifted, model, group=group)).table["p"] < 0.05
            flags = misfit["flag"], misfit["s_x2_p"].dropna() < 0.05, differs
            rows.append([*covered, *map(np.mean, flags)])
        names = ("slope", "difficulty", "RMSD", "S-X²", "DIF")
        table[f"{model} {size}"] = dict(zip(names, np.nanmean(rows, axis=0), strict=True))
    return table


def real(rng, effort):
    """The log-likelihood of each held-out answer after calibrating on 200 people."""
    sources = {
        "timss2011": {"items": REAL / "timss2011/items.csv"},
        "pirls2011": {"items": REAL / "pirls2011/items.csv", "omitted": 9},
        "timss2007": {"items": REAL / "timss2007/items.csv"},
        "sat12": {"items": REAL / "sat12/items.csv", "omitted": 8},
    }
    table = {}
    for name, reading in sources.items():
        data = ogive.read(REAL / name / "responses.csv", **reading)
        for model in ("2PL", "3PL"):
            rows = []
            for _ in range(max(round(2 * effort), 1)):
                sample, others = np.split(rng.permutation(data.n_persons)[:1200], [200])
                fits, frame = both_fits(data.take(sample), model), data.take(others).to_frame()
                known = fits[1].scale
                frame = frame[list(known.item_names)]
                frame = frame.mask(frame > known.points)
                rows.append([held_out(fit.scale.select(known.item_names), frame) for fit in fits])
            table[f"{name} {model}"] = dict(
                zip(("default", "plain"), np.mean(rows, 0), strict=True)
            )
    return table


def held_out(scale, frame):
    logs = np.log(scale.probabilities(NODES) + 1e-300)
    chosen = frame.to_numpy()[:, :, None] == np.arange(logs.shape[1])
    marginal = np.logaddexp.reduce(np.tensordot(chosen, logs, 2) + np.log(DENSITY), axis=1)
    return marginal.sum() / chosen.sum()


PARTS = {part.__name__: part for part in (curves, families, large, persons, years, inference, real)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in map(PARTS.get, arguments.parts):
        found = part(np.random.default_rng(arguments.seed), arguments.effort)
        print(part.__doc__, pd.DataFrame(found).T.round(3).to_string(), "", sep="\n", flush=True)
