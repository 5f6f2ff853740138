"""Scoring chosen options by a key.

`B|D` is either option and `B+D` is both at once. `BD`, `B,D` and `B;D` are in use for each.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from string import ascii_uppercase

from ogive.common.questions import option
from ogive.data.columns import spelling
from ogive.data.layouts.cells import MULTIPLE_MARKS
from ogive.data.marking.codebook import Codebook
from ogive.data.request.options import CODES, Options
from ogive.data.responses import ItemInfo
from ogive.errors import OgiveError, listing

# An option's place: A and 1 are the same.
_PLACE = {letter: k for k, letter in enumerate(ascii_uppercase, 1)} | {
    str(k): k for k in range(100)
}
_PAIRS = ({"T", "F"}, {"Y", "N"})
_USUAL_OPTIONS = 5
Answers = Mapping[str, int]
"""How often each word was answered."""

# With fewer answers than this, an option may go unchosen by chance.
_FEW_ANSWERS = 40

_LETTERS = re.compile(r"[A-H]([\s,;|/+&]*[A-H])+")
_DIGITS = re.compile(r"[1-9]([\s,;|/+&.]*[1-9])+")
_AS_LETTERS = str.maketrans("12345678", "ABCDEFGH")


def apply_keys(book: Codebook, options: Options) -> bool:
    """Score the items that have a key, unless they are scored already. Say whether it did."""
    keys = {word for item in book.items for word in item.key}
    is_scored = options.coding != "options" and (not keys or ("0" not in keys and book.is_binary))
    if is_scored or options.coding in ("scores", "from-1"):
        return False
    answers = {k: book.open_words(k) for k, item in enumerate(book.items) if item.key}
    for k, key in _settled_keys({k: book.items[k] for k in answers}, answers).items():
        book.items[k] = book.items[k]._replace(key=key)
        if not key:
            del answers[k]
    if options.coding == "options" and not answers:
        raise OgiveError(
            f"Chosen options need a key ({option('key', 'ABDC')}), or a column 'key' in the item"
            f" sheet ({option('items')})."
        )
    if not answers or (options.coding != "options" and not _are_options(book, answers)):
        return False
    for k in answers:
        _refuse_missing_code_as_key(book.items[k], options)
    placed = {k: words for k, words in answers.items() if _has_places(book.items[k], words)}
    if placed and _have_gaps(book, placed):
        placed = {}
    if placed:
        _score_placed(book, placed)
    for k in (k for k in answers if k not in placed):
        score = _score_selections if _is_select_all(book.items[k].key) else _score_named
        score(book, k, answers[k])
    return True


def _are_options(book: Codebook, answers: Mapping[int, Answers]) -> bool:
    """Options outvote scores. One stray value or undeclared code cannot turn the vote."""
    zeros = sum(words.get("0", 0) for words in answers.values())
    votes = sum(
        count
        for k, words in answers.items()
        for word, count in words.items()
        if _is_option_only(word, book.items[k])
    )
    keys = {word for k in answers for word in book.items[k].key}
    if "0" not in keys:
        return votes > zeros
    if keys <= {"0", "1"} and not votes:
        raise OgiveError(
            "The keys and the answers are all 0 or 1, so the answers could be options or scores."
            f" Say which: {option('coding', 'options')}, or {option('coding', 'scores')}."
        )
    return 4 * votes > zeros


def _is_option_only(word: str, item: ItemInfo) -> bool:
    if _is_select_all(item.key) and len(_selection(word)) > 1:
        return True
    if word.isdecimal() and word in _PLACE:
        return (item.points or 1) < int(word) <= (item.options or _USUAL_OPTIONS) or (
            word in item.key and int(word) > 1
        )
    return word in item.key or (word in _PLACE and _PLACE[word] <= (item.options or _USUAL_OPTIONS))


def _refuse_missing_code_as_key(item: ItemInfo, options: Options) -> None:
    for kind in CODES:
        if both := set(item.key) & set(getattr(options, kind)):
            raise OgiveError(
                f"The key of item {item.name} is {both.pop()}, which is also declared as a missing"
                f" answer ({option(kind)}). Correct one of the two."
            )


def _has_places(item: ItemInfo, answers: Answers) -> bool:
    """Whether the options are letters or numbers in a row, rather than words."""
    if any({*item.key, *answers} - {"*"} <= pair for pair in _PAIRS):
        return False
    return all(word in _PLACE for word in item.key) and (
        item.options is not None or _PLACE[item.key[0]] < 10 or item.key[0].isalpha()
    )


def _have_gaps(book: Codebook, answers: Mapping[int, Answers]) -> bool:
    """Options coded 1, 3, 5, 9: beyond the first gap lie many of the keys, and not just a slip."""
    keys = {k: book.items[k].key[0] for k in answers}
    if not all(map(str.isdecimal, keys.values())):
        return False
    places = _places_in_use(answers, set(keys.values()))
    beyond = sum(int(key) >= places.stop and key in answers[k] for k, key in keys.items())
    return beyond >= max(2, len(keys) / 4) or (beyond > 0 and len(places) < 3)


def _score_placed(book: Codebook, answers: Mapping[int, Answers]) -> None:
    keys = {word for k in answers for word in book.items[k].key}
    usual = _places_in_use(answers, keys)
    stated = {k: range(usual.start, usual.start + (book.items[k].options or 0)) for k in answers}
    lettered = any(word.isalpha() for word in keys.union(*answers.values()) & _PLACE.keys())
    labels = {
        place: ascii_uppercase[place - 1] if lettered and 0 < place <= 26 else str(place)
        for place in max(usual, *stated.values(), key=len)
    }
    book.labels |= {label: k for k, label in enumerate(labels.values())}
    for k, count in _option_counts(book, answers, usual).items():
        _score_item(book, k, answers[k], {place: labels[place] for place in stated[k] or usual})
        book.items[k] = book.items[k]._replace(options=book.items[k].options or count)


def _score_item(book: Codebook, k: int, answers: Answers, labels: Mapping[int, str]) -> None:
    item = book.items[k]
    right = [_PLACE[word] for word in item.key]
    if not labels.keys() >= set(right):
        raise _key_outside(item, labels.values())
    for word in answers:
        if _PLACE.get(word) in labels:
            book.declare([word], _PLACE[word] in right, k)
            book.choose(word, k, labels[_PLACE[word]])
        elif word == "*" or len(_marks(word)) > 1:
            book.declare([word], MULTIPLE_MARKS, k)
    book.items[k] = item._replace(type="MC", key=tuple(labels[place] for place in right), points=1)


def _places_in_use(answers: Mapping[int, Answers], keys: Collection[str]) -> range:
    """The test's options in a row. What lies beyond a gap is a code for something else."""
    chosen = {_PLACE[word] for words in answers.values() for word in words if word in _PLACE}
    first = last = 0 if "0" in keys else 1
    if sum(sum(words.values()) for words in answers.values()) < _FEW_ANSWERS:
        last = max(_USUAL_OPTIONS, *(_PLACE[word] for word in keys))
    # Answer sheets often skip the letter I.
    while last + 1 in chosen or (last + 1 == _PLACE["I"] and _PLACE["J"] in chosen):
        last += 1
    return range(first, last + 1)


def _option_counts(book: Codebook, answers: Mapping[int, Answers], places: range) -> dict[int, int]:
    """Each item's options up to the last one chosen, or the usual number if few were wrong."""
    own, wrong = {}, {}
    for k, words in answers.items():
        key = book.items[k].key
        used = {_PLACE[word] for word in (*words, *key) if _PLACE.get(word) in places} or {
            places.start
        }
        # Some sheets alternate ABCD with FGHJ.
        own[k] = len(used) if min(used) > _USUAL_OPTIONS else max(used) - places.start + 1
        right = {_PLACE[word] for word in key}
        wrong[k] = sum(count for word, count in words.items() if _PLACE.get(word) not in right)
    usual = Counter(sorted(own.values(), reverse=True)).most_common(1)[0][0]
    return {k: max(count, usual if wrong[k] < _FEW_ANSWERS else 0, 2) for k, count in own.items()}


def _score_named(book: Codebook, k: int, answers: Answers) -> None:
    """Options that are words: whatever was answered is one."""
    item = book.items[k]
    words = sorted(answers.keys() - {"*"})
    is_pair = set(item.key) <= set().union(*_PAIRS)
    only_marks = bool(words) and _PLACE.keys() >= set(words) and not is_pair
    if answers.keys().isdisjoint(item.key) and (
        only_marks or sum(answers.values()) >= _FEW_ANSWERS
    ):
        raise _key_outside(item, words)
    if item.options is not None and len(words) > item.options:
        raise OgiveError(
            f"Item {item.name} has {item.options} options, but its answers are {listing(words)}."
            f" Declare the codes of missing answers ({option('omitted')})."
        )
    book.declare(["*"], MULTIPLE_MARKS, k)
    for word in words:
        book.labels.setdefault(word, len(book.labels))
        book.declare([word], word in item.key, k)
        book.choose(word, k, word)
    book.items[k] = item._replace(
        options=item.options or max(len({*words, *item.key}), 2), points=1
    )


def _score_selections(book: Codebook, k: int, answers: Answers) -> None:
    """Select all that apply: each set of marks is one choice, and only the key's is right."""
    item = book.items[k]
    right = {_selection(word): word for word in item.key}
    chosen = {word: _selection(word) for word in answers if word != "*"}
    in_sets = set().union(*right, *(options for options in chosen.values() if len(options) > 1))
    if lettered := in_sets <= set(ascii_uppercase):
        # Anything beyond the options stays open, to be refused as an undeclared code.
        last = item.options or max(_USUAL_OPTIONS, *map(_PLACE.__getitem__, in_sets))
        offered = set(ascii_uppercase[:last])
        chosen = {word: options for word, options in chosen.items() if options <= offered}
    answered = set().union(*chosen.values())
    unseen = sum(answers.values()) >= _FEW_ANSWERS and not answered >= set().union(*right)
    if unseen or (lettered and not offered >= set().union(*right)):
        raise _key_outside(item, sorted(answered))
    book.declare(["*"], MULTIPLE_MARKS, k)
    for word, options in chosen.items():
        label = right.get(options) or "+".join(sorted(options))
        book.labels.setdefault(label, len(book.labels))
        book.declare([word], options in right, k)
        book.choose(word, k, label)
    count = max(len({*chosen.values(), *right}), 2)
    book.items[k] = item._replace(options=item.options or count, points=1)


def _key_outside(item: ItemInfo, labels: Iterable[str]) -> OgiveError:
    return OgiveError(
        f"The key of item {item.name} is {'|'.join(item.key)}, outside its options"
        f" ({listing(labels)}). Correct the key, or the item's 'options' in the item sheet"
        f" ({option('items')})."
    )


def _marks(word: str, digits: bool = False) -> tuple[str, ...]:
    """The options that a word marks. With `digits`, 13 and 1.3 are the options 1 and 3."""
    if _LETTERS.fullmatch(word) or (digits and _DIGITS.fullmatch(word)):
        parts = re.findall(r"\w", word)
    else:
        parts = list(map(spelling, re.split("[;+&]", word)))
    return tuple(parts) if all(parts) and len(set(parts)) == len(parts) else (word,)


def _selection(word: str) -> frozenset[str]:
    """An answer to a select-all item, whatever its order and separators, with 1 as A."""
    options = _marks(word, digits=True)
    return frozenset(mark.translate(_AS_LETTERS) if len(mark) == 1 else mark for mark in options)


def _is_select_all(key: Iterable[str]) -> bool:
    return any(re.search("[+&]", word) and len(_marks(word)) > 1 for word in key)


def _settled_keys(
    items: Mapping[int, ItemInfo], answers: Mapping[int, Answers]
) -> dict[int, tuple[str, ...]]:
    """The keys, with each that could mean either or both written as what it means here.

    That follows from whether people mark several options, and never from which they mark.
    """
    keys = {k: item.key for k, item in items.items()}
    keys |= {k: () for k, key in keys.items() if key == ("X",) and "X" not in answers[k]}
    doubtful = [k for k, key in keys.items() if _is_doubtful(key, answers[k])]
    several = {
        k: sum(count for word, count in answers[k].items() if len(_selection(word)) > 1)
        for k in doubtful
    }
    unsettled = []
    for k in doubtful:
        options, total = _marks(keys[k][0]), sum(answers[k].values())
        # A stray double mark does not make a select-all item, and a scanner's * may hide one.
        if several[k] >= max(total / 10, min(total / 2, 3)):
            keys[k] = ("+".join(options),)
        elif not any(several.values()) and total >= max(_FEW_ANSWERS, 20 * answers[k].get("*", 0)):
            keys[k] = options
        else:
            unsettled.append(items[k])
    if unsettled:
        raise _either_or_both(unsettled)
    return keys


def _is_doubtful(key: tuple[str, ...], answers: Answers) -> bool:
    if len(key) != 1 or len(_marks(key[0])) < 2 or _is_select_all(key):
        return False
    if ";" in key[0]:
        return True
    # BED among other words is a word, and BCA among other orders of ABC is an order.
    words = [word for word in answers if len(word) > 1 and len(_selection(word)) == 1]
    is_order = len(key[0]) > 2 and set(map(_selection, answers)) == {_selection(key[0])}
    return 2 * len(words) < max(len(answers), 1) and not is_order


def _either_or_both(items: list[ItemInfo]) -> OgiveError:
    first, *others = items
    options = _marks(first.key[0])
    also = f" The same goes for {listing(item.name for item in others)}." if others else ""
    return OgiveError(
        f"The key of item {first.name} has the options {listing(options)}, and the answers do not"
        f" show whether one is enough. Write {'|'.join(options)} if each is right, or"
        f" {'+'.join(options)} if all must be marked.{also}"
    )
