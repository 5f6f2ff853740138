"""The refusal of columns that hold other questions for different people.

From one group to the next, items keep their order of difficulty and wrong options their popularity.
Between shuffled forms they do not.
"""

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.questions import option
from ogive.data.responses import Responses
from ogive.errors import OgiveError
from ogive.roles.table import RESULT

_FEWEST_ITEMS, _FEWEST_PERSONS, _MOST_FORMS, _MOST_COLUMNS = 8, 12, 8, 12
_SOME_ANSWERS, _MOST_OPTIONS = 30_000, 10


def refuse_mixed_orders(data: Responses) -> None:
    """Between the levels of each column, and between low and high scores on a key."""
    is_large = _FEWEST_ITEMS <= data.n_items <= 1000 and data.n_persons >= 2 * _FEWEST_PERSONS
    ids = None if data.ids is None else data.ids.name
    headers = [] if data.persons is None else [h for h in data.persons.columns if h != ids]
    if not (is_large and len(data.scores) and (headers or data.choices)):
        return
    rows = np.flatnonzero(data.n_answers)
    if (count := max(_SOME_ANSWERS * len(rows) // len(data.scores), 200)) < len(rows):
        rows = rows[np.random.default_rng(0).integers(len(rows), size=count)]
    sizes = data.n_answers[rows]
    answers = np.arange(sizes.sum()) + (data.starts[rows] - sizes.cumsum() + sizes).repeat(sizes)
    scores, items = data.scores[answers], data.item_index[answers].astype(np.intp)
    chosen = None if data.choices is None else data.choices.chosen[answers]
    for header in headers[:_MOST_COLUMNS] + headers[_MOST_COLUMNS:][-3:]:
        groups, levels = pd.factorize(data.person_columns[header].array.take(rows))
        is_few = 1 < len(levels) <= _MOST_FORMS
        differ = is_few and _differ(groups.repeat(sizes), items, scores, chosen)
        # The levels of a subtotal differ on its items by design.
        if differ and data.column_table[header].role != RESULT:
            raise _refusal(f"The levels of {header!r}", str(header))
    if chosen is not None and data.missing["not_administered"] < len(data.scores):
        shares = np.add.reduceat(scores.clip(0, 1), sizes.cumsum() - sizes, dtype=int) / sizes
        groups = np.select([shares < 0.4, shares > 0.5], [0, 1], -1)
        if _differ(groups.repeat(sizes), items, scores, chosen):
            raise _refusal("Those with low and with high scores", None)


def _differ(groups: Integers, items: Integers, scores: Integers, chosen: Integers | None) -> bool:
    """Whether some group plainly had another order than the ablest. All are by answer."""
    shape = int(groups.max()) + 2, int(items.max()) + 1
    cells = (groups + 1) * shape[1] + items

    def total(values: Integers | None) -> Floats:
        return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)[1:].astype(float)

    sizes, sums = total(None), total(scores)
    means = sums / sizes.clip(1)
    noise = (total(np.square(scores, dtype=int)) / sizes.clip(1) - means**2) / (sizes - 1).clip(1)
    is_seen = sizes >= _FEWEST_PERSONS
    first = int(np.argmax((means * is_seen).sum(axis=1))) if len(sizes) else 0
    for other in set(range(len(sizes))) - {first}:
        pair, both = [first, other], is_seen[first] & is_seen[other]
        if both.sum() < _FEWEST_ITEMS:
            continue
        apart = means[pair][:, both] - means[pair][:, both].mean(axis=1, keepdims=True)
        agreement, variances = _agreement(apart, noise[pair][:, both])
        if chosen is None:
            # Most items must be far apart, and not just the few that work otherwise in one group.
            excess = np.square(apart[0] - apart[1]) / noise[pair][:, both].sum(axis=0).clip(1e-4)
            is_plain = np.quantile(excess, 0.6) > 3 and variances.min() > max(
                variances.max() / 5, 0.008
            )
            if is_plain and agreement < 0.45:
                return True
        elif agreement < 0.6 and means[other, both].mean() < min(
            0.45, means[first, both].mean() - 0.1
        ):
            liking, spread = _of_wrong_options(groups, items, scores, chosen, pair, both)
            if spread > 0.012 and max(agreement, 0) + liking < 0.5 and liking < 0.3:
                return True
    return False


def _of_wrong_options(
    groups: Integers,
    items: Integers,
    scores: Integers,
    chosen: Integers,
    pair: list[int],
    both: Mask,
) -> tuple[float, float]:
    """How well two groups agree on the wrong options, and how far the second favours some."""
    counts = np.zeros((2, len(both), _MOST_OPTIONS))
    for table, group in zip(counts, pair, strict=True):
        is_wrong = (groups == group) & (scores == 0) & (chosen >= 0) & (chosen < _MOST_OPTIONS)
        np.add.at(table, (items[is_wrong], chosen[is_wrong]), 1)
    counts = counts[:, both & (counts.sum(axis=2) > 1).all(axis=0)]
    if counts.shape[1] < _FEWEST_ITEMS:
        return 1.0, 0.0
    sizes, is_used = counts.sum(axis=2, keepdims=True), counts.any(axis=0)
    shares = counts / sizes
    apart, noise = (
        shares - 1 / is_used.sum(axis=1, keepdims=True),
        shares * (1 - shares) / (sizes - 1),
    )
    liking, variances = _agreement(apart[:, is_used], noise[:, is_used])
    # A class of weak students must not seem to favour some by chance.
    return liking, float(variances[1] - 3 * noise[1, is_used].mean() / np.sqrt(counts.shape[1]))


def _agreement(apart: Floats, noise: Floats) -> tuple[float, Floats]:
    """The correlation of two rows of centred means, and their variances, less the noise."""
    variances = (np.square(apart) - noise).mean(axis=1)
    least = max(variances.max() / 4, 1e-4)
    return float(apart.prod(axis=0).mean() / np.sqrt(variances.clip(least).prod())), variances


def _refusal(who: str, header: str | None) -> OgiveError:
    return OgiveError(
        f"{who} seem to have had different questions, or options, in the same columns: what one"
        " group finds easy or chooses says nothing of the other. For shuffled forms, give an item"
        " sheet with a row for each item in each form (form, column, item, key), and name each"
        f" person's form ({option('form', header)}). If all had one order, say"
        f" {option('form', 'none')}."
    )
