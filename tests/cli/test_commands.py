import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import python, table

from automl_forest import load

X, value, label = table()
QUICK = ("--n-trials", 1, "--learners", "linear")


@pytest.fixture(autouse=True)
def train(command, in_threads):
    X.assign(y=label).to_csv("train.csv", index=False)


def test_fit_then_predict(command):
    assert "classification" in command("fit", "train.csv", "--target", "Y", "--out", "m", *QUICK)
    X.assign(id=[f"{n:04}" for n in range(len(X))]).to_parquet("test.parquet")
    command("predict", "m", "test.parquet", "--out", "out.csv", "--keep", "id")
    out = pd.read_csv("out.csv", dtype={"id": str})
    assert list(out.columns) == ["id", "prediction", "probability_no", "probability_yes"]
    assert out["id"][7] == "0007" and (out["prediction"] == label).mean() > 0.85
    command("predict", "m", "train.csv", "--out", "out.parquet")
    np.testing.assert_allclose(pd.read_parquet("out.parquet")["probability_yes"], out["probability_yes"], atol=1e-6)


def test_a_kept_column_does_not_clash_with_the_predictions(command):
    command("fit", "train.csv", "--target", "y", "--out", "m", *QUICK)
    X.assign(prediction="mine").to_csv("test.csv", index=False)
    command("predict", "m", "test.csv", "--out", "out.csv", "--keep", "prediction")
    out = pd.read_csv("out.csv")
    assert set(out["prediction_input"]) == {"mine"} and set(out["prediction"]) == {"no", "yes"}


def test_the_metric_decides_the_task_and_can_be_overridden(command):
    X.assign(stars=np.digitize(value, [-2, -1, 1, 2]) + 1).to_csv("stars.csv", index=False)
    fit = ("fit", "stars.csv", "--target", "stars", "--fresh", *QUICK)
    assert "Task: classification" in command(*fit)
    assert load("automl-forest.model").classes_.tolist() == [1, 2, 3, 4, 5]
    assert "Task: regression" in command(*fit, "--metric", "rmse")
    assert "Task: regression" in command(*fit, "--task", "regression")


def test_the_same_command_resumes_and_a_recipe_refits(command):
    for _ in range(2):
        command("fit", "train.csv", "--target", "y", "--out", "m", *QUICK)
    assert len(load("m").leaderboard_) == 2
    command("report", "m", "--recipe", "recipe.json")
    for recipe in ("m", "recipe.json"):
        command("fit", "train.csv", "--target", "y", "--out", "again", "--recipe", recipe, "--refits", 3)
        assert load("again").recipe_ == load("m").recipe_


def test_columns_with_roles(command):
    rng = np.random.default_rng(0)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(40, size=len(X)), "D")
    frame = X.assign(
        y=value, who=rng.integers(20, size=len(X)), w=rng.integers(1, 4, len(X)), day=day, part=np.arange(len(X)) % 3
    )
    frame.to_csv("roles.csv", index=False)
    frame.assign(y=value + 5).head(60).to_csv("extra.csv", index=False)
    fit = ("fit", "roles.csv", "--target", "y", "--fresh", "--weight", "w", *QUICK)
    command(*fit, "--group", "who", "--ignore", "part")
    assert load("automl-forest.model").feature_names_in_.tolist() == ["a", "b", "kind", "day"]
    command(*fit, "--time", "day")
    assert np.isnan(load("automl-forest.model").oof_prediction_[:20]).all()
    command(*fit, "--fold", "part", "--extra-train", "extra.csv")
    oof = load("automl-forest.model").oof_prediction_
    assert np.isnan(oof[len(X) :]).all() and np.mean(oof[: len(X)] - value) > 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "nothing.csv", "--target", "y"), "no file nothing.csv"),
        (("fit", "train.csv", "--target", "z"), "no column 'z'"),
        (("fit", "train.csv", "--target", "y", "--metric", "akuracy"), "metric named 'akuracy'"),
        (("fit", "train.csv", "--target", "y", "--metric", "rmse"), "needs a number, but row 1"),
        (("fit", "train.csv", "--target", "y", "--out", "no/folder"), "Cannot write"),
        (("fit", "train.csv", "--target", "y", "--out", "train.csv"), "would overwrite"),
        (("predict", "train.csv", "train.csv"), "not a model file"),
    ],
)
def test_errors_name_the_cause(command, arguments, message):
    with pytest.raises(SystemExit, match=message):
        command(*arguments)


def test_an_error_is_one_line_and_a_non_zero_exit():
    done = subprocess.run([sys.executable, "-m", "automl_forest", "report", "nothing"], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("Error: ") and done.stderr.count("\n") == 1


def test_help_and_import_load_nothing_heavy():
    heavy = {"numpy", "sklearn", "numba", "optuna"}
    python("-c", f"import sys, automl_forest.cli.commands; assert not {heavy} & set(sys.modules)")
