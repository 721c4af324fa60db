import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from support import classifier

from automl_forest import AutoForestWarning
from automl_forest.data.repeats import copies
from automl_forest.data.table import Table

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 8))
y = (X[:, 0] + X[:, 1] + rng.normal(0, 1.5, len(X)) > 2.6).astype(int)
ROWS = np.arange(600)
OVERSAMPLED = np.repeat(ROWS, np.where(y[ROWS], 6, 1))


def found(X, y):
    return copies(Table(X.astype(np.float32), np.zeros(X.shape[1], bool)), y, y)


def test_copies_give_an_honest_score_and_as_good_a_model():
    settings = {"learners": ["extra_trees", "knn", "linear"], "metric": "roc_auc", "cv": 3}
    plain, copied = (classifier(**settings).fit(X[rows], y[rows]) for rows in (ROWS, OVERSAMPLED))
    plain_score, score = (roc_auc_score(y[600:], model.predict_proba(X[600:])[:, 1]) for model in (plain, copied))
    assert score > plain_score - 0.02 and copied.oof_score_ == pytest.approx(score, abs=0.06)
    assert f"{len(OVERSAMPLED) - 600} of {len(OVERSAMPLED)} rows are copies" in copied.notes_[0]


def test_the_users_own_folds_get_a_warning():
    with pytest.warns(AutoForestWarning, match="copies of others; the score is too good"):
        classifier(learners="linear", cv=KFold(3, shuffle=True)).fit(X[OVERSAMPLED], y[OVERSAMPLED])


@pytest.mark.parametrize(
    "rows",
    [
        np.tile(ROWS, 2),
        np.append(ROWS, ROWS[1:]),
        np.append(ROWS, ROWS[:300]),
        np.append(ROWS, rng.choice(np.flatnonzero(y[ROWS]), 400)),
        np.append(ROWS, np.flatnonzero(y[ROWS])[::2]),
    ],
)
def test_other_ways_to_copy(rows):
    np.testing.assert_array_equal(found(X[rows], y[rows]), rows)


def test_natural_repeats_are_left_alone():
    few = rng.integers(3, size=(2000, 4))
    assert found(few, few.sum(axis=1) % 2) is None and found(few, rng.integers(2, size=2000)) is None
    assert found(np.eye(40)[few[:, 0] * 9 + few[:, 1] * 3 + few[:, 2]], (few[:, 0] > 0) * 1) is None
    some_twice = np.append(np.arange(3000), rng.choice(3000, 700, replace=False))
    assert found(X[some_twice], y[some_twice]) is None
