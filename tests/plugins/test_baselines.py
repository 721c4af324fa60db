import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles, make_friedman1
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR

from automl_forest_plugins.baselines.knn import KNNClassifier
from automl_forest_plugins.baselines.linear import LogisticClassifier
from automl_forest_plugins.baselines.naive_bayes import NaiveBayesClassifier
from automl_forest_plugins.baselines.svm import SVMClassifier, SVMRegressor


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("ours", "theirs"), [(LogisticClassifier(), LogisticRegression()), (NaiveBayesClassifier(0), GaussianNB())]
)
def test_probabilities_match_scikit_learn(ours, theirs, n_classes):
    X, y = make_blobs(300, centers=n_classes, cluster_std=3, random_state=0)
    np.testing.assert_allclose(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X), atol=0.02)


@pytest.mark.parametrize(
    ("ours", "theirs"), [(KNNClassifier(1), KNeighborsClassifier(1)), (SVMClassifier(n_landmarks=100), SVC(C=3))]
)
def test_labels_match_scikit_learn(ours, theirs):
    X, y = make_circles(1500, noise=0.15, factor=0.5, random_state=0)
    assert (
        ours.fit(X[:1000], y[:1000]).predict(X[1000:]) == theirs.fit(X[:1000], y[:1000]).predict(X[1000:])
    ).mean() > 0.97


def test_the_svm_regresses_as_well_as_an_exact_one():
    X, y = make_friedman1(1200, 5, noise=0.5, random_state=0)
    exact = SVR(C=3 * y.std()).fit(X[:800], y[:800]).score(X[800:], y[800:])
    assert SVMRegressor(n_landmarks=300, random_state=0).fit(X[:800], y[:800]).score(X[800:], y[800:]) > exact - 0.02


@pytest.mark.parametrize(
    ("model", "kept", "most"), [(KNNClassifier(), "references_", 20_000), (SVMClassifier(), "landmarks_", 1_000)]
)
def test_a_large_table_gives_a_bounded_model(model, kept, most):
    X, y = make_circles(100_000, noise=0.1, factor=0.4, random_state=0)
    assert len(getattr(model.fit(X, y), kept)) <= most
    assert model.score(X[:1000], y[:1000]) > 0.98
