"""What the two commands make of labels, rows and spellings in files."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import STORED, table

from automl_forest import AutoForestWarning, load
from automl_forest.cli.fitting.targets import is_classification, labels
from automl_forest.cli.tables import delimited, parquet
from automl_forest.contract.registry import Registry

X, value, label = table()
rng = np.random.default_rng(0)


def write(name, content):
    Path(name).write_text(content if isinstance(content, str) else content.to_csv(index=False), encoding="utf-8")
    return name


@pytest.fixture
def fit(command):
    write("recipe.json", json.dumps({"layers": [[{"learner": "linear"}]]}))
    quick = ("--target", "y", "--recipe", "recipe.json", "--out", "m")
    return lambda content, *options: command("fit", write("train.csv", content), *quick, *options)


@pytest.fixture
def predict(command):
    def predict(content, *options):
        predict.said = command("predict", "m", write("test.csv", content), *options)
        return pd.read_csv("predictions.csv")["prediction"].to_numpy()

    return predict


@pytest.mark.parametrize(
    ("name", "y", "classifies"),
    [
        ("y", rng.poisson(0.3, 500).clip(0, 3), False),
        ("y", rng.poisson(0.05, 5000), False),
        ("y", rng.poisson(1.5, 500), False),
        ("num_visits", rng.integers(1, 4, 500), False),
        ("y", [f"${each:.2f}" for each in value] + ["$(5.00)", "$-"], False),
        ("y", [*value.round(2), "unknown"], False),
        ("y", rng.integers(4, size=500), True),
        ("y", rng.random(500) < 0.05, True),
        ("y", rng.binomial(6, 0.5, 500) + 3, True),
        ("class", rng.poisson(0.3, 500).clip(0, 3), True),
        ("y", ["<=50K", ">50K"] * 50, True),
        ("y", ["<30", ">30", "NO"] * 50, True),
        ("y", ["1st", "2nd", "3rd"] * 50, True),
    ],
)
def test_the_task_follows_the_values(name, y, classifies):
    assert (
        is_classification(pd.Series(map(str, y), dtype="string", name=name), None, None, Registry(), None) == classifies
    )


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["1", "0", "1.0", "NA"], [1, 0, 1, None]),
        (["01", "1"], ["01", "1"]),
        (["None", "Mild", "NA"], ["None", "Mild", "NA"]),
        (["yes", "yes", "YES", "no"], ["yes", "yes", "yes", "no"]),
        (["true", "true", "TRUE", "false"], ["true", "true", "true", "false"]),
        (["a", "A"], ["a", "A"]),
    ],
)
def test_labels_from_text(written, read):
    assert labels(pd.Series(written, dtype="string")).tolist() == read


@pytest.mark.parametrize("first", [9007199254740993, 10**25 + 1])
def test_long_labels_come_back_as_they_were(fit, predict, first):
    y = [str(first + 2 * int(each)) for each in np.digitize(value, [-1, 1])]
    assert "Task: classification" in fit(X.assign(y=y))
    assert set(map(str, predict(X))) == set(y)


def test_the_positive_class_and_the_threshold(fit, predict):
    y = np.where(value > 2, "fraud", "legit")
    assert "Positive class: legit" in fit(X.assign(y=y), "--positive", "legit")
    assert "Positive class: fraud" in fit(X.assign(y=y), "--metric", "f1")
    chance = load("m").predict_proba(X)[:, 0]
    np.testing.assert_array_equal(predict(X, "--threshold", 0.02) == "fraud", chance >= 0.02)


def test_the_order_of_classes_can_be_given(fit):
    words = np.array(["none", "low", "high"])
    frame = X.assign(y=words[np.digitize(value, [-1, 1])])
    with pytest.raises(SystemExit, match="--order"):
        fit(frame, "--metric", "quadratic_kappa")
    fit(frame, "--metric", "quadratic_kappa", "--order", "none, low, high")
    assert load("m").classes_.tolist() == words.tolist() and load("m").oof_score_ > 0.8


@pytest.mark.parametrize("y", [value, label])
def test_rows_with_no_target_are_left_out_and_counted(fit, y):
    frame = X.assign(y=y)[["y", *X.columns]]
    text = frame.assign(y=frame["y"].mask(X.index.isin([4, 9]))).to_csv(index=False)
    said = fit(f"{text}Provisional,,,\nSource: a survey\n")
    assert "Left out 3 of 201 rows with no 'y' (rows 5, 10, 201)." in said and "'Source: a survey'" in said
    assert len(load("m").oof_prediction_) == 198 and all(note in said for note in load("m").notes_)
    assert len(load("m").notes_) == 2
    with pytest.raises(SystemExit, match="100 of 200 rows with no 'y'"):
        fit(frame.assign(y=frame["y"].mask(X.index % 2 == 0)))


def test_columns_can_be_declared_and_a_time_is_a_feature(fit):
    fit(
        X.assign(y=value, n=X.index, zip=X.index % 5), "--time", "n", "--column", "zip=category", "--column", "b=ignore"
    )
    kinds = {column.name: str(column) for column in load("m").result_.schema.columns}
    assert (kinds["n"], kinds["zip"], kinds["b"]) == ("number", "category: 5 levels", "left out: as asked")


def german(size):
    return "".join(f"{n}.000;{size(n)};{n}\n" for n in range(10, 90))


def test_a_file_is_read_in_the_spelling_of_the_fit_unless_it_contradicts_that(fit, predict, monkeypatch):
    fit("price;size;y\n" + german(lambda n: f"{n % 3},5"))
    np.testing.assert_allclose(predict("price;size\n45.000;2\n80.000;1\n"), [45, 80], atol=1.5)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    np.testing.assert_allclose(predict("price;size\n" + "45,000;2\n" * 99 + "45,000;1.5\n"), 45, atol=1.5)


def test_the_target_and_the_features_show_each_other_the_spelling(fit, predict):
    fit("price;y\n" + "".join(f"{n}.000;{n},5\n" for n in range(10, 90)))
    np.testing.assert_allclose(predict("price\n45000\n"), 45.5, atol=1.5)
    fit("y;size\n" + "".join(f"{n}.000;{n},5\n" for n in range(10, 90)))
    np.testing.assert_allclose(predict("size\n45.5\n"), 45_000, atol=1500)


def test_an_unclear_mark_is_not_guessed(fit, predict):
    unclear = "price;size;y\n" + german(lambda n: n % 3)
    with pytest.raises(SystemExit, match=r"'price', the mark in 10.000 could be.*--column price=decimal-comma"):
        fit(unclear)
    fit(unclear, "--column", "price=decimal-comma")
    np.testing.assert_allclose(predict("price,size\n45000,2\n"), 45, atol=1.5)

    fit(unclear.replace(".", ""))
    with pytest.raises(SystemExit, match="decimals or thousands"):
        predict("price;size\n45,000;2\n")
    np.testing.assert_allclose(predict("price;size\n45,000;2\n", "--column", "price=decimal-point"), 45, atol=1.5)


def test_each_row_of_data_gets_one_prediction(fit, predict):
    fit(X.assign(y=value)[["kind", "a", "b", "y"]])
    assert len(predict("kind,a,b\nx,1,2\n,,\ny,1,1\ntotal,5,5\n")) == 4
    assert predict.said == "Unknown values and gap markers: 1 in 'kind' ('total').\nWrote predictions.csv\n"


def test_unknown_values_are_judged_over_the_whole_file(fit, predict, monkeypatch):
    fit(X.assign(y=value))
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1500)
    with pytest.warns(AutoForestWarning, match="100 of 200 rows") as caught:
        assert len(predict(X.assign(kind=X["kind"].mask(X.index >= 100, "new")))) == 200
    assert len(caught) == 1


def test_files_without_a_header(fit, predict, command):
    fit(X.assign(y=value))
    np.testing.assert_array_equal(predict(X.to_csv(index=False, header=False), "--header", 0), predict(X))
    write("train.csv", X.assign(y=value)[["y", *X.columns]].to_csv(index=False, header=False))
    command("fit", "train.csv", "--header", 0, "--target", 1, "--recipe", "recipe.json", "--out", "m")
    assert np.corrcoef(predict(X.to_csv(index=False, header=False), "--header", 0), value)[0, 1] > 0.9


def test_kept_columns_are_copied_letter_for_letter(fit, predict, command, monkeypatch):
    fit(X.assign(y=value))
    kept = ["-Ab0", "+49 170 123 456", "1,000", "007", "1.50", "NA", "=1+1"]
    predict(X[:7].assign(id=kept), "--keep", "id")
    assert pd.read_csv("predictions.csv", dtype=str, keep_default_na=False)["id"].tolist() == [*kept[:-1], "'=1+1"]
    assert "1 cell(s) got an apostrophe" in predict.said

    monkeypatch.setattr(parquet, "CHUNK_ROWS", 3)
    ids = {"id": pd.array([2**62 + 1] * 4 + [None], "Int64"), "word": [None] * 3 + ["a", "b"]}
    X[:5].assign(**ids).to_parquet("test.parquet")
    for out in ("p.csv", "p.parquet"):
        command("predict", "m", "test.parquet", "--keep", "id", "--keep", "word", "--out", out)
    assert pd.read_csv("p.csv", dtype=str)["id"].fillna("").tolist() == [str(2**62 + 1)] * 4 + [""]
    assert pd.read_parquet("p.parquet", dtype_backend="numpy_nullable")["id"].array.equals(ids["id"])


def test_a_name_that_the_terminal_cannot_spell(fit, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        fit(X.assign(y=value, номер=X.index))
    assert b"identifier): '\\u043d" in stream.buffer.getvalue()


@pytest.mark.parametrize("model", sorted(STORED.glob("shown-*.model")), ids=lambda path: path.name)
def test_stored_models_read_their_files_as_they_did(command, model):
    command("predict", model, STORED / f"{model.name.partition('.')[0]}.csv")
    expected = json.loads(model.with_suffix(".json").read_text())
    np.testing.assert_allclose(pd.read_csv("predictions.csv")["prediction"], expected, atol=1e-4)
