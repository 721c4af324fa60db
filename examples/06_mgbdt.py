"""Layers of boosted trees learn to pull two circles apart, and to encode and rebuild an S-curve."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_circles, make_s_curve
from sklearn.decomposition import PCA

from automl_forest_plugins.mgbdt import MGBDTAutoencoder, MGBDTClassifier

figure = plt.figure(figsize=(11, 7), layout="constrained")


def draw(position, title, points, colours):
    """Layers with more than three columns are shown along their three main axes."""
    points = PCA(3).fit_transform(points) if points.shape[1] > 3 else points
    axis = figure.add_subplot(2, 3, position, title=title, projection="3d" if points.shape[1] == 3 else None)
    axis.scatter(*points.T, c=colours, s=5, cmap="coolwarm")


X, y = make_circles(3000, factor=0.5, noise=0.08, random_state=0)
classifier = MGBDTClassifier(hidden=(5, 3), head="trees", random_state=0).fit(X[:2000], y[:2000])
X, y = X[2000:], y[2000:]
print(f"Accuracy on new points: {classifier.score(X, y):.3f}")
draw(1, "Two circles", X, y)
for number, layer in enumerate(classifier.hidden_layers(X), start=1):
    draw(1 + number, f"Hidden layer {number}", layer, y)

X, along = make_s_curve(3000, random_state=0)
autoencoder = MGBDTAutoencoder(hidden=(5,), head="trees", random_state=0).fit(X[:2000])
X, along = X[2000:], along[2000:]
code = autoencoder.transform(X)
rebuilt = autoencoder.inverse_transform(code)
print(f"Squared error on new points: {((rebuilt - X) ** 2).mean():.4f}")
draw(4, "S-curve", X, along)
draw(5, "Its code", code, along)
draw(6, "Rebuilt", rebuilt, along)

figure.savefig("mgbdt.png")
print("Wrote mgbdt.png")
