"""The largest input that ogive takes."""

from ogive.errors import OgiveError

MOST_PERSONS = 100_000_000
MOST_ITEMS = 200_000
HIGHEST_SCORE = 50
# Different answers in one run that are not whole numbers from 0 to 99.
MOST_WORDS = 2_000


def check_size(source: str, *, persons: int = 0, items: int = 0) -> None:
    for count, most, what in (persons, MOST_PERSONS, "persons"), (items, MOST_ITEMS, "items"):
        if count > most:
            raise OgiveError(
                f"The limit is {most:,} {what}, and {source} has {count:,}. Check that rows are"
                " persons and columns items, or split the data."
            )
