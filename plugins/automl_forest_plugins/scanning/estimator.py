"""The multi-grained scanning of gcForest (Zhou and Feng, 2017)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval

from automl_forest.contract.specs import Task
from automl_forest.contract.storable import Storable
from automl_forest_plugins.forests.base import parameters
from automl_forest_plugins.forests.binning import Binner
from automl_forest_plugins.forests.splitting import Targets
from automl_forest_plugins.inputs import Folds, check_rows, check_table, check_target, deal_folds
from automl_forest_plugins.threads import blocks, map_on_threads

from .geometry import Size, plan_grains, split_shape
from .grain import Grain
from .patch_forest import PatchForest

COMPLETELY_RANDOM = (False, True)
"""The forests of each grain."""
MAX_SAMPLE_BYTES = 400_000_000
"""Large windows get fewer patches than ``max_patches``."""
BLOCK_ROWS = 500
COUNT = Interval(Integral, 1, None, closed="left")


@parameters
class MultiGrainedScanning(Storable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Slides windows over sequences or images, and describes each row by what forests make of its patches.

    Every patch inherits its row's label. For each window and fold, a random and a completely-random
    forest learn from a sample of patches. `fit_transform` describes each row by the forests that saw
    none of its patches, and `transform` by the mean of all folds.

    Parameters
    ----------
    shape : ``(length,)``, ``(height, width)`` or ``(height, width, channels)``. Channels come last, and
        their number follows from the width of the table. By default, the shape of one row of ``X``.
    windows : Sizes, each a number or one per axis. By default 1/16, 1/8 and 1/4 of the length or area.
    stride : The step between positions. By default about 1/200 of a sequence or 1/14 of an image's side.
    pool : How many neighbouring positions are averaged, along each axis. By default, enough to leave
        at most 4 cells along each.
    n_estimators : The trees in each forest.
    min_samples_leaf : The fewest patches in a leaf.
    max_patches : The most patches that a forest learns from.
    cv : The number of folds, unless ``folds`` are passed.
    in_turn : Whether the layers of a cascade get one grain each, in turn, and not all of them.
    n_jobs : Threads, -1 for all cores. The result does not depend on it.
    random_state : The seed for the folds, samples and trees.
    """

    shape: Sequence[int] | None = None
    _: KW_ONLY
    windows: Sequence[Size] | None = None
    stride: Size | None = None
    pool: Size | None = None
    n_estimators: int = 16
    min_samples_leaf: int = 10
    max_patches: int = 500_000
    cv: int = 3
    in_turn: bool = False
    n_jobs: int | None = -1
    random_state: int | np.random.RandomState | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "shape": ["array-like", None],
        "windows": ["array-like", None],
        "n_estimators": [COUNT],
        "min_samples_leaf": [COUNT],
        "max_patches": [COUNT],
        "cv": [Interval(Integral, 2, None, closed="left")],
        "in_turn": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def fit(self, X: ArrayLike, y: ArrayLike, task: Task | None = None, folds: Folds | None = None) -> Self:
        """Grow the forests. ``task`` says what ``y`` is; ``folds`` pair training and held-out rows."""
        self._learn(X, y, task, folds)
        return self

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike, task: Task | None = None, folds: Folds | None = None
    ) -> np.ndarray:
        """`fit`, and features free of each row's own label. Rows that no fold holds out get NaN."""
        images, held_out = self._learn(X, y, task, folds)
        features = np.full((len(images), self._n_features_out), np.nan, np.float32)
        for rows, fold in zip(held_out, self.forests_):
            features[rows] = self._scan(images[rows], [fold])
        return features

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Class shares, or values, ordered by grain, kind of forest, cell and output."""
        rows = check_rows(self, _flat(X), "forests_")
        return self._scan(self._as_bytes(rows), self.forests_)

    def layer_columns(self, layer: int) -> slice:
        """The features for a layer of a cascade, counted from 0."""
        if not self.in_turn:
            return slice(None)
        grain = layer % len(self.grains_)
        return slice(*self._grain_starts[grain : grain + 2])

    def _learn(
        self, X: ArrayLike, y: ArrayLike, task: Task | None, folds: Folds | None
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Fit, and return the images as bytes and each fold's held-out rows."""
        self._validate_params()
        table = check_table(self, _flat(X))
        target, regression = check_target(table, y, task)
        shape = self.shape if self.shape is not None else getattr(X, "shape", table.shape)[1:]
        axes, self.n_channels_ = split_shape(shape, table.shape[1])
        pixels = table[:: table.size // 2_000_000 + 1].reshape(-1, self.n_channels_)
        self.binner_ = Binner(pixels, np.zeros(self.n_channels_, bool), 1)
        # A channel with gaps is read as two.
        self.grains_ = plan_grains(axes, len(self.binner_.features), self.windows, self.stride, self.pool)
        images = self._as_bytes(table)

        targets = _targets(target, regression)
        self.n_outputs_ = targets.values.shape[1]
        random = check_random_state(self.random_state)
        folds = list(folds or deal_folds(target, self.cv, random))
        self.forests_ = [
            [self._grow(grain, images, targets, train, random) for grain in self.grains_] for train, _ in folds
        ]
        return images, [held_out for _, held_out in folds]

    def _grow(
        self, grain: Grain, images: np.ndarray, targets: Targets, rows: np.ndarray, random: np.random.RandomState
    ) -> list[PatchForest]:
        most = min(self.max_patches, MAX_SAMPLE_BYTES // len(grain.offsets))
        generator = np.random.default_rng(random.randint(2**31))
        min_leaf, n_threads = int(self.min_samples_leaf), effective_n_jobs(self.n_jobs)
        forests = []
        for completely_random in COMPLETELY_RANDOM:
            patches, owners = grain.sample(images, np.asarray(rows), most, generator)
            inherited = targets._replace(labels=targets.labels[owners])
            seeds = generator.integers(2**63, size=self.n_estimators, dtype=np.uint64)
            forests.append(PatchForest(patches, inherited, completely_random, min_leaf, seeds, n_threads))
        return forests

    def _as_bytes(self, table: np.ndarray) -> np.ndarray:
        bins = self.binner_.transform(table.reshape(-1, self.n_channels_)).bins
        return np.ascontiguousarray(bins.T).reshape(len(table), -1)

    def _scan(self, images: np.ndarray, folds: list[list[list[PatchForest]]]) -> np.ndarray:
        features = np.zeros((len(images), self._n_features_out), np.float32)

        def fill(rows: slice) -> None:
            for fold in folds:
                maps = [forest.scan(images[rows], grain) for grain, pair in zip(self.grains_, fold) for forest in pair]
                features[rows] += np.hstack([part.reshape(len(part), -1) for part in maps]) / len(folds)

        n_threads = min(effective_n_jobs(self.n_jobs), len(images))
        map_on_threads(fill, blocks(len(images), BLOCK_ROWS, n_threads), n_threads)
        return features

    @property
    def _grain_starts(self) -> list[int]:
        return np.cumsum(
            [0] + [len(COMPLETELY_RANDOM) * grain.n_cells * self.n_outputs_ for grain in self.grains_]
        ).tolist()

    @property
    def _n_features_out(self) -> int:
        return self._grain_starts[-1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _targets(target: np.ndarray, regression: bool) -> Targets:
    """One-hot classes, or values scaled to run from 0 to 1."""
    if not regression:
        n_classes = int(target.max()) + 1
        return Targets(target.astype(np.uint32), np.eye(n_classes, dtype=np.float32), n_classes)
    values, labels = np.unique(target.reshape(len(target), -1), return_inverse=True, axis=0)
    spread = np.ptp(values, axis=0)
    values = (values - values.min(axis=0)) / np.where(spread > 0, spread, 1)
    return Targets(labels.ravel().astype(np.uint32), np.ascontiguousarray(values, np.float32), 0)


def _flat(X: Any) -> Any:
    """A stack of images as a table."""
    return X.reshape(len(X), -1) if isinstance(X, np.ndarray) and X.ndim > 2 else X
