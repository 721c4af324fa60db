"""The cascade as a graph. Where the predictor's own code is plain numpy, it is run on tensors as it stands."""

import shlex
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.contract.tensor import Array, NotExportable, mean
from automl_forest.data.target import check_threshold
from automl_forest.ensemble.correction import FLOOR, Correction
from automl_forest.ensemble.predictor import Layer, Model
from automl_forest.model.result import Result
from automl_forest.training.adapters import Constant, PerTarget
from automl_forest.training.fitted import FittedFold, FittedLearner
from automl_forest.training.forms import FURTHEST, DenseEncoder
from automl_forest.training.residuals import LONGEST_STEP, deviation, with_residuals
from automl_forest.training.stages import FittedStage


def convert(result: Result, table: Array, threshold: float | None, registry: Registry) -> dict[str, Array]:
    """The file's outputs."""
    conversion = _Conversion(table, registry)
    prediction = conversion.model(result.model, result.recipe["layers"])
    if conversion.refusals:
        raise _refusal(conversion.refusals)
    if result.target.task == "regression":
        if threshold is not None:
            check_threshold(threshold, result.target)
        return {"value": result.output(prediction)}
    probabilities = result.output(prediction)
    return {"probabilities": probabilities, "label": _decide(result, probabilities, threshold).pick(labels(result))}


def labels(result: Result) -> np.ndarray:
    """The classes in a type that ONNX has."""
    assert result.target.classes is not None
    classes = result.target.classes
    return classes if classes.dtype.kind in "biuf" else np.array([str(each) for each in classes])


@dataclass
class _Conversion:
    """It goes on past a part that cannot be exported, so that one error can name them all."""

    table: Array
    registry: Registry
    refusals: dict[str, str] = field(default_factory=dict)
    """The reasons, by the name of the learner or stage."""
    _features: dict[int, Array | None] = field(default_factory=dict)

    def model(self, model: Model, recipes: list[list[dict[str, Any]]]) -> Array:
        """Every row passes every layer, but one that screening would have stopped keeps its blend."""
        prediction: Any = None
        meta_features = goes_on = residual_task = None
        for depth, layer in enumerate(model.layers):
            outputs = {}
            for at in layer.needed:
                member, recipe = layer.members[at], recipes[depth][at]
                output: Array = mean([self._fold(fold, recipe, meta_features, depth) for fold in member.folds])
                if residual_task in ("binary", "multiclass"):
                    output = _stepped(prediction, output)
                elif residual_task:
                    output = with_residuals(prediction, output, residual_task)
                outputs[at] = member.calibration(output) if member.calibration else output
            blend = _blend(layer, outputs, prediction)
            blend = blend.astype(prediction.dtype) if depth else blend
            prediction = blend if goes_on is None else np.where(goes_on, blend, prediction)
            if encoder := layer.meta_encoder:
                meta_features = encoder([outputs[at] for at in encoder.sources], prediction)
                residual_task = encoder.residual_task
                if encoder.screening_threshold is not None:
                    is_unsure = prediction.max(axis=1, keepdims=True) <= encoder.screening_threshold
                    goes_on = is_unsure if goes_on is None else goes_on & is_unsure
        return prediction

    def _fold(self, fold: FittedFold, recipe: dict[str, Any], meta_features: Array | None, depth: int) -> Array:
        blocks = [self.table] if fold.keeps_input else []
        features = [self._stage(stage) for stage in fold.stages]
        blocks += [each[:, stage.columns(depth)] for stage, each in zip(fold.stages, features) if each is not None]
        if meta_features is not None:
            blocks.append(meta_features)
        if all(each is not None for each in features):
            output = self._learner(fold.learner, recipe, np.concatenate(blocks, axis=1))
            if output is not None:
                return output
        elif not isinstance(fold.learner.estimator, Constant | PerTarget):
            self._converter(recipe["learner"], fold.learner.estimator)
        return self.table[:, [0] * fold.learner.n_outputs]  # Any tensor of that shape will do, to go on with.

    def _stage(self, stage: FittedStage) -> Array | None:
        if stage.form == "frame":
            self.refusals[stage.name] = "it reads a data frame"
            return None
        if id(stage) not in self._features:
            features = self._plugin(stage.name, stage.transformer, _dense(stage.encoder, self.table))
            if features is not None:
                features = features.astype(np.float32)
                features = np.where(np.abs(features) < np.inf, features, np.nan)
            self._features[id(stage)] = features
        return self._features[id(stage)]

    def _learner(self, learner: FittedLearner, recipe: dict[str, Any], X: Array) -> Array | None:
        estimator = learner.estimator
        if isinstance(estimator, Constant):  # The condition only lends it the number of rows.
            parts: list[Any] = [np.where(np.isnan(self.table[:, :1]), estimator.value, estimator.value)]
        else:
            X = _dense(learner.encoder, X)
            estimators = estimator.regressors if isinstance(estimator, PerTarget) else [estimator]
            parts = [self._plugin(recipe["learner"], each, X) for each in estimators]
        if any(part is None for part in parts):
            return None
        output = np.column_stack(parts)
        if learner.classes is not None:
            is_own = learner.classes[:, None] == np.arange(learner.n_outputs)
            return (output if len(is_own) == learner.n_outputs else output @ is_own).astype(np.float32)
        if learner.target_transformer is None:
            return output.astype(np.float64)
        name = next(name for name in recipe["stages"] if self._is_target_stage(name))
        return self._plugin(name, learner.target_transformer, output.astype(np.float64))

    def _is_target_stage(self, name: str) -> bool:
        return name not in self.registry.names("stage") or self.registry.stage(name).form == "target"

    def _plugin(self, name: str, estimator: Any, X: Array) -> Array | None:
        try:
            return converter(estimator, X) if (converter := self._converter(name, estimator)) else None
        except NotExportable as error:
            self.refusals[name] = str(error)
            return None

    def _converter(self, name: str, estimator: Any) -> Any:
        if (converter := self.registry.onnx_converter(estimator)) is None:
            self.refusals[name] = f"no plugin has a converter for {type(estimator).__name__}"
        return converter


def _refusal(reasons: dict[str, str]) -> AutoForestError:
    parts = ", ".join(f"{name!r} ({reason})" for name, reason in reasons.items())
    options = " ".join(f"--without {shlex.quote(name)}" for name in reasons)
    return AutoForestError(
        f"ONNX cannot hold {parts}. For a model that can be exported, use "
        f"compact(X, without={list(reasons)}) (automl-forest compact MODEL ROWS {options})."
    )


def _dense(encoder: DenseEncoder | None, values: Array) -> Array:
    if encoder is None:
        return values
    scaled = (values[:, encoder.numeric] - encoder.centre) / encoder.scale
    scaled = np.clip(np.where(np.isnan(scaled), 0, scaled), -FURTHEST, FURTHEST)
    parts = [scaled, np.isnan(values[:, encoder.gappy]), values[:, encoder.one_hot_columns] == encoder.one_hot_codes]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _stepped(blend: Array, residuals: Array) -> Array:
    """`with_residuals` for classes."""
    learned = residuals / deviation(blend[:, -residuals.shape[1] :])
    step = np.column_stack([0 * blend[:, : -residuals.shape[1]], learned.astype(blend.dtype)])
    odds = blend * np.exp(np.clip(step, -LONGEST_STEP, LONGEST_STEP))
    return odds / odds.sum(axis=1, keepdims=True)


def _blend(layer: Layer, outputs: dict[int, Array], below: Array | None) -> Array:
    blend: Any = replace(layer, correction=None).blend(outputs, below)
    return _corrected(layer.correction, blend, outputs) if layer.correction else blend


def _corrected(correction: Correction, blend: Array, outputs: dict[int, Array]) -> Array:
    if correction.multiplies:
        return correction(blend, outputs)
    terms = [*(outputs[at].astype(blend.dtype) for at in correction.members), blend]
    *others, own = [np.log(term + FLOOR) for term in terms] if correction.span is None else terms
    shares = correction.coefficients[[*correction.members, -1]].tolist()
    step: Array = sum(share * term for share, term in zip(shares, [*(other - own for other in others), own]))
    if correction.span is None:
        odds = blend * step.softmax()
        return odds / odds.sum(axis=1, keepdims=True)
    low, high = correction.span
    return np.clip(blend + step + correction.offset, np.minimum(low, blend), np.maximum(high, blend))


def _decide(result: Result, probabilities: Array, threshold: float | None) -> Array:
    """The position of each row's class."""
    decision = result.decision
    assert decision is not None
    if threshold is not None:
        return result.at_threshold(probabilities, threshold)
    if decision.cuts is None:
        return (probabilities * decision.class_weights).argmax(axis=1)
    return (probabilities @ np.arange(probabilities.shape[1])[:, None] > decision.cuts).sum(axis=1)
