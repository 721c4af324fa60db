"""Multi-layered gradient boosted trees, trained by target propagation."""

from automl_forest.lazy import exports

__all__ = ["MGBDTAutoencoder", "MGBDTClassifier", "MGBDTFeatures", "MGBDTRegressor"]
__getattr__ = exports(
    __name__, estimators=["MGBDTAutoencoder", "MGBDTClassifier", "MGBDTRegressor"], features=["MGBDTFeatures"]
)
