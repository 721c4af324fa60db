"""All that a fit leaves behind: the predictor, and the record of how it was found."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import write_recipe
from automl_forest.contract.storable import Storable
from automl_forest.data.preparation import Prepared
from automl_forest.data.raw import as_raw
from automl_forest.data.schema import Schema
from automl_forest.data.scoring import Decision, covered
from automl_forest.data.table import Table
from automl_forest.data.target import Target, check_threshold
from automl_forest.ensemble.log import Log
from automl_forest.ensemble.predictor import Model
from automl_forest.ensemble.stack import Stack
from automl_forest.model.background import typical_values
from automl_forest.model.diagnostics import summarise
from automl_forest.model.intervals import Errors, interval, learn_errors

STORED_EARLIER = "This model was stored by an earlier version, which kept nothing for"


@dataclass
class Result(Storable):
    """A fitted model, as it is saved."""

    schema: Schema
    target: Target
    model: Model
    decision: Decision | None
    metric: str
    greater_is_better: bool
    recipe: dict[str, Any]
    keys: list[list[str]]
    """The leaderboard's name for each member of each layer."""
    leaderboard: list[dict[str, Any]]
    history: list[dict[str, float]]
    layer_scores: list[float]
    oof: np.ndarray
    diagnostics: dict[str, Any]
    importance: dict[str, float] | None
    notes: list[str]
    plugins: dict[str, str]
    """Who provides each learner and stage that the model uses."""
    background: np.ndarray | None = None
    """The features of made-up typical rows. Like `errors`, it is None in a model that an earlier version stored."""
    errors: list[Errors] | None = None
    """For each regression target, what its intervals need."""

    @classmethod
    def of(
        cls, stack: Stack, prepared: Prepared, log: Log, importance: dict[str, float] | None, threshold: float | None
    ) -> "Result":
        data, scorer = prepared.data, prepared.scorer
        decision = scorer.decision(data, stack.oof, covered(stack.oof)) if data.is_classification else None
        layers = [[candidate.member for candidate in level.candidates] for level in stack.levels]
        used = [("learner", member.learner) for layer in layers for member in layer]
        used += [("stage", name) for layer in layers for member in layer for name in member.stages]
        model, keys = stack.model(), [[candidate.key for candidate in level.candidates] for level in stack.levels]
        return cls(
            prepared.schema if _frame_stages(model) else replace(prepared.schema, frame_reader=None),
            scorer.target,
            model,
            decision,
            scorer.metric.name,
            scorer.metric.greater_is_better,
            write_recipe(layers, any(level.correction for level in stack.levels), stack.is_residual),
            keys,
            with_weights(log.rows, model, keys),
            log.history,
            [level.score for level in stack.levels],
            stack.oof,
            summarise(data, stack.oof, scorer, decision, threshold),
            importance,
            log.notes,
            {name: log.registry.owners[kind, name] for kind, name in used},
            typical_values(data, stack.oof, prepared.schema),
            None if data.is_classification else learn_errors(data, stack.oof),
        )

    @property
    def frame_stages(self) -> list[str]:
        """The model's stages that read named columns, of which made-up rows have none."""
        return _frame_stages(self.model)

    def split_importances(self) -> np.ndarray | None:
        """The first layer's own ``feature_importances_``, by column."""
        by_feature = self.model.layers[0].importances()
        return None if by_feature is None else np.array([by_feature[features].sum() for features in self.schema.spans])

    def table(self, X: Any) -> Table:
        return self.schema.encode(as_raw(X))

    def output(self, prediction: np.ndarray) -> np.ndarray:
        """The engine's vectors as probabilities that sum to one in float64, or as values on the user's scale."""
        if self.target.task == "regression":
            return self.target.values(prediction)
        return prediction / prediction.sum(axis=1, keepdims=True, dtype=np.float64)

    def intervals(self, table: Table, prediction: np.ndarray, coverage: float) -> np.ndarray:
        """Around the engine's vectors, on the user's scale: by row, target if there are several, and end."""
        if self.errors is None:
            raise AutoForestError(f"{STORED_EARLIER} intervals; fit it again, as with its recipe.")
        ends = np.stack(
            [interval(own, table.values, each, coverage) for own, each in zip(self.errors, prediction.T)], 1
        )
        return np.stack([self.output(ends[..., 0]), self.output(ends[..., 1])], axis=-1)

    def labels(self, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """By the decision of the fit or, given a threshold, the positive class where its probability reaches it."""
        classes = self.target.classes
        assert classes is not None and self.decision is not None
        if threshold is None:
            return classes[self.decision(probabilities)]
        return classes[self.at_threshold(probabilities, threshold)]

    def at_threshold(self, probabilities: np.ndarray, threshold: float) -> np.ndarray:
        """The position of each row's class."""
        check_threshold(threshold, self.target)
        positive = self.target.positive
        return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def _frame_stages(model: Model) -> list[str]:
    return sorted({stage.name for fold in model.folds for stage in fold.stages if stage.form == "frame"})


def with_weights(rows: list[dict[str, Any]], model: Model, keys: list[list[str]]) -> list[dict[str, Any]]:
    """The leaderboard for this model. Of the rows of a member that was tried again, only the good one counts."""
    in_model = dict(zip(chain(*keys), zip(model.shares(), model.corrections())))
    weighted = []
    for row in rows:
        weight, correction = in_model[row["key"]] if row["key"] in in_model and row["status"] == "ok" else (0.0, 0.0)
        weighted.append(row | {"weight": weight, "correction": correction})
    return weighted
