"""Checks that plugin authors can run on their own learners and stages. Every built-in passes them."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import cross_val_score

from automl_forest.contract.recipe import Member, write_recipe
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Component, Learner, Problem, Stage, Task
from automl_forest.data.preparation import prepare
from automl_forest.estimators import CascadeClassifier, CascadeRegressor
from automl_forest.model.model_file import load
from automl_forest.search.study import new_study
from automl_forest.training.stages import StageFit

N_ROWS = 240
LEAKING_AUC = 0.68
"""About four standard errors above chance."""
TASKS: tuple[Task, ...] = ("binary", "multiclass", "regression")
STAGE_READER = Learner("stage reader", classifier=RidgeClassifier, regressor=Ridge)


def check_learner(learner: Learner | str, plugins: Sequence[object] = ()) -> None:
    """Raise AssertionError, or the learner's own error, unless it keeps the contract on each task that it offers.

    It must learn an easy table with its first starting configuration, fit with a draw from its space,
    repeat itself under one seed, score a row alike alone and in a batch, and survive saving.
    """
    spec, plugins = _resolve(learner, "learner", plugins)
    tasks = [task for task in TASKS if spec.builder(task)]
    assert tasks, f"{spec.name} has neither a classifier nor a regressor"
    for task, problem, X, y in _tables(tasks):
        starts = spec.portfolio(problem)
        assert all(0 <= start.promise <= 1 for start in starts), "a start's promise must lie between 0 and 1"
        params = dict(starts[0].params) if starts else {}
        _check_cost(spec, problem, params)
        if spec.resize:
            _check_cost(spec, problem, dict(spec.resize(problem, params, 2.0)))
        model = _check_member(Member(spec.name, params), task, X, y, plugins)
        assert _skill(model, y) > 0.2, f"{spec.name} learned next to nothing from an easy {task} table"
    _cascade(Member(spec.name, _draw(spec)), task, plugins).fit(X, y)


def check_stage(
    stage: Stage | str,
    plugins: Sequence[object] = (),
    params: dict[str, Any] | None = None,
    X: pd.DataFrame | None = None,
) -> None:
    """Raise AssertionError, or the stage's own error, unless it keeps the contract.

    It must feed a linear learner on each task, repeat itself under one seed, treat a row alike alone
    and in a batch, survive saving, and give nothing away about random labels. A frame stage that needs
    certain columns is checked on the rows of ``X``.
    """
    spec, plugins = _resolve(stage, "stage", plugins)
    plugins = [*plugins, STAGE_READER]
    member = Member(STAGE_READER.name, stages={spec.name: params or {}})
    tasks: Sequence[Task] = ["regression"] if spec.form == "target" else TASKS
    for task, problem, table, y in _tables(tasks, text=spec.form in ("sparse", "frame")):
        table = table if X is None else X.iloc[np.arange(N_ROWS) % len(X)].reset_index(drop=True)
        _check_cost(spec, problem, params or {})
        _check_member(member, task, table, y, plugins, has_own_columns=X is not None)
    drawn = _draw(spec) | (params or {})
    if spec.form == "target":
        _cascade(Member(STAGE_READER.name, stages={spec.name: drawn}), task, plugins).fit(table, y)
    else:
        _check_for_leaks(spec, params or {}, table, plugins, classifies=False)
        _check_for_leaks(spec, drawn, table, plugins, classifies=True)


def _resolve(component: Any, kind: str, plugins: Sequence[object]) -> tuple[Any, list[object]]:
    registry = Registry(plugins)
    if isinstance(component, str):
        return getattr(registry, kind)(component), list(plugins)
    if component.name in registry.names(kind):  # Or the installed one would be checked in its place.
        component = replace(component, name=f"{component.name} as given")
    return component, [*plugins, component]


def _tables(tasks: Sequence[Task], text: bool = False) -> Iterator[tuple[Task, Problem, pd.DataFrame, np.ndarray]]:
    """Small tables with gaps, categories and a plain signal."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=["signal", "gappy", "noise"])
    X["kind"] = rng.choice(list("abcde"), N_ROWS)
    X.loc[::9, "gappy"] = np.nan
    if text:
        X["text"] = [" ".join(rng.choice(list("abcdefghij"), 6)) for _ in range(N_ROWS)]
    score = (X["signal"] + 0.5 * (X["kind"] == "a")).to_numpy()
    targets = {"binary": score > 0, "multiclass": np.digitize(score, [-0.4, 0.6]), "regression": 10 + score}
    n_outputs = {"binary": 2, "multiclass": 3, "regression": 1}
    for task in tasks:
        yield task, Problem(task, N_ROWS, 4, n_outputs[task], (5,)), X, targets[task]


def _cascade(member: Member, task: Task, plugins: list[object]) -> Any:
    estimator = CascadeRegressor if task == "regression" else CascadeClassifier
    return estimator(recipe=write_recipe([[member]]), cv=2, plugins=plugins, random_state=0)


def _check_member(
    member: Member, task: Task, X: pd.DataFrame, y: np.ndarray, plugins: list[object], has_own_columns: bool = False
) -> Any:
    def output(model: Any, rows: pd.DataFrame) -> np.ndarray:
        return model.predict(rows) if task == "regression" else model.predict_proba(rows)

    weights = 1 + np.arange(len(y)) % 3
    model = _cascade(member, task, plugins).fit(X, y, weights)
    new = X.head(20) if has_own_columns else X.head(20).assign(noise=np.nan, kind=["unseen", *X["kind"][1:20]])
    expected = output(model, new)
    assert np.isfinite(expected).all(), "gaps and unseen categories must not give NaN"
    np.testing.assert_allclose(
        output(model, new[3:4]), expected[3:4], atol=1e-3, err_msg="a row must score the same alone"
    )
    np.testing.assert_allclose(
        output(clone(model).fit(X, y, weights), new), expected, atol=1e-6, err_msg="one seed must give one result"
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model")
        np.testing.assert_array_equal(
            output(load(path, plugins=plugins, trust=True), new), expected, "saving must change nothing"
        )
    return model


def _check_for_leaks(
    stage: Stage, params: dict[str, Any], X: pd.DataFrame, plugins: list[object], classifies: bool
) -> None:
    """The features that its own training rows get must say nothing of their labels, if those are random."""
    rng = np.random.default_rng(1)
    X = X.assign(easy_to_memorise=pd.Categorical(rng.integers(N_ROWS // 3, size=N_ROWS)))
    coins = rng.integers(2, size=N_ROWS)
    options: dict[str, Any] = {"metric": None, "cv": 2, "seed": 0, "choose_folds": lambda *_: (2, 2)}
    data = prepare(X, coins, classifies=classifies, registry=Registry(plugins), stages=[stage.name], **options).data
    features = np.nan_to_num(StageFit(stage, params, fold=None, seed=0)(data).features)
    reader = ExtraTreesClassifier(30, min_samples_leaf=5, max_features=None, random_state=0)
    auc = cross_val_score(reader, features, coins, scoring="roc_auc", cv=3).mean()
    assert auc < LEAKING_AUC, f"{stage.name} leaks the target: its training features give random labels away"


def _check_cost(component: Component, problem: Problem, params: dict[str, Any]) -> None:
    assert component.cost is None or 0 < component.cost(problem, params) < np.inf, "a cost must be positive seconds"


def _draw(component: Component) -> dict[str, Any]:
    return dict(component.space(new_study(optuna.samplers.RandomSampler(0)).ask()))


def _skill(model: Any, y: np.ndarray) -> float:
    """From 0 for guessing to 1 for perfect, out of fold."""
    if not hasattr(model, "classes_"):
        return r2_score(y, model.oof_prediction_)
    chance = np.unique(y, return_counts=True)[1].max() / len(y)
    return (accuracy_score(y, model.classes_[model.oof_prediction_.argmax(axis=1)]) - chance) / (1 - chance)
