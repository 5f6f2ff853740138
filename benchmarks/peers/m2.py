"""Times Python mirt's M2 of a 2PL, after its fit: python m2.py RESPONSES.csv."""

import json
import sys
import time

import mirt
import pandas as pd

scores = pd.read_csv(sys.argv[1]).to_numpy(int)
fit = mirt.fit_mirt(scores, model="2PL")
began = time.process_time()
statistic = mirt.compute_m2(fit.model, scores)["M2"]
print(json.dumps({"seconds": time.process_time() - began, "statistic": statistic}))
