"""Short benchmarks, wrong labels and selection under error: python -m benchmarks.validation.forms.

Name parts to run only those: real, simulated, labels, error, exposure.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import ogive
from benchmarks.harness import REAL_DATA, print_table
from benchmarks.workloads import two_pl_items

LENGTH, SPLITS, DRAWS = 50, 5, 20
PENALTIES = np.logspace(-1, 2.5, 8)[:, None]


def ridge_error(known, new, rng):
    """Random questions and a ridge regression, whose penalty is chosen by leaving one model out."""
    shares, errors = known.mean(axis=1), []
    for _ in range(DRAWS):
        asked = rng.choice(known.shape[1], LENGTH, replace=False)
        centre, target = known[:, asked].mean(axis=0), shares - shares.mean()
        left, sizes, right = np.linalg.svd(known[:, asked] - centre, full_matrices=False)
        kept = sizes**2 / (sizes**2 + PENALTIES)
        residuals = target - (kept * (target @ left)) @ left.T
        left_out = residuals / (1 - kept @ (left**2).T - 1 / len(target))
        penalty = PENALTIES[np.square(left_out).sum(axis=1).argmin()]
        weights = (sizes / (sizes**2 + penalty) * (target @ left)) @ right
        predicted = shares.mean() + (new[:, asked] - centre) @ weights
        errors.append(np.abs(predicted - new.mean(axis=1)).mean())
    return np.mean(errors)


def short_tests(known, new, rng):
    with warnings.catch_warnings(action="ignore"):
        # The curves only decide whether there are factors, and on QNLI they take 400 steps.
        scale = ogive.fit(known, "2PL", max_steps=15).scale
    fixed = ogive.assemble(scale, LENGTH, aim="share").items["item"]
    at_random = new.where(rng.random(new.shape).argsort(axis=1) < LENGTH)
    truth, row = new.mean(axis=1), {"ridge": ridge_error(known.to_numpy(), new.to_numpy(), rng)}
    for name, persons in {
        "adaptive": ogive.adapt(scale, new, length=LENGTH).persons,
        "fixed": ogive.predict_share(scale, new[fixed]),
        "random": ogive.predict_share(scale, at_random),
    }.items():
        row[name] = (persons["predicted"] - truth).abs().mean()
        row[f"{name} covers"] = truth.between(
            persons["lower"] - 1e-8, persons["upper"] + 1e-8
        ).mean()
        row.setdefault("flagged", (persons["flag"] != "").mean())
    return row


def held_out(matrices, strongest):
    rows = {}
    for name, answers in matrices.items():
        rng, count, trials = np.random.default_rng(17), len(answers) // 4, []
        for _ in range(1 if strongest else SPLITS):
            order = (
                np.argsort(-answers.mean(axis=1).to_numpy())
                if strongest
                else rng.permutation(len(answers))
            )
            trials.append(
                short_tests(answers.iloc[order[count:]], answers.iloc[order[:count]], rng)
            )
        rows[name] = pd.DataFrame(trials).mean()
    table, ratios = pd.DataFrame(rows).T, ["adaptive", "fixed", "random"]
    table[ratios] = table[ratios].div(table["ridge"], axis=0)
    table.loc["all"] = (
        table.mean().to_dict() | np.exp(np.log(table[["ridge", *ratios]]).mean()).to_dict()
    )
    columns = ["ridge", *ratios, *(f"{name} covers" for name in ratios), "flagged"]
    return table[columns].reset_index(names="matrix").to_dict("records")


def real():
    paths = sorted((REAL_DATA / "language-models").glob("*.csv"))
    matrices = {path.stem: pd.read_csv(path, index_col=0).reset_index(drop=True) for path in paths}
    print_table("A random quarter held out", held_out(matrices, strongest=False))
    print_table("The strongest quarter held out", held_out(matrices, strongest=True))


def answers_of(models, questions, rng, factors=0):
    """Simulated 2PL answers. Each further factor moves a question's logit with an SD of 0.5."""
    slopes, difficulties = rng.lognormal(0.3, 0.4, questions), rng.normal(-0.3, 1.2, questions)
    logits = slopes * (rng.normal(size=(models, 1)) - difficulties)
    logits += rng.normal(size=(models, factors)) @ rng.normal(0, 0.5, (factors, questions))
    return pd.DataFrame(rng.random(logits.shape) < expit(logits), dtype=int).add_prefix("q")


def simulated():
    rng = np.random.default_rng(5)
    shapes = [(56, 2000, 0), (400, 600, 0), (56, 2000, 5), (400, 600, 5)]
    matrices = {f"{m} × {q}, {k} factors": answers_of(m, q, rng, k) for m, q, k in shapes}
    print_table("Simulated, a random quarter held out", held_out(matrices, strongest=False))


def labels():
    """Under a wrong label, a model is marked right when it errs and picks that one of 3 options."""
    rows = []
    for models in (40, 150):
        for kind, chance in {"reversed": 1.0, "a wrong option": 1 / 3}.items():
            rng, counts = np.random.default_rng(models), []
            for _ in range(5):
                answers = answers_of(models, 1500, rng)
                planted = answers.columns[:75]
                answers[planted] = (1 - answers[planted]) * (rng.random((models, 75)) < chance)
                listed = ogive.mislabelled(ogive.fit(answers, "2PL"))
                hit, sure = listed["item"].isin(planted), listed["probability"] >= 0.9
                counts.append([hit.sum(), (~hit).sum(), (hit & sure).sum(), (~hit & sure).sum()])
            names = ["found of 75", "false alarms", "found at 0.9", "false at 0.9"]
            means = dict(zip(names, np.mean(counts, axis=0).tolist(), strict=True))
            rows.append({"models": models, "label": kind, **means})
    print_table("Wrong labels among 1,500 simulated questions", rows)


def error():
    """Half of 300 items have 60 answers and half have 1,000."""
    truth, rows = ogive.Scale.from_table(two_pl_items(300)), []
    for prior in ("auto", None):
        found = []
        for seed in range(8):
            answers = ogive.simulate(truth, 1000, seed=seed).to_frame()
            answers.iloc[60:, ::2] = np.nan
            with warnings.catch_warnings(action="ignore"):
                scale = ogive.fit(answers, "2PL", prior=prior).scale
            exact = ogive.Scale(tuple(item._replace(covariance=None) for item in scale.entries))
            for name, pool in {"ignored": exact, "allowed for": scale}.items():
                form = ogive.assemble(pool, 30, at=0)
                true = ogive.information(truth, 0, items=form.items["item"])["information"][0]
                found.append({"uncertainty": name, "promised": form.value, "true": true})
        means = pd.DataFrame(found).groupby("uncertainty", sort=False).mean().reset_index()
        rows += [{"prior": str(prior), **row} for row in means.to_dict("records")]
    print_table("Information of 30 items chosen from estimates", rows)


def exposure():
    scale, rows = ogive.Scale.from_table(two_pl_items(500)), []
    for limit in (None, 0.3, 0.2, 0.1):
        summary = ogive.adapt(scale, n=20_000, length=30, exposure=limit, seed=1).summary
        names = ("highest_exposure", "overlap", "unused", "theta_rmse", "mean_se")
        rows.append({"limit": str(limit), **{name: summary[name] for name in names}})
    print_table("Exposure control, 30 of 500 items", rows)


if __name__ == "__main__":
    # On three matrices θ and the share disagree, which every call would say.
    warnings.simplefilter("ignore")
    for part in (real, simulated, labels, error, exposure):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
