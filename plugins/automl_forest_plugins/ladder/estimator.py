"""The scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval

from automl_forest import Saveable
from automl_forest.contract.monitor import Monitor
from automl_forest_plugins.classifying import ProbabilisticClassifier
from automl_forest_plugins.inputs import check_rows, split_unlabeled
from automl_forest_plugins.mlp.layers import activate
from automl_forest_plugins.mlp.optimiser import Optimiser
from automl_forest_plugins.mlp.schedule import batches, progress_by_step, rate_share

from .network import Ladder, Noise
from .sizing import usual_hidden, usual_noise, usual_steps

SAMPLE_ROWS = 10_000
DEVIATIONS = 3


@dataclass(kw_only=True, repr=False, eq=False)
class LadderClassifier(ProbabilisticClassifier, Saveable, BaseEstimator):
    """A network that learns from a few labels, and from denoising each of its layers on all rows.

    A label of -1 marks an unlabelled row. Columns need no scaling, and NaN marks a gap.

    Parameters
    ----------
    hidden : the widths of the hidden layers; by default three, sized by the number of columns.
    noise : the deviation of the noise in the input and in each layer; by default 0.3, or 0.15 under 100 columns.
    denoising : the weights of the denoising costs, from the input up. The last holds for all further layers.
    steps : the number of batches; by default 20 passes over the rows, and from 500 to 12,000.
    batch_size : the labelled rows in a step, and as many unlabelled.
    learning_rate : the peak of the schedule.
    random_state : seeds the weights, the noise and the order of the rows.
    """

    hidden: Sequence[int] | None = None
    noise: float | None = None
    denoising: Sequence[float] = (1000, 10, 0.1)
    steps: int | None = None
    batch_size: int = 100
    learning_rate: float = 0.004
    random_state: Any = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden": ["array-like", None],
        "noise": [Interval(Real, 0, None, closed="left"), None],
        "denoising": ["array-like"],
        "steps": [Interval(Integral, 2, None, closed="left"), None],
        "batch_size": [Interval(Integral, 2, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "random_state": ["random_state"],
    }

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        X_unlabeled: ArrayLike | None = None,
        monitor: Monitor | None = None,
    ) -> Self:
        """Train on the labelled rows, and on those with a label of -1 or in ``X_unlabeled``."""
        self._validate_params()
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        known, labels, weight, others = split_unlabeled(self, X, y, sample_weight, X_unlabeled)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        weight = (weight / weight.mean()).astype(np.float32)
        rows = np.concatenate([known, others])
        sample = rng.permutation(len(rows))[:SAMPLE_ROWS]
        self._fit_scale(rows[sample])
        rows = self._scaled(rows)

        widths = [rows.shape[1], *(usual_hidden(rows.shape[1]) if self.hidden is None else self.hidden)]
        widths.append(len(self.classes_))
        if min(widths) < 1 or not len(self.denoising):
            raise ValueError("hidden takes positive widths, and denoising at least one weight.")
        ladder = Ladder(widths, [*self.denoising, *len(widths) * [self.denoising[-1]]], rng)
        optimiser, size = Optimiser(ladder.parameters), self.batch_size
        noise = _noise(usual_noise(widths[0]) if self.noise is None else self.noise, 2 * size * max(widths), rng)
        n_steps = self.steps or usual_steps(len(rows), size)
        # Rows are repeated where there are too few for a batch.
        draws = [batches(n * ceil(size / n), size, rng) for n in (len(known), len(rows))]
        for progress, some, any_rows in zip(progress_by_step(n_steps, monitor, 3 * n_steps * size), *draws):
            some = some % len(known)
            ladder.learn(rows[some], codes[some], weight[some], rows[any_rows % len(rows)], noise)
            optimiser.step(self.learning_rate * rate_share(progress))
        self.layers_ = ladder.clean_path(rows[sample])
        if monitor:
            monitor.report(1, self.predict_proba(monitor.X))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """One column of probabilities for each of ``classes_``, from the clean path."""
        # Double precision, because BLAS rounds a row differently alone and in a batch.
        h = self._scaled(check_rows(self, X, "layers_")).astype(np.float64)
        for at, (weights, bias) in enumerate(self.layers_):
            h = (activate(h)[0] if at else h) @ weights + bias
        return softmax(h, axis=1)

    def _fit_scale(self, X: np.ndarray) -> None:
        """The noise is sized for pixels from 0 to 1. Other columns get a like spread, whatever their tails."""
        present = np.ma.masked_invalid(X.astype(np.float64))
        spread = np.ma.minimum(present.ptp(axis=0), DEVIATIONS * present.std(axis=0)).filled(0)
        self.centre_ = present.mean(axis=0).filled(0).astype(np.float32)
        self.spread_ = np.where(spread > 0, spread, np.inf).astype(np.float32)

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return np.nan_to_num((X - self.centre_) / self.spread_, copy=False).clip(-1, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _noise(deviation: float, most: int, rng: np.random.Generator) -> Noise:
    """Gaussian noise cut from a pool at random places, since drawing it anew would take a fifth of a step."""
    pool = rng.standard_normal(16 * most, np.float32) * np.float32(deviation)
    return lambda shape: pool[rng.integers(len(pool) - most) :][: prod(shape)].reshape(shape)
