import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import table

from automl_forest import compete
from automl_forest.contract.errors import AutoForestError, AutoForestWarning

X, value, label = table(400)
IDS = np.array([f"{n:05}" for n in range(400)])
won = (label == "yes").astype(int)
grade = np.array(["low", "mid", "top"])[np.digitize(value, [-1, 1])]
ORDER = np.random.default_rng(0).permutation(np.arange(300, 400))


@pytest.fixture
def run(tmp_path):
    """Writes a competition whose sample is in another order than its test file, and enters it."""

    def run(targets, sample, features=X, **options):
        features.assign(id=IDS, **targets)[:300].to_csv(tmp_path / "train.csv", index=False)
        features.assign(id=IDS)[300:].to_csv(tmp_path / "test.csv", index=False)
        if sample:
            pd.DataFrame({"Id": IDS[ORDER], **sample}).to_csv(tmp_path / "sample_submission.csv", index=False)
        settings = {"n_trials": 1, "learners": ["linear"], "executor": "threads", "random_state": 0} | options
        run.entry = compete(tmp_path, out=tmp_path / "submission.csv", **settings)
        submission = pd.read_csv(tmp_path / "submission.csv", dtype={"Id": str, "id": str})
        if sample:
            assert list(submission.columns) == ["Id", *sample] and submission["Id"].tolist() == IDS[ORDER].tolist()
        return submission

    return run


@pytest.mark.parametrize("y", [label, won, grade, label == "yes"])
def test_labels(run, y):
    assert (run({"y": y}, {"y": y[0]})["y"] == y[ORDER]).mean() > 0.75


@pytest.mark.parametrize(("sample", "metric"), [({"y": 0.5}, None), ({"y": 0}, "roc_auc"), ({"Predicted": 0.5}, None)])
def test_one_probability(run, sample, metric):
    answers = run({"y": won}, sample, metric=metric).iloc[:, 1]
    assert answers.nunique() > 50 and roc_auc_score(won[ORDER], answers) > 0.9


@pytest.mark.parametrize("prefix", ["", "class_"])
def test_a_column_per_class_in_the_samples_order(run, prefix):
    answers = run({"y": grade}, {prefix + name: 0.3 for name in ("top", "low", "mid")}).set_index("Id")
    assert (answers.idxmax(axis=1).str.removeprefix(prefix) == grade[ORDER]).mean() > 0.75
    np.testing.assert_allclose(answers.sum(axis=1), 1)


def test_several_targets_of_mixed_kinds(run):
    answers = run({"won": won, "size": value}, {"size": 0.0, "won": 0.5})
    assert np.corrcoef(answers["size"], value[ORDER])[0, 1] > 0.9 and roc_auc_score(won[ORDER], answers["won"]) > 0.9


def test_ranked_labels(run):
    ranked = run({"y": grade}, {"y": "low mid"})["y"].str.split()
    assert (ranked.str.len() == 2).all() and (ranked.str[0] == grade[ORDER]).mean() > 0.75


def test_without_a_sample(run, capsys):
    assert list(run({"y": value}, None).columns) == ["id", "y"]
    assert "Target: y (regression)" in capsys.readouterr().out
    with pytest.raises(AutoForestError, match=r"'y', 'z'.*--target"):
        run({"y": value, "z": won}, None)
    assert list(run({"y": value, "z": won}, None, target="z").columns) == ["id", "z"]


def test_a_sample_that_does_not_fit_is_refused_before_anything_is_written(run, tmp_path):
    with pytest.raises(AutoForestError, match="do not match the classes"):
        run({"y": grade}, {"one": 0.5, "two": 0.5})
    with pytest.raises(AutoForestError, match="lacks IDs"):
        run({"y": won}, {"Id": np.arange(100), "y": 0})
    assert not (tmp_path / "submission.csv").exists()


def test_drift_and_leaks_are_named(run):
    with pytest.warns(AutoForestWarning) as caught:
        run({"y": won}, {"y": 0}, X.assign(age=X["a"] ** 2 + 5 * (X.index >= 300), answer=won))
    messages = " ".join(str(each.message) for each in caught)
    assert "differ markedly in 'age'." in messages and "read from 'answer'" in messages


def test_predictions_go_out_and_come_in(run, tmp_path):
    run({"y": value}, {"y": 0.0}, export=tmp_path / "members")
    alone = run.entry.scores["y"]
    exported = pd.read_csv(tmp_path / "members/ensemble.oof.csv")
    assert np.sqrt(np.mean((exported["prediction"] - value[:300]) ** 2)) == pytest.approx(alone)
    assert len(list((tmp_path / "members").iterdir())) == 4

    oracle = pd.DataFrame({"id": IDS, "guess": value + 0.01})
    pair = tmp_path / "members/mine.oof.csv", tmp_path / "members/mine.test.csv"
    oracle[:300][::-1].to_csv(pair[0], index=False)
    oracle[300:].to_csv(pair[1], index=False)
    np.testing.assert_allclose(run({"y": value}, {"y": 0.0}, blend=[pair])["y"], value[ORDER], atol=0.15)
    assert run.entry.scores["y"] < alone / 5


def test_the_command(run, command, tmp_path, in_threads):
    run({"y": label}, {"y": "no"})
    said = command("compete", tmp_path, "--n-trials", 1, "--learners", "linear", "--save-model", "m")
    assert "Wrote 100 rows" in said and "sample_submission.csv" in said
    assert (tmp_path / "m").exists() and "Leaderboard" in (tmp_path / "submission.csv.html").read_text()
    with pytest.raises(SystemExit, match="would overwrite"):
        command("compete", tmp_path, "--out", "test.csv")


@pytest.mark.parametrize(
    ("column", "options", "asked"),
    [
        ("fraud", {}, "fraud"),
        ("P(legit)", {}, "legit"),
        ("is_legit", {}, "legit"),
        ("label", {}, "fraud"),
        ("label", {"pos_label": "legit"}, "legit"),
        ("fraud", {"pos_label": "legit"}, "fraud"),
    ],
)
def test_the_probability_is_of_the_class_that_the_sample_names(run, column, options, asked):
    y = np.where(value > 2, "fraud", "legit")
    assert roc_auc_score(y[ORDER] == asked, run({"label": y}, {column: 0}, **options)[column]) > 0.9


def test_a_target_with_a_digit_in_its_name_names_no_class(run):
    assert roc_auc_score(won[ORDER], run({"label_0": won}, {"label_0": 0.5})["label_0"]) > 0.9


def enter(folder, **options):
    return compete(folder, recipe={"layers": [[{"learner": "linear"}]]}, **{"out": None} | options)


def test_columns_are_matched_loosely_and_those_that_cannot_serve_are_named(tmp_path):
    frame = X.rename(columns={"a": "unit_price"}).assign(id=IDS, batch=[f"b{n // 50}" for n in range(400)])
    frame.assign(y=value, secret=X["b"])[:300].to_csv(tmp_path / "train.csv", index=False)
    frame[300:].rename(columns={"unit_price": "Unit Price"}).to_csv(tmp_path / "test.csv", index=False)
    with pytest.warns(AutoForestWarning, match="Left out"):
        entry = enter(tmp_path, target="y")
    assert np.corrcoef(entry.submission["y"], value[300:])[0, 1] > 0.9
    assert entry.models["y"].notes_ == [
        "Left out (only the training file has values): 'secret'.",
        "Left out (the test file has none of its categories): 'batch'.",
    ]


def test_no_input_is_overwritten(run, tmp_path):
    run({"y": value}, {"y": 0.0})
    sample = (tmp_path / "sample_submission.csv").replace(tmp_path / "submission.csv")
    before = sample.read_bytes()
    (extra := tmp_path / "more.csv").write_bytes((tmp_path / "train.csv").read_bytes())
    for options in ({"out": sample}, {"report": sample}, {"save_model": extra, "extra_train": extra}):
        with pytest.raises(AutoForestError, match="would overwrite"):
            enter(tmp_path, **options)
    assert sample.read_bytes() == before
    assert enter(tmp_path).submission["Id"].tolist() == IDS[ORDER].tolist()


def test_odd_samples_are_read_or_explained(run, tmp_path):
    expected = run({"y": value}, {"y": 0.0})
    sample = tmp_path / "sample_submission.csv"
    sample.write_text(sample.read_text().replace("\n", ",\n"))
    assert list(enter(tmp_path).submission.columns) == ["Id", "y"]
    submission = run({"y": value}, {"kind": X["kind"][ORDER], "y": 0.0, "remark": "none yet"})
    assert submission["y"].equals(expected["y"]) and submission["kind"].tolist() == X["kind"][ORDER].tolist()
    for columns, message in (({"Id": IDS[ORDER]}, "no column for the predictions"), ({"y": 0.0, "z": 0.0}, "'y', 'z'")):
        with pytest.raises(AutoForestError, match=message):
            run({"y": value}, columns)


def test_exported_rows_stay_in_place_beside_rows_with_no_target(run, tmp_path):
    y = np.where(np.arange(400) % 50 == 3, np.nan, value)
    run({"y": y}, {"y": 0.0}, export=tmp_path / "members")
    pair = tmp_path / "members/ensemble.oof.csv", tmp_path / "members/ensemble.test.csv"
    exported, score = pd.read_csv(pair[0])["prediction"], run.entry.scores["y"]
    assert exported.isna().tolist() == np.isnan(y[:300]).tolist()
    assert np.sqrt(((exported - y[:300]) ** 2).mean()) == pytest.approx(score)
    assert enter(tmp_path, blend=[pair]).scores["y"] < 1.05 * score
