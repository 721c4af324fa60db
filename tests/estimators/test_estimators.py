import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from support import classifier, failed_checks, regressor, search, table

from automl_forest import AutoForestError, AutoForestRegressor, CascadeClassifier, load
from automl_forest_plugins import metrics

X, value, label = table()
FOLDS_DIFFER = "repeating a row puts its copies in different folds, which a weight does not"
OUT_OF_FOLD = "fit_transform returns out-of-fold vectors on purpose, unlike fit and then transform"
EXEMPT = {
    "check_sample_weight_equivalence_on_dense_data": FOLDS_DIFFER,
    "check_sample_weight_equivalence_on_sparse_data": FOLDS_DIFFER,
    "check_transformer_general": OUT_OF_FOLD,
    "check_transformer_data_not_an_array": OUT_OF_FOLD,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [classifier(cv=2), regressor(cv=2), search(n_trials=1, cv=2), search(AutoForestRegressor, n_trials=1, cv=2)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_checks(estimator):
    assert not failed_checks(estimator, EXEMPT)


def test_pipelines_and_cross_validation():
    for model in (classifier(), search(plugins=[metrics])):
        assert cross_val_score(make_pipeline(FunctionTransformer(), model), X, label, cv=2).min() > 0.8


def test_pandas_output_names_the_members_and_survives_cloning():
    model = clone(classifier().set_output(transform="pandas"))
    rows = X.set_axis(X.index + 1000)
    for vectors in (model.fit_transform(rows, label), model.transform(rows)):
        assert vectors.index.equals(rows.index) and vectors.columns[1].startswith("linear")
        assert vectors.columns[1].endswith("_yes") and vectors.shape[1] == 4


def test_requests_for_metadata_survive_cloning():
    with config_context(enable_metadata_routing=True):
        model = classifier(plugins=[metrics]).set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        assert cross_val_score(model, X, label, cv=2, params={"sample_weight": np.ones(len(X))}).min() > 0.8


@pytest.mark.parametrize(
    "settings",
    [
        {"time_limit": "60"},
        {"time_limit": float("nan")},
        {"n_trials": 2.5},
        {"max_layers": 0},
        {"refits": -1},
        {"n_jobs": 0},
        {"cv": "tiem"},
        {"random_state": "seed"},
        {"metric": 3},
        {"run_dir": 7},
        {"executor": "proceses"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(settings):
    [name] = settings
    with pytest.raises(AutoForestError, match=f"{name} must be"):
        search(**settings).fit(X, label)


def test_the_recipe_of_estimator_instances_can_be_fitted_again():
    vote = VotingClassifier([("svc", SVC(C=0.02, class_weight={0: 3, 1: 1})), ("bayes", GaussianNB())])
    model = classifier(learners=[vote, SVC(C=50), SVC(C=0.01)], stages=[SelectKBest(k=1)], cv=2).fit(X, label)
    again = CascadeClassifier(recipe=json.loads(json.dumps(model.recipe_)), cv=2, random_state=0).fit(X, label)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))
    assert again.recipe_ == model.recipe_


def test_a_recipe_builds_estimators_and_nothing_else():
    own = FunctionTransformer(lambda X: X**2)
    recipe = classifier(stages=[own]).fit(X, label).recipe_
    with pytest.raises(AutoForestError, match="pass that estimator in stages="):
        classifier(recipe=recipe).fit(X, label)
    assert classifier(recipe=recipe, stages=[own]).fit(X, label).score(X, label) > 0.85
    for written in ({"estimator": "pathlib:Path", "params": {}}, {"function": "shutil:copy"}):
        recipe["estimators"]["stage"]["FunctionTransformer"] = written
        with pytest.raises(AutoForestError, match="cannot be made from a recipe"):
            classifier(recipe=recipe).fit(X, label)


@pytest.mark.parametrize(
    "stage", [SelectKBest(k=2), SelectKBest(mutual_info_classif, k=2), FunctionTransformer(np.tanh)]
)
def test_a_saved_stage_with_a_librarys_function_needs_no_trust(stage, tmp_path):
    model = classifier(stages=[stage], cv=2).fit(X, label)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


def test_one_seed_gives_one_result_on_any_number_of_threads():
    results = [classifier(learners=None, max_layers=2, n_jobs=n).fit(X, label).predict_proba(X) for n in (1, 2)]
    np.testing.assert_array_equal(*results)


def test_the_callers_state_is_untouched():
    before, states = X.copy(), (random.getstate(), np.random.get_state()[1].copy(), np.random.get_state()[2])
    search(learners=None, stages=None, n_trials=8, random_state=None).fit(X, label).predict(X)
    pd.testing.assert_frame_equal(X, before)
    np.testing.assert_equal((random.getstate(), *np.random.get_state()[1:3]), states)


def test_prediction_is_safe_from_several_threads():
    model = classifier(learners=["lightgbm", "xgboost", "catboost", "mlp", "random_forest", "svm"], cv=2).fit(X, label)
    expected, fresh = model.predict_proba(X), pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(fresh.predict_proba, [X] * 12):
            np.testing.assert_array_equal(result, expected)
