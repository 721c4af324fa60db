"""Random forests, extra trees and completely-random forests on one fast, binned tree kernel."""

from automl_forest.lazy import exports

__getattr__ = exports(
    __name__,
    estimators=[
        "CompletelyRandomForestClassifier",
        "CompletelyRandomForestRegressor",
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
        "UnsupervisedForest",
    ],
    structure=["Structure"],
)
