"""Scanning recognises a digit wherever it lies, and shows where it found the evidence."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline

from automl_forest import CascadeClassifier
from automl_forest_plugins.scanning import MultiGrainedScanning

digits = load_digits()
shifts = np.random.default_rng(0).integers(9, size=(len(digits.images), 2))
images = np.array([np.roll(np.pad(image, (0, 8)), shift, (0, 1)) for image, shift in zip(digits.images, shifts)])
X, y = images.reshape(len(images), -1), digits.target

scanning = MultiGrainedScanning(shape=(16, 16), windows=[6], n_estimators=4, random_state=0)
cascade = CascadeClassifier(max_layers=1, random_state=0)
for label, model in {"plain": cascade, "scanned": make_pipeline(scanning, cascade)}.items():
    print(f"{label}: accuracy {model.fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]):.3f}")

# Without pooling, the features are a map for each kind of forest: 11 by 11 positions, by class.
maps = scanning.set_params(pool=1).fit(X[:1200], y[:1200]).transform(X[-8:]).reshape(8, 2, 11, 11, 10)
figure, grid = plt.subplots(2, 8, figsize=(10, 3), subplot_kw={"xticks": [], "yticks": []})
for (above, below), image, votes, digit in zip(grid.T, images[-8:], maps.mean(axis=1), y[-8:]):
    above.imshow(image, cmap="gray_r")
    below.imshow(votes[..., digit], vmin=0, vmax=0.8)
    below.set_xlabel(f"votes for {digit}")
figure.savefig("scanning.png")
print("Wrote scanning.png")
