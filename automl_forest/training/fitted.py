"""What a fit leaves: a learner with its encoders, and that learner behind its stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest.data.table import Table
from automl_forest.training.adapters import probabilities
from automl_forest.training.forms import DenseEncoder
from automl_forest.training.stages import FittedStage


@dataclass
class FittedLearner(Storable):
    estimator: Any
    encoder: DenseEncoder | None
    classes: np.ndarray | None
    """The classes that its training rows had."""
    n_outputs: int
    target_transformer: Any = None

    def predict(self, values: np.ndarray) -> np.ndarray:
        X = self.input(values)
        return self.finish(self.estimator.predict(X) if self.classes is None else probabilities(self.estimator, X))

    def input(self, values: np.ndarray) -> np.ndarray:
        return self.encoder.transform(values) if self.encoder else values

    def finish(self, output: np.ndarray) -> np.ndarray:
        """From the estimator's own terms to one column per class or target."""
        output = np.asarray(output).reshape(len(output), -1)
        if self.classes is None:
            output = output.astype(np.float64)
            return self.target_transformer.inverse_transform(output) if self.target_transformer else output
        vectors = np.zeros((len(output), self.n_outputs), np.float32)
        vectors[:, self.classes] = output
        return vectors


@dataclass
class FittedFold(Storable):
    stages: list[FittedStage]
    learner: FittedLearner

    @property
    def keeps_input(self) -> bool:
        return not any(stage.replaces_input for stage in self.stages)

    def predict(
        self, table: Table, features: dict[int, np.ndarray], vectors: np.ndarray | None, depth: int
    ) -> np.ndarray:
        parts = [table.values] if self.keeps_input else []
        for stage in self.stages:
            if id(stage) not in features:
                features[id(stage)] = stage.transform(table)
            parts.append(features[id(stage)][:, stage.columns(depth)])
        return self.learner.predict(join(parts if vectors is None else [*parts, vectors]))


def join(parts: Sequence[np.ndarray]) -> np.ndarray:
    """A learner's input: the table, then the stages' features, then the vectors from below."""
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts, axis=1)
