"""Multi-grained scanning under a cascade, against the plain cascade.

python benchmarks/scanning.py DATA mnist|orl|small   (DATA/arrays/NAME.npz)
"""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline

from automl_forest import CascadeClassifier
from automl_forest_plugins.baselines.svm import SVMClassifier
from automl_forest_plugins.scanning import MultiGrainedScanning

cascade = partial(CascadeClassifier, min_gain=0, random_state=0)
scanning = partial(MultiGrainedScanning, random_state=0)


def load(data, name):
    """The flat rows, their labels, the shape of one, and which rows the official split trains on."""
    arrays = np.load(data / f"arrays/{name}.npz")
    X, y = arrays["X"], arrays["y"]
    return X.reshape(len(X), -1), y, X.shape[1:], np.arange(len(y)) < arrays.get("n_train", 0)


def accuracy(model, X, y, train):
    return 100 * model.fit(X[train], y[train]).score(X[~train], y[~train])


def mnist(data):
    X, y, shape, train = load(data, "mnist")
    start = time.perf_counter()
    scanner = scanning(shape)
    features = np.vstack([scanner.fit_transform(X[train], y[train]), scanner.transform(X[~train])])
    scanned = time.perf_counter() - start
    print(f"scanning: {features.shape[1]} features in {scanned:.0f} s", flush=True)
    for learners in (["linear", SVMClassifier(C=10)], None):
        start = time.perf_counter()
        score = accuracy(cascade(learners=learners), features, y, train)
        seconds = scanned + time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{learners or 'forests'}: {score:.2f}% in {seconds:.0f} s in all, peak {peak:.1f} GB", flush=True)


def orl(data):
    X, y, shape, _ = load(data, "orl_faces")
    order = np.random.default_rng(0).permuted(np.tile(np.arange(10), (40, 1)), axis=1).ravel()
    for n_known in (5, 7, 9):
        forests = make_pipeline(scanning(shape, cv=n_known), cascade())
        scores = [accuracy(model, X, y, order < n_known) for model in (cascade(), forests)]
        print(f"{n_known} images a person: plain {scores[0]:.2f}%, scanned {scores[1]:.2f}%", flush=True)


def small(data):
    for name in ("ucr_osuleaf", "cifar10_3k"):
        X, y, shape, train = load(data, name)
        for label, model in {"plain": cascade(), "scanned": make_pipeline(scanning(shape), cascade())}.items():
            start = time.perf_counter()
            score = accuracy(model, X, y, train)
            print(f"{name} {label}: {score:.1f}% in {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    parts = {"mnist": mnist, "orl": orl, "small": small}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    parts[options.part](options.data)
