import re

import numpy as np
import pandas as pd
import pytest
from support import classifier, regressor, table

from automl_forest import load

X, value, label = table(300)
X = X.rename(columns={"a": "=a"})
QUICK = "--learners", "linear", "--n-trials", 1


@pytest.fixture
def predict(command, tmp_path):
    def run(model, *options, out="out.parquet"):
        model.save("model")
        X[:7].to_csv("test.csv", index=False)
        command("predict", "model", "test.csv", "--out", out, *options)
        return pd.read_parquet(out) if out.endswith("parquet") else pd.read_csv(out)

    return run


def test_intervals_and_reasons_are_those_of_python(predict, monkeypatch):
    monkeypatch.setattr("automl_forest.cli.reasons.ROWS_AT_ONCE", 3)
    model = regressor().fit(X, value)
    written, values = predict(model, "--interval", 0.8, "--explain", 2, out="out.csv"), model.explain(X[:7])
    assert " ".join(written) == "prediction low high base_value reason_1 effect_1 reason_2 effect_2"
    np.testing.assert_allclose(written[["low", "high"]], model.predict_interval(X[:7], 0.8), rtol=1e-5)
    assert written["reason_1"].tolist() == values.abs().idxmax(axis=1).replace("=a", "'=a").tolist()
    np.testing.assert_allclose(written["effect_1"].abs(), values.abs().max(axis=1), rtol=1e-5)


def test_of_many_classes_the_predicted_one_is_explained(predict):
    written = predict(classifier().fit(X, np.digitize(value, [-1, 1]) + 5), "--explain", 9)
    total = written.filter(regex="effect|base").sum(axis=1)
    assert written["prediction"].nunique() > 1
    np.testing.assert_allclose(total, written.filter(like="probability").max(axis=1), atol=1e-5)


def test_several_targets(predict):
    model = regressor().fit(X, np.column_stack([value, 100 - value]))
    written = predict(model, "--explain", 3, "--interval", 0.9)
    np.testing.assert_allclose(written.filter(regex=r"(effect_\d|base_value)_1").sum(axis=1), written["prediction_1"])
    assert (written["high_0"] < written["low_1"]).all() and (written["low_1"] < written["prediction_1"]).all()


def test_classes_have_no_interval(predict):
    with pytest.raises(SystemExit, match="--interval needs a regression model"):
        predict(classifier().fit(X, label), "--interval", 0.9)


@pytest.mark.parametrize("metric", ["log_loss", "f1"])
def test_the_report_agrees_with_the_terminal_under_blend(command, in_threads, tmp_path, metric):
    won = (label == "yes").astype(int)
    X.assign(id=range(300), y=won)[:200].to_csv("train.csv", index=False)
    X.assign(id=range(300))[200:].to_csv("test.csv", index=False)
    oracle = pd.DataFrame({"id": range(300), "p": 0.01 + 0.98 * won})
    oracle[:200].to_csv("o.csv", index=False)
    oracle[200:].to_csv("t.csv", index=False)
    said = command("compete", ".", *QUICK, "--metric", metric, "--blend", "o.csv,t.csv", "--save-model", "model")
    page = (tmp_path / "submission.csv.html").read_text(encoding="utf-8")
    weights, score, margin, baseline = re.search(
        r"Blend: (.*)\nOut-of-fold \w+: (.*)\n95% margin: (\S*)\. Baseline .*: (.*)\n", said
    ).groups()
    assert re.search(rf'"big">\s*{score} <span>± {margin}<', page) and f'"big">{baseline}<' in page and weights in page
    own = f"{load('model').oof_score_:.5g}"
    assert own != score and re.search(rf"alone scores\s+{own}", page)
    assert "<b>100%</b> are right" in page
