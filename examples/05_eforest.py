"""A forest as an autoencoder: rebuild unseen digits from fewer and fewer trees, and read a rule."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits, load_iris

from automl_forest_plugins.eforest import EForest

digits = load_digits().data
forest = EForest(n_estimators=200, random_state=0).fit(digits[10:])
codes = forest.transform(digits[:10])

lines = {"original": digits[:10]}
for n_trees in (200, 20, 2):
    lines[f"{n_trees} trees"] = forest.inverse_transform(codes, trees=range(n_trees))

figure, grid = plt.subplots(len(lines), 10, figsize=(9, 4), subplot_kw={"xticks": [], "yticks": []})
for axes, (label, images) in zip(grid, lines.items()):
    axes[0].set_ylabel(label)
    for axis, image in zip(axes, images):
        axis.imshow(image.reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
figure.savefig("eforest.png")
print("Wrote eforest.png")

flowers = load_iris(as_frame=True).data
forest = EForest(n_estimators=5, max_depth=3, random_state=0).fit(flowers)
print("The first iris lies in:", *forest.rules(forest.transform(flowers[:1])))
