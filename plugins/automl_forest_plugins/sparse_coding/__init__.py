"""Sparse coding and self-taught learning."""

from automl_forest.lazy import exports

__getattr__ = exports(__name__, estimator=["SparseCoding"])
