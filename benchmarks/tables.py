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


def index(data):
    return json.loads((Path(data) / "tabular/index.json").read_text())


def load(data, name):
    """The task, then the training and the test rows as X, y, X, y."""
    if name == "mnist":
        images = np.load(Path(data) / "arrays/mnist.npz")
        X, y = pd.DataFrame(images["X"].reshape(-1, 784)), pd.Series(images["y"])
        return "multiclass", X[:MNIST_ROWS], y[:MNIST_ROWS], X[60_000:], y[60_000:]
    train, test = (pd.read_parquet(Path(data) / f"tabular/{name}.{part}.parquet") for part in ("train", "test"))
    return (
        index(data)[name]["task"],
        train.drop(columns="target"),
        train["target"],
        test.drop(columns="target"),
        test["target"],
    )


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


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))
