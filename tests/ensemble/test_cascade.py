import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.datasets import load_digits, make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import classifier, regressor, table

from automl_forest import CascadeClassifier, Learner, Stage
from automl_forest.contract.errors import AutoForestError
from automl_forest.ensemble.calibration import Calibration

X, value, label = table()


@pytest.fixture(scope="module")
def clusters():
    X, y = make_classification(
        6000, 8, n_informative=8, n_redundant=0, n_classes=6, class_sep=1.6, flip_y=0, random_state=0
    )
    return X[:4000], y[:4000], X[4000:], y[4000:]


@pytest.mark.parametrize("screening", [False, True])
def test_depth_is_added_where_it_helps(clusters, screening):
    X, y, X_new, y_new = clusters
    deep = CascadeClassifier(max_layers=3, screening=screening, random_state=0).fit(X, y)
    flat = CascadeClassifier(max_layers=1, random_state=0).fit(X, y)
    assert len(deep.layer_scores_) == len(deep.layer_importances_) > 1
    assert log_loss(y_new, deep.predict_proba(X_new)) < log_loss(y_new, flat.predict_proba(X_new))
    alone = np.concatenate([deep.predict_proba(X_new[at : at + 1]) for at in range(20)])
    np.testing.assert_allclose(alone, deep.predict_proba(X_new)[:20], atol=1e-5)
    assert deep.transform(X_new).shape == (len(X_new), 4 * 6)


def test_probabilities_are_calibrated():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    probabilities = (
        CascadeClassifier(random_state=0).fit(X[order[:1000]], y[order[:1000]]).predict_proba(X[order[1000:]])
    )
    assert probabilities.max(axis=1).mean() == pytest.approx(
        (probabilities.argmax(axis=1) == y[order[1000:]]).mean(), abs=0.025
    )


@pytest.mark.parametrize("distortion", [0.4, 2.0])
def test_calibration_undoes_a_known_distortion(distortion):
    rng = np.random.default_rng(0)
    truth = softmax(rng.normal(size=(20_000, 3)), axis=1)
    y = (rng.random((20_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    distorted = softmax(distortion * np.log(truth), axis=1).astype(np.float32)
    assert np.abs(Calibration.fit(distorted, y, np.ones(len(y)))(distorted) - truth).mean() < 0.01


def test_the_blend_favours_the_better_member():
    board = regressor(learners=["linear", "knn"]).fit(X, value).leaderboard_
    assert board["learner"][0] == "linear" and board["weight"][0] > 0.7
    assert board["weight"].sum() == pytest.approx(1)


def test_a_final_booster_sits_on_top():
    model = classifier(final_learner="lightgbm").fit(X, label)
    assert [member["learner"] for member in model.recipe_["layers"][-1]] == ["lightgbm"]
    assert model.score(X, label) > 0.85


def test_a_recipe_is_json_and_gives_the_same_model_again():
    model = classifier(stages=["target_encoding"]).fit(X, label)
    again = CascadeClassifier(recipe=json.loads(json.dumps(model.recipe_)), random_state=0).fit(X, label)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("recipe", [{}, {"layers": []}, {"layers": [[{"lerner": "svm"}]]}, [1]])
def test_a_bad_recipe_is_explained(recipe):
    with pytest.raises(AutoForestError, match="recipe cannot be read"):
        classifier(recipe=recipe).fit(X, label)


@pytest.mark.parametrize("learner", ["lightgbm", "xgboost", "catboost", "mlp", "linear"])
def test_refits_replace_the_fold_models(learner):
    model = regressor(learners=learner, stages=["target_encoding"], refits=2, cv=3).fit(X, value)
    assert len(model.result_.model.layers[0].members[0].folds) == 2
    assert model.score(*table(seed=1)[:2]) > 0.7


class Bare(ClassifierMixin, BaseEstimator):
    """No n_jobs, no sample_weight, no scores of any kind."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


@pytest.mark.parametrize(
    "learner", [Bare(), SVC(), RidgeClassifier, make_pipeline(StandardScaler(), LogisticRegression())]
)
def test_any_estimator_is_a_learner(learner):
    model = classifier(learners=[learner]).fit(X, label, sample_weight=np.arange(len(X)) + 1)
    assert model.oof_score_ < 0.55


def test_a_failing_learner_is_named_with_its_cause():
    with pytest.raises(AutoForestError, match=r"SVC failed.*'C' parameter"):
        classifier(learners=SVC(C=-1)).fit(X, label)
    with pytest.raises(AutoForestError, match="no plugin has a learner named 'xgbost'".capitalize()):
        classifier(learners="xgbost").fit(X, label)


def test_a_stage_is_fitted_once_for_all_members_and_layers():
    fits = []

    class Counting(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None, X_unlabeled=None):
            fits.append((len(X), len(X_unlabeled)))
            return self

        def transform(self, X):
            return X[:, :1] ** 2

    layer = [{"learner": name, "stages": {"counting": {}}} for name in ("linear", "knn")]
    plugins = [Stage("counting", transformer=Counting)]
    CascadeClassifier(recipe={"layers": [layer, layer]}, plugins=plugins).fit(X, label, X_unlabeled=X[:7])
    assert fits == [(len(X), 7)]


def test_any_transformer_is_a_stage():
    assert classifier(stages=[PCA(2)]).fit(X, label).score(X, label) > 0.85


@pytest.mark.filterwarnings("ignore:The target can be read")
def test_many_classes_make_a_narrow_layer():
    widths = []

    class Measuring(RidgeClassifier):
        def fit(self, X, y):
            widths.append(X.shape[1])
            return super().fit(X, y)

    y = np.arange(900) % 300
    X = np.random.default_rng(0).normal(size=(300, 5))[y]
    recipe = {"layers": [[{"learner": "naive_bayes"}] * 3, [{"learner": "measuring"}]]}
    model = CascadeClassifier(recipe=recipe, cv=3, plugins=[Learner("measuring", classifier=Measuring)]).fit(X, y)
    assert max(widths) <= 5 + 256
    assert model.score(X, y) > 0.9


def test_importances_are_by_input_column():
    importances = classifier().fit(X.assign(same=1)[["same", "kind", "a", "b"]], label).feature_importances_
    assert importances[0] == 0 and importances.argmax() == 2


def test_members_that_are_written_alike_all_stay():
    layer = [{"learner": "extra_trees", "seed": seed} for seed in (0, 1, 0)]
    assert len(classifier(recipe={"layers": [layer]}, learners=None).fit(X, label).predict_members(X)) == 3


def test_one_description_can_be_given_twice():
    bayes = Learner("bayes", classifier="sklearn.naive_bayes:GaussianNB")
    assert classifier(learners=[bayes], final_learner=bayes, plugins=[bayes]).fit(X, label).score(X, label) > 0.8
