"""mGBDT's accuracy, its speed beside one XGBoost model per output, and its worth as a stage.

python benchmarks/mgbdt.py DATA_FOLDER [accuracy] [speed] [stage]
"""

import json
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_score

from automl_forest import CascadeClassifier, CascadeRegressor
from automl_forest.contract.recipe import Member, write_recipe
from automl_forest_plugins.mgbdt import MGBDTClassifier, base, propagation
from automl_forest_plugins.mgbdt.boosting import Booster
from automl_forest_plugins.mgbdt.tree_map import TreeMap


class MapPerOutput:
    def __init__(self, n_outputs):
        self.maps = [TreeMap(1) for _ in range(n_outputs)]

    def __call__(self, X):
        return np.hstack([trees(X) for trees in self.maps])


class BoosterPerOutput(Booster):
    """The usual way, given our caching and our prediction kernel, and binning its input only once."""

    def boost(self, trees, X, output, target, weight, binned=None):
        binned, columns = self.rough_bins(X, weight) if binned is None else binned, []
        for column, own in enumerate(trees.maps):
            columns.append(super().boost(own, X, output[:, [column]], target[:, [column]], weight, binned))
        return np.hstack(columns)


def frames(folder, name):
    return [pd.read_parquet(folder / f"{name}.{part}.parquet") for part in ("train", "test")]


def arrays(folder, name):
    """All rows, with categories one-hot encoded, and the number that are for training."""
    train, test = frames(folder, name)
    table = pd.concat([train, test])
    y = pd.factorize(table.pop("target"))[0]
    return pd.get_dummies(table).to_numpy(np.float32), y, len(train)


def fit_and_score(model, X, y, n_train):
    started = time.perf_counter()
    model.fit(X[:n_train], y[:n_train])
    return f"{time.perf_counter() - started:.1f} s, accuracy {model.score(X[n_train:], y[n_train:]):.4f}"


def accuracy(folder):
    for settings in [{"hidden": (32, 32), "target_lr": 1, "max_depth": 4}, {"hidden": (16,)}]:
        model = MGBDTClassifier(**settings, epochs=40, n_jobs=2, random_state=0)
        print(f"adult, {settings}:", fit_and_score(model, *arrays(folder, "adult")))
    X, y, _ = arrays(folder, "yeast")
    folds = KFold(10, shuffle=True, random_state=0)
    for settings in [{"hidden": (16, 16)}, {"hidden": (16,), "max_depth": 2, "epochs": 30}]:
        model = MGBDTClassifier(**settings, learning_rate=0.1, random_state=0)
        print(f"yeast, 10-fold, {settings}: {cross_val_score(model, X, y, cv=folds, n_jobs=2).mean():.4f}")


def speed(folder):
    data = arrays(folder, "pendigits")
    for hidden, epochs in [((16, 16), 20), ((64, 64), 3)]:
        model = MGBDTClassifier(hidden, epochs=epochs, n_jobs=2, random_state=0)
        print(f"pendigits {hidden}, {epochs} epochs:", fit_and_score(model, *data))
        with patch.object(propagation, "TreeMap", MapPerOutput), patch.object(base, "Booster", BoosterPerOutput):
            print("  one model per output:", fit_and_score(model, *data))
    for hidden in [(16,), (16, 16)]:
        seconds = epoch_seconds(MGBDTClassifier(hidden, epochs=41, n_jobs=2, random_state=0), *data)
        print(f"{hidden}: first epochs {seconds[:5].mean():.3f} s, last of 40 {seconds[-5:].mean():.3f} s")


def epoch_seconds(model, X, y, n_train):
    times, once_an_epoch = [], propagation.Propagation._top_target

    def timed(*arguments):
        times.append(time.perf_counter())
        return once_an_epoch(*arguments)

    with patch.object(propagation.Propagation, "_top_target", timed):
        model.fit(X[:n_train], y[:n_train])
    return np.diff(times)


def stage(folder):
    """Test log loss or RMSE of one member, without and with the stage, on at most 2,000 training rows."""
    index = json.loads((folder / "index.json").read_text())
    for name in ["airfoil", "abalone", "magic"]:
        train, test = frames(folder, name)
        train = train.sample(min(len(train), 2000), random_state=0)
        y, test_y = train.pop("target"), test.pop("target")
        regression = index[name]["task"] == "regression"
        for learner in ("linear", "xgboost"):
            for stages in ({}, {"mgbdt": {}}):
                kind = CascadeRegressor if regression else CascadeClassifier
                started = time.perf_counter()
                model = kind(recipe=write_recipe([[Member(learner, stages=stages)]]), cv=2, random_state=0)
                model.fit(train, y)
                seconds = time.perf_counter() - started
                if regression:
                    error = root_mean_squared_error(test_y, model.predict(test))
                else:
                    error = log_loss(test_y, model.predict_proba(test))
                print(name, learner, *stages, f"{error:.4g} ({seconds:.1f} s)")


if __name__ == "__main__":
    MGBDTClassifier(epochs=1).fit(np.eye(4), [0, 1, 0, 1])  # Loads the compiled kernels.
    for part in (accuracy, speed, stage):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]) / "tabular")
