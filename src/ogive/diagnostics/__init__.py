"""Questions about one fit: items, persons, DIF and uncertainty."""
