import numpy as np
import pytest

from automl_forest_plugins.forests import ExtraTreesRegressor, RandomForestClassifier


@pytest.mark.parametrize("categorical", [None, [0, 1]])
@pytest.mark.parametrize("forest", [RandomForestClassifier, ExtraTreesRegressor])
def test_a_few_rows_are_predicted_as_in_a_batch(forest, categorical):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(300, 4)).astype(np.float32)
    y = X.sum(axis=1) % 3
    X[rng.random(X.shape) < 0.1] = np.nan
    fitted = forest(20, min_samples_leaf=2, random_state=0).fit(X[:200], y[:200], categorical=categorical)
    predict = getattr(fitted, "predict_proba", fitted.predict)
    np.testing.assert_array_equal(np.concatenate([predict(part) for part in np.array_split(X, 130)]), predict(X))
