"""The boosters' predictor beside each library's own, and saved searches under two versions. All on one thread.

python benchmarks/boosters.py DATA libraries
python benchmarks/boosters.py DATA searches --earlier PYTHON --models FOLDER

PYTHON belongs to an environment with an earlier version, which fits the models that FOLDER does not yet hold.
"""

import argparse
import json
import sys
import tempfile
import time
import zlib
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import tables

TABLES = ["california_housing", "adult", "letter"]
ROUNDS = {"regression": 500, "binary": 500, "multiclass": 50}
BOOSTERS = {
    "LightGBM": {"num_leaves": 31},
    "XGBoost": {"max_depth": 6},
    "CatBoost": {"depth": 6},
}
SEARCH_SECONDS = 30


def seconds(action, repeats=3):
    """The least processor time of a few calls."""
    ticks = [time.process_time()]
    for _ in range(repeats):
        action()
        ticks.append(time.process_time())
    return float(np.diff(ticks).min())


def row_seconds(predict, X, n_rows):
    """Different rows each time, or the processor would learn the branches."""
    rows = [X[at : at + 1] for at in range(n_rows)]
    return seconds(lambda: [predict(row) for row in rows], repeats=2) / n_rows


def coded(data, name):
    """The task, the training and test rows as numbers, and which columns are categories."""
    task, X, y, X_test, y_test = tables.load(data, name)
    frame, target = pd.concat([X, X_test]), pd.concat([y, y_test])
    categorical = np.array([not pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes])
    for column in frame.columns[categorical]:
        frame[column] = frame[column].rank(method="dense") - 1
    values = np.ascontiguousarray(frame, np.float32)
    labels = target.to_numpy(float) if task == "regression" else pd.factorize(target)[0]
    return task, values[: len(X)], labels[: len(X)], values[len(X) :], labels[len(X) :], categorical


def beside_library(library, task, X, y, X_test, y_test, categorical):
    from automl_forest import Monitor

    module, has_classes = import_module(f"automl_forest_plugins.boosters.{library.lower()}"), task != "regression"
    kind = getattr(module, library + ("Classifier" if has_classes else "Regressor"))
    model = kind(n_estimators=ROUNDS[task], early_stopping_rounds=ROUNDS[task], **BOOSTERS[library])
    watched, truth = X_test[: len(X) // 4], y_test[: len(X) // 4]

    def row_loss(output):
        return -np.log(output[np.arange(len(truth)), truth] + 1e-7) if has_classes else (output[:, 0] - truth) ** 2

    def fit():
        monitor = Monitor(watched, truth, row_loss, np.arange(len(truth)) % 2 == 0)
        model.fit(X, y, categorical=categorical, monitor=monitor)

    with patch.object(module, "train", wraps=module.train) as train:
        fit_seconds = seconds(fit, repeats=2)
    unwatched = replace(train.call_args.args[0], monitor=None)
    natives = []
    train_seconds = seconds(lambda: natives.append(module.train(unwatched)), repeats=2)
    convert_seconds = seconds(lambda: model._keep(natives[0]))
    ours, theirs = model._predictor, module.predictor(natives[0], categorical, has_classes)
    np.testing.assert_allclose(model._finish(ours(X_test)), model._finish(theirs(X_test)), rtol=1e-5, atol=1e-5)
    batch = [1000 * seconds(lambda predict=predict: predict(X_test)) for predict in (ours, theirs)]
    row = [1e6 * row_seconds(predict, X_test, 200) for predict in (ours, theirs)]
    return [
        f"{batch[0]:.1f} / {batch[1]:.0f}",
        f"{batch[1] / batch[0]:.1f}",
        f"{row[0]:.0f} / {row[1]:.0f}",
        f"{len(model.trees_) / len(zlib.compress(natives[0], 1)):.2f}",
        f"{fit_seconds / train_seconds:.2f}",
        f"{convert_seconds / fit_seconds:.1%}",
    ]


def libraries(options):
    print("| Table | Library | Batch, ms | Speed-up | One row, µs | Size | Fit | Converting |\n" + "|---" * 8 + "|")
    for name in TABLES:
        table = coded(options.data, name)
        for library in BOOSTERS:
            print("|", " | ".join([name, library, *beside_library(library, *table)]), "|", flush=True)


def measure(options):
    """One saved search under this process's version."""
    from threadpoolctl import threadpool_limits

    from automl_forest import AutoForestClassifier, AutoForestRegressor, load

    task, X, y, X_test, _ = tables.load(options.data, options.table)
    path = options.models / f"{options.table}.model"
    if not path.exists():
        search = AutoForestRegressor if task == "regression" else AutoForestClassifier
        search(time_limit=SEARCH_SECONDS, n_jobs=1, random_state=0).fit(X, y).save(path)
    model = load(path)
    predict = getattr(model, "predict_proba", model.predict)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        output = predict(X_test)
        model.save(saved := Path(folder) / "model")
        figures = {
            "batch": 1000 * seconds(lambda: predict(X_test), repeats=2),
            "row": 1000 * row_seconds(predict, X_test, 20),
            "size": saved.stat().st_size / 1e6,
        }
    print(json.dumps(figures | {"output": output.tolist()}))


def searches(options):
    print("| Table | Batch, ms | One row, ms | File, MB | Largest difference |\n" + "|---" * 5 + "|")
    options.models.mkdir(exist_ok=True)
    gains = {"batch": [], "row": [], "size": []}
    for name in (name for name, about in tables.index(options.data).items() if about.get("scored")):
        arguments = options.data, "measure", "--table", name, "--models", options.models
        then, now = (tables.run_in(python, __file__, *arguments) for python in (options.earlier, sys.executable))
        difference = np.abs(np.subtract(now["output"], then["output"])).max() / np.abs(then["output"]).max()
        cells = [f"{now[figure]:.1f} / {then[figure]:.1f}" for figure in gains]
        print("|", " | ".join([name, *cells, f"{difference:.0e}"]), "|", flush=True)
        for figure in gains:
            gains[figure].append(then[figure] / now[figure])
    print("| Gain |", " | ".join(f"{tables.geometric_mean(each):.2f}" for each in gains.values()), "| |")


if __name__ == "__main__":
    parts = {"libraries": libraries, "searches": searches, "measure": measure}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("part", choices=parts)
    parser.add_argument("--earlier", metavar="PYTHON")
    parser.add_argument("--models", type=Path, metavar="FOLDER")
    parser.add_argument("--table", help=argparse.SUPPRESS)
    options = parser.parse_args()
    parts[options.part](options)
