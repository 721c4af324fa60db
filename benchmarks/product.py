"""Times the whole product on generated tables of many shapes. Each line is measured in a fresh process.

python benchmarks/product.py [learners stages cascade search options uses commands] [--inputs NAME ...] [--seconds S]

An input is a number of rows, ROWSxCOLUMNS, or one of wide, classes, categories, sparse and text.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tables
from scipy import sparse

SHAPES = ["wide", "classes", "categories", "sparse", "text"]
INPUTS = {
    "learners": ["200", "20000"],
    "stages": ["200", "20000"],
    "cascade": ["200", "20000", "200000", "2000000", *SHAPES],
    "search": ["200", "20000", "200000", "2000000", *SHAPES],
    "options": ["200", "20000", "200000"],
    "uses": ["200", "20000", "2000000"],
    "commands": ["200", "200000", "2000000"],
}
N_TEST = 2_000


def generate(name):
    """Training and test rows whose class is a noisy, nonlinear function of a few columns."""
    rng = np.random.default_rng(0)
    size = {"wide": "2000x5000", "classes": "15000", "categories": "200000", "sparse": "20000", "text": "5000"}
    n_rows, n_columns = [*map(int, size.get(name, name).split("x")), 20][:2]
    n = n_rows + N_TEST
    X = rng.standard_normal((n, n_columns), np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + rng.normal(0, 0.5, n)
    if name == "categories":
        codes = rng.integers(100_000, size=n)
        X, signal = (
            pd.DataFrame(X).assign(code=[f"c{each}" for each in codes]).rename(columns=str),
            signal + codes % 3 - 1,
        )
    elif name == "sparse":
        rows, columns = np.arange(n).repeat(60), (100_000 * rng.random(60 * n) ** 4).astype(int)
        X = sparse.csr_matrix((np.ones(60 * n, np.float32), (rows, columns)))
        signal = X @ rng.normal(size=X.shape[1])
        signal -= np.median(signal)
    elif name == "text":
        words = (20_000 * rng.random((n, 400)) ** 3).astype(int)
        X = pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words]})
        signal = (rng.normal(size=20_000) * (np.arange(20_000) < 300))[words].sum(axis=1)
        signal -= np.median(signal)
    y = (signal > 0).astype(int)
    if name == "classes":
        y = rng.integers(300, size=n)
        X[:, :8] += 2 * rng.normal(size=(300, 8))[y]
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def underneath():
    """The obvious peer of each learner, or the library under it."""
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm
    from xgboost import XGBClassifier

    return {
        "random_forest": ensemble.RandomForestClassifier(),
        "extra_trees": ensemble.ExtraTreesClassifier(),
        "completely_random": ensemble.ExtraTreesClassifier(max_features=1),
        "lightgbm": LGBMClassifier(n_estimators=200, learning_rate=0.06, n_jobs=1, verbose=-1),
        "xgboost": XGBClassifier(n_estimators=200, learning_rate=0.06, n_jobs=1),
        "catboost": CatBoostClassifier(200, thread_count=1, verbose=0, allow_writing_files=False),
        "mlp": neural_network.MLPClassifier((128, 128, 128), early_stopping=True),
        "linear": linear_model.LogisticRegression(),
        "svm": svm.SVC(),
        "knn": neighbors.KNeighborsClassifier(),
        "naive_bayes": naive_bayes.GaussianNB(),
    }


def components(kind, name, _):
    """Each learner, or each stage under a linear learner, through the engine on one split and one thread."""
    from threadpoolctl import threadpool_limits

    from automl_forest import CascadeClassifier
    from automl_forest.contract.registry import Registry

    X, y, X_test, y_test = generate(name)
    peers, results = underneath(), {}

    def cascade(each, n_rows):
        split = [np.split(np.arange(n_rows), [n_rows * 4 // 5])]
        chosen = {"learners": each} if kind == "learner" else {"learners": "linear", "stages": each}
        if each in ("lightgbm", "xgboost", "catboost"):  # As many rounds as the library alone gets.
            chosen = {"recipe": {"layers": [[{"learner": each, "params": {"n_estimators": 200}}]]}}
        return CascadeClassifier(**chosen, cv=split, max_layers=1, n_jobs=1, random_state=0)

    def run(model, n_rows):
        fit = seconds(lambda: model.fit(X[:n_rows], y[:n_rows]))
        started = time.perf_counter()
        return {"accuracy": model.score(X_test, y_test), "predict": time.perf_counter() - started, "fit": fit}

    for each in Registry().names(kind):
        if each not in ("scanning", "text", "log_target"):  # These need images, text or a numeric target.
            run(cascade(each, 60), 60)  # Loads its library.
            results[each] = run(cascade(each, len(y)), len(y))
            with threadpool_limits(1):
                peer = run(peers[each], len(y) * 4 // 5) if each in peers else {}
            results[each] |= {f"peer's {part}": value for part, value in peer.items()}
    return results


def estimator(part, name, limit):
    from automl_forest import AutoForestClassifier, CascadeClassifier, load

    X, y, X_test, y_test = generate(name)
    CascadeClassifier().fit(np.eye(12), np.arange(12) % 2)  # Loads the compiled kernels.
    model = CascadeClassifier(random_state=0) if part == "cascade" else AutoForestClassifier(time_limit=limit)
    result = {"fit": seconds(lambda: model.fit(X, y)), "GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}
    row = X_test[:1]
    result |= {"accuracy": model.score(X_test, y_test), "predict": seconds(lambda: model.predict_proba(X_test))}
    result["one row, ms"] = 1000 * np.median([seconds(lambda: model.predict_proba(row)) for _ in range(21)])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        result |= {"save": seconds(partial(model.save, path)), "file, MB": path.stat().st_size / 1e6}
        result["report"] = seconds(model.report)
        model = None
        return {"": result | {"load": seconds(lambda: load(path))}}


def options(name, _):
    """One layer of LightGBM and the linear model, plain and under each option."""
    from automl_forest import CascadeClassifier, CascadeRegressor

    X, y, _, _ = generate(name)
    X, counts = pd.DataFrame(X).add_prefix("x"), np.random.default_rng(0).poisson(1 + y)
    shared = {"learners": ["lightgbm", "linear"], "max_layers": 1, "random_state": 0}
    classifier, regressor = partial(CascadeClassifier, **shared), partial(CascadeRegressor, **shared)
    cases = {
        "classes": (classifier(), X, y),
        "features": (classifier(features=lambda frame: frame.assign(product=frame["x4"] * frame["x5"])), X, y),
        "monotone": (classifier(monotone={"x3": 1}), X, y),
        "two labels": (classifier(), X, np.column_stack([y, counts > 1])),
        "values": (regressor(), X, counts),
        "poisson": (regressor(metric="poisson"), X, counts),
        "trend": (regressor(learners=["trend", "linear"], cv="time"), X.assign(day=np.arange(len(y)) // 10), counts),
    }
    classifier().fit(X[:100], y[:100])  # Loads the libraries.
    return {"": {label: seconds(partial(model.fit, rows, target)) for label, (model, rows, target) in cases.items()}}


def uses(name, limit):
    """What can be done with a search's model, on as many rows as it was trained on."""
    from automl_forest import AutoForestRegressor

    X, y, X_test, _ = generate(name)
    model = AutoForestRegressor(time_limit=limit).fit(X, y + X[:, 4])
    with tempfile.TemporaryDirectory() as folder:
        actions = {
            "predict": partial(model.predict, X),
            "interval": partial(model.predict_interval, X),
            "explain 100 rows": partial(model.explain, X_test[:100]),
            "compact": partial(model.compact, X),
            "export": partial(model.export, Path(folder) / "model.onnx", X),
        }
        return {"": {label: seconds(action) for label, action in actions.items()}}


def commands(name, limit):
    X, y, X_test, _ = generate(name)
    lines = {
        "--help": "--help",
        "fit": f"fit train.csv --target target --time-limit {limit} --out model",
        "predict": "predict model test.csv",
        "explain 100 rows": "predict model few.csv --explain 3",
        "report": "report model",
        "compact": "compact model test.csv",
        "export": "export model",
        "compete": f"compete . --time-limit {limit}",
    }
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(target=y).to_csv(f"{folder}/train.csv", index_label="id")
        pd.DataFrame(X_test).add_prefix("x").to_csv(f"{folder}/test.csv", index_label="id")
        pd.DataFrame(X_test[:100]).add_prefix("x").to_csv(f"{folder}/few.csv", index_label="id")
        run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        command = [sys.executable, "-m", "automl_forest"]
        return {"": {label: seconds(partial(run, command + line.split())) for label, line in lines.items()}}


PARTS = {
    "learners": partial(components, "learner"),
    "stages": partial(components, "stage"),
    "cascade": partial(estimator, "cascade"),
    "search": partial(estimator, "search"),
    "options": options,
    "uses": uses,
    "commands": commands,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--inputs", nargs="+")
    parser.add_argument("--seconds", type=float, default=30, help="the limit of each search")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for part in options.parts:
        for name in options.inputs or INPUTS[part]:
            if options.measure:
                print(json.dumps(PARTS[part](name, options.seconds)))
                continue
            arguments = part, "--inputs", name, "--seconds", options.seconds, "--measure"
            for label, figures in tables.run_in(sys.executable, __file__, *arguments).items():
                shown = ", ".join(f"{measure} {value:.3g}" for measure, value in figures.items())
                print(f"{part} {name} {label}".strip(), shown, sep=": ", flush=True)
