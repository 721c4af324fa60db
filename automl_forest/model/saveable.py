"""Gives an estimator a model file of its own."""

from os import PathLike

from automl_forest.contract.registry import Registry
from automl_forest.contract.storable import Storable


class Saveable(Storable):
    """A `Storable` estimator with a ``save`` method."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one self-contained file, which `automl_forest.load` reads."""
        from automl_forest.model.model_file import save_model

        save_model(path, self, Registry(getattr(self, "plugins", None)))
