"""How long Shapley values take on one core, and how far they are from the exact ones.

python benchmarks/explanations.py
"""

import time

import numpy as np
from sklearn.datasets import make_classification

from automl_forest import AutoForestClassifier

ROWS = 10


def searched(n_columns):
    X, y = make_classification(2_000, n_columns, n_informative=n_columns // 2, random_state=0)
    return X, AutoForestClassifier(n_trials=12, cv=8, executor="threads", n_jobs=1, random_state=0).fit(X, y)


def main():
    X, model = searched(20)
    model.explain(X[:1])
    started = time.process_time()
    model.explain(X[:ROWS])
    seconds = (time.process_time() - started) / ROWS
    print(f"20 columns, {len(model.recipe_['layers'][0])} members of 8 folds: {seconds:.3f} s a row")

    X, model = searched(10)
    background = X[-24:]
    # Against a single row, ten columns are solved exactly, and the values are linear in the background.
    exact = np.mean([model.explain(X[:ROWS], row[None]) for row in background], axis=0)
    sampled = model.explain(X[:ROWS], background).to_numpy()
    print(
        f"10 columns: the mean error is {np.abs(sampled - exact).mean() / np.abs(exact).mean():.1%} of the mean value"
    )


if __name__ == "__main__":
    main()
