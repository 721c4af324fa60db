"""Our predictor against each library's own, on random tables and on rows made to trip it."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import STORED, python, regressor, table

from automl_forest import load
from automl_forest_plugins.boosters import estimators
from automl_forest_plugins.boosters.conversion import layout
from automl_forest_plugins.boosters.trees import NO_SET, unpack

LIBRARIES = ["LightGBM", "XGBoost", "CatBoost"]
FLOAT32 = np.finfo(np.float32)
EXTREMES = [0.0, -0.0, 1e-35, -1e-35, 1e-40, -1e-40, FLOAT32.max, FLOAT32.min, np.inf, -np.inf, np.nan]
CODES = [*range(70), 299, 5000, 2**23, np.nan]
CATEGORICAL = np.array([False, True, False, False, True, True, False])


def random_table(rng, n_outputs, n_rows=400):
    """Categories of few and of many levels among numbers of any size. Some columns have gaps, which matter."""
    X = rng.normal(size=(n_rows, len(CATEGORICAL)))
    X[:, 2], X[:, 3] = X[:, 2].round(), X[:, 3] * 10.0 ** rng.integers(-20, 20)
    X[:, CATEGORICAL] = np.floor(rng.random((n_rows, 3)) ** 2 * [3, 14, rng.choice([40, 300])])
    X[rng.random(X.shape) < rng.choice([0, 0.15], X.shape[1])] = np.nan
    ranks = [np.unique(column, return_inverse=True)[1] for column in X.T]
    score = sum(
        rng.normal(size=n_rows)[rank] if is_categorical else 3 * rank / rank.max()
        for rank, is_categorical in zip(ranks, CATEGORICAL)
    )
    y = np.exp(score / 4) if n_outputs == 1 else score.argsort().argsort() * n_outputs // n_rows
    return X.astype(np.float32), y


def random_params(rng, library):
    depth, one_hot = int(rng.integers(1, 9)), int(rng.choice([2, 16]))
    return {
        "LightGBM": {
            "num_leaves": 2**depth,
            "min_data_in_leaf": 1,
            "min_data_per_group": 2,
            "cat_smooth": 1,
            "max_cat_to_onehot": one_hot,
            "extra_trees": bool(rng.integers(2)),
        },
        "XGBoost": {"max_depth": depth, "min_child_weight": 0, "max_cat_to_onehot": one_hot, "gamma": rng.random() / 9},
        "CatBoost": {"depth": min(depth, 6), "one_hot_max_size": one_hot, "nan_mode": str(rng.choice(["Min", "Max"]))},
    }[library]


def awkward_rows(rng, X, trees):
    """Training rows; then rows on and beside the thresholds, with extremes, gaps and codes that no row had."""
    columns, thresholds, _, sets = trees.conditions
    made = X.copy()
    for column, is_categorical in enumerate(CATEGORICAL[: X.shape[1]]):
        cuts = thresholds[(columns == column) & (sets == NO_SET)]
        with np.errstate(over="ignore"):
            beside = [np.nextafter(cuts, np.float32(side)) for side in (-np.inf, np.inf)]
        choices = CODES if is_categorical else np.concatenate([cuts, *beside, EXTREMES])
        made[:, column] = rng.choice(choices, len(X))
    return np.concatenate([X, made, np.where(rng.random(X.shape) < 0.3, made, X)])


@pytest.fixture
def fit(monkeypatch):
    """Returns a fitted booster, and a function that predicts as its library does."""
    models, keep = [], estimators.Booster._keep
    monkeypatch.setattr(estimators.Booster, "_keep", lambda self, model: models.append(model) or keep(self, model))

    def fit(library, X, y, params, categorical=CATEGORICAL, **arguments):
        has_classes = y.dtype.kind == "i"
        kind = getattr(estimators, library + ("Classifier" if has_classes else "Regressor"))
        model = kind(**{"n_estimators": 12, "learning_rate": 0.4} | params)
        model.fit(X, y, categorical=categorical, **arguments)
        own = model._library().predictor(models[-1], categorical, has_classes)
        return model, lambda rows: model._finish(own(rows))

    return fit


def output(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


def check(rng, X, model, expected):
    rows = awkward_rows(rng, X, unpack(model.trees_))
    batch = output(model, rows)
    np.testing.assert_allclose(batch, expected(rows), rtol=1e-5, atol=3e-6)
    # A lone row walks down the trees, where a block is swept.
    np.testing.assert_array_equal(np.concatenate([output(model, row[None]) for row in rows[::7]]), batch[::7])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("n_outputs", [1, 2, 5])
@pytest.mark.parametrize("library", LIBRARIES)
def test_predictions_are_the_librarys(library, n_outputs, seed, fit):
    rng = np.random.default_rng([seed, n_outputs])
    X, y = random_table(rng, n_outputs)
    weights = rng.random(len(y)) + 0.5
    check(rng, X, *fit(library, X, y, random_params(rng, library), sample_weight=weights))


@pytest.mark.parametrize(
    ("library", "n_outputs", "params"),
    [
        *[("LightGBM", 1, {"objective": name}) for name in ("l1", "huber", "fair", "quantile", "mape")],
        *[("LightGBM", 1, {"objective": name}) for name in ("poisson", "gamma", "tweedie")],
        ("LightGBM", 2, {"sigmoid": 0.7}),
        ("LightGBM", 2, {"objective": "cross_entropy"}),
        ("LightGBM", 3, {"objective": "multiclassova", "sigmoid": 1.5}),
        ("LightGBM", 3, {"boosting": "rf", "bagging_fraction": 0.6}),
        ("LightGBM", 2, {"boosting": "dart"}),
        ("LightGBM", 1, {"use_missing": False}),
        ("LightGBM", 3, {"min_gain_to_split": 30}),
        ("LightGBM", 1, {"min_data_in_leaf": 1000}),
        *[("XGBoost", 1, {"objective": f"reg:{name}"}) for name in ("absoluteerror", "pseudohubererror")],
        *[("XGBoost", 1, {"objective": name}) for name in ("count:poisson", "reg:gamma", "reg:tweedie")],
        ("XGBoost", 1, {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        ("XGBoost", 2, {"objective": "reg:logistic", "base_score": 0.2}),
        ("XGBoost", 1, {"grow_policy": "lossguide", "max_leaves": 40, "max_depth": 0}),
        ("XGBoost", 2, {"tree_method": "approx"}),
        ("XGBoost", 3, {"gamma": 1000}),
        *[("CatBoost", 1, {"objective": name}) for name in ("MAE", "Poisson", "Tweedie:variance_power=1.5")],
        ("CatBoost", 2, {"objective": "CrossEntropy", "boost_from_average": True}),
        ("CatBoost", 3, {"objective": "MultiClassOneVsAll"}),
        ("CatBoost", 3, {"simple_ctr": ["Buckets", "Counter:Prior=0.3"]}),
        ("CatBoost", 1, {"simple_ctr": ["Borders:TargetBorderCount=4:Prior=-1"]}),
        ("CatBoost", 1, {"depth": 0}),
    ],
    ids=str,
)
def test_other_links_and_trees(library, n_outputs, params, fit):
    rng = np.random.default_rng(0)
    X, y = random_table(rng, n_outputs)
    check(rng, X, *fit(library, X, y, params))


def test_pruned_nodes_that_xgboost_leaves_in_its_arrays_are_skipped(fit):
    rng = np.random.default_rng(0)
    X, y = random_table(rng, 1)
    check(rng, X, *fit("XGBoost", X, y, {"tree_method": "exact", "gamma": 2}, np.zeros(X.shape[1], bool)))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("is_categorical", [False, True])
def test_columns_of_one_kind(library, is_categorical, fit):
    X, y = random_table(np.random.default_rng(0), 2)
    X = X[:, is_categorical == CATEGORICAL]
    model, expected = fit(library, X, y, {}, np.full(X.shape[1], is_categorical))
    assert model.model_ is None
    np.testing.assert_allclose(output(model, X), expected(X), atol=1e-6)


@pytest.mark.parametrize(
    ("library", "n_outputs", "params"),
    [
        ("LightGBM", 1, {"linear_tree": True}),
        ("LightGBM", 1, {"reg_sqrt": True}),
        ("LightGBM", 2, {"zero_as_missing": True}),
        ("XGBoost", 1, {"booster": "dart", "rate_drop": 0.5}),
        ("XGBoost", 3, {"num_parallel_tree": 2}),
        ("XGBoost", 2, {"objective": "binary:hinge"}),
        ("CatBoost", 2, {"max_ctr_complexity": 3, "one_hot_max_size": 2}),
        ("CatBoost", 1, {"grow_policy": "Depthwise"}),
    ],
    ids=str,
)
def test_the_library_predicts_what_cannot_be_converted(library, n_outputs, params, fit):
    X, y = random_table(np.random.default_rng(0), n_outputs)
    model, expected = fit(library, X, y, params)
    assert model.trees_ is None
    np.testing.assert_array_equal(output(type(model).from_state(model.export_state()), X), expected(X))


def test_the_library_predicts_where_the_tables_would_be_huge(fit, monkeypatch):
    monkeypatch.setattr(layout, "MOST_WORDS", 5)
    X, y = random_table(np.random.default_rng(0), 1)
    model, expected = fit("XGBoost", X, y, {})
    assert model.trees_ is None
    np.testing.assert_array_equal(output(model, X), expected(X))


def test_threads_share_a_model_and_any_array_will_do(fit):
    X, y = random_table(np.random.default_rng(0), 3)
    model, _ = fit("LightGBM", X, y, {})
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict_proba, np.array_split(X, 8)))
    np.testing.assert_array_equal(np.concatenate(parts), model.predict_proba(np.asfortranarray(X, np.float64)))
    assert model.predict_proba(X[:0]).shape == (0, 3)
    with pytest.raises(ValueError, match="7 columns"):
        model.predict(X[:, :3])


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_trees_take_less_room_than_the_librarys_model(library, monkeypatch):
    X, y = random_table(np.random.default_rng(0), 1)
    model = getattr(estimators, library + "Regressor")(n_estimators=40).fit(X, y, categorical=CATEGORICAL)
    own = []
    monkeypatch.setattr(estimators.Booster, "_keep", lambda _, model: own.append(zlib.compress(model)))
    model.fit(X, y, categorical=CATEGORICAL)
    assert len(model.trees_) < len(own[0])


@pytest.mark.parametrize("name", ["classes", "values"])
def test_stored_models_are_converted_as_they_load(name):
    members = load(STORED / f"format-1-{name}.model").result_.model.layers[0].members
    fitted = [fold.learner.estimator for member in members for fold in member.folds]
    converted = {each.library for each in fitted if isinstance(each, estimators.Booster) and each.trees_}
    assert converted == {"lightgbm", "xgboost", "catboost"}


def test_a_saved_model_predicts_without_the_libraries(tmp_path):
    rows, values, _ = table(80)
    model = regressor(learners=["lightgbm", "xgboost", "catboost"], cv=2).fit(rows, values)
    model.save(tmp_path / "model")
    script = """
import sys, automl_forest, pandas
model = automl_forest.load("model")
print(len(model.predict_members(pandas.DataFrame({"a": [0.5], "b": [1.0], "kind": ["x"]}))))
print(*{"lightgbm", "xgboost", "catboost"} & set(sys.modules))
"""
    assert python("-c", script, cwd=tmp_path).stdout.split() == ["3"]
