import pickle

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from scipy.stats import norm
from sklearn import neural_network
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score
from sklearn.preprocessing import QuantileTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import TINY_TABLES, is_plain

from automl_forest.contract.monitor import Countdown, Monitor
from automl_forest.contract.specs import Problem, build
from automl_forest_plugins.mlp import MLPClassifier, MLPRegressor, plugin
from automl_forest_plugins.mlp.columns import Columns
from automl_forest_plugins.mlp.embeddings import periodic
from automl_forest_plugins.mlp.layers import Dropout, Parameter, linear
from automl_forest_plugins.mlp.network import Network, initial_weights
from automl_forest_plugins.mlp.objectives import Classes, Histogram, Values
from automl_forest_plugins.mlp.optimiser import Optimiser
from automl_forest_plugins.mlp.product import product
from automl_forest_plugins.mlp.schedule import progress_by_step, rate_share

SMALL = {"width": 24, "depth": 2, "epochs": 20, "random_state": 0}
MASK = np.array([False, False, True, True])


def mixed_table(n_rows, levels=20):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(n_rows, 2)), rng.integers([3, levels], size=(n_rows, 2))])
    X[::7, 1] = np.nan
    y = X[:, 0] + 2 * np.isnan(X[:, 1]) + rng.normal(size=levels)[X[:, 3].astype(int)]
    return X.astype(np.float32), y


def squared_monitor(X, y, kind=Monitor, seconds=None):
    return kind(X, y, lambda p: (p[:, 0] - y) ** 2, np.arange(len(y)) % 2 == 0, seconds)


@parametrize_with_checks(
    [MLPClassifier(**SMALL), MLPRegressor(**SMALL)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeating rows changes the random batches"
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("loss", ["log", "squared", "pinball"])
def test_gradients_match_finite_differences(loss):
    rng = np.random.default_rng(0)
    X, _ = mixed_table(60, levels=12)
    if loss == "log":
        y = rng.integers(3, size=60)
        objective = Classes(y, np.ones(60), 3, smoothing=0.1)
    else:
        y = rng.normal(size=(60, 3))
        y = (y - y.mean(axis=0)) / y.std(axis=0)
        objective = Values(y, np.ones(60), 0.8 if loss == "pinball" else None)
    total = {
        "log": lambda out: -((0.9 * np.eye(3)[y] + 0.1 / 3) * log_softmax(out, axis=1)).sum(),
        "squared": lambda out: ((out - y) ** 2).sum() / 2,
        "pinball": lambda out: np.maximum(0.8 * (y - out), 0.2 * (out - y)).sum(),
    }[loss]
    columns = Columns(X, MASK, rng)
    weights = initial_weights(columns, [6, 5], objective.baseline, 1.0, rng)
    network = Network(columns, {name: w + rng.normal(0, 0.2, w.shape) for name, w in weights.items()})

    def forward():
        return network(columns.read(X), Dropout(0.25, np.random.default_rng(1)))

    outputs, learn = forward()
    learn(objective.errors(outputs, y)[1])
    assert len(network.parameters) == len(weights)
    for parameter in network.parameters:
        nudge = rng.normal(0, 1e-6, parameter.value.shape)
        parameter.value += nudge
        above = total(forward()[0])
        parameter.value -= 2 * nudge
        below = total(forward()[0])
        parameter.value += nudge
        assert (above - below) / 2 == pytest.approx(np.vdot(parameter.gradient, nudge), rel=1e-4)


def test_the_histograms_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    y = rng.lognormal(size=(50, 1))
    objective = Histogram(y, np.ones(50))
    targets, centres = ((y - y.mean()) / y.std())[:, 0], objective.centres
    labels = np.column_stack([np.interp(targets, centres, each) for each in np.eye(len(centres))])
    outputs, nudge = rng.normal(size=labels.shape), rng.normal(0, 1e-6, labels.shape)

    def total(outputs):
        squared_error = np.mean((softmax(outputs, axis=1) @ centres - targets) ** 2)
        return -(labels * log_softmax(outputs, axis=1)).sum() + len(y) / 2 * np.log(0.01 + squared_error)

    slope = (total(outputs + nudge) - total(outputs - nudge)) / 2
    assert slope == pytest.approx(np.vdot(objective.errors(outputs, y)[1], nudge), rel=1e-4)
    np.testing.assert_allclose(objective.predict(np.log(labels + 1e-30)), y, atol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 20), st.integers(0, 40), st.integers(1, 100), st.sampled_from("CF"))
def test_the_product_is_numpys_and_the_same_for_a_row_alone(n_rows, n_terms, n_columns, order):
    rng = np.random.default_rng(0)
    left = np.asarray(rng.standard_normal((n_rows, n_terms), np.float32), order=order)
    right = rng.standard_normal((n_terms, n_columns), np.float32)
    together = product(left, right)
    np.testing.assert_allclose(together, left.astype(float) @ right, atol=2e-5)
    np.testing.assert_array_equal(together, [product(row[None].copy(), right)[0] for row in left])


def test_waves_are_numpys_sines():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (2, 500)).astype(np.float32)
    frequency, phase = 8 * rng.standard_normal((2, 2, 8, 1), np.float32)
    mixture, output = rng.standard_normal((2, 3, 8), np.float32), np.empty((6, 500), np.float32)
    periodic(x, Parameter(frequency), Parameter(phase), Parameter(mixture), output)
    expected = mixture @ np.sin(frequency * x[:, None].astype(float) + phase)
    np.testing.assert_allclose(output, expected.reshape(6, -1), atol=5e-5)


def test_scaling_by_rank_follows_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(3000, 2)).astype(np.float32)
    expected = 0.75 * QuantileTransformer(output_distribution="normal").fit_transform(X)
    columns = Columns(X, np.zeros(2, bool), rng, by_rank=True)
    inner = np.abs(expected) < 1
    np.testing.assert_allclose(columns.read(X).numbers[inner], expected[inner], atol=0.04)
    np.testing.assert_allclose(columns.read([[np.nan, 1e30]]).numbers, [[0, 0.75 * norm.ppf(0.995)]], atol=0.01)


@pytest.mark.parametrize("rule", ["soap", "muon"])
def test_rotation_solves_correlated_least_squares_that_adam_is_slow_on(rule):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 1)) + 0.05 * rng.normal(size=(200, 10))).astype(np.float32)
    y = X @ rng.normal(size=(10, 12)).astype(np.float32)

    def error(rotate):
        weight, bias = Parameter(np.zeros((10, 12), np.float32), rotate=rotate), Parameter(np.zeros(12))
        optimiser = Optimiser([weight], rule)
        for step in range(150):
            outputs, backward = linear(X, weight, bias)
            backward(outputs - y)
            optimiser.step(0.1 * (1 - step / 150))
        return np.mean((weight.value - np.linalg.lstsq(X, y)[0]) ** 2)

    assert error(rotate=True) < 0.1 * error(rotate=False)


def test_idle_weights_never_become_denormal():
    parameter = Parameter(np.ones(4, np.float32))
    optimiser = Optimiser([parameter])
    adam = optimiser.rules[0][1]
    for step in range(2500):
        parameter.add_gradient(np.full(4, step == 0, np.float32))
        optimiser.step(0.1, weight_decay=1)
        values = np.abs([parameter.value, adam.mean, adam.square])
        assert ((values == 0) | (values >= np.finfo(np.float32).tiny)).all()


@pytest.mark.parametrize("params", [{}, {"scaling": "quantile", "optimiser": "muon"}])
def test_beats_scikit_learns_network_in_as_many_epochs(params):
    X, y = make_friedman1(2000, noise=0.3, random_state=0)
    ours = MLPRegressor(width=64, epochs=30, random_state=0, **params).fit(X[:1500], y[:1500])
    peer = neural_network.MLPRegressor(
        hidden_layer_sizes=(64,) * 3, learning_rate_init=0.01, batch_size=128, random_state=0
    )
    for _ in range(30):
        peer.partial_fit(X[:1500], y[:1500])
    assert ours.score(X[1500:], y[1500:]) > max(0.98, peer.score(X[1500:], y[1500:]))


def test_learns_from_gaps_and_a_thousand_categories():
    X, y = mixed_table(16_000, levels=1000)
    model = MLPRegressor(**SMALL).fit(X[:15_000], y[:15_000], categorical=MASK)
    assert model.score(X[15_000:], y[15_000:]) > 0.95


def test_unseen_codes_count_as_gaps():
    X, y = mixed_table(200)
    model = MLPRegressor(**SMALL).fit(X, y, categorical=MASK)
    rows = np.tile(X[0], (5, 1))
    rows[:, 3] = [np.nan, 20, 21, 1e30, -1]
    np.testing.assert_allclose(model.predict(rows), model.predict(rows[:1])[0])


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantiles_of_several_targets(quantile):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    model = MLPRegressor(**SMALL).fit(X, 100 * (X + rng.normal(size=X.shape)), quantile=quantile)
    assert np.abs(model.predict(X) / 100 - X - norm.ppf(quantile)).mean() < 0.15


def test_weights_set_the_odds():
    y = np.arange(2000) % 2
    model = MLPClassifier(**SMALL).fit(np.arange(2000)[:, None] // 1000, y, sample_weight=1 + 3 * y)
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], 0.8, atol=0.03)


def test_rows_without_weight_change_nothing():
    X, y = mixed_table(200)
    weighted = MLPRegressor(**SMALL).fit(X, y, sample_weight=np.arange(200) < 150)
    np.testing.assert_array_equal(weighted.predict(X), MLPRegressor(**SMALL).fit(X[:150], y[:150]).predict(X))


def test_keeps_the_best_report_and_stops_when_none_is_better():
    X, y = mixed_table(1000)
    losses = []

    class Recording(Monitor):
        def report(self, step, prediction):
            losses.append(np.mean((prediction[:, 0] - self.y) ** 2))
            return super().report(step, prediction)

    monitor = squared_monitor(X[:100], -y[:100], Recording)
    model = MLPRegressor(**SMALL).fit(X, y, categorical=MASK, monitor=monitor)
    assert monitor.best_step < monitor.step < 14
    assert np.mean((model.predict(X[:100]) + y[:100]) ** 2) == pytest.approx(min(losses), rel=1e-4)


def test_a_refit_trains_as_far_as_folds_that_could_afford_few_reports():
    X, y = mixed_table(2000)
    model = MLPRegressor(**{**SMALL, "epochs": 4})
    fold = squared_monitor(X[1000:], y[1000:])
    expected = model.fit(X[:1000], y[:1000], monitor=fold).predict(X)
    model.fit(X[:1000], y[:1000], monitor=Countdown(X[:2], y[:2], fold.best_step, None))
    np.testing.assert_array_equal(model.predict(X), expected)


class Ticking(Monitor):
    """Each look at this clock takes 1/300 of the time."""

    looks = 0

    @property
    def time_used(self):
        self.looks += 1
        return self.looks / 300


@pytest.mark.parametrize("spent", [0, 900])
def test_anneals_within_its_time_even_after_a_slow_start(spent):
    X, y = mixed_table(1000)
    monitor = squared_monitor(X[800:], y[800:], Ticking)
    monitor.looks = spent
    *_, nearly, last = progress_by_step(10**6, monitor, 10**8)
    assert rate_share(nearly) < 0.02 and last == 1
    monitor.looks = spent
    model = MLPRegressor(**{**SMALL, "epochs": 10**6}).fit(X[:800], y[:800], categorical=MASK, monitor=monitor)
    assert monitor.looks - spent <= 302
    assert r2_score(y[800:], model.predict(X[800:])) > 0.9


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    TINY_TABLES,
    st.booleans(),
    st.sampled_from(["robust", "quantile"]),
)
@pytest.mark.filterwarnings("ignore:.*encountered in reduce")  # scikit-learn sums X to look for infinities.
def test_any_table_gives_the_same_probabilities_alone_and_in_a_batch(X, as_codes, scaling):
    X = np.floor(np.abs(X)) if as_codes else X
    model = MLPClassifier(**SMALL, scaling=scaling)
    model.fit(X, np.arange(len(X)) % 2, categorical=np.full(X.shape[1], as_codes))
    together = model.predict_proba(X)
    np.testing.assert_allclose(together.sum(axis=1), 1)
    np.testing.assert_allclose(together, [model.predict_proba(row[None])[0] for row in X], atol=1e-12)


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_state_is_plain_data_of_named_types(kind):
    X, y = mixed_table(100)
    model = kind(**SMALL).fit(X, y > 0, categorical=MASK)
    assert is_plain(model, plugin)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"dropout": 1}, {}, "dropout"),
        ({"scaling": "rank"}, {}, "scaling"),
        ({"optimiser": "sgd"}, {}, "optimiser"),
        ({}, {"quantile": 1.5}, "quantile"),
        ({}, {"categorical": [2, 3]}, "one boolean for each of the 4 columns"),
        ({}, {"categorical": ~MASK}, "Column 0 is categorical"),
    ],
)
def test_bad_input_is_named(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        MLPRegressor(**params).fit(*mixed_table(20), **arguments)


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_starts_and_sampled_parameters_fit(task):
    (learner,) = plugin.learners()
    problem = Problem(task, 60, 4, levels=(3, 20), seconds=1)
    sampled = learner.space(optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask())
    X, _ = mixed_table(60)
    for params in [sampled, *(start.params for start in learner.portfolio(problem))]:
        assert 0 < learner.cost(problem, params) <= 1
        model = build(learner.builder(task), {**params, "random_state": 0}).fit(X, X[:, 2], categorical=MASK)
        assert model.score(X, X[:, 2]) > 0.8
