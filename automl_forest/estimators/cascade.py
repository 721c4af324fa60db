"""Cascades whose composition the user chooses."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member, read_recipe
from automl_forest.contract.registry import Registry
from automl_forest.ensemble.growth import Grower
from automl_forest.ensemble.log import Log
from automl_forest.estimators import labels
from automl_forest.estimators.base import Classifier, Estimator, FitArguments, Regressor
from automl_forest.estimators.components import register, register_from_recipe
from automl_forest.estimators.labels import by_label, is_multi_label
from automl_forest.model.diagnostics import importance_by_column
from automl_forest.runtime.choice import open_scheduler
from automl_forest.runtime.resources import cores
from automl_forest.training import fits
from automl_forest.training.monotone import learners_that_keep_monotone, refuse_upper_layers
from automl_forest.training.trainer import Trainer

FOLDS = 5
MAX_LAYERS = 20


@dataclass(kw_only=True, repr=False, eq=False)
class Cascade(TransformerMixin, Estimator):
    """Grows the cascade that its parameters describe. As a transformer, it gives its top layer's outputs."""

    recipe: Mapping[str, Any] | None = None
    max_layers: int | None = None
    min_gain: float = 0.1
    final_learner: Any = None
    screening: bool = False

    @by_label(labels.side_by_side)
    def transform(self, X: Any) -> np.ndarray:
        """The vectors of the top layer's members, side by side, for another model to build on."""
        return self._result.model.vectors(self._result.table(X), cores(self.n_jobs)).astype(float)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """Fit, and return the top layer's out-of-fold vectors, which are safe to train another model on."""
        self.fit(X, y, **fit_params)
        models = self.estimators_ if is_multi_label(self) else [self]
        return np.hstack([model.oof_vectors_ for model in models], dtype=float)

    @property
    def layer_importances_(self) -> list[np.ndarray | None]:
        """Per layer, the members' mean ``feature_importances_``: the table's features, then the added ones."""
        return [layer.importances() for layer in self._result.model.layers]

    @by_label(labels.feature_names)
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of `transform`: each member's key, with the class or the target's position."""
        target = self._result.target
        outputs = range(target.n_outputs) if target.classes is None else target.classes
        return np.array([f"{key}_{output}" for key in self._result.keys[-1] for output in outputs], object)

    def _setting(self, name: str) -> Any:
        own = super()._setting(name)
        return self.recipe.get(name) if own is None and self.recipe else own

    def _fit(self, arguments: FitArguments, registry: Registry, started: float) -> None:
        learners = register(registry.default_layer() if self.learners is None else self.learners, registry, "learner")
        stages = register([] if self.stages is None else self.stages, registry, "stage")
        last = register([] if self.final_learner is None else self.final_learner, registry, "learner")
        if not learners:
            raise AutoForestError("A cascade needs at least one learner.")
        written: list[list[Member]] = []
        if self.recipe is not None:
            written = read_recipe(self.recipe)
            register_from_recipe(self.recipe, registry)
        used_stages = [*stages, *(name for layer in written for member in layer for name in member.stages)]
        with open_scheduler(self.executor or "threads", self.n_jobs, self.memory_limit, [fits.__name__]) as scheduler:
            prepared = self._prepare(arguments, registry, self._seed(), used_stages, lambda *_: (FOLDS, FOLDS))
            data = prepared.data
            all_stages = registry.automatic_stages(data.problem) + stages
            if data.monotone is not None and self.learners is None:
                learners = learners_that_keep_monotone(registry, data.problem)

            def members(names: list[str]) -> list[Member]:
                return [Member(name, stages={stage: {} for stage in all_stages}) for name in names]

            # A recipe is fitted as it is written, unless more layers are asked for.
            max_layers = self.max_layers or len(written) or MAX_LAYERS
            layers = [_told_apart(layer) for layer in written[:max_layers] or [members(learners)]]
            if data.monotone is not None:
                refuse_upper_layers(max(len(layers), self.max_layers or 1) + len(last))
                max_layers = 1
            with self._logging(prepared, Log(registry, lambda: time.monotonic() - started)) as log:
                grower = Grower(
                    Trainer(data, registry, scheduler, self.refits),
                    prepared.scorer,
                    log,
                    screening=self.screening and data.is_classification,
                    min_gain=self.min_gain,
                    corrects=bool(self.recipe and self.recipe.get("correction")),
                    n_threads=cores(self.n_jobs),
                    is_residual=bool(self.recipe and self.recipe.get("residual")),
                )
                stack = grower.grow(layers, max_layers, members(last))
                self._keep(stack, prepared, log)
                # The background's texts are empty, so what a text or a raw cell is worth can only be measured now.
                has_unmeasured_text = data.table.sparse is not None and self.result_.split_importances() is None
                if has_unmeasured_text or self.result_.frame_stages:
                    self.result_.importance = importance_by_column(stack, prepared, math.inf)
                self.oof_vectors_ = stack.vectors()


class CascadeClassifier(Classifier, Cascade):
    """A deep forest for classification, or a cascade of any other learners.

    Each layer gets the input and the out-of-fold class vectors of the layer below. Layers are added
    while they improve the metric on unseen rows, and the members are blended and calibrated.

    With several labels in ``y``, ``estimators_`` holds a cascade for each of ``label_names_``.

    Parameters
    ----------
    learners : names or scikit-learn estimators for one layer; by default two random and two extra-trees forests.
    stages : names or transformers that make features for every member.
    recipe : the ``recipe_`` of an earlier fit, in place of learners and stages.
    max_layers : 20 by default, or the recipe's own depth.
    min_gain : the share by which an upper layer must cut the loss for another to be tried; 0 always tries.
    final_learner : one more layer of just this learner, such as ``"lightgbm"``.
    screening : whether confident rows skip the upper layers.
    columns : how to read some columns, as in ``{"zip": "category"}``; also number, date, duration, text, ignore.
    features : a function or a transformer of the raw, named columns. What it returns is the table.
    monotone : the columns with which the prediction may only rise or only fall, as in ``{"age": 1, "price": -1}``.
    pos_label : of two classes, the positive one; by default true, yes or 1, and otherwise the rarer.
    threshold : the probability from which `predict` gives the positive class. It can be set with no new fit.
    metric : a name, a `Metric`, a scorer or ``f(y_true, y_pred)``; ``"log_loss"`` by default.
    cv : a number of folds, ``"time"`` for rows in time order, a splitter, or index pairs.
    refits : fit each member on all rows with this many seeds, in place of its fold models.
    plugins : plugins beside the installed ones.
    executor : ``"threads"`` (the default), ``"processes"`` or a Dask client.
    n_jobs, random_state, verbose : as usual; all permitted cores are used by default.
    memory_limit : gigabytes for worker processes; by default what the machine allows.
    """


class CascadeRegressor(Regressor, Cascade):
    """A deep forest for one or several numeric targets. See `CascadeClassifier`; the default metric is RMSE."""


def _told_apart(layer: list[Member]) -> list[Member]:
    """Members that are written alike get different seeds."""
    members: list[Member] = []
    for member in layer:
        while any(other.key_at(0) == member.key_at(0) for other in members):
            member = replace(member, seed=member.seed + 1)
        members.append(member)
    return members
