"""Pseudo-labelling: a classifier trains again with its surest guesses for unlabelled rows."""

from automl_forest.lazy import exports

__all__ = ["PseudoLabelClassifier"]
__getattr__ = exports(__name__, estimator=__all__)
