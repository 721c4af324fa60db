"""The default cascade beside DF21's, each on two threads in a fresh process, on the same arrays.

python benchmarks/cascade.py DATA --df21 PYTHON_WITH_DEEP_FOREST
"""

import argparse
import json
import pickle
import sys
import time

import numpy as np
import pandas as pd
import tables

SETS = ["adult", "letter", "magic", "pendigits", "fars", "mnist", "california_housing", "diamonds", "wine_quality"]


def as_arrays(train, test):
    """DF21 takes only numbers, so both get categories as integer codes and gaps as -1."""
    both = pd.concat([train, test])
    columns = [
        each if pd.api.types.is_numeric_dtype(each) else pd.factorize(each, sort=True)[0] for _, each in both.items()
    ]
    return np.split(np.nan_to_num(np.column_stack(columns).astype(float), nan=-1), [len(train)])


def measure(system, data, name):
    task, train, y, test, y_test = tables.load(data, name)
    X, X_test = as_arrays(train, test)
    if system == "df21":
        from deepforest import CascadeForestClassifier as Classifier
        from deepforest import CascadeForestRegressor as Regressor
    else:
        from automl_forest import CascadeClassifier as Classifier
        from automl_forest import CascadeRegressor as Regressor
    classes, codes = np.unique(y, return_inverse=True)
    estimator, y = (Regressor, y.to_numpy(float)) if task == "regression" else (Classifier, codes)
    predict = "predict" if task == "regression" else "predict_proba"
    # Both warm up, so that imports and loading compiled code are not counted.
    warm = estimator(n_jobs=2, verbose=0)
    warm.fit(X[:60], np.linspace(0, 1, 60) if task == "regression" else np.arange(60) % 2)
    getattr(warm, predict)(X[:60])

    started = time.perf_counter()
    model = estimator(n_jobs=2, random_state=0, verbose=0)
    model.fit(X, y)
    fitted = time.perf_counter()
    output = getattr(model, predict)(X_test)
    return {
        "fit": fitted - started,
        "predict": time.perf_counter() - fitted,
        "megabytes": len(pickle.dumps(model, 4)) / 1e6,
        "layers": model.n_layers_ if system == "df21" else len(model.layer_scores_),
        "error": tables.error(task, y_test, output, classes),
        "accuracy": None if task == "regression" else float(np.mean(classes[output.argmax(axis=1)] == y_test)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--df21")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return print(json.dumps(measure(options.measure, options.data, options.sets[0])))

    parts, pairs = ["fit", "predict", "megabytes", "layers", "error", "accuracy"], []
    print("| Set (DF21 / ours) |", " | ".join(parts), "|")
    for name in options.sets:
        arguments = options.data, "--sets", name, "--measure"
        pairs.append(
            [
                tables.run_in(python, __file__, *arguments, system)
                for system, python in (("df21", options.df21), ("ours", sys.executable))
            ]
        )
        cells = [" / ".join(f"{each[part]:.4g}" for each in pairs[-1] if each[part]) for part in parts]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    groups = dict.fromkeys(("fit", "predict", "megabytes"), pairs)
    classified = [pair for pair in pairs if pair[0]["accuracy"]]
    groups |= {
        "accuracy": classified,
        "error (AUC or log loss)": classified,
        "error (RMSE)": [pair for pair in pairs if pair not in classified],
    }
    for label, group in groups.items():
        part = label.split()[0]
        print(f"{label}, DF21 over ours: {tables.geometric_mean(peer[part] / ours[part] for peer, ours in group):.4f}")


if __name__ == "__main__":
    main()
