"""Lets model files hold a `PUClassifier`."""

from automl_forest.contract.hooks import hookimpl

HOME = "automl_forest_plugins.pu"


@hookimpl
def stored_types() -> dict[str, str]:
    return {"pu.classifier": f"{HOME}.estimator:PUClassifier", "pu.committee": f"{HOME}.methods:Committee"}
