"""The mlp learner beside scikit-learn's network and LightGBM, each with the same time on one core.

    python benchmarks/mlp.py DATA_FOLDER [--seconds 2]

Each trains on three quarters of a training file, keeps its best step on the rest, and is scored on the
test file: log loss or RMSE, without calibration.
"""

import argparse
import json
import time
from copy import deepcopy
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn import neural_network
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from automl_forest.contract.monitor import Monitor
from automl_forest.contract.specs import Problem, build
from automl_forest_plugins.mlp import MLPRegressor, plugin

SETS = ["airfoil", "spambase", "wine_quality", "pendigits", "magic", "letter", "diamonds", "adult"]


def read(folder, name, task):
    train, test = (pd.read_parquet(folder / f"{name}.{part}.parquet") for part in ("train", "test"))
    table = pd.concat([train.sample(frac=1, random_state=0), test])
    y = table.pop("target")
    y = y.to_numpy(float) if task == "regression" else pd.factorize(y)[0]
    categorical = ~table.columns.isin(table.select_dtypes("number").columns)
    for column in table.columns[categorical]:
        table[column] = pd.factorize(table[column], use_na_sentinel=False)[0]
    return table.to_numpy(np.float32), y, categorical, len(train)


def row_loss(y, prediction):
    if y.dtype.kind == "f":
        return (prediction.ravel() - y) ** 2
    return -np.log(np.maximum(prediction[np.arange(len(y)), y], 1e-7))


def predict(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def ours(problem, X, y, categorical, monitor):
    (learner,) = plugin.learners()
    model = build(learner.builder(problem.task), {**learner.portfolio(problem)[0].params, "random_state": 0})
    model.fit(X, y, categorical=categorical, monitor=monitor)
    return lambda rows: predict(model, rows)


def scikit_learn(problem, X, y, categorical, monitor):
    one_hot = OneHotEncoder(sparse_output=False, handle_unknown="ignore", dtype=np.float32)
    encode = make_column_transformer((one_hot, categorical), remainder=StandardScaler()).fit(X).transform
    regression = problem.task == "regression"
    kind = neural_network.MLPRegressor if regression else neural_network.MLPClassifier
    model = kind(hidden_layer_sizes=(128,) * 3, learning_rate_init=0.003, random_state=0)
    mean, deviation = (y.mean(), y.std()) if regression else (0, 1)
    X, held_out, y = encode(X), encode(monitor.X), (y - mean) / deviation
    while not monitor.should_stop(patience=30):
        model.partial_fit(X, y, **({} if regression else {"classes": np.unique(y)}))
        if monitor.report(monitor.step + 1, predict(model, held_out) * deviation + mean):
            best = deepcopy(model)
    return lambda rows: predict(best, encode(rows)) * deviation + mean


def boosted_trees(problem, X, y, categorical, monitor):
    def stop_on_time(state):
        if monitor.time_used >= 1:
            raise lightgbm.callback.EarlyStopException(state.iteration, state.evaluation_result_list)

    n_classes = problem.n_outputs if problem.task == "multiclass" else 1
    model = lightgbm.train(
        {"objective": problem.task, "num_class": n_classes, "num_threads": 1, "verbose": -1},
        lightgbm.Dataset(X, y, categorical_feature=np.flatnonzero(categorical).tolist()),
        num_boost_round=5000,
        valid_sets=[lightgbm.Dataset(monitor.X, monitor.y)],
        callbacks=[lightgbm.early_stopping(50, verbose=False), stop_on_time],
    )
    if problem.task == "binary":
        return lambda rows: model.predict(rows)[:, None] * [-1, 1] + [1, 0]
    return model.predict


def compare(folder, name, task, seconds):
    X, y, categorical, n_train = read(folder, name, task)
    n_fit = n_train * 3 // 4
    levels = tuple(int(column.max()) + 1 for column in X[:, categorical].T)
    n_outputs = 1 if task == "regression" else int(y.max()) + 1
    problem = Problem(task, n_fit, X.shape[1], n_outputs, levels, seconds=seconds)
    held_X, held_y = X[n_fit:n_train], y[n_fit:n_train]
    for fit in (ours, scikit_learn, boosted_trees):
        monitor = Monitor(held_X, held_y, lambda p: row_loss(held_y, p), np.arange(len(held_y)) % 2 == 0, seconds)
        started = time.perf_counter()
        predictor = fit(problem, X[:n_fit], y[:n_fit], categorical, monitor)
        took = time.perf_counter() - started
        loss = row_loss(y[n_train:], predictor(X[n_train:])).mean()
        yield f"{loss**0.5 if task == 'regression' else loss:.4g} ({took:.1f} s)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()
    folder = arguments.data / "tabular"
    index = json.loads((folder / "index.json").read_text())
    MLPRegressor().fit(np.eye(4), np.arange(4))  # Loads the compiled kernels.
    print("| Set | `mlp` | scikit-learn | LightGBM |\n|---|---|---|---|")
    with threadpool_limits(1):
        for name in SETS:
            print("|", " | ".join([name, *compare(folder, name, index[name]["task"], arguments.seconds)]), "|")
