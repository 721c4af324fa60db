"""Poisson, gamma and Tweedie losses, from the metric to the blend."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, TweedieRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance
from support import regressor, search

from automl_forest import AutoForestError, AutoForestRegressor, Metric, load
from automl_forest.contract.registry import Registry
from automl_forest.data.dataset import Loss
from automl_forest.data.preparation import prepare
from automl_forest.ensemble.compaction.distance import Distance, Error
from automl_forest.ensemble.correction import fit_correction
from automl_forest.training.residuals import residual_dataset, with_residuals
from automl_forest_plugins.baselines.linear import RidgeRegressor
from automl_forest_plugins.mlp.objectives import Deviance

POWERS = {"poisson": 1, "tweedie@1.37": 1.37, "gamma": 2}
QUICK = {"mlp": {"epochs": 8, "width": 32, "depth": 1}, "linear": {}}


def claims(power, n=600, seed=0):
    """A table, a rate, its exposure and its true mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n), "kind": rng.choice(["x", "y"], n)})
    mean, exposure = np.exp(X["a"] - 0.5 * (X["kind"] == "x")).to_numpy(), rng.uniform(0.3, 1, n)
    counts = rng.poisson(mean * exposure)
    y = {1: counts / exposure, 2: rng.gamma(3, mean / 3)}.get(power, rng.gamma(2 * counts, 0.5) / exposure)
    return X, y, exposure, mean


def dataset(metric, X, y, weight):
    options = {"cv": 3, "seed": 0, "choose_folds": lambda *_: (3, 3), "registry": Registry()}
    return prepare(X, y, weight, classifies=False, metric=metric, **options).data


def recipe(*layers, **options):
    def member(name):
        return {"learner": name, "params": QUICK.get(name, {"learning_rate": 0.2})}

    return {"layers": [[member(name) for name in layer] for layer in layers], **options}


@pytest.mark.parametrize("power", POWERS.values())
def test_the_loss_is_scikit_learns_deviance(power):
    _, y, weight, mean = claims(power)
    ours = np.average(Loss(power=power).per_row(y[:, None], mean[:, None]), weights=weight)
    assert ours == pytest.approx(mean_tweedie_deviance(y, mean, sample_weight=weight, power=power))


@pytest.mark.parametrize("metric", POWERS)
def test_every_learner_with_the_loss_finds_the_mean(metric, tmp_path):
    power = POWERS[metric]
    (X, y, weight, _), (new, _, _, truth) = claims(power), claims(power, seed=1)
    learners = ["lightgbm", "xgboost", "catboost", "mlp", "linear"]
    model = regressor(recipe=recipe(learners, correction=True), metric=metric, cv=2).fit(X, 1e4 * y, weight)
    score = mean_tweedie_deviance(1e4 * y, model.oof_prediction_, sample_weight=weight, power=power)
    assert model.oof_score_ == pytest.approx(score)
    of_a_constant = mean_tweedie_deviance(truth, np.full_like(truth, truth.mean()), power=power)
    for key, prediction in (model.predict_members(new) | {"blend": model.predict(new)}).items():
        assert mean_tweedie_deviance(truth, prediction / 1e4, power=power) < 0.25 * of_a_constant, key
    for member in model.result_.model.layers[0].members:  # None of them leans on the floor.
        assert member.folds[0].predict(model.result_.table(new.assign(a=-9.0)), {}, None, 0).min() > 0
    model.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").predict(new), model.predict(new))


@pytest.mark.parametrize("power", POWERS.values())
def test_the_linear_model_is_scikit_learns_glm(power):
    X, y, weight, _ = claims(power)
    X = X[["a", "b"]].to_numpy()
    oracle = TweedieRegressor(power=power, link="log", alpha=0, tol=1e-8).fit(X, y, weight)
    ours = RidgeRegressor(alpha=1e-9).fit(X, y, weight, power=power)
    assert [*ours.coef_, ours.intercept_] == pytest.approx([*oracle.coef_, oracle.intercept_], abs=1e-3)


@pytest.mark.parametrize("power", POWERS.values())
def test_the_networks_gradient_is_that_of_the_deviance(power):
    _, y, weight, _ = claims(power, 30)
    objective, outputs = Deviance(y[:, None], weight, power), np.linspace(-2, 0.5, 30)[:, None]

    def loss(outputs):
        return Loss(power=power).per_row(y[:, None] / objective.mean, objective.predict(outputs) / objective.mean) / 2

    slopes = (loss(outputs + 1e-5) - loss(outputs - 1e-5)) / 2e-5
    assert objective.errors(outputs, y[:, None])[1][:, 0] == pytest.approx(slopes, rel=1e-4)


@pytest.mark.parametrize("is_residual", [False, True])
def test_predictions_are_positive_whichever_learners_take_part(is_residual):
    X, y, weight, _ = claims(1)
    far = X.assign(a=np.linspace(-30, 30, len(X)))
    assert LinearRegression().fit(X[["a"]], y).predict(X[["a"]]).min() < 0
    layer = [{"learner": "LinearRegression"}, {"learner": "knn"}]
    written = {"layers": [layer, layer], "correction": True, "residual": is_residual}
    model = regressor(learners=[LinearRegression()], recipe=written, max_layers=2, metric="poisson").fit(X, y, weight)
    small = model.compact(X)
    assert "more deviance" in small.notes_[-1]
    for values in (model.predict(far), small.predict(far), model.oof_prediction_, *model.predict_members(far).values()):
        assert values.min() > 0
    assert model.predict_interval(far).min() >= 0


def test_intervals_cover_amounts():
    (X, y, _, _), (new, new_y, _, _) = claims(2, 2000), claims(2, 2000, seed=1)
    low, high = regressor(learners=["linear"], metric="gamma").fit(X, y).predict_interval(new).T
    assert 0.87 < np.mean((low <= new_y) & (new_y <= high)) < 0.93


@pytest.mark.parametrize("metric", POWERS)
def test_a_residual_layer_minimises_the_deviance_of_the_product(metric):
    X, y, weight, mean = claims(POWERS[metric])
    data, blend = dataset(metric, X, y, weight), np.sqrt(mean)[:, None]
    ratios, steps = residual_dataset(data, blend), [np.ones_like(blend), blend, 1 / blend]
    scales = [ratios.total_loss(step) / data.total_loss(with_residuals(blend, step, "ratio")) for step in steps]
    assert scales == pytest.approx([scales[0]] * 3)


@pytest.mark.parametrize("metric", POWERS)
def test_the_correction_sharpens_a_blend_that_is_too_smooth(metric):
    X, y, weight, mean = claims(POWERS[metric], 3000)
    data, truth = dataset(metric, X, y, weight), mean[:, None]
    outputs = [2 * truth**0.7, 2 * truth**0.3]
    _, corrected = fit_correction(outputs[0], outputs, np.array([True, False]), np.arange(len(y)), data)
    before, after, least = map(data.total_loss, (outputs[0], corrected, truth))
    assert after - least < 0.1 * (before - least)


@pytest.mark.parametrize("metric", POWERS)
def test_the_distance_foretells_the_rise_in_the_deviance(metric):
    X, y, weight, mean = claims(POWERS[metric], 20_000)
    data, truth = replace(dataset(metric, X, y, weight), training_weight=None), mean[:, None]
    other = truth * np.exp(0.25 * X[["b"]].to_numpy())
    distance, rise = Distance(truth, Error.of(data, truth)), data.total_loss(other) / data.total_loss(truth) - 1
    assert distance(other) == pytest.approx(rise, rel=0.25)
    assert np.square(distance.deviation(other)).sum() == pytest.approx(rise, rel=0.35)


def test_a_first_stretch_without_events_does_not_ruin_the_correction():
    X, y, _, mean = claims(1, 1600)
    data, truth = dataset("poisson", X, np.where(X.index < 100, 0, y), None), mean[:, None]
    data = replace(data, plan=replace(data.plan, ordered=True))
    _, corrected = fit_correction(truth, [truth, truth**0.5], np.array([True, False]), np.arange(len(y)), data)
    assert data.total_loss(truth) < data.total_loss(corrected) < 1.1 * data.total_loss(truth)


def test_a_search_takes_several_targets():
    X, y, weight, mean = claims(1)
    model = search(AutoForestRegressor, metric="tweedie").fit(X, np.column_stack([y, 100 * y[::-1]]), weight)
    assert not model.leaderboard_["status"].eq("failed").any()
    assert np.corrcoef(model.predict(X)[:, 0], mean)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("metric", "y", "words"),
    [
        ("poisson", [1, 2, -1, 0], "negative in rows 3,"),
        ("gamma", [1, 0, 2, 3], "zero in rows 2,"),
        ("tweedie@2", [1, 0, 2, 3], "takes no zeros"),
        ("tweedie", [0, 0, 0, 0], "above zero"),
        ("tweedie@3", [1, 2, 3, 4], "from 1 .* to 2"),
        ("tweedie@nan", [1, 2, 3, 4], "from 1 .* to 2"),
        ("tweedie@p", [1, 2, 3, 4], "no metric 'tweedie@p'"),
        ("poisson@1", [1, 2, 3, 4], "takes no parameter"),
        ("pinball@1", [1, 2, 3, 4], "between 0 and 1"),
        ("map@0.5", [1, 2, 3, 4], "whole number"),
    ],
)
def test_what_cannot_be_scored_is_refused(metric, y, words):
    with pytest.raises(AutoForestError, match=words):
        regressor(metric=metric).fit(np.arange(40.0)[:, None] % 7, np.tile(y, 10))


def test_any_plugins_metric_can_take_a_parameter():
    def within(margin):
        def share(y, values):
            return np.mean(np.abs(y - values) < margin)

        return Metric("within", share, takes="values", greater_is_better=True, with_parameter=within)

    X, y, _, _ = claims(1)
    model = regressor(learners=["linear"], metric="within@0.3", plugins=[within(1)]).fit(X, y)
    assert (model.result_.metric, model.oof_score_) == ("within@0.3", np.mean(np.abs(y - model.oof_prediction_) < 0.3))
    assert Registry().metric("pinball@0.33").function(y, y[::-1]) == mean_pinball_loss(y, y[::-1], alpha=0.33)
    assert Registry().metric("MAP@20").n_ranked == 20


def test_the_command_line_takes_an_exposure(command, in_threads):
    X, y, weight, _ = claims(1)
    X.assign(rate=y, years=weight).to_csv("train.csv", index=False)
    options = "--target rate --weight years --metric tweedie@1.2 --learners linear --n-trials 1"
    assert "Out-of-fold tweedie@1.2" in command("fit", "train.csv", *options.split())
