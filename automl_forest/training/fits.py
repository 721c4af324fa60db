"""The three tasks that fit a member: on a fold, out of bag, or again on all rows."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.contract.specs import resolve
from automl_forest.data.dataset import Dataset
from automl_forest.data.splits import Fold
from automl_forest.training.fitted import FittedLearner
from automl_forest.training.fitter import Blueprint, Fitter
from automl_forest.training.inputs import MemberInput, MetaFeatures, dataset_to_learn, join
from automl_forest.training.stages import FittedStage

FEWEST_WATCHED = 8
MOST_WATCHED = 20_000
SAMPLING_BLOCKS = 1_000


@dataclass(frozen=True)
class FitOutput:
    """A fitted learner, and its predictions for rows that it did not train on."""

    learner: FittedLearner | None
    """None if there were no rows to train on."""
    rows: np.ndarray
    prediction: np.ndarray
    seconds: float = 0.0
    steps: Sequence[int] = ()
    """Where early stopping ended each of its estimators."""
    ignored_weights: bool = False


@dataclass(frozen=True, kw_only=True)
class Fit(ABC):
    """What the three share: gathering the member's input, choosing its rows, and checking its predictions."""

    member: Member
    blueprint: Blueprint
    seed: int
    seconds: float | None
    """What a learner that trains in steps may take."""
    keeps_input: bool
    stage_columns: Sequence[slice]
    stage_categorical: Sequence[np.ndarray | None]
    stages: Sequence[FittedStage]
    """Sent along only if there are unlabelled rows for them to transform."""

    def __call__(
        self, data: Dataset, meta_features: MetaFeatures | None, *stage_features: np.ndarray, n_threads: int = 1
    ) -> FitOutput:
        data = dataset_to_learn(self._own(data, meta_features), meta_features)
        train, held_out = self.rows(data, meta_features)
        if not len(train):
            return FitOutput(None, train, np.empty((0, data.n_outputs)))
        resolve(self.blueprint.builder)  # A library's first import is no part of what the fit costs.
        started = time.perf_counter()
        inputs = self._inputs(data, meta_features, stage_features)
        fitter = Fitter(self.blueprint, data, inputs, train, self.seed, n_threads)
        held_out, prediction = self._fit(fitter, train, held_out)
        if not np.isfinite(prediction).all():
            raise AutoForestError(f"{self.member} predicted NaN or infinity.")
        seconds = time.perf_counter() - started
        return FitOutput(fitter.fitted, held_out, prediction, seconds, fitter.steps, fitter.ignores_weights)

    def rows(self, data: Dataset, meta_features: MetaFeatures | None) -> Fold:
        """Those to train on, and those to predict."""
        train, held_out = self._split(data)
        if meta_features:
            train, held_out = train[meta_features.active[train]], held_out[meta_features.active[held_out]]
        train, max_rows = data.trainable(train), self.member.max_rows
        if max_rows is not None and len(train) > max_rows:
            # Out of bag, the rows left out of the sample are scored too, so a group must be all in or all out.
            block = data.plan.parts(SAMPLING_BLOCKS, train, salt=self.seed)
            rank = np.random.default_rng(self.seed).permutation(block.max() + 1)
            train = train[rank[block] <= block.max() * max_rows / len(train)]
        return Fold(train, held_out)

    def _own(self, data: Dataset, meta_features: MetaFeatures | None) -> Dataset:
        """The dataset as this fit may see it."""
        return data

    @abstractmethod
    def _split(self, data: Dataset) -> Fold: ...

    @abstractmethod
    def _fit(self, fitter: Fitter, train: np.ndarray, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return the rows that could be predicted with their predictions."""

    def _inputs(
        self, data: Dataset, meta_features: MetaFeatures | None, stage_features: Sequence[np.ndarray]
    ) -> MemberInput:
        blocks = [data.table.values] if self.keeps_input else []
        flags = [data.table.categorical] if self.keeps_input else []
        for features, columns, own in zip(stage_features, self.stage_columns, self.stage_categorical):
            blocks.append(features[:, columns])
            flags.append((np.zeros(features.shape[1], bool) if own is None else own)[columns])
        if meta_features:
            blocks.append(meta_features.values)
            flags.append(np.zeros(meta_features.values.shape[1], bool))
        categorical = np.concatenate(flags)
        # Unlabelled rows have no out-of-fold predictions, so only the first layer can use them.
        if meta_features or not (unlabeled := data.unlabeled):
            return MemberInput(blocks, categorical)

        def unlabeled_input() -> np.ndarray:
            own = [unlabeled.values] if self.keeps_input else []
            return join(own + [stage.transform(unlabeled)[:, stage.columns(0)] for stage in self.stages])

        return MemberInput(blocks, categorical, unlabeled_input)


@dataclass(frozen=True, kw_only=True)
class FoldFit(Fit):
    """Trains on one fold of the split plan, stopping early on the rows that it holds out."""

    fold: int

    def _own(self, data: Dataset, meta_features: MetaFeatures | None) -> Dataset:
        return data.in_fold(self.fold)

    def _split(self, data: Dataset) -> Fold:
        return data.plan.folds[self.fold]

    def _fit(self, fitter: Fitter, train: np.ndarray, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_watched = np.arange(len(held_out)) % (len(held_out) // MOST_WATCHED + 1) == 0
        watched = None
        if fitter.trains_in_steps and len(held_out) >= FEWEST_WATCHED:
            watched = fitter.fit_watching(held_out[is_watched], self.seconds)
        else:
            fitter.fit()
        if watched is None:
            return held_out, fitter.predict(held_out)
        return held_out, _interleave(is_watched, watched, fitter.predict(held_out[~is_watched]))


@dataclass(frozen=True, kw_only=True)
class OutOfBagFit(Fit):
    """Trains a bagged learner once on all rows, and predicts each from the bags that left it out."""

    def _own(self, data: Dataset, meta_features: MetaFeatures | None) -> Dataset:
        """In an upper layer equal rows share their bags, since each one's meta-features hold the others' labels."""
        if meta_features is None or data.plan.groups is not None or data.equal_rows is None:
            return data
        return replace(data, plan=replace(data.plan, groups=data.equal_rows))

    def _split(self, data: Dataset) -> Fold:
        return Fold(np.arange(len(data)), np.arange(len(data)))

    def _fit(self, fitter: Fitter, train: np.ndarray, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if fitter.is_constant:
            fitter.fit()
            return held_out, fitter.predict(held_out)
        out_of_bag = fitter.fit_bagged()
        is_trained_on = np.isin(held_out, train, assume_unique=True)
        prediction = _interleave(is_trained_on, out_of_bag, fitter.predict(held_out[~is_trained_on]))
        in_every_bag = is_trained_on & np.isnan(prediction).any(axis=1)
        return held_out[~in_every_bag], prediction[~in_every_bag]


@dataclass(frozen=True, kw_only=True)
class Refit(Fit):
    """Trains what the folds validated once more on all rows, and predicts none."""

    steps: Sequence[int]
    """Where the folds stopped, on average. Empty if they did not stop early."""

    def _split(self, data: Dataset) -> Fold:
        return Fold(np.arange(len(data)), np.arange(0))

    def _fit(self, fitter: Fitter, train: np.ndarray, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if fitter.trains_in_steps and self.steps and all(self.steps):
            fitter.fit_for(self.steps, self.seconds)
        else:
            fitter.fit()
        return held_out, fitter.predict(held_out)


def _interleave(mask: np.ndarray, where_true: np.ndarray, where_false: np.ndarray) -> np.ndarray:
    rows = np.empty((len(mask), where_true.shape[1]), where_true.dtype)
    rows[mask], rows[~mask] = where_true, where_false
    return rows
