"""eForest: a forest as an autoencoder, and as a source of features."""

from automl_forest.lazy import exports

__getattr__ = exports(__name__, estimator=["EForest"], embedding=["EForestEmbedding"], rules=["Rule"])
