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

import cascade
import pandas as pd
import tables

METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
PEERS = ["autogluon", "autogluon_medium", "flaml", "df21"]


def ours(task, X, y, seconds, seed, without=None):
    from automl_forest import AutoForestClassifier, AutoForestRegressor

    settings = ablation(without) if without else {}
    estimator = AutoForestRegressor if task == "regression" else AutoForestClassifier
    return estimator(time_limit=seconds, metric=METRICS[task], random_state=seed, n_jobs=2, **settings).fit(X, y)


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


def measure(data, name, system, seconds, seed):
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
        else:
            model = ours(task, X, y, seconds, seed, system.partition("-without-")[2])
        fitted = time.perf_counter()
        output = model.predict(X_test) if task == "regression" else model.predict_proba(X_test)
        result = {"fit_s": fitted - started, "predict_s": time.perf_counter() - fitted}
    classes = None if task == "regression" else list(output.columns) if hasattr(output, "columns") else model.classes_
    if system.startswith("ours"):
        assert not any("stopped early" in note for note in model.notes_), model.notes_
        result["validation"] = 1 - model.oof_score_ if task == "binary" else model.oof_score_
        result["layers"] = len(model.layer_scores_)
        board = model.leaderboard_.assign(stage=lambda board: board["stages"].str.split(", ")).explode("stage")
        result["stages"] = json.dumps(board.groupby("stage")["weight"].sum().round(2).to_dict())
    return {"error": tables.error(task, y_test, output, classes), **result}


def summarise(results, plot):
    runs = pd.read_json(results, lines=True)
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
        for system, points in overall.groupby("system"):
            if "-without-" not in system:
                axes.plot(points["fit_s"], points["ratio"], "o-", label=system.replace("ours", "automl-forest"))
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
    parser.add_argument("--sets", nargs="*", help="the scored ones by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    runs = [(system, int(seconds)) for system, seconds in (run.split(":") for run in options.run)]
    if options.measure:
        return print(json.dumps(measure(options.data, options.sets[0], *runs[0], options.seed)))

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
                )
                result = tables.run_in(pythons.get(system.split("_")[0], sys.executable), __file__, *arguments)
                with options.results.open("a") as file:
                    print(json.dumps(run | result), file=file)
    summarise(options.results, options.plot)


if __name__ == "__main__":
    main()
