import base64
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, precision_score, recall_score
from support import classifier, regressor, search, table

from automl_forest import Learner, load

X, value, label = table()
MARKUP = "<b id=injected>$x^$</b>"


@pytest.fixture(scope="module")
def model():
    broken = Learner("broken", classifier=lambda: 1 / 0)
    return search(learners=["linear", broken]).fit(
        X.rename(columns={"a": MARKUP}), np.where(label == "yes", "<i>$a^$", "no")
    )


def test_the_page_is_complete_and_self_contained(model):
    page = model.report()
    for part in (
        "Layer 1",
        "Score against time",
        "Confusion",
        "Calibration",
        "held-out rows",
        "ZeroDivisionError",
        "3 levels",
        "Precision and recall",
        "How they move the prediction",
        "alpha=",
    ):
        assert part in page
    assert MARKUP not in page and not re.search(r'(src|href)="(?!data:)', page)
    pictures = [ElementTree.fromstring(base64.b64decode(each)) for each in re.findall(r"base64,([^\"]+)", page)]
    assert "<i>$a^$" in "".join(pictures[0].itertext())
    assert "ZeroDivisionError" in re.search(r"<details>.*?</details>", page, re.DOTALL)[0]


def test_a_plain_regression_cascade():
    page = regressor().fit(X, value).report()
    assert "Residuals" in page and "split gains" in page


@pytest.mark.parametrize(
    ("metric", "scorer", "dummy"),
    [
        ("log_loss", "neg_log_loss", DummyClassifier()),
        ("accuracy", "accuracy", DummyClassifier()),
        ("f1", "f1", DummyClassifier(strategy="constant", constant=1)),
        ("rmse", "neg_root_mean_squared_error", DummyRegressor()),
        ("mae", "neg_mean_absolute_error", DummyRegressor(strategy="median")),
    ],
)
def test_the_baseline_is_that_of_a_dummy(metric, scorer, dummy):
    make, y = (classifier, (value > 1.5).astype(int)) if isinstance(dummy, DummyClassifier) else (regressor, value)
    found = make(learners=["linear"], metric=metric).fit(X, y).result_.diagnostics
    assert found["baseline"] == pytest.approx(abs(get_scorer(scorer)(dummy.fit(X, y), X, y)), rel=1e-5)


@pytest.mark.parametrize(("n_rows", "group_size"), [(600, 1), (30_000, 1), (600, 10)])
def test_the_margin_of_accuracy_is_the_binomial_one(n_rows, group_size):
    rng = np.random.default_rng(0)
    groups = np.arange(n_rows * group_size) // group_size
    A = rng.normal(size=(n_rows, 1))
    y = A[:, 0] + rng.normal(size=n_rows) > 0
    model = classifier(learners=["linear"], metric="accuracy").fit(A[groups], y[groups], groups=groups)
    binomial = 1.96 * np.sqrt(model.oof_score_ * (1 - model.oof_score_) / n_rows)
    assert model.result_.diagnostics["margin"] == pytest.approx(binomial, rel=0.35)


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_precision_and_recall_follow_a_threshold_that_is_set_later(positive):
    model = classifier(learners=["linear"], pos_label=positive).fit(X, label).set_params(threshold=0.07)
    flagged = model.oof_prediction_[:, int(positive == "yes")] >= 0.07
    counts = re.search(r'id="counts">(.*?)</p>', model.report(), re.DOTALL)[1]
    assert f"flags {flagged.sum()} of 200 rows as {positive}" in counts
    expected = [f"{score(label == positive, flagged):.0%}" for score in (precision_score, recall_score)]
    assert re.findall("<b>(.*?)</b>", counts) == expected


def test_noise_is_called_no_better_than_the_baseline_and_a_lucky_member_is_explained(model):
    assert "not clearly better" not in model.report()
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200), "kind": X["kind"].where(X["a"] > -1)})
    noise = regressor().fit(days, np.random.default_rng(1).normal(size=200))
    noise.result_.leaderboard[0]["score"] = 0.123
    page = noise.report()
    assert "not clearly better" in page and re.search(r"Why not \w+ alone\?</b> It scores 0.123", page)


@pytest.mark.parametrize("name", ["format-1-classes", "format-2-values"])
def test_a_model_of_an_earlier_version_has_a_report(name):
    stored = load(Path(__file__).parents[1] / f"stored/{name}.model")
    assert f"{stored.oof_score_:.5g}" in stored.report()


def test_the_notebook_summary(model):
    assert "Out-of-fold log_loss" in model._repr_mimebundle_()["text/html"]
    assert "Out-of-fold" not in search()._repr_mimebundle_()["text/html"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_names_as_text(model, tmp_path):
    model.report(page := tmp_path / "report.html")
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}/profile", "--dump-dom", page.as_uri()]
    seen = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert (
        "&lt;b id=injected&gt;" in seen
        and '<b id="injected">' not in seen
        and seen.count("<img") == model.report().count("<img") > 3
    )
