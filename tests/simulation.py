"""Searches on made-up machines, with made-up learners whose costs and predictions are given."""

import numpy as np

from automl_forest import AutoForestRegressor, Learner, Start
from automl_forest.contract.recipe import digest
from automl_forest.runtime.executor import Machine
from automl_forest.runtime.simulated import Simulated
from automl_forest.training.replay import Replay

GB = 2**30


def machine(cores, gigabytes=256, name="big"):
    return Machine(name, cores, gigabytes * GB, cores)


def cluster(n_workers, first=0):
    return [machine(4, 8, f"worker-{at}") for at in range(first, first + n_workers)]


def learner(name, seconds):
    """It is never fitted. Its ``noise`` says how well it predicts."""
    return Learner(
        name,
        regressor=lambda noise=1.0: None,
        space=lambda trial: {"noise": trial.suggest_float("noise", 0.3, 3)},
        portfolio=lambda problem: [Start({"noise": 1.0}), Start({"noise": 1.5})],
        cost=lambda problem, params: seconds,
    )


def predictions(member, data):
    shared = np.sin(1000 * data.y)
    own = np.random.default_rng(int(digest([member.learner, member.params]), 16)).normal(size=data.y.shape)
    return data.y + shared + member.params.get("noise", 1.0) * own


def simulate(machines, seconds, n_rows=400, n_columns=3, play=lambda replay: replay, can_kill=True, **settings):
    """Returns the fitted search and its executor. ``seconds`` is what a fit of each learner takes, by name."""
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns)).astype(np.float32)
    replay = Replay(lambda member: seconds[member.learner], predictions)
    executor = Simulated(play(replay), machines if isinstance(machines, dict) else {0: machines}, can_kill)
    learners = [learner(name, each) for name, each in seconds.items()]
    settings = {"learners": learners, "stages": [], "executor": executor, "random_state": 0, "verbose": 0} | settings
    return AutoForestRegressor(**settings).fit(X, X[:, :3].sum(axis=1)), executor


def most_at_once(intervals):
    moments = sorted([(each.started, 1) for each in intervals] + [(each.ended, -1) for each in intervals])
    return np.cumsum([change for _, change in moments]).max()
