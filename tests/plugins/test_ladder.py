import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import classifier, failed_checks, table

from automl_forest import load
from automl_forest_plugins.ladder import LadderClassifier
from automl_forest_plugins.ladder.layers import combine
from automl_forest_plugins.ladder.network import Ladder
from automl_forest_plugins.mlp.layers import Parameter


@pytest.mark.parametrize("widths", [(4, 3), (5, 6, 4, 3)])
def test_gradients_match_finite_differences(widths):
    rng = np.random.default_rng(0)
    ladder = Ladder(widths, [3, 2, 1, 0.5], rng)
    for parameter in ladder.parameters:
        parameter.value = parameter.value + rng.normal(0, 0.4, parameter.value.shape)
    labelled, unlabelled = rng.normal(size=(2, 8, widths[0]))
    y, weight = rng.integers(3, size=8), rng.random(8)

    def loss():
        return ladder.learn(labelled, y, weight, unlabelled, np.random.default_rng(1).random)

    loss()
    for parameter, gradient in [(each, each.gradient.copy()) for each in ladder.parameters]:
        for at in np.ndindex(parameter.value.shape):
            losses = []
            for step in (1e-6, -2e-6):
                parameter.value[at] += step
                losses.append(loss())
            parameter.value[at] += 1e-6
            assert (losses[0] - losses[1]) / 2e-6 == pytest.approx(gradient[at], rel=1e-4, abs=1e-6)


def test_the_combinator_is_the_papers():
    rng = np.random.default_rng(0)
    (z, u), a = rng.normal(size=(2, 7, 3)), rng.normal(size=(5, 2, 1, 3))
    mean, weight = a[0] / (1 + np.exp(-a[1] * u - a[2])) + a[3] * u + a[4]
    np.testing.assert_allclose(combine(z, u, Parameter(a))[0], (z - mean) * weight + mean)


def test_unlabelled_rows_help():
    X, y = load_digits(return_X_y=True)
    few = np.concatenate([np.flatnonzero(y == digit)[:3] for digit in range(10)])
    partial = np.full(len(y), -1)
    partial[few] = y[few]
    model = LadderClassifier(hidden=(96, 48), steps=1200, batch_size=60, random_state=0)
    alone = model.fit(X[few], y[few]).score(X, y)
    assert model.fit(X, partial).score(X, y) > alone + 0.03
    assert list(model.classes_) == list(range(10))


def test_minus_one_and_x_unlabeled_mean_the_same(tmp_path):
    X, _, label = table()
    X, partial = X[["a", "b"]], np.array([*label[:40], *[-1] * 160], object)
    model = LadderClassifier(steps=30, random_state=0)
    expected = model.fit(X[:40], label[:40], X_unlabeled=X[40:]).predict_proba(X)
    model.fit(X, partial).save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), expected)
    with pytest.raises(ValueError, match="No row has both a label"):
        model.fit(X, np.full(len(X), -1))


def test_minus_one_is_an_ordinary_label_in_a_cascade():
    X, value, _ = table()
    y = np.where(value > 0, 1, -1)
    model = classifier(learners=LadderClassifier(steps=400), cv=2).fit(X[:100], y[:100], X_unlabeled=X[100:])
    assert list(model.classes_) == [-1, 1] and model.score(X, y) > 0.8


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks():
    exempt = {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows change the batches",
        "check_classifiers_classes": "-1 marks an unlabelled row",
    }
    assert not failed_checks(LadderClassifier(hidden=(16,), steps=150, batch_size=30, learning_rate=0.02), exempt)
