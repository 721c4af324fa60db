"""PU learning beside pulearn: F1 on the test rows, and the error of the estimated prior.

python benchmarks/pu.py DATA

The rarer class is the positive one. Training tables are cut to 6,000 rows, and each share is drawn with two seeds.
"""

import sys
import warnings

import numpy as np
import pandas as pd
import pulearn
import tables
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

from automl_forest import CascadeClassifier
from automl_forest_plugins.pu import PUClassifier
from automl_forest_plugins.pu.estimator import USUAL_LEARNERS
from automl_forest_plugins.pu.methods import METHODS

SETS = ["adult", "magic", "spambase", "telco_churn", "credit_g"]
MOST_ROWS = 6_000


def forest(n_trees=100):
    return RandomForestClassifier(n_trees, min_samples_leaf=5, n_jobs=2, random_state=0)


def measure(X, known, X_test, y_test, prior):
    models = {f"ours, {name}": PUClassifier(method=name, random_state=0) for name in METHODS} | {
        "ours, around scikit-learn's forest": PUClassifier(forest(), "elkan_noto", random_state=0),
        "unlabelled as negatives": CascadeClassifier(learners=USUAL_LEARNERS, max_layers=1, random_state=0),
        "the same, tuned for F1": CascadeClassifier(learners=USUAL_LEARNERS, max_layers=1, metric="f1", random_state=0),
        "pulearn Elkanoto": pulearn.ElkanotoPuClassifier(forest(), 0.2, 0),
        "pulearn WeightedElkanoto": pulearn.WeightedElkanotoPuClassifier(
            forest(), known.sum(), len(X) - known.sum(), 0.2, 0
        ),
        "pulearn Bagging": pulearn.BaggingPuClassifier(None, 100, int(known.sum()), oob_score=False, random_state=0),
        "pulearn NNPU, told the prior": pulearn.NNPUClassifier(prior, random_state=0),
    }
    f1 = {name: f1_score(y_test, model.fit(X, known).predict(X_test) == 1) for name, model in models.items()}
    priors = {
        "ours": models["ours, bagging"].prior_,
        "unlabelled as negatives": known.mean(),
        "pulearn Elkanoto": min(1, known.mean() / models["pulearn Elkanoto"].c),
        "pulearn HistogramMatch": pulearn.HistogramMatchPriorEstimator().estimate(X, known).pi,
        "pulearn ScarEM": pulearn.ScarEMPriorEstimator().estimate(X, known).pi,
    }
    results = {("F1", name): value for name, value in f1.items()}
    return results | {("prior's error", name): abs(value - prior) for name, value in priors.items()}


warnings.simplefilter("ignore")
results = {}
for name in SETS:
    _, X, y, X_test, y_test = tables.load(sys.argv[1], name)
    X = X.sample(min(len(X), MOST_ROWS), random_state=0)
    # pulearn takes only numbers, so all get one-hot, scaled columns.
    both = StandardScaler().fit_transform(pd.get_dummies(pd.concat([X, X_test])).fillna(0))
    y, y_test = (each.to_numpy() == y.value_counts().idxmin() for each in (y[X.index], y_test))
    for share in (0.1, 0.3):
        for seed in range(2):
            known = (y & (np.random.default_rng(seed).random(len(y)) < share)).astype(int)
            results[share, name, seed] = measure(both[: len(y)], known, both[len(y) :], y_test, y.mean())
table = pd.DataFrame(results).T
print(table.groupby(level=[0, 1]).mean().T.round(3).to_string(), table.groupby(level=0).mean().T.round(3), sep="\n\n")
