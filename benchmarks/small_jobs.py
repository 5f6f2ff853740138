"""Every command, on a small input from the examples."""

import shlex
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
SPRING = "{in}/exam/spring.csv --items {in}/exam/spring-items.csv --blank omitted"
AUTUMN = SPRING.replace("spring", "autumn")
BOOKLETS = "{in}/booklets/responses.csv --items {in}/booklets/items.csv"
SCALE = "{out}/fit/scale.json"
JOBS = (
    f"fit {SPRING}",
    f"compare {BOOKLETS}",
    f"score {SCALE} {SPRING}",
    f"items {SPRING}",
    f"persons {SPRING}",
    f"dependence {SPRING}",
    f"dif {BOOKLETS} --group country",
    f"link {SCALE} {SCALE}",
    f"equate {SCALE} {SCALE}",
    f"grade {SCALE} {SPRING} --cuts pass=26 --on sum-score",
    f"regrade {SCALE} {SPRING} --corrected {{in}}/exam/spring-corrected.csv --cuts pass=0",
    f"update {SCALE} {AUTUMN} --sitting autumn",
    f"convert {SCALE} --to catR",
    "bank {in}/bank/statistics.csv",
    f"stats {BOOKLETS} --form booklet",
    "predict {out}/bank/scale.json {in}/bank/draft.csv --group 2023",
    f"assemble {SCALE} --length 10 --over -1,1",
    f"adapt {SCALE} --n 200 --length 10",
    f"predict-share {SCALE} {SPRING}",
    f"simulate {SCALE} --n 500 --seed 1",
    f"mislabelled {SCALE}",
    f"plausible {SCALE} {SPRING} --target 500,100 --seed 1 --format sav",
    "estimate {out}/plausible/analysis.sav",
    "item-map {out}/plausible/reporting_scale.json",
    "study {in}/study/how-many.toml --replications 2",
    "replicate bank --replications 2",
)


def small_jobs(folder):
    """Each command with arguments from the examples. Later ones read what earlier ones wrote."""
    for job in JOBS:
        name, *rest = (
            part.format_map({"in": EXAMPLES, "out": folder}) for part in shlex.split(job)
        )
        yield name, (name, *rest, "--out", str(folder / name))
