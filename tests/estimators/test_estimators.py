import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import classifier, failed_checks, regressor, search, table

from automl_forest import AutoForestRegressor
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
