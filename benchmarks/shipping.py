"""What a model costs to ship: prediction time, file size, compacting, and the start of the command.

python benchmarks/shipping.py DATA MODELS --seconds 30 --released ITS/bin/python [--sets adult letter]

Each version fits a search on each set, unless the folder MODELS holds it. Each measurement is one fresh process.
"same file" is this version predicting with the released version's model.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tables

FIGURES = ["batch_s", "row_ms", "command_s", "megabytes", "error"]


def fit(data, name, path, seconds):
    task, X, y, _, _ = tables.load(data, name)
    tables.search(task, time_limit=float(seconds), random_state=0).fit(X, y).save(path)


def compact(data, name, path, out):
    """On the first half of the test rows. Errors are taken on the second."""
    from automl_forest import load

    X = tables.load(data, name)[3]
    load(path).compact(X[: len(X) // 2], 0.01).save(out)


def measure(data, name, path):
    from automl_forest import load

    task, _, _, X, y = tables.load(data, name)
    model, half = load(path), len(X) // 2
    predict = model.predict if task == "regression" else model.predict_proba
    output = predict(X)
    rows = [X[at : at + 1] for at in range(100)]
    with tempfile.TemporaryDirectory() as folder:
        X[:100].to_csv(f"{folder}/rows.csv", index=False)
        command = [sys.executable, "-m", "automl_forest", "predict", str(Path(path).resolve()), "rows.csv"]
        command_s = min(timed(subprocess.run, command, cwd=folder, check=True, capture_output=True) for _ in range(2))
    return {
        "batch_s": min(timed(predict, X) for _ in range(3)),
        "row_ms": 1000 * float(np.median([timed(predict, row) for row in rows])),
        "command_s": command_s,
        "megabytes": Path(path).stat().st_size / 1e6,
        "error": tables.error(task, y[half:], output[half:], getattr(model, "classes_", None)),
    }


def timed(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def runs(arguments, name):
    def step(python, function, *others):
        return tables.run_in(python, __file__, "--step", function.__name__, arguments.data, name, *others)

    def path(version):
        return arguments.models / f"{name}-{arguments.seconds:g}s-{version}.model"

    for version, python in {"released": arguments.released, "ours": sys.executable}.items():
        if python and not path(version).exists():
            step(python, fit, path(version), arguments.seconds)
    step(sys.executable, compact, path("ours"), path("compact"))
    if arguments.released:
        yield "released", step(arguments.released, measure, path("released"))
        yield "same file", step(sys.executable, measure, path("released"))
    for version in ("ours", "compact"):
        yield version, step(sys.executable, measure, path(version))


def summarise(rows):
    logs = np.log(pd.DataFrame(rows).set_index(["version", "set"])[FIGURES])
    print("\nGeometric means\n" + np.exp(logs.groupby("version", sort=False).mean()).to_string(float_format="%.4g"))
    for old, new in [("released", "same file"), ("released", "ours"), ("ours", "compact")]:
        if old in logs.index:
            gains = logs.loc[old] - logs.loc[new]
            ratios = ", ".join(f"{each} {np.exp(gains[each].mean()):.2f}x" for each in FIGURES[:-1])
            print(f"{old} to {new}: {ratios}, error {-gains['error'].mean():+.2%} ± {gains['error'].sem():.2%}")


def main():
    if sys.argv[1:2] == ["--step"]:
        step = {each.__name__: each for each in (fit, compact, measure)}[sys.argv[2]]
        return print(json.dumps(step(*sys.argv[3:])))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("models", type=Path)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--released", help="the Python of another version, to compare with")
    parser.add_argument("--sets", nargs="+")
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in arguments.sets or [name for name, each in tables.index(arguments.data).items() if each.get("scored")]:
        for version, figures in runs(arguments, name):
            rows.append({"set": name, "version": version, **figures})
            print(json.dumps(rows[-1]), flush=True)
    return summarise(rows)


if __name__ == "__main__":
    main()
