"""The user's starts, other plugins' starts, and the learned portfolio."""

import json
from importlib.resources import files
from types import SimpleNamespace

import pytest
from support import search, table

from automl_forest import (
    AutoForestError,
    AutoForestRegressor,
    AutoForestWarning,
    Learner,
    Problem,
    Start,
    hookimpl,
    load,
)
from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.search.costs import claim_of_learner
from automl_forest.search.settings import SearchSettings
from automl_forest.search.sizing import sized_to_time
from automl_forest.training.resizing import resized

X, value, label = table(300)
REGISTRY = Registry()


def rows_in_order(model):
    return [trial.user_attrs["row"] for trial in model.study_.trials]


def test_the_users_starts_run_first_as_written_whatever_the_budget_and_the_other_learners():
    starts = [
        {"learner": "lightgbm", "params": {"num_leaves": 2, "n_estimators": 1}, "stages": ["arithmetic"]},
        {"learner": "knn", "params": {"n_neighbors": 200}},
        *({"learner": "linear", "params": {"alpha": 1e9}, "seed": seed} for seed in range(6)),
    ]
    rows = rows_in_order(search(learners="linear", n_trials=1, starts=starts).fit(X, label))
    assert [(row["learner"], row["params"]) for row in rows[:-1]] == [
        (each["learner"], each["params"]) for each in starts
    ]
    assert rows[0]["stages"] == {"arithmetic": {}} and {row["status"] for row in rows[:-1]} == {"ok"}


def test_the_members_of_a_recipe_are_starts():
    members = search().fit(X, label).recipe_["layers"][0]
    again = search(n_trials=1, starts=json.loads(json.dumps(members))).fit(X, label)
    assert [row["params"] for row in rows_in_order(again)[: len(members)]] == [each["params"] for each in members]


@pytest.mark.parametrize(
    ("starts", "cause"),
    [
        ([{"learner": "lgbm"}], "No plugin has a learner named 'lgbm'"),
        ([{"learner": "knn", "stages": ["sums"]}], "No plugin has a stage named 'sums'"),
        ([{"learner": "knn", "parameters": {}}], "A start has 'parameters', but can have only"),
        ({"learner": "knn"}, "starts must be a list.*not a dict"),
        (["knn"], "must be a member such as.*not 'knn'"),
        ([{"learner": "knn", "stages": "sums"}], "No plugin has a stage named 'sums'"),
        ([Start({"alpha": 1})], "must be a member such as"),
        ([{"learner": "naive_bayes"}], "cannot do a regression task"),
    ],
)
def test_a_bad_start_is_refused_with_its_cause(starts, cause):
    with pytest.raises(AutoForestError, match=cause):
        search(AutoForestRegressor, starts=starts).fit(X, value)


def test_a_start_cannot_transform_classes():
    with pytest.raises(AutoForestError, match="'log_target', which needs numbers"):
        search(starts=[{"learner": "linear", "stages": ["log_target"]}]).fit(X, label)


def test_starts_on_the_command_line(command, tmp_path, in_threads):
    X.assign(label=label).to_csv("train.csv", index=False)
    fit = ["fit", "train.csv", "--target=label", "--n-trials=1", "--learners=linear", "--starts=starts.json"]
    (tmp_path / "starts.json").write_text('[{"learner": "knn", "params": {"n_neighbors": 7}}]')
    command(*fit)
    assert {"n_neighbors": 7} in load("automl-forest.model").leaderboard_["params"].tolist()
    (tmp_path / "starts.json").write_text("[{'learner': 'knn'}]")
    with pytest.raises(SystemExit, match=r"starts\.json is not JSON.*line 1"):
        command(*fit)


def test_a_start_that_fails_is_told():
    with pytest.warns(AutoForestWarning, match="Your start knn is not in the model.*n_neighbours"):
        search(starts=[{"learner": "knn", "params": {"n_neighbours": 3}}]).fit(X, label)


@pytest.mark.parametrize("params", [{"num_leaves": "eight"}, {"num_leaves": [8, 16]}, {"learning_rate": 0}])
def test_a_start_with_values_that_no_cost_can_be_told_from_loses_only_itself(params):
    with pytest.warns(AutoForestWarning, match="Your start lightgbm is not in the model"):
        model = search(starts=[Start(params, learner="lightgbm")]).fit(X, label)
    assert model.score(X, label) > 0.8


@pytest.mark.parametrize(("learner", "objective"), [("xgboost", "binary:logitraw"), ("lightgbm", "regression")])
def test_an_objective_that_gives_no_probabilities_still_makes_a_sound_model(learner, objective):
    start = {"learner": learner, "params": {"objective": objective}}
    model = search(learners=learner, n_trials=1, cv=3, starts=[start]).fit(X, label)
    assert all(output.min() >= 0 for output in model.predict_members(X).values()) and model.score(X, label) > 0.85


def test_mistakes_in_the_starts_hook_are_named():
    def fit(answer):
        return search(plugins=[SimpleNamespace(starts=hookimpl(lambda problem: answer))]).fit(X, label)

    with pytest.warns(AutoForestWarning, match="starts for 'lightgmb', but no plugin"):
        fit(Start(learner="lightgmb"))
    for answer in ([Start()], [{"learner": "knn"}]):
        with pytest.raises(AutoForestError, match="starts hook must give"):
            fit(answer)


def test_a_plugin_offers_starts_for_a_learner_that_is_not_its_own():
    class Advice:
        @hookimpl
        def starts(self, problem):
            yield Start({"n_neighbors": problem.n_rows // 10}, promise=1e3, learner="knn")
            yield Start(promise=1e3, learner="svm")

    first = rows_in_order(search(cv=3, plugins=[Advice]).fit(X, label))[0]
    assert (first["learner"], first["params"]) == ("knn", {"n_neighbors": 20})


def test_the_learned_portfolio_names_only_what_is_there_and_no_learner_names_a_stage():
    portfolio = json.loads(files("automl_forest_plugins.portfolio").joinpath("portfolio.json").read_bytes())
    starts = [start for starts in portfolio.values() for start in starts]
    assert {start["learner"] for start in starts} <= set(REGISTRY.names("learner"))
    assert {name for start in starts for name in start["stages"]} <= set(REGISTRY.names("stage"))
    problem = Problem("binary", 1000, 10)
    assert not any(
        start.stages for name in REGISTRY.names("learner") for start in REGISTRY.learner(name).portfolio(problem)
    )


@pytest.mark.parametrize("name", [name for name in REGISTRY.names("learner") if REGISTRY.learner(name).resize])
@pytest.mark.parametrize("factor", [0.5, 2])
def test_resizing_changes_the_cost_by_about_the_factor(name, factor):
    problem, member = Problem("regression", 20_000, 30), Member(name)
    before, after = (
        claim_of_learner(each, REGISTRY, problem, SearchSettings())
        for each in (member, resized(member, REGISTRY, problem, factor))
    )
    assert after / before == pytest.approx(factor, rel=0.25)


@pytest.mark.parametrize(("seconds", "steps"), [(None, 100), (0.25, 25), (4, 100), (12, 150), (1000, 200)])
def test_a_start_is_shortened_to_the_time_or_lengthened_where_there_is_plenty(seconds, steps):
    stepper = Learner(
        "stepper",
        cost=lambda _, params: params["steps"] / 100,
        resize=lambda _, params, factor: {"steps": round(params["steps"] * factor)},
    )
    problem = Problem("binary", 1000, 10, seconds=seconds)
    sized = sized_to_time(Member("stepper", {"steps": 100}), Registry([stepper]), problem, SearchSettings())
    assert sized.params == {"steps": steps}
