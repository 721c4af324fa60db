"""Search for a model of scikit-learn's breast cancer data, then save it and load it again."""

import tempfile
from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from automl_forest import AutoForestClassifier, load

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = AutoForestClassifier(time_limit=15, metric="roc_auc", random_state=0).fit(X_train, y_train)
print(model.leaderboard_[["learner", "stages", "score", "weight"]].head(8))

with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder) / "cancer.model")
    probabilities = load(Path(folder) / "cancer.model").predict_proba(X_test)
print(f"AUC: {model.oof_score_:.4f} out of fold, {roc_auc_score(y_test, probabilities[:, 1]):.4f} on test rows")
