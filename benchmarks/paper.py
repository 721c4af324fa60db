"""The gcForest paper's table, with its layer: four random and four completely-random forests of 500 trees.

python benchmarks/paper.py DATA
"""

import sys
import time

import numpy as np
import pandas as pd
import tables
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from automl_forest import CascadeClassifier


def paper_cascade(X, y):
    """With trees grown fully or stopped at 30 rows, whichever scores better out of fold."""

    def cascade(min_split):
        params = {"n_estimators": 500, "min_samples_split": min_split}
        layer = 4 * [{"learner": name, "params": params} for name in ("random_forest", "completely_random")]
        return CascadeClassifier(recipe={"layers": [layer]}, max_layers=20, min_gain=0, random_state=0).fit(X, y)

    return min(map(cascade, (2, 30)), key=lambda model: model.oof_score_)


for name in ("letter", "adult"):
    _, X, y, X_test, y_test = tables.load(sys.argv[1], name)
    started = time.perf_counter()
    model = paper_cascade(X, y)
    seconds = time.perf_counter() - started
    print(f"{name}: {model.score(X_test, y_test):.2%}, {len(model.layer_scores_)} layers, {seconds:.0f} s", flush=True)

_, X, y, X_test, y_test = tables.load(sys.argv[1], "yeast")
X, y, scores = pd.concat([X, X_test]), pd.concat([y, y_test]), []
for seed in range(10):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=446, stratify=y, random_state=seed)
    models = (
        paper_cascade(X_train, y_train),
        RandomForestClassifier(500, n_jobs=2, random_state=0).fit(X_train, y_train),
    )
    scores.append([model.score(X_test, y_test) for model in models])
print("yeast over ten splits: {:.2%}, and a random forest {:.2%}".format(*np.mean(scores, axis=0)))
