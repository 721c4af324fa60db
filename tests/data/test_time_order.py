import numpy as np
import pandas as pd
import pytest
from support import classifier, regressor

from automl_forest import AutoForestError, AutoForestWarning

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=400), "sold": pd.date_range("2022-01-01", periods=400)})
STEADY = X["x"] + 3 * (X.index % 7 == 0) + rng.normal(size=400)
RISING = STEADY + 0.05 * X.index


def is_noted(X, y, estimator=regressor, **settings):
    notes = estimator(learners="linear", **settings).fit(X, y).notes_
    return any("sorted by 'sold'" in note and 'cv="time"' in note and "--time" in note for note in notes)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1)], ids=["oldest first", "latest first"])
def test_random_folds_on_a_trend_are_noted(rows):
    assert is_noted(X[rows], RISING[rows])


def test_so_are_classes_that_drift():
    assert is_noted(X, (X["x"] > 0) ^ (X.index > 300), classifier)


def test_nothing_is_said_where_the_score_is_fair_or_the_rows_have_no_order():
    shuffled = rng.permutation(400)
    assert not is_noted(X, STEADY) and not is_noted(X, STEADY > 0, classifier)
    assert not is_noted(X, RISING, cv="time") and not is_noted(X.iloc[shuffled], RISING[shuffled])


def test_no_fold_in_time_learns_from_a_handful_of_rows():
    scored = ~np.isnan(regressor(learners="linear", cv="time").fit(X[:72], RISING[:72]).oof_prediction_)
    assert scored.argmax() == 36


def test_dates_that_contradict_time_order_are_named():
    with pytest.raises(AutoForestError, match="oldest row first, but 'sold' falls"):
        regressor(learners="linear", cv="time").fit(X[::-1], RISING[::-1])
    with pytest.warns(AutoForestWarning, match="not sorted by 'sold'"):
        regressor(learners="linear", cv="time").fit(X.sample(frac=1, random_state=0), RISING)


def test_compacting_on_past_rows_tells_what_a_forecast_loses():
    model = regressor(learners=["trend", "lightgbm"], cv="time").fit(X[:320], RISING[:320])
    assert "past the tolerance" in model.compact(X[:320], 0.5, without="trend").notes_[-1]
