"""Sparse coding against SPAMS and scikit-learn, and self-taught learning.

python benchmarks/sparse_coding.py speed --spams PYTHON   (a Python that has spams-bin)
python benchmarks/sparse_coding.py self-taught DATA       (DATA/arrays holds mnist and notmnist_10k)
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import zoom
from sklearn.datasets import load_sample_images
from sklearn.decomposition import PCA, sparse_encode
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from automl_forest_plugins.sparse_coding import SparseCoding

ALPHA, N_ATOMS = 1.2 / 14, 256
SPAMS = f"""
import time, numpy as np, spams
train, test, atoms = (np.load(name + ".npy").T for name in ("train", "test", "atoms"))
results = {{}}
for dtype in ("float64", "float32"):
    X, T, D = (np.asfortranarray(array, dtype) for array in (train, test, atoms))
    times = []
    for _ in range(3):
        start = time.perf_counter()
        codes = spams.lasso(T, D=D, lambda1={ALPHA}, numThreads=1)
        times.append(time.perf_counter() - start)
    start = time.perf_counter()
    learned = spams.trainDL(
        X, K={N_ATOMS}, lambda1={ALPHA}, iter=100, batchsize=512, numThreads=1, verbose=False
    )
    results[dtype + "_times"] = min(times), time.perf_counter() - start
    results[dtype + "_codes"], results[dtype + "_atoms"] = codes.toarray().T, learned.T
np.savez("results.npz", **results)
"""


def timed(function, *arguments, **settings):
    start = time.perf_counter()
    return function(*arguments, **settings), time.perf_counter() - start


def natural_patches():
    photos = [photo.mean(axis=2) for photo in load_sample_images().images]
    patches = np.vstack([extract_patches_2d(p, (14, 14), max_patches=15_000, random_state=1) for p in photos])
    patches = np.random.default_rng(1).permutation(patches.reshape(len(patches), -1))
    patches -= patches.mean(axis=1, keepdims=True)
    return np.split(patches / np.linalg.norm(patches, axis=1, keepdims=True).clip(1e-9), [20_000])


def speed(spams_python):
    train, test = natural_patches()

    def objective(codes, atoms):
        rows = test[: len(codes)]
        return (((rows - codes @ atoms) ** 2).sum() / 2 + ALPHA * np.abs(codes).sum()) / len(codes)

    model = SparseCoding(N_ATOMS, alpha=ALPHA, standardize=False, max_iter=1, n_jobs=1, random_state=0)
    model.fit(train[:10])  # compiles
    print("Learning on one thread: seconds, objective on unseen patches")
    for max_iter in (40, 50):
        seconds = timed(model.set_params(max_iter=max_iter).fit, train)[1]
        print(f"  SparseCoding, {max_iter} turns {seconds:6.2f} {model.objective(test):.5f}")
    atoms = model.atoms_
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {"train": train, "test": test, "atoms": atoms}.items():
            np.save(Path(folder, name), array)
        subprocess.run([Path(spams_python).absolute(), "-c", SPAMS], cwd=folder, check=True)
        spams = dict(np.load(Path(folder, "results.npz")))
    for dtype in ("float64", "float32"):
        learned = spams[f"{dtype}_atoms"].astype(float)
        judge = SparseCoding.from_state(model.export_state() | {"atoms_": learned})
        print(f"  SPAMS, {dtype} {spams[f'{dtype}_times'][1]:6.2f} {judge.objective(test):.5f}")

    print("Encoding on one thread: microseconds a patch, objective on the first 1,000")
    runs = {"SparseCoding": min((timed(model.encode, test) for _ in range(3)), key=lambda run: run[1])}
    for dtype in ("float64", "float32"):
        runs[f"SPAMS, {dtype}"] = spams[f"{dtype}_codes"], spams[f"{dtype}_times"][0]
    for solver in ("lasso_cd", "lasso_lars"):
        runs[solver] = timed(sparse_encode, test[:1000], atoms, algorithm=solver, alpha=ALPHA)
    for name, (codes, seconds) in runs.items():
        print(f"  {name:15} {seconds / len(codes) * 1e6:7.1f} {objective(codes[:1000], atoms):.8f}")


def self_taught(data, framed):
    digits = np.load(data / "arrays/mnist.npz")["X"][:20_000].reshape(-1, 784) / 255
    letters = np.load(data / "arrays/notmnist_10k.npz")
    X, y = letters["X"] / 255, letters["y"]
    if framed:  # as MNIST frames its digits: 20 pixels across, in a blank margin
        X = np.pad(zoom(X, (1, 20 / 28, 20 / 28), order=1), ((0, 0), (4, 4), (4, 4)))
    X = X.reshape(-1, 784)
    coder = SparseCoding(256, alpha=1.0, standardize=False, max_iter=20, random_state=0).fit(digits)
    features = {
        "raw": X,
        "PCA": PCA(100, svd_solver="covariance_eigh").fit(digits).transform(X),
        "sparse": coder.transform(X),
    }
    features["raw + sparse"] = np.hstack([X, features["sparse"]])
    print("Accuracy in %, mean and deviation of 5 draws; each SVM's C is cross-validated on its labels")
    for name, table in features.items():
        gram = table.astype(np.float32) @ table.T.astype(np.float32)
        norms = gram.diagonal()
        spread = table.var(axis=0).sum()
        kernels = {"linear": gram / spread, "RBF": np.exp((2 * gram - norms - norms[:, None]) / spread)}
        for kind, kernel in kernels.items():
            line = f"{name:13} {kind:7}"
            for n_labels in (100, 500, 1000):
                scores = []
                for seed in range(5):
                    known, unseen = train_test_split(
                        np.arange(len(y)), train_size=n_labels, test_size=3000, stratify=y, random_state=seed
                    )
                    svm = GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 4, 16]}, cv=3)
                    svm.fit(kernel[np.ix_(known, known)], y[known])
                    scores.append(100 * svm.score(kernel[np.ix_(unseen, known)], y[unseen]))
                line += f"  {n_labels} labels: {np.mean(scores):.1f} ± {np.std(scores):.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("speed").add_argument("--spams", required=True)
    letters = parts.add_parser("self-taught")
    letters.add_argument("data", type=Path)
    letters.add_argument("--framed", action="store_true", help="shrink the letters to the size of the digits")
    options = parser.parse_args()
    if options.part == "speed":
        with threadpool_limits(1):
            speed(options.spams)
    else:
        self_taught(options.data, options.framed)
