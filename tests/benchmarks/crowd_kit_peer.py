"""Time Crowd-Kit's Dawid-Skene on a table of judgements. speed.py runs this in Crowd-Kit's own environment."""

import sys
import time

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

if __name__ == "__main__":
    table = pd.DataFrame(np.load(sys.argv[1]), columns=["task", "worker", "label"])
    start = time.perf_counter()
    model = DawidSkene(n_iter=20, tol=-np.inf).fit(table)
    print(time.perf_counter() - start, len(model.loss_history_))
