"""The search beside AutoGluon and FLAML: test error over the best peer's, per set.

python benchmarks/search.py DATA results.jsonl --run autogluon:120 autogluon_medium:120 flaml:60 df21:0 ours:30 \
    --python autogluon=AG/bin/python flaml=FLAML/bin/python df21=DF21/bin/python

Each run is one fresh process. Results are appended to the file, and runs that it holds are not repeated.
Another version of automl-forest runs as "released", with --python released=ITS/bin/python.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import cascade
import numpy as np
import pandas as pd
import tables
from tables import METRICS

PEERS = ["autogluon", "autogluon_medium", "flaml", "df21"]


def ours(task, X, y, seconds, seed, without=None):
    settings = ablation(without) if without else {}
    return tables.search(task, time_limit=seconds, random_state=seed, **settings).fit(X, y)


def ablation(without):
    from automl_forest.contract.registry import Registry
    from automl_forest.search.settings import SearchSettings

    return {
        "stages": {"stages": []},
        "layers": {"max_layers": 1},
        "mlp": {"learners": [name for name in Registry().names("learner") if name not in ("mlp", "ladder")]},
        "optuna": {"search_settings": SearchSettings(most_draws=0)},
        "correction": {"search_settings": SearchSettings(corrects=False)},
    }[without]


def autogluon(task, X, y, seconds, folder, presets):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor("target", task, METRICS[task], path=folder, verbosity=0)
    return predictor.fit(X.assign(target=y), time_limit=seconds, presets=presets, num_cpus=2)


def flaml(task, X, y, seconds, seed):
    from flaml import AutoML

    model, kind = AutoML(), "regression" if task == "regression" else "classification"
    model.fit(X, y, task=kind, metric=METRICS[task], time_budget=seconds, n_jobs=2, seed=seed, verbose=0)
    return model


def as_deployed(predictor, X):
    """The size and the prediction time of AutoGluon's model, cut down and held in memory as its manual advises."""
    predictor.delete_models(models_to_keep="best", dry_run=False)
    predictor.save_space()
    predictor.persist(max_memory=None)
    started = time.perf_counter()
    predictor.predict(X)
    return {"deployed_predict_s": time.perf_counter() - started, "megabytes": predictor.disk_usage() / 1e6}


class Witness:
    """Keeps what a search forgets, so that it can be set beside its own starts and its own first layer."""

    def __init__(self):
        self.starts = []

    def watching(self):
        from automl_forest.search.loop import Search

        def run(search, run=Search.run):
            search.state.listeners = [*search.state.listeners, self]
            self.judge, self.stack = search.judge, run(search)
            return self.stack

        return patch.object(Search, "run", run)

    def member_settled(self, state, record, candidate):
        if candidate and candidate.depth == 0 and record.parent_key is None:
            self.starts.append(candidate)

    def ensemble_changed(self, state):
        pass

    def errors(self, model, task, X, y):
        """On the test rows, before thinning."""
        from automl_forest.ensemble.stack import Stack

        starts = Stack.blend(self.starts, self.judge.data, self.judge.scorer, corrects=True)
        stacks = {"starts_error": starts, "first_layer_error": self.stack.levels[0], "all_layers_error": self.stack}
        result, classes = model.result_, getattr(model, "classes_", None)
        return {
            name: tables.error(task, y, result.output(stack.model().predict(result.table(X), 2)), classes)
            for name, stack in stacks.items()
        }


def about_ours(model, task, y, seconds):
    assert not any("stopped early" in note for note in model.notes_), model.notes_
    first_half = [each["score"] for each in model.result_.history if each["seconds"] <= seconds / 2]
    scores = {"validation": model.oof_score_, "validation_at_half_time": first_half[-1] if first_half else np.nan}
    about = {name: 1 - score if task == "binary" else score for name, score in scores.items()}
    if task != "regression":
        about["validation_accuracy"] = np.mean(model.classes_[model.oof_prediction_.argmax(axis=1)] == y)
    board = model.leaderboard_.assign(stage=lambda board: board["stages"].str.split(", ")).explode("stage")
    stages = json.dumps(board.groupby("stage")["weight"].sum().round(2).to_dict())
    return about | {"layers": len(model.layer_scores_), "stages": stages}


def measure(data, name, system, seconds, seed, models):
    if system == "df21":
        result = cascade.measure(system, data, name)
        return {"error": result["error"], "fit_s": result["fit"], "predict_s": result["predict"]}
    task, X, y, X_test, y_test = tables.load(data, name)
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()  # Importing the system counts.
        if system.startswith("autogluon"):
            model = autogluon(task, X, y, seconds, folder, None if system.endswith("medium") else "best_quality_v150")
        elif system == "flaml":
            as_objects = dict.fromkeys(X.select_dtypes(exclude="number"), object)
            model, X_test = flaml(task, X.astype(as_objects), y, seconds, seed), X_test.astype(as_objects)
        elif system == "released":
            model = ours(task, X, y, seconds, seed)
        else:
            with (witness := Witness()).watching():
                model = ours(task, X, y, seconds, seed, system.partition("-without-")[2])
        fitted = time.perf_counter()
        output = model.predict(X_test) if task == "regression" else model.predict_proba(X_test)
        result = {"fit_s": fitted - started, "predict_s": time.perf_counter() - fitted}
        if system.startswith("autogluon"):
            result |= as_deployed(model, X_test)
    if models and system in ("ours", "released"):
        model.save(models / f"{name}-{seconds}s-{system}.model")
    classes = None if task == "regression" else list(output.columns) if hasattr(output, "columns") else model.classes_
    if system.startswith("ours"):
        result |= about_ours(model, task, y, seconds) | witness.errors(model, task, X_test, y_test)
    return {"error": tables.error(task, y_test, output, classes), **result}


def compare(runs):
    """Each of our runs over the same set's run by another version, or without a part."""
    errors = runs.pivot_table("error", "set", ["system", "limit_s"])
    for system, seconds in errors:
        if (system == "released" or "-without-" in system) and ("ours", seconds) in errors:
            ratios = (errors["ours", seconds] / errors[system, seconds]).dropna()
            print(f"At {seconds} s, over {system}: {tables.summary(ratios)}")
    for seconds, own in runs.query("system == 'ours'").groupby("limit_s"):
        print(f"At {seconds} s, with trials: {tables.summary(own['first_layer_error'] / own['starts_error'])}")
        print(f"At {seconds} s, with layers: {tables.summary(own['all_layers_error'] / own['first_layer_error'])}")


def summarise(runs, plot, plots_each_set):
    runs["ratio"] = runs["error"] / runs["set"].map(runs[runs["system"].isin(PEERS)].groupby("set")["error"].min())
    by_set = runs.groupby(["system", "limit_s", "set"]).mean(numeric_only=True)
    overall = by_set.groupby(["system", "limit_s"])[["ratio", "fit_s"]].agg(tables.geometric_mean)
    print(by_set["ratio"].unstack(["system", "limit_s"]).round(3).to_string(), overall.round(3).to_string(), sep="\n\n")
    if "validation" in runs:
        off = (runs["validation"] / runs["error"] - 1).dropna()
        print(f"\nValidation error against test error: {off.mean():+.1%} on average, {off.abs().mean():.1%} away")
    if plot:
        from matplotlib.figure import Figure

        axes = Figure((6, 3.8), layout="constrained").subplots()
        lines = by_set.loc["ours"].groupby("set") if plots_each_set else overall.groupby("system")
        for label, points in lines:
            if "-without-" not in label:
                axes.plot(points["fit_s"], points["ratio"], "o-", label=label.replace("ours", "automl-forest"))
        axes.axhline(1, linestyle=":", color="grey")
        axes.set(xlabel="seconds taken to fit", ylabel="test error over the best peer's")
        axes.figure.legend(loc="outside upper center", ncols=4, frameon=False, columnspacing=1)
        axes.figure.savefig(plot, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("results", type=Path)
    parser.add_argument(
        "--run", nargs="*", default=[], help="SYSTEM:SECONDS; also ours-without-{optuna,correction,stages,layers,mlp}"
    )
    parser.add_argument("--python", nargs="*", default=[], help="PEER=INTERPRETER")
    parser.add_argument("--sets", nargs="*", help="of tabular/, development/ or large/; the scored ones by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot")
    parser.add_argument("--each-set", action="store_true", help="plot our error on each set, and not the means")
    parser.add_argument("--models", type=Path, help="a folder that keeps our models, for shipping.py")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    runs = [(system, int(seconds)) for system, seconds in (run.split(":") for run in options.run)]
    if options.measure:
        return print(json.dumps(measure(options.data, options.sets[0], *runs[0], options.seed, options.models)))

    pythons = dict(pair.split("=") for pair in options.python)
    options.results.touch()
    done = [json.loads(line) for line in options.results.read_text().splitlines()]
    for name in options.sets or [name for name, about in tables.index(options.data).items() if about["scored"]]:
        for system, seconds in runs:
            run = {"system": system, "limit_s": seconds, "set": name, "seed": options.seed}
            if not any(run.items() <= each.items() for each in done):
                arguments = (
                    options.data,
                    options.results,
                    "--measure",
                    "--sets",
                    name,
                    "--seed",
                    options.seed,
                    "--run",
                    f"{system}:{seconds}",
                    *(["--models", options.models] if options.models else []),
                )
                result = tables.run_in(pythons.get(system.split("_")[0], sys.executable), __file__, *arguments)
                with options.results.open("a") as file:
                    print(json.dumps(run | result), file=file)
    results = pd.read_json(options.results, lines=True)
    compare(results)
    if results["system"].isin(PEERS).any():
        summarise(results, options.plot, options.each_set)


if __name__ == "__main__":
    main()
