"""Learning from few labels: test error in percent, and the seconds that the last fit took.

python benchmarks/ladder.py DATA {mnist,paper,tables} [SEED ...]

A seed draws the labelled rows, the same number from each class. All other training rows are unlabelled.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import tables
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from automl_forest_plugins.ladder import LadderClassifier
from automl_forest_plugins.pseudo_labels import PseudoLabelClassifier

ALONE = "ladder, labelled rows alone"
PAPER = {"hidden": (1000, 500, 250, 250, 250), "steps": 24_000, "learning_rate": 0.003}


def compare(name, models, X, y, X_test, y_test, per_class, seeds):
    for label, model in models.items():
        errors = []
        for seed in seeds:
            order = np.random.default_rng(seed).permutation(len(y))
            few = np.concatenate([order[y[order] == each][:per_class] for each in np.unique(y)])
            partial = np.full(len(y), -1)
            partial[few] = y[few]
            started = time.perf_counter()
            model.fit(X[few], y[few]) if label == ALONE else model.fit(X, partial)
            seconds = time.perf_counter() - started
            errors.append(round(100 * (1 - model.score(X_test, y_test)), 2))
        print(f"{name}, {len(few)} labels, {label}: {np.mean(errors):.2f} {errors}, {seconds:.0f} s", flush=True)


def ladders():
    return {"ladder": LadderClassifier(random_state=0), ALONE: LadderClassifier(denoising=(0,), random_state=0)}


def main(data, part, *seeds):
    seeds = [int(seed) for seed in seeds] or [0, 1, 2]
    if part != "tables":
        images = np.load(Path(data) / "arrays/mnist.npz")
        X, y = images["X"].reshape(-1, 784), images["y"].astype(int)
        models = ladders() if part == "mnist" else {"the paper's network": LadderClassifier(**PAPER, random_state=0)}
        return compare("mnist", models, X[:60_000], y[:60_000], X[60_000:], y[60_000:], 10, seeds)
    models = ladders() | {
        "pseudo-labels": PseudoLabelClassifier(random_state=0),
        "self-training, linear": make_pipeline(StandardScaler(), SelfTrainingClassifier(LogisticRegression())),
        "self-training, forest": SelfTrainingClassifier(RandomForestClassifier(n_jobs=2, random_state=0)),
        "label spreading": make_pipeline(StandardScaler(), LabelSpreading(kernel="knn", alpha=0.9, max_iter=100)),
    }
    warnings.simplefilter("ignore")  # The peers warn of rows that no label reaches.
    for name in ("pendigits", "letter"):
        _, X, y, X_test, y_test = tables.load(data, name)
        y, y_test = np.split(pd.factorize(pd.concat([y, y_test]))[0], [len(y)])
        compare(name, models, X.to_numpy(float), y, X_test.to_numpy(float), y_test, 10, seeds)


if __name__ == "__main__":
    main(*sys.argv[1:])
