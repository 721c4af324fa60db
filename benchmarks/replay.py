"""Plays real searches on the record, with the simulated executor, to judge a portfolio or a policy in seconds.

python benchmarks/replay.py DATA RECORD [--seconds 4 16] [--set NAME=VALUE ...]

It compares the starts that were set by hand with portfolios that were learned on the other tables. With --set, it
compares the default search settings with those. A trial can only choose among its learner's recorded configurations.
"""

import argparse
import ast
import warnings
from collections import defaultdict

import numpy as np
from candidates import PROMISES_BY_HAND, candidates
from portfolio import learn
from record import FOLDS, development_tables
from tables import METRICS, summary

from automl_forest import AutoForestClassifier, AutoForestRegressor, AutoForestWarning, Learner, Start
from automl_forest.runtime.executor import Machine
from automl_forest.runtime.simulated import Simulated
from automl_forest.search.settings import SearchSettings
from automl_forest.training.replay import Replay

TABLE_FOLDS = 4


def play(table, promises, seconds, settings):
    """The test error of a search on two cores. ``promises`` has its starts', by position among the candidates."""
    offered = candidates(table.size)
    recorded = {at: each for at, start in enumerate(offered) if (each := table.load(start))}

    def stand_in(name):
        own = [at for at in recorded if offered[at].learner == name]
        return Learner(
            f"recorded {name}",
            classifier=dict,
            regressor=dict,
            space=lambda trial: {"at": trial.suggest_categorical("at", own)},
            portfolio=lambda _: [Start({"at": at}, promise=promises[at]) for at in own if at in promises],
            cost=lambda _, params: recorded[params.get("at", own[0])].seconds,
        )

    def of(params):
        return recorded[params["at"]]

    replay = Replay(lambda member: of(member.params).seconds, lambda member, _: of(member.params).oof)
    estimator = AutoForestRegressor if table.task == "regression" else AutoForestClassifier
    search = estimator(
        learners=[stand_in(name) for name in dict.fromkeys(offered[at].learner for at in recorded)],
        stages=[],
        time_limit=seconds,
        max_layers=1,
        thinning=0,
        metric=METRICS[table.task],
        cv=FOLDS,
        executor=Simulated(replay, {0: [Machine("played", 2, 2**36, 2)]}),
        search_settings=settings,
        random_state=0,
        verbose=0,
    )
    with warnings.catch_warnings(action="ignore", category=AutoForestWarning):
        search.fit(np.random.default_rng(0).normal(size=(table.n_rows, 1)), table.rows[0]["target"])
    layer, outputs = search.result_.model.layers[0], {}
    for at, (member, fitted) in enumerate(zip(search.recipe_["layers"][0], layer.members)):
        test = of(member["params"]).test
        outputs[at] = fitted.calibration(test) if fitted.calibration else test
    return table.error(layer.blend(outputs, below=None))


def learned_elsewhere(tables, budget):
    """For each table, the promises of a portfolio that was learned without it."""
    promises = {}
    for size in ("small", "large"):
        alike, offered = [table for table in tables if table.size == size], candidates(size)
        described = [(start.learner, list(start.stages), start.params) for start in offered]
        for fold in range(TABLE_FOLDS):
            held_out = alike[fold::TABLE_FOLDS]
            starts = learn([table for table in alike if table not in held_out], budget)
            own = {
                described.index((each["learner"], each["stages"], each["params"])): each["promise"] for each in starts
            }
            promises |= dict.fromkeys(held_out, own)
    return promises


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("record")
    parser.add_argument("--seconds", nargs="*", type=float, default=[4, 16])
    parser.add_argument("--budget", default="short")
    parser.add_argument("--set", nargs="*", default=[], help="a field of SearchSettings, as NAME=VALUE")
    options = parser.parse_args()
    changes = {name: ast.literal_eval(value) for name, value in (each.split("=") for each in options.set)}
    tables, ratios = development_tables(options.data, options.record), defaultdict(list)
    for table, learned in learned_elsewhere(tables, options.budget).items():
        before = learned if changes else dict(enumerate(PROMISES_BY_HAND))
        for seconds in options.seconds:
            error = play(table, learned, seconds, SearchSettings(**changes))
            ratios[seconds].append(error / play(table, before, seconds, SearchSettings()))
    for seconds, each in ratios.items():
        print(f"{seconds:g} s: {summary(each)}")


if __name__ == "__main__":
    main()
