"""What a fit leaves: a learner with its encoders, and that learner behind its stages."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest.data.table import Table
from automl_forest.training.adapters import probabilities
from automl_forest.training.forms import DenseEncoder
from automl_forest.training.inputs import join
from automl_forest.training.stages import FittedStage


@dataclass
class FittedLearner(Storable):
    """An estimator, with what turns the engine's columns into its input, and its output into the engine's."""

    estimator: Any
    encoder: DenseEncoder | None
    classes: np.ndarray | None
    """The classes that its training rows had."""
    n_outputs: int
    target_transformer: Any = None

    def predict(self, values: np.ndarray) -> np.ndarray:
        X = self.encode(values)
        return self.decode(self.estimator.predict(X) if self.classes is None else probabilities(self.estimator, X))

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.encoder.transform(values) if self.encoder else values

    def decode(self, output: np.ndarray) -> np.ndarray:
        """From the estimator's own terms to one column per class or target."""
        output = np.asarray(output).reshape(len(output), -1)
        if self.classes is None:
            output = output.astype(np.float64)
            return self.target_transformer.inverse_transform(output) if self.target_transformer else output
        vectors = np.zeros((len(output), self.n_outputs), np.float32)
        vectors[:, self.classes] = np.maximum(output, 0)  # Under a user's own objective they may be any numbers.
        return vectors


@dataclass
class FittedFold(Storable):
    """One fit of a member: its stages, and the learner that reads them."""

    stages: list[FittedStage]
    learner: FittedLearner

    @property
    def keeps_input(self) -> bool:
        return not any(stage.replaces_input for stage in self.stages)

    def predict(
        self, table: Table, features: dict[int, np.ndarray], meta_features: np.ndarray | None, depth: int
    ) -> np.ndarray:
        """``features`` holds the output of each stage on this table, for the members that share it."""
        blocks = [table.values] if self.keeps_input else []
        for stage in self.stages:
            if id(stage) not in features:
                features[id(stage)] = stage.transform(table)
            blocks.append(features[id(stage)][:, stage.columns(depth)])
        if meta_features is not None:
            blocks.append(meta_features)
        return self.learner.predict(join(blocks))
