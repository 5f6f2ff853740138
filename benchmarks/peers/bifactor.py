"""Times Python mirt's bifactor model, which frees the passages' loadings: bifactor.py FOLDER."""

import json
import sys
import time
from pathlib import Path

import mirt
import numpy as np

scores = np.loadtxt(Path(sys.argv[1], "scores.csv"), int, delimiter=",", skiprows=1)
passages = np.loadtxt(Path(sys.argv[1], "passages.txt"), int)
began = time.process_time()
fitted = mirt.bfactor(scores, passages, compute_standard_errors=False)
print(json.dumps({"seconds": time.process_time() - began, "converged": bool(fitted.converged)}))
