"""eForest on MNIST, and what the unsupervised stages add on tables.

python benchmarks/eforest.py DATA mnist    (DATA/arrays/mnist.npz)
python benchmarks/eforest.py DATA tables   (DATA/tabular/NAME.{train,test}.parquet)
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.metrics import log_loss, root_mean_squared_error

from automl_forest import CascadeClassifier, CascadeRegressor
from automl_forest_plugins.eforest import EForest, EForestEmbedding

TABLES = {"magic": False, "pendigits": False, "spambase": False, "airfoil": True, "wine_quality": True}
"""Whether each is a regression."""


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def mnist(data):
    train, test = np.split(np.load(data / "arrays/mnist.npz")["X"].reshape(-1, 784).astype("f"), [60_000])
    EForest(2).fit(train[:9]).reconstruction_error(train[:9])  # compiles

    model, fitting = timed(EForest(500, random_state=0).fit, train)
    codes, encoding = timed(model.transform, test)
    rebuilt, decoding = timed(model.inverse_transform, codes)
    print(f"500 trees: fit {fitting:.1f} s, encode {encoding:.2f} s, decode {decoding:.2f} s")
    print(f"squared error: {np.mean((rebuilt - test) ** 2):.2f}")
    print(f"  from half of the trees: {np.mean((model.inverse_transform(codes, range(250)) - test) ** 2):.2f}")
    model.set_params(representative="midpoint")
    print(f"  with midpoints: {np.mean((model.inverse_transform(codes) - test) ** 2):.2f}")
    letters = np.load(data / "arrays/notmnist_10k.npz")["X"].reshape(-1, 784)[:2000]
    rebuilt = model.set_params(representative="mean").inverse_transform(model.transform(letters))
    error, variance = np.mean((rebuilt - letters) ** 2), letters.var(axis=0).mean()
    print(f"  reused on letters: {error:.0f} (variance {variance:.0f})")

    ours = timed(EForest(50, random_state=0).fit, train)[1]
    theirs = timed(RandomTreesEmbedding(50, max_depth=None, n_jobs=-1, random_state=0).fit, train)[1]
    print(f"50 fully grown trees: EForest {ours:.1f} s, RandomTreesEmbedding {theirs:.1f} s")


def test_error(model, data, name):
    train, test = (pd.read_parquet(data / f"tabular/{name}.{part}.parquet") for part in ("train", "test"))
    model.fit(train.drop(columns="target"), train["target"])
    X, y = test.drop(columns="target"), test["target"]
    return root_mean_squared_error(y, model.predict(X)) if TABLES[name] else log_loss(y, model.predict_proba(X))


def tables(data):
    choices = {
        "none": [],
        "sparse_coding": ["sparse_coding"],
        "eforest": ["eforest"],
        "eforest, supervised": [EForestEmbedding(supervised=True)],
    }
    print("Test log loss or RMSE of a linear learner on", *TABLES)
    for label, stages in choices.items():
        kinds = [CascadeRegressor if regression else CascadeClassifier for regression in TABLES.values()]
        models = [kind(learners=["linear"], stages=stages, max_layers=1, random_state=0) for kind in kinds]
        print(f"{label:20}", *(f"{test_error(model, data, name):8.4f}" for model, name in zip(models, TABLES)))


if __name__ == "__main__":
    parts = {"mnist": mnist, "tables": tables}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    parts[options.part](options.data)
