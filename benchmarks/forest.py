"""One forest of 100 trees against scikit-learn's and YDF's, with the same settings.

    python benchmarks/forest.py DATA            # speed and score; YDF joins in if it is installed
    python benchmarks/forest.py DATA --extra    # extra trees, against scikit-learn's only

DATA holds tabular/NAME.{train,test}.parquet with a `target` column, and arrays/mnist.npz.
"""

import argparse
import math
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.metrics import accuracy_score, r2_score

from automl_forest_plugins import forests

CLASSIFICATION = ["adult", "letter", "magic", "fars", "spambase", "mnist"]
REGRESSION = ["california_housing", "diamonds", "wine_quality"]
MNIST_ROWS = 20_000


def load(folder, name):
    """Training and test rows, with categories as plain numbers so that every library gets the same table."""
    if name == "mnist":
        arrays = np.load(folder / "arrays" / "mnist.npz")
        X, y, n_train = arrays["X"], arrays["y"].astype(int), int(arrays["n_train"])
        X, train = X.reshape(len(X), -1).astype(np.float32), slice(MNIST_ROWS)
    else:
        parts = [pd.read_parquet(folder / "tabular" / f"{name}.{part}.parquet") for part in ("train", "test")]
        table, n_train = pd.concat(parts), len(parts[0])
        target = table.pop("target")
        y = target.to_numpy(float) if name in REGRESSION else pd.factorize(target)[0]
        for column in table.select_dtypes(exclude="number"):
            table[column] = pd.factorize(table[column], sort=True)[0]
        X, train = np.ascontiguousarray(table.to_numpy(np.float32)), slice(n_train)
    return X[train], y[train], X[n_train:], y[n_train:]


class YDF:
    """YDF's random forest, grown as deep as scikit-learn's."""

    def __init__(self, regression):
        self.regression = regression

    def fit(self, X, y):
        import ydf

        self.model = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if self.regression else ydf.Task.CLASSIFICATION,
            num_trees=100,
            max_depth=-1,
            min_examples=1,
            num_candidate_attributes=X.shape[1] if self.regression else math.isqrt(X.shape[1]),
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=2,
        ).train({"x": X, "y": y}, verbose=0)

    def predict(self, X):
        if self.regression:
            return self.model.predict({"x": X}, num_threads=2)
        return self.model.predict_class({"x": X}, num_threads=2).astype(int)


def best_time(action, *arguments):
    """The quickest of up to five runs, stopping once they have taken a second."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = time.perf_counter()
        result = action(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), result


def measure(model, X, y, X_test):
    """Seconds to fit and to predict, and the predictions."""
    model.fit(X[:: len(X) // 200], y[:: len(X) // 200])  # Compiling and importing are not timed.
    model.predict(X_test[:10])
    return best_time(model.fit, X, y)[0], *best_time(model.predict, X_test)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=CLASSIFICATION + REGRESSION)
    parser.add_argument("--extra", action="store_true")
    options = parser.parse_args()

    # A process per system, or one would pay for tidying the memory that another has freed.
    processes, records = defaultdict(lambda: ProcessPoolExecutor(1)), []
    for name in options.sets:
        X, y, X_test, y_test = load(options.data, name)
        regression = name in REGRESSION
        kind = ("ExtraTrees" if options.extra else "RandomForest") + ("Regressor" if regression else "Classifier")
        models = {
            "ours": getattr(forests, kind)(n_jobs=2, random_state=0),
            "ours, 1 thread": getattr(forests, kind)(n_jobs=1, random_state=0),
            "scikit-learn": getattr(ensemble, kind)(n_jobs=2, random_state=0),
        }
        if find_spec("ydf") and not options.extra:
            models["YDF"] = YDF(regression)
        predicted = {}
        for system, model in models.items():
            fit, predict, predicted[system] = processes[system].submit(measure, model, X, y, X_test).result()
            score = (r2_score if regression else accuracy_score)(y_test, predicted[system])
            records.append({"set": name, "system": system, "fit": fit, "predict": predict, "score": score})
            print(f"{name:20}{system:16}fit {fit:7.3f} s  predict {predict:7.4f} s  score {score:.4f}", flush=True)
        np.testing.assert_array_equal(predicted["ours"], predicted["ours, 1 thread"])
        # Two processes that share nothing show how much a second core is worth on this machine.
        pair = [processes[each].submit(measure, models["ours, 1 thread"], X, y, X_test) for each in list(models)[:2]]
        fit, predict = np.mean([each.result()[:2] for each in pair], axis=0) / 2
        records.append({"set": name, "system": "half of two processes", "fit": fit, "predict": predict})

    for step in ("fit", "predict"):
        seconds = pd.DataFrame(records).pivot(index="set", columns="system", values=step)
        ratios = seconds.div(seconds.pop("ours"), axis=0)
        ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
        print(f"\nTime to {step}, over ours on two threads\n{ratios.round(2)}")


if __name__ == "__main__":
    main()
