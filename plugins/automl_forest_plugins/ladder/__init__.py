"""Ladder networks: a classifier that also learns by denoising unlabelled rows."""

from automl_forest.lazy import exports

__all__ = ["LadderClassifier"]
__getattr__ = exports(__name__, estimator=__all__)
