"""The boosters' fits and predictor beside each library's own, on one thread.

python benchmarks/boosters.py DATA training
python benchmarks/boosters.py DATA libraries
"""

import argparse
import time
import zlib
from dataclasses import replace
from functools import partial
from importlib import import_module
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
TRAINING_TABLES = {
    "credit_g": (200, 0.01),
    "yeast": (100, 0.02),
    "airfoil": (2000, 0.02),
    "adult": (150, 0.04),
    "letter": (20, 0.04),
    "diamonds": (200, 0.04),
}
"""With the rounds for each, and a learning rate at which none stops early."""
SMALL_TREES = {"LightGBM": {"num_leaves": 8}, "XGBoost": {"max_depth": 4}, "CatBoost": {"depth": 5}}
"""What a search starts with under 4,000 rows. The less a round costs, the more the engine shows."""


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
        fit()
    native = module.train(replace(train.call_args.args[0], monitor=None))
    model._keep(native)
    ours, theirs = model._predictor, module.predictor(native, categorical, has_classes)
    np.testing.assert_allclose(model._finish(ours(X_test)), model._finish(theirs(X_test)), rtol=1e-5, atol=1e-5)
    batch = [1000 * seconds(lambda predict=predict: predict(X_test)) for predict in (ours, theirs)]
    row = [1e6 * row_seconds(predict, X_test, 200) for predict in (ours, theirs)]
    return [
        f"{batch[0]:.1f} / {batch[1]:.0f}",
        f"{batch[1] / batch[0]:.1f}",
        f"{row[0]:.0f} / {row[1]:.0f}",
        f"{len(model.trees_) / len(zlib.compress(native, 1)):.2f}",
    ]


def libraries(options):
    print("| Table | Library | Batch, ms | Speed-up | One row, µs | Size |\n" + "|---" * 6 + "|")
    for name in TABLES:
        table = coded(options.data, name)
        for library in BOOSTERS:
            print("|", " | ".join([name, library, *beside_library(library, *table)]), "|", flush=True)


def library_alone(library, training):
    """The library's usual call, with the engine's rows, parameters and rounds, and its own loss on the watched rows."""
    module = import_module(f"automl_forest_plugins.boosters.{library.lower()}")
    parts = [(training.X, training.labels), (training.monitor.X, training.watched_labels)]
    if library == "CatBoost":
        params = module._params(training) | {"metric_period": 1, "loss_function": module._loss(training)}
        rows, watched = (module.pool(X, training.categorical, labels) for X, labels in parts)
        return module.catboost.CatBoost(params).fit(rows, eval_set=watched)
    params = module.DEFAULTS | module._objective(training) | training.params
    stopping = {"early_stopping_rounds": training.n_rounds}
    if library == "LightGBM":
        params |= stopping | {"metric": "", "force_col_wise": True}
        categories = np.flatnonzero(training.categorical).tolist()
        rows, watched = (module.lightgbm.Dataset(*part, categorical_feature=categories) for part in parts)
        return module.lightgbm.train(params, rows, training.n_rounds, [watched])
    params |= {"disable_default_eval_metric": False}
    kinds = {"feature_types": np.where(training.categorical, "c", "q").tolist(), "enable_categorical": True}
    kinds = {"nthread": 1} | (kinds if training.categorical.any() else {})
    rows = module.xgboost.QuantileDMatrix(*parts[0], **kinds)
    watched = [(module.xgboost.QuantileDMatrix(*parts[1], ref=rows, **kinds), "watched")]
    return module.xgboost.train(params, rows, training.n_rounds, evals=watched, verbose_eval=False, **stopping)


def fold_fit(data, name, library):
    """One fold of five as the engine's task, ready to call."""
    from automl_forest.contract.recipe import Member
    from automl_forest.contract.registry import Registry
    from automl_forest.data.preparation import prepare
    from automl_forest.training.fits import FoldFit
    from automl_forest.training.fitter import Blueprint

    task, X, y, _, _ = tables.load(data, name)
    classifies = task != "regression"
    settings = {"metric": "log_loss" if classifies else "rmse", "cv": 5, "seed": 0, "registry": Registry()}
    dataset = prepare(X, y, classifies=classifies, choose_folds=lambda *_: (5, 5), **settings).data
    builder = f"automl_forest_plugins.boosters.{library.lower()}:{library}{'Classifier' if classifies else 'Regressor'}"
    n_rounds, rate = TRAINING_TABLES[name]
    params = {"n_estimators": n_rounds, "learning_rate": rate} | (SMALL_TREES if len(X) < 4_000 else BOOSTERS)[library]
    plain = {"seed": 0, "seconds": None, "keeps_input": True, "fold": 0}
    plain |= {"stage_columns": [], "stage_categorical": [], "stages": []}
    fit = FoldFit(member=Member(library.lower()), blueprint=Blueprint(builder, params, "codes"), **plain)
    return partial(fit, dataset, None)


def training(options):
    print("| Table |", " | ".join(BOOSTERS), "|\n" + "|---" * 4 + "|")
    for name in [options.table] if options.table else TRAINING_TABLES:
        cells = []
        for library in BOOSTERS:
            fit = fold_fit(options.data, name, library)
            module = import_module(f"automl_forest_plugins.boosters.{library.lower()}")
            with patch.object(module, "train", wraps=module.train) as train:
                fit()
            seen = train.call_args.args[0]
            assert seen.monitor.step == seen.n_rounds, "The engine stopped early."
            alone = partial(library_alone, library, seen)
            ours, theirs = np.min([[seconds(each, repeats=1) for each in (fit, alone)] for _ in range(3)], axis=0)
            cells.append(f"{1000 * ours:.0f} / {1000 * theirs:.0f} = {ours / theirs:.2f}")
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    parts = {"training": training, "libraries": libraries}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("part", choices=parts)
    parser.add_argument("--table", choices=TRAINING_TABLES)
    options = parser.parse_args()
    parts[options.part](options)
