"""The four scikit-learn estimators."""

from automl_forest.estimators.auto import AutoForestClassifier, AutoForestRegressor
from automl_forest.estimators.cascade import CascadeClassifier, CascadeRegressor

__all__ = ["AutoForestClassifier", "AutoForestRegressor", "CascadeClassifier", "CascadeRegressor"]
