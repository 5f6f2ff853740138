"""Answers in the form in which a Scale is checked against them."""

import warnings
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ogive.common.arrays import Floats
from ogive.common.findings import Finding
from ogive.data.responses import Responses
from ogive.errors import MismatchWarning, listing
from ogive.linking.agreement import FEWEST_ANSWERS, ItemMeans, check_agreement
from ogive.scale import Scale
from ogive.scale.entries import passage_names
from ogive.scoring.likelihoods import Likelihoods

# In SDs of the Scale's population, and wide enough for a cohort that is far from it.
_NODES = np.linspace(-7.0, 7.0, 40)
_EM_STEPS = 8
# So many persons give each item's mean to about 0.13 logits, which is all that the check needs.
_CHECKED_PERSONS, _MOST_CHECKED_ITEMS = 300, 200
_MOST_CELLS = 2_000_000


def warn(finding: Finding) -> None:
    """For a verb whose result is a plain table."""
    warnings.warn(MismatchWarning(str(finding), finding.code), stacklevel=4)


def check_answers(scale: Scale, data: Responses, allow_mismatch: bool) -> list[Finding]:
    return [*_check_means(scale, data, allow_mismatch), *_new_passages(scale, data)]


def _new_passages(scale: Scale, data: Responses) -> Iterator[Finding]:
    """Those that the answers' sheet names, and of which the calibration knew nothing."""
    if scale.effects or not any(item.attributes for item in data.items):
        return
    shared = [
        name for name, size in Counter(passage_names(data.items)).items() if name and size > 1
    ]
    if shared and not any(passage_names(scale.entries)):
        yield Finding(
            "scale-without-passages",
            f"The sheet names the passages {listing(shared)}, but the Scale takes their items as "
            "independent. If passages matter, scores are less precise than they say.",
            "warning",
            advice="To allow for passages, calibrate again with this sheet.",
        )


def _check_means(scale: Scale, data: Responses, allow_mismatch: bool) -> list[Finding]:
    """On some of the persons, so that the time does not grow with the file."""
    if data.n_persons < FEWEST_ANSWERS and data.frequencies is None:
        return []
    length = max(len(data.scores) / max(data.n_persons, 1), 1.0)
    persons = _CHECKED_PERSONS * max(min(data.n_items / length / 3, 10.0), 1.0)
    answers = scale.align(some_persons(data, int(persons)))
    given = np.flatnonzero(np.bincount(answers.item_index, minlength=answers.n_items))
    if not len(given := given[:: int(length / _MOST_CHECKED_ITEMS) + 1]):
        return []
    if len(given) < answers.n_items:
        positions = np.full(answers.n_items, -1)
        positions[given] = np.arange(len(given))
        answers = answers.recoded(positions, [answers.items[k] for k in given])
        scale = Scale(tuple(scale.entries[k] for k in given), scale.populations)
    return check_agreement(item_means(scale, answers), "these answers", allow_mismatch)


def some_persons(data: Responses, most: int) -> Responses:
    """A fixed random sample, in which a row that stands for many people may come many times."""
    ends = None if data.frequencies is None else data.frequencies.cumsum()
    count = data.n_persons if ends is None else int(ends[-1])
    rows = np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
    return data.take(rows if ends is None else np.searchsorted(ends, rows, "right"))


def item_means(
    scale: Scale, answers: Responses, weights: Floats | None = None, exact: bool = False
) -> ItemMeans:
    """From answers numbered by the Scale's entries, whose normal population is estimated.

    Each person counts at their own posterior, so it does not matter how items were chosen for them.
    """
    theta = scale.pooled.mean + scale.pooled.sd * _NODES
    logs = Likelihoods(scale, answers).log_table(theta)
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    weights = np.ones(answers.n_persons) if weights is None else weights
    prior = np.exp(-(_NODES**2) / 8)
    for _ in range(_EM_STEPS):
        shares = prior * (weights / (likelihoods @ prior) @ likelihoods) / weights.sum()
        squares = (_NODES - shares @ _NODES) ** 2
        prior = np.exp(-squares / 2 / max(shares @ squares, 0.1)) + 1e-30
    posteriors = likelihoods * prior * (weights / (likelihoods @ prior))[:, None]
    persons = answers.owners
    takers, step = np.zeros((answers.n_items, len(theta))), _MOST_CELLS // answers.n_items + 1
    for first in range(0, answers.n_persons, step):
        part = posteriors[first : first + step]
        cells = slice(answers.starts[first], answers.starts[first + len(part)])
        given = np.zeros((answers.n_items, len(part)))
        given[answers.item_index[cells], persons[cells] - first] = 1.0
        takers += given @ part
    observed = np.bincount(answers.item_index, answers.scores * weights[persons], answers.n_items)
    means = ItemMeans.of(scale, theta, takers, observed.astype(float), exact)
    # Copies of one row are no further witnesses.
    copies = 1.0 if exact else len(logs) / len(np.unique(logs.sum(axis=1).round(6)))
    return means._replace(variance=means.variance * copies)
