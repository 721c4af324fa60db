"""Find a rare class with class costs and average precision, on a Dask cluster. The data is generated."""

import numpy as np
from distributed import Client
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

from automl_forest import AutoForestClassifier

X, y = make_classification(3000, n_informative=6, weights=[0.97], flip_y=0, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
cost = np.where(y_train == 1, 10, 1)  # A missed fraud costs as much as ten false alarms.

# For a real cluster, give Client the address of its scheduler.
with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
    model = AutoForestClassifier(
        n_trials=4, learners=["lightgbm", "extra_trees"], metric="average_precision", executor=client, random_state=0
    ).fit(X_train, y_train, sample_weight=cost)

precision = average_precision_score(y_test, model.predict_proba(X_test)[:, 1])
print(f"average precision {precision:.2f}, where guessing gives {y_test.mean():.2f}")
