"""Learning from known positives and unlabelled rows."""

from automl_forest.lazy import exports

__all__ = ["PUClassifier"]
__getattr__ = exports(__name__, estimator=__all__)
