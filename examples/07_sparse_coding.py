"""Sparse coding finds edges in photographs, and lets a linear learner bend."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_images, make_moons
from sklearn.decomposition import PCA
from sklearn.feature_extraction.image import extract_patches_2d

from automl_forest import CascadeClassifier
from automl_forest_plugins.sparse_coding import SparseCoding

photos = [photo.mean(axis=2) for photo in load_sample_images().images]
patches = np.vstack([extract_patches_2d(p, (12, 12), max_patches=15_000, random_state=0) for p in photos])
patches = patches.reshape(len(patches), -1)

# Without whitening, the atoms would be spent on the broad shading that holds most of the variance.
whitener = PCA(64, whiten=True, random_state=0)
white = whitener.fit_transform(patches - patches.mean(axis=1, keepdims=True))
white /= np.linalg.norm(white, axis=1, keepdims=True) + 1  # so that faint edges count too
coder = SparseCoding(64, alpha=2.0, lift=0, max_iter=100, random_state=0).fit(white)

figure, grid = plt.subplots(8, 8, figsize=(6, 6), subplot_kw={"xticks": [], "yticks": []})
for axis, atom in zip(grid.flat, whitener.inverse_transform(coder.components_)):
    axis.imshow(atom.reshape(12, 12), cmap="gray")
figure.savefig("sparse_coding.png")
print("Wrote sparse_coding.png")

# Self-taught learning: the atoms also learn from rows that have no label.
X, y = make_moons(3000, noise=0.15, random_state=0)
for stages in ([], ["sparse_coding"]):
    model = CascadeClassifier(learners=["linear"], stages=stages, random_state=0)
    model.fit(X[:200], y[:200], X_unlabeled=X[200:2000])
    print(f"Linear learner with stages {stages}: accuracy {model.score(X[2000:], y[2000:]):.3f}")
