"""A quick neural network for tables, in numpy."""

from automl_forest.lazy import exports

__all__ = ["MLPClassifier", "MLPRegressor"]
__getattr__ = exports(__name__, estimators=__all__)
