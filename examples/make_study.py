"""Write examples/study/items.csv: the made-up parameters of a test of 24 items."""

from pathlib import Path

import numpy as np
import pandas as pd

ITEMS = 24

rng = np.random.default_rng(1)
items = {
    "item": [f"Q{number:02}" for number in range(1, ITEMS + 1)],
    "type": "MC",
    "options": 4,
    "slope": rng.uniform(1.2, 2.2, ITEMS),
    "difficulty": np.linspace(-1.2, 1.5, ITEMS),
    "guess": rng.uniform(0.12, 0.28, ITEMS),
}
pd.DataFrame(items).round(2).to_csv(Path(__file__).parent / "study" / "items.csv", index=False)
