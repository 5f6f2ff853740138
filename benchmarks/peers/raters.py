"""Times Python mirt's many-facet model on single marks of four tasks: raters.py MARKS.csv."""

import json
import sys
import time

import pandas as pd
from mirt.estimation.mfrm_mml import fit_mfrm
from mirt.models.mfrm import Facet, PolytomousMFRM

marks = pd.read_csv(sys.argv[1])
raters, names = pd.factorize(marks["judge"])
for _ in range(2):
    began = time.process_time()
    model = PolytomousMFRM(4, 5, [Facet("judge", len(names))], "partial_credit")
    fitted = fit_mfrm(
        model, marks["mark"].to_numpy().reshape(-1, 4), {"judge": raters.reshape(-1, 4)}
    )
print(json.dumps({"seconds": time.process_time() - began, "loglik": fitted.log_likelihood}))
