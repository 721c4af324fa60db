from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFromModel
from support import STORED, classifier, regressor, search, table

from automl_forest import AutoForestRegressor, load
from automl_forest.contract.errors import AutoForestError
from automl_forest.model import diagnostics
from automl_forest.model.explanation import Dependence, Importances

X, value, label = table()


def numbers(n_columns, n_rows=300):
    A = np.random.default_rng(0).normal(size=(n_rows, n_columns)).astype(np.float32)
    return A, A[:, 0] * A[:, 1] + 2 * (A[:, :3] > 0).all(axis=1) + A[:, 3]


def exact(predict, row, background):
    """Straight from the definition, over all coalitions."""
    n = len(row)
    coalitions = (np.arange(2**n)[:, None] >> np.arange(n)) % 2 == 1
    worth = predict(np.where(coalitions[:, None], row, background).reshape(-1, n)).reshape(2**n, -1).mean(axis=1)
    return [
        sum(
            (worth[at + 2**column] - worth[at]) / (n * comb(n - 1, coalitions[at].sum()))
            for at in np.flatnonzero(~coalitions[:, column])
        )
        for column in range(n)
    ]


@pytest.mark.parametrize(("n_columns", "tolerance"), [(5, 1e-5), (8, 0.05)])
def test_values_match_the_definition(n_columns, tolerance):
    A, y = numbers(n_columns)
    model = regressor().fit(A, y)
    expected = np.array([exact(model.predict, row, A[:24]) for row in A[-3:]])
    error = model.explain(A[-3:], background=A[:24]).to_numpy() - expected
    assert np.abs(error).max() < tolerance * np.abs(expected).max()


def test_values_match_shap_and_fit_its_plots():
    shap = pytest.importorskip("shap")
    A, y = numbers(4)
    model = regressor().fit(A, y)
    values = model.explain(A[:5], background=A[-20:])
    theirs = shap.KernelExplainer(model.predict, A[-20:])
    np.testing.assert_allclose(values, theirs.shap_values(A[:5], l1_reg=False, silent=True), atol=1e-5)
    assert values.attrs["base_value"] == pytest.approx(theirs.expected_value)
    explanation = shap.Explanation(values.to_numpy(), values.attrs["base_value"], A[:5])
    shap.plots.waterfall(explanation[0], show=False)
    shap.plots.bar(explanation, show=False)


def test_a_search_explains_every_kind_of_column_alike_alone_and_after_loading(tmp_path):
    rng = np.random.default_rng(0)
    moods = np.where(label == "yes", "truly very good", "sadly quite bad")
    frame = X.assign(
        same=1,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, len(X)), "D"),
        review=[f"{mood} item {at}" for at, mood in enumerate(moods)],
        remark=[f"nothing to say {at}" for at in rng.integers(0, 150, len(X))],
    ).set_axis(X.index + 1000)
    model = search(pos_label="no", n_trials=2).fit(frame, label)
    values = model.explain(frame[:12].iloc[:, ::-1])
    assert values.columns.equals(frame.columns) and values.index.equals(frame.index[:12])
    np.testing.assert_allclose(
        values.sum(axis=1) + values.attrs["base_value"], model.predict_proba(frame[:12])[:, 0], atol=1e-5
    )
    sizes = values.abs().mean()
    assert sizes["same"] == 0 and sizes["review"] > 3 * sizes["remark"]
    model.save(tmp_path / "model")
    np.testing.assert_allclose(load(tmp_path / "model").explain(frame[3:4]), values[3:4], atol=1e-6)


def test_each_of_several_outputs_adds_up_on_the_users_scale():
    grades = classifier().fit(X, np.array(["low", "mid", "top"])[np.digitize(value, [-1, 1])])
    amounts = regressor(metric="rmsle").fit(X, np.exp(np.column_stack([value, X["a"]])))
    for model, output in ((grades, grades.predict_proba(X[:4])), (amounts, amounts.predict(X[:4]))):
        values = model.explain(X[:4])
        totals = [values[name].sum(axis=1) + base for name, base in values.attrs["base_value"].items()]
        np.testing.assert_allclose(np.transpose(totals), output, rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The target can be read")
def test_wide_sparse_input():
    S = sparse.random(200, 6_000, 0.002, "lil", random_state=0)
    S[:, 5_555] = np.arange(200)[:, None] % 2
    S, y = S.tocsr(), np.arange(200) % 2 * 3.0
    model = regressor(learners=["linear"]).fit(S, y)
    values = model.explain(S[:4])
    np.testing.assert_allclose(values.sum(axis=1) + values.attrs["base_value"], model.predict(S[:4]), atol=1e-4)
    assert (values.abs().idxmax(axis=1) == 5_555).all() and model.feature_importances_.argmax() == 5_555


@pytest.mark.parametrize("n_rows", [12, 40, 600])
@pytest.mark.filterwarnings("ignore:The target can be read")
def test_the_background_holds_no_training_row(n_rows):
    A = np.random.default_rng(0).normal(size=(n_rows, 1)).astype(np.float32) * np.float32([1, 2, 3])
    background = regressor(learners=["linear"]).fit(A, A[:, 0]).result_.background
    assert not (background[:, None] == A).all(axis=2).any()
    if n_rows > 100:  # It is typical all the same.
        np.testing.assert_allclose(background.std(axis=0), A.std(axis=0), rtol=0.15)
        assert np.corrcoef(background.T).min() > 0.9


def test_dependence_follows_a_known_slope_and_known_levels():
    result = regressor(learners=["linear"]).fit(X, value).result_
    slope, kinds = Dependence.of(result, 0), Dependence.of(result, 2)
    assert np.polyfit(slope.grid, slope.means[:, 0], 1)[0] == pytest.approx(2, abs=0.15)
    means = dict(zip(kinds.column.levels, kinds.means[:, 0]))
    assert means["x"] - means["y"] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("learner", "grace", "method"),
    [("linear", 60, "held out"), ("linear", 0, "sensitivity"), ("extra_trees", 0, "splits")],
)
def test_importances_are_there_when_time_has_run_out(learner, grace, method, monkeypatch, tmp_path):
    monkeypatch.setattr(diagnostics, "GRACE_SECONDS", grace)
    measure = diagnostics.held_out_importance
    monkeypatch.setattr(diagnostics, "held_out_importance", lambda *given: measure(*given[:3], given[3] - 601))
    model = search(AutoForestRegressor, learners=[learner], n_trials=1, time_limit=600).fit(X.assign(same=1), value)
    model.save(tmp_path / "model")
    shares = load(tmp_path / "model").feature_importances_
    assert Importances.of(model.result_).method == method
    assert shares.sum() == pytest.approx(1, abs=1e-4) and shares[0] > shares[1] > shares[3] == 0


def test_a_cascade_without_trees_can_select_features():
    A, _ = numbers(5)
    assert SelectFromModel(regressor(learners=["linear"])).fit(A, A[:, 3] + 0.2 * A[:, 0]).get_support(
        True
    ).tolist() == [3]


def test_a_cascade_without_trees_weighs_text():
    reviews = [f"truly very {word} item {at}" for at, word in enumerate(label)]
    assert classifier(learners=["linear"]).fit(X[["b"]].assign(review=reviews), label).feature_importances_[1] > 0.8


def test_a_model_of_an_earlier_version_says_what_it_lacks():
    model, rows = load(STORED / "format-2-values.model"), pd.read_json(STORED / "rows.json")[:3]
    for ask in (model.explain, model.predict_interval):
        with pytest.raises(AutoForestError, match=r"earlier version.*fit it again"):
            ask(rows)
    assert model.explain(rows[:1], background=rows[1:]).to_numpy().any()


def test_each_column_of_text_has_its_own_importance():
    words = np.random.default_rng(0).choice(list("abcdefghij"), (2, len(label), 5))
    remark, review = ([" ".join(row) for row in part] for part in words)
    texts = pd.DataFrame({"remark": remark, "review": [f"{text} {word}" for text, word in zip(review, label)]})
    shares = search(learners=["linear"], stages=None, n_trials=1).fit(texts, label).feature_importances_
    assert shares[1] > 0.9
