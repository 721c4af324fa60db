"""What the two features of the example do to the out-of-fold score. Takes a folder with Kaggle's two folders."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import sem

from automl_forest import CascadeClassifier, CascadeRegressor

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples/10_features.py"))
CASES = [
    ("titanic", "Survived", CascadeClassifier, "log_loss", EXAMPLE["add_title"]),
    ("house_prices", "SalePrice", CascadeRegressor, "rmsle", EXAMPLE["add_total_area"]),
]
SEEDS = range(5)

for name, target, estimator, metric, function in CASES:
    X = pd.read_csv(Path(sys.argv[1]) / name / "train.csv")
    y = X.pop(target)
    settings = {"learners": ["linear", "lightgbm"], "metric": metric, "max_layers": 1, "n_jobs": 1}
    before, after = (
        np.array([estimator(features=features, random_state=seed, **settings).fit(X, y).oof_score_ for seed in SEEDS])
        for features in (None, function)
    )
    change = after - before
    print(f"{name} {metric}: {before.mean():.4f} to {after.mean():.4f} ({change.mean():+.4f} ± {sem(change):.4f})")
