"""What the benchmarks share: the tables, their errors, and running a peer in its own environment.

This file also runs in the peers' environments, so it keeps to Python 3.9.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

MNIST_ROWS = 20_000
METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}


def index(data, folder="tabular"):
    return json.loads((Path(data) / folder / "index.json").read_text())


def load(data, name):
    """The task, then the training and the test rows as X, y, X, y."""
    if name == "mnist":
        images = np.load(Path(data) / "arrays/mnist.npz")
        X, y = pd.DataFrame(images["X"].reshape(-1, 784)), pd.Series(images["y"])
        return "multiclass", X[:MNIST_ROWS], y[:MNIST_ROWS], X[60_000:], y[60_000:]
    if name in index(data):
        task = index(data)[name]["task"]
        train, test = (pd.read_parquet(Path(data) / f"tabular/{name}.{part}.parquet") for part in ("train", "test"))
    elif name in index(data, "large"):
        task, train, test = large(data, name)
    else:
        task = index(data, "development")[name]["task"]
        whole = pd.read_parquet(Path(data) / f"development/{name}.parquet")  # Its rows are shuffled.
        train, test = whole[: len(whole) * 2 // 3], whole[len(whole) * 2 // 3 :]
        test = test if task == "regression" else test[test["target"].isin(train["target"])]
    return task, train.drop(columns="target"), train["target"], test.drop(columns="target"), test["target"]


def large(data, name):
    """The task, five sixths of the rows, and the rest. Where the metric is RMSLE, the target is its logarithm."""
    about, whole = index(data, "large")[name], pd.read_parquet(Path(data) / f"large/{name}.parquet")
    if about["metric"] == "rmsle":
        whole["target"] = np.log1p(whole["target"])
    test = whole.sample(frac=1 / 6, random_state=0)
    return about["task"], whole.drop(test.index), test


def search(task, **settings):
    """A search on two cores, told the metric that it is judged by."""
    from automl_forest import AutoForestClassifier, AutoForestRegressor

    estimator = AutoForestRegressor if task == "regression" else AutoForestClassifier
    return estimator(metric=METRICS[task], n_jobs=2, **settings)


def error(task, y, output, classes):
    """1 - AUC, log loss with probabilities clipped at 1e-7, or RMSE."""
    y, output = np.asarray(y), np.asarray(output)
    if task == "regression":
        return float(np.sqrt(np.mean((y - output.ravel()) ** 2)))
    if task == "binary":
        return float(1 - roc_auc_score(y == classes[1], output[:, 1]))
    return float(-np.log((output * (y[:, None] == np.asarray(classes))).sum(axis=1).clip(1e-7)).mean())


def run_in(python, script, *arguments):
    """Run a script in a fresh process, and read the JSON on the last line of its output."""
    done = subprocess.run([python, script, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return json.loads(done.stdout.splitlines()[-1])


def summary(ratios):
    """The geometric mean of paired ratios of errors, with its standard error."""
    logs = np.log(list(ratios))
    error = logs.std(ddof=1) / np.sqrt(len(logs))
    mean, least, most = np.exp([logs.mean(), logs.min(), logs.max()])
    return f"{mean:.4f} ± {error:.4f} on {len(logs)} tables ({least:.3f} to {most:.3f})"


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))
