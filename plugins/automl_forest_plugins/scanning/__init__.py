"""Multi-grained scanning of sequences and images."""

from automl_forest.lazy import exports

__getattr__ = exports(__name__, estimator=["MultiGrainedScanning"])
