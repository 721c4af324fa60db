import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_squared_error
from support import search

from automl_forest import AutoForestClassifier, AutoForestRegressor, Learner, Start, load
from automl_forest.contract.registry import Registry
from automl_forest.data.preparation import prepare
from automl_forest.training.residuals import residual_dataset, with_residuals

rng = np.random.default_rng(0)
X = rng.normal(size=(5000, 6))
SCORE = X[:, :3].sum(axis=1) + 3 * (X[:, 3] * X[:, 4] > 0)
"""A linear member finds the first part, and leaves the second."""
TARGETS = {
    "regression": SCORE + 0.3 * rng.normal(size=len(X)),
    "binary": SCORE + rng.logistic(size=len(X)) > 1.5,
    "multiclass": np.digitize(SCORE + rng.logistic(size=len(X)), [0, 3]),
}
TRAIN, TEST = slice(3000), slice(3000, None)


def error(model, y):
    if isinstance(model, AutoForestRegressor):
        return mean_squared_error(y[TEST], model.predict(X[TEST]))
    return log_loss(y[TEST], model.predict_proba(X[TEST]))


@pytest.mark.parametrize("task", TARGETS)
def test_any_regressor_learns_what_the_blend_has_left(task, tmp_path):
    y, estimator = TARGETS[task], AutoForestRegressor if task == "regression" else AutoForestClassifier
    tree = Learner(
        "tree",
        regressor="sklearn.tree:DecisionTreeRegressor",
        classifier="sklearn.dummy:DummyClassifier",
        portfolio=lambda _: [Start({"min_samples_leaf": 40}, residual=True)],
    )
    options = {"learners": ["linear", tree], "n_trials": 12, "cv": 3}
    flat = search(estimator, **options | {"learners": "linear", "max_layers": 1}).fit(X[TRAIN], y[TRAIN])
    model = search(estimator, **options).fit(X[TRAIN], y[TRAIN])
    assert [member["learner"] for member in model.recipe_["layers"][1]][:1] == ["tree"]
    assert error(model, y) < 0.93 * error(flat, y)
    for each in (model, model.compact(X[TEST])):
        assert each.leaderboard_.query("layer == 1")["weight"].sum() == pytest.approx(1)
    model.save(tmp_path / "model")
    assert error(load(tmp_path / "model"), y) == error(model, y)


@pytest.mark.parametrize("task", TARGETS)
def test_the_residuals_of_a_blend_lead_back_to_the_truth(task):
    """Were the blend wrong by the same small amount on all rows, its mean residual would mend that."""
    y = TARGETS[task]
    data = prepared(X, y, task != "regression")
    truth = data.y.mean(axis=0) if task == "regression" else np.bincount(data.y) / len(y)
    wrong = truth + 1 if task == "regression" else 0.8 * truth + 0.2 * np.eye(len(truth))[0]
    blend = np.tile(wrong, (len(y), 1))
    step = np.tile(residual_dataset(data, blend).y.mean(axis=0), (len(y), 1))
    mended = with_residuals(blend, step, data.task)[0]
    assert np.abs(mended - truth).max() < 0.3 * np.abs(wrong - truth).max()


def prepared(X, y, classifies):
    options = {"metric": None, "cv": 3, "seed": 0, "choose_folds": lambda *_: (3, 3)}
    return prepare(X, y, classifies=classifies, registry=Registry(), **options).data
