"""The scikit-learn estimators."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from automl_forest.contract.monitor import Monitor
from automl_forest.contract.storable import Storable
from automl_forest_plugins.classifying import ProbabilisticClassifier
from automl_forest_plugins.inputs import TABLE, check_rows, row_weights

from .columns import Columns
from .network import Network, initial_weights
from .objectives import Classes, Deviance, Histogram, Objective, Values
from .optimiser import MATRIX_RULES
from .sizing import usual_batch_size
from .training import Trainer


@dataclass(kw_only=True, repr=False, eq=False)
class MLP(Storable, BaseEstimator):
    """What the classifier and the regressor share."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "width": [Interval(Integral, 1, None, closed="left")],
        "depth": [Interval(Integral, 1, None, closed="left")],
        "epochs": [Interval(Integral, 1, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left"), None],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "weight_decay": [Interval(Real, 0, None, closed="left")],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "frequency": [Interval(Real, 0, None, closed="left")],
        "scaling": [StrOptions({"robust", "quantile"})],
        "optimiser": [StrOptions(set(MATRIX_RULES))],
        "label_smoothing": [Interval(Real, 0, 1, closed="left"), None],
        "random_state": ["random_state"],
    }

    width: int = 128
    depth: int = 3
    epochs: int = 40
    batch_size: int | None = None
    learning_rate: float = 0.15
    weight_decay: float = 0.02
    dropout: float = 0.2
    frequency: float = 1.5
    scaling: str = "robust"
    optimiser: str = "soap"
    random_state: int | np.random.RandomState | None = None

    def _train(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        objective: Objective,
        categorical: ArrayLike | None,
        monitor: Monitor | None,
    ) -> Self:
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self.objective_ = objective
        self.columns_ = Columns(X, _category_mask(X, categorical), rng, by_rank=self.scaling == "quantile")
        hidden = [self.width] * self.depth
        weights = initial_weights(self.columns_, hidden, objective.baseline, self.frequency, rng)
        batch_size = min(self.batch_size or usual_batch_size(len(X)), len(X))
        trainer = Trainer(self.epochs, batch_size, self.learning_rate, self.weight_decay, self.dropout, self.optimiser)
        self.weights_ = trainer.train(Network(self.columns_, weights), objective, X, y, weight, monitor, rng)
        self._build_network()
        return self

    def _predict(self, X: ArrayLike) -> np.ndarray:
        rows = check_rows(self, X, "weights_")
        return self.objective_.predict(self._network.predict(self.columns_.read(rows)).astype(np.float64))

    def _build_network(self) -> None:
        self._network = Network(self.columns_, self.weights_)

    def import_state(self, state: dict[str, Any]) -> None:
        super().import_state(state)
        if "weights_" in state:
            self._build_network()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class MLPClassifier(ProbabilisticClassifier, MLP):
    """A neural network for tables, with learned embeddings of numbers and categories.

    It takes raw columns: NaN marks a gap, and nothing needs scaling.

    Parameters
    ----------
    width, depth : the units in each hidden layer, and the number of those layers.
    epochs : passes over the rows. A monitor's time limit can shorten the schedule.
    batch_size : rows in a step; by default from 16 to 512, more on longer tables.
    learning_rate : the peak of the schedule.
    weight_decay : its strength on a noiseless table. It rises on short, noisy ones.
    dropout : the share of units dropped on pure noise. It falls as the targets are explained.
    frequency : the initial spread of the periodic embeddings' frequencies, or 0 for no such embeddings.
    scaling : ``"robust"`` for each number's median and quartiles, or ``"quantile"`` for normal scores of its ranks.
    optimiser : ``"soap"`` or ``"muon"``, for the hidden layers' matrices. Everything else is learned by Adam.
    label_smoothing : the share of each label that is spread over all classes; by default 0.03 with more than two.
    random_state : seeds the weights and the order of the rows.
    """

    label_smoothing: float | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        categorical: ArrayLike | None = None,
        monitor: Monitor | None = None,
    ) -> Self:
        """Train. ``categorical`` is a boolean mask of the columns that hold codes counted from 0."""
        self._validate_params()
        table, labels = validate_data(self, X, y, **TABLE)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        table, codes, weight = _weighted_rows(table, codes, sample_weight)
        smoothing = self.label_smoothing
        if smoothing is None:
            smoothing = 0.03 if len(self.classes_) > 2 else 0.0
        objective = Classes(codes, weight, len(self.classes_), smoothing)
        return self._train(table, codes, weight, objective, categorical, monitor)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """One column of probabilities for each of ``classes_``."""
        return self._predict(X)


class MLPRegressor(RegressorMixin, MLP):
    """The network of `MLPClassifier` for one or several numeric targets, with the same parameters
    but for ``label_smoothing``. Predictions stay within the range of the training targets.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        categorical: ArrayLike | None = None,
        monitor: Monitor | None = None,
        quantile: float | None = None,
        power: float | None = None,
    ) -> Self:
        """Train for the mean, for a ``quantile``, or on the Tweedie deviance of a ``power``.

        ``categorical`` masks the columns that hold codes.
        """
        self._validate_params()
        if quantile is not None:
            check_scalar(quantile, "quantile", Real, min_val=0, max_val=1, include_boundaries="neither")
        table, targets = validate_data(self, X, y, multi_output=True, y_numeric=True, **TABLE)
        self.target_shape_ = targets.shape[1:]
        targets = targets.reshape(len(table), -1).astype(np.float64)
        table, targets, weight = _weighted_rows(table, targets, sample_weight)
        if power is not None:
            check_scalar(power, "power", Real, min_val=1, max_val=2)
            if quantile is not None or targets.min() < 0:
                raise ValueError("A Tweedie power takes no quantile, and no negative target.")
            return self._train(table, targets, weight, Deviance(targets, weight, power), categorical, monitor)
        is_one_mean = quantile is None and targets.shape[1] == 1
        objective = Histogram(targets, weight) if is_one_mean else Values(targets, weight, quantile)
        return self._train(table, targets, weight, objective, categorical, monitor)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The predicted targets, shaped as in training."""
        return self._predict(X).reshape(-1, *self.target_shape_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _weighted_rows(
    X: np.ndarray, y: np.ndarray, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that count, so that those with no weight do not even affect the scaling."""
    weight = row_weights(sample_weight, len(X))
    kept = weight > 0
    return (X, y, weight) if kept.all() else (X[kept], y[kept], weight[kept])


def _category_mask(X: np.ndarray, categorical: ArrayLike | None) -> np.ndarray:
    mask = np.zeros(X.shape[1], bool) if categorical is None else np.asarray(categorical)
    if mask.dtype != bool or mask.shape != X.shape[1:]:
        raise ValueError(f"categorical must hold one boolean for each of the {X.shape[1]} columns.")
    for column in np.flatnonzero(mask):
        codes = np.ascontiguousarray(X[:, column])
        if (wrong := codes[(codes < 0) | (codes > np.floor(codes))]).size:
            raise ValueError(f"Column {column} is categorical, but {wrong[0]} is not a code counted from 0.")
    return mask
