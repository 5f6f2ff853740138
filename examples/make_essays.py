"""Write examples/essays.csv: simulated marks of three essays, with a row for each mark."""

from pathlib import Path

import numpy as np
import pandas as pd

CANDIDATES, ESSAYS, MARKED_TWICE = 240, 3, 0.3
SEVERITIES = {"Ada": -0.1, "Ben": 0.9, "Cem": 0.0, "Dara": -0.8, "Eli": 0.1, "Fay": -0.1}
STEPS = np.array([[-0.3], [0.0], [0.3]]) + np.linspace(-2.5, 2.5, 6)

rng = np.random.default_rng(1)
names, severity = np.array([*SEVERITIES]), np.array([*SEVERITIES.values()])
person, essay = np.divmod(np.arange(CANDIDATES * ESSAYS), ESSAYS)
quality = rng.normal(0.4, 1.4, CANDIDATES)[person] + rng.normal(0, 0.6, len(person))
first = rng.integers(len(names), size=len(person))
again = np.flatnonzero(rng.random(len(person)) < MARKED_TWICE)
script = np.r_[: len(person), again]
rater = np.r_[first, (first[again] + rng.integers(1, len(names), len(again))) % len(names)]
steps = (quality[script] - severity[rater])[:, None] - STEPS[essay[script]]
logits = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
marks = pd.DataFrame(
    {
        "candidate": 1001 + person[script],
        "task": [f"essay{k + 1}" for k in essay[script]],
        "marker": names[rater],
        "mark": (logits + rng.gumbel(size=logits.shape)).argmax(axis=1),
    }
)
marks.sort_values(["candidate", "task"]).to_csv(Path(__file__).parent / "essays.csv", index=False)
