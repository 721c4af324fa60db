import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from support import classifier, regressor, table

from automl_forest import AutoForestError, load

X, value, label = table(600)
is_rare = value + np.random.default_rng(1).normal(0, 2, len(X)) > 4.5


def fitted(y, **settings):
    return classifier(learners="linear", **settings).fit(X, y)


@pytest.mark.parametrize("metric", ["f1", "average_precision"])
def test_the_score_is_that_of_the_rare_class_however_it_is_spelled(metric):
    for rare, common in (("fraud", "legit"), ("spam", "ham"), (True, False), (2, 7)):
        model = fitted(np.where(is_rare, rare, common), metric=metric)
        chance = model.oof_prediction_[:, model.classes_.tolist().index(rare)]
        flagged = chance > model.threshold_
        expected = sk.f1_score(is_rare, flagged) if metric == "f1" else sk.average_precision_score(is_rare, chance)
        assert model.pos_label_ == rare and model.oof_score_ == pytest.approx(expected, abs=0.02) and expected < 0.7


@pytest.mark.parametrize(
    ("rare", "common", "asked", "positive"),
    [
        ("no", "Yes", None, "Yes"),
        (0, 1, None, 1),
        (2, 1, None, 1),
        ("false", "TRUE", None, "TRUE"),
        ("N", "Y", None, "Y"),
        ("X", "Y", None, "X"),
        ("fraud", "legit", "LEGIT", "legit"),
        (0, 1, "0", 0),
    ],
)
def test_the_positive_class(rare, common, asked, positive):
    assert fitted(np.where(is_rare, rare, common), pos_label=asked).pos_label_ == positive


def test_the_threshold_is_read_set_and_saved(tmp_path):
    model = fitted(np.where(is_rare, "fraud", "legit"), metric="f1")
    chance, tuned = model.predict_proba(X)[:, 0], model.threshold_
    assert tuned < 0.5
    np.testing.assert_array_equal(model.predict(X) == "fraud", chance > tuned)
    model.set_params(threshold=np.float64(0.05)).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert (model.threshold_, model.pos_label_) == (0.05, "fraud")
    np.testing.assert_array_equal(model.predict(X) == "fraud", chance >= 0.05)
    assert model.set_params(threshold=None).threshold_ == tuned
    assert "positive class fraud" in model._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (classifier(pos_label="maybe"), label, "'maybe', but the classes are 'no', 'yes'"),
        (classifier(pos_label=1), np.arange(600) % 3, "needs two classes"),
        (classifier(threshold=0.3), np.arange(600) % 3, "needs two classes"),
        (classifier(threshold=30), label, "from 0 to 1"),
        (regressor(pos_label=1), value, "needs two classes"),
    ],
)
def test_what_has_no_meaning_is_refused(model, y, message):
    with pytest.raises(AutoForestError, match=message):
        model.fit(X, y)


def test_ordered_classes_are_ranked_by_their_own_order():
    grade, words = np.digitize(value, [-2, 0, 1.5]), np.array(["none", "low", "medium", "high"])
    expected = fitted(grade, metric="quadratic_kappa")
    numerals = np.array(["1", "2", "10", "20"])
    for y, names in ((pd.Categorical(words[grade], words, ordered=True), words), (numerals[grade], numerals)):
        model = fitted(y, metric="quadratic_kappa")
        assert model.oof_score_ == expected.oof_score_ and model.classes_.tolist() == names.tolist()
        np.testing.assert_array_equal(model.predict(X), names[expected.predict(X)])
    with pytest.raises(AutoForestError, match="classes with an order"):
        fitted(words[grade], metric="quadratic_kappa")


def test_intervals_as_classes_are_saved_without_code(tmp_path):
    y = pd.cut(pd.Series(value), [-np.inf, -1, 1, np.inf])
    fitted(y).save(tmp_path / "m")
    assert (load(tmp_path / "m").predict(X) == y.astype(object)).mean() > 0.75
