"""The metrics that are known by name."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Metric

Weights = np.ndarray | None
of_probabilities = partial(Metric, takes="probabilities", greater_is_better=True, loss="log")
error = partial(Metric, takes="values", greater_is_better=False)


def log_loss(y: np.ndarray, probabilities: np.ndarray, sample_weight: Weights = None) -> float:
    return np.average(-np.log(probabilities[np.arange(len(y)), y].clip(1e-15), dtype=float), weights=sample_weight)


def rmse(y: np.ndarray, values: np.ndarray, sample_weight: Weights = None) -> float:
    return np.sqrt(np.average((y - values) ** 2, axis=0, weights=sample_weight)).mean()


def rmsle(y: np.ndarray, values: np.ndarray, sample_weight: Weights = None) -> float:
    return rmse(np.log1p(y), np.log1p(values), sample_weight)


def map_at(k: int, y: np.ndarray, probabilities: np.ndarray, sample_weight: Weights = None) -> float:
    """Mean average precision of the k likeliest classes, with one right answer per row."""
    hits = np.argsort(-probabilities, axis=1, kind="stable")[:, :k] == y[:, None]
    return np.average(hits @ (1 / np.arange(1, hits.shape[1] + 1)), weights=sample_weight)


def _sklearn(name: str, **options: Any) -> Callable[..., float]:
    return lambda *pair, **weights: getattr(import_module("sklearn.metrics"), name)(*pair, **options, **weights)


def _ranking(name: str) -> Callable[..., float]:
    """Of the positive class or, with more than two, the mean over the classes present against the rest."""

    def score(y: np.ndarray, probabilities: np.ndarray, sample_weight: Weights = None) -> float:
        present = np.unique(y)
        if len(present) < 2:
            return 0.5
        classes = [1] if probabilities.shape[1] == 2 else present
        return float(
            np.mean(
                [_sklearn(name)(y == each, probabilities[:, each], sample_weight=sample_weight) for each in classes]
            )
        )

    return score


def _of_confusion(function: Callable[..., float]) -> Callable[..., float]:
    """Hand over one weighted row per cell of the confusion matrix: tuning a threshold makes many calls."""

    def score(y: np.ndarray, labels: np.ndarray, sample_weight: Weights = None) -> float:
        n_classes = max(y.max(), labels.max()) + 1
        counts = np.bincount(y * n_classes + labels, sample_weight)
        cells = np.flatnonzero(counts)
        return function(*np.divmod(cells, n_classes), sample_weight=counts[cells])

    return score


def _f1(y: np.ndarray, labels: np.ndarray, sample_weight: Weights = None) -> float:
    average = "binary" if max(y.max(), labels.max()) < 2 else "macro"
    return _sklearn("f1_score", average=average, zero_division=0)(y, labels, sample_weight=sample_weight)


def pu_f1(y: np.ndarray, labels: np.ndarray, sample_weight: Weights = None) -> float:
    """Recall squared over the share flagged (Lee and Liu). It rises with precision times recall, with no negatives."""
    if max(y.max(), labels.max()) > 1:
        raise ValueError("pu_f1 takes two classes: unlabelled rows, and then known positives.")
    flagged, known, both = (np.average(each, weights=sample_weight) for each in (labels, y, y * labels))
    return (both / known) ** 2 / flagged if both else 0.0


def mean_deviance(power: float, y: np.ndarray, values: np.ndarray, sample_weight: Weights = None) -> float:
    """scikit-learn's, averaged over the targets."""
    score = _sklearn("mean_tweedie_deviance", power=power, sample_weight=sample_weight)
    return float(np.mean([score(*pair) for pair in zip(y.reshape(len(y), -1).T, values.reshape(len(y), -1).T)]))


def _map(k: float) -> Metric:
    if not (k >= 1 and k % 1 == 0):
        raise ValueError("the number of classes to rank must be a whole number from 1")
    return of_probabilities("map", partial(map_at, int(k)), n_ranked=int(k), with_parameter=_map)


def _pinball(quantile: float) -> Metric:
    if not 0 < quantile < 1:
        raise ValueError("the quantile must lie between 0 and 1")
    function = _sklearn("mean_pinball_loss", alpha=quantile)
    return error("pinball", function, loss="quantile", quantile=quantile, with_parameter=_pinball)


def _tweedie(power: float) -> Metric:
    if not 1 <= power <= 2:
        raise ValueError("the power must be from 1 (poisson) to 2 (gamma)")
    return error("tweedie", partial(mean_deviance, power), loss="tweedie", power=power, with_parameter=_tweedie)


@hookimpl
def metrics() -> Iterator[Metric]:
    yield Metric("log_loss", log_loss, takes="probabilities", greater_is_better=False, loss="log")
    yield of_probabilities("roc_auc", _ranking("roc_auc_score"))
    yield of_probabilities("auc", _ranking("roc_auc_score"))
    yield of_probabilities("average_precision", _ranking("average_precision_score"), of_positive=True)
    yield _map(3)

    def of_labels(name: str, function: Callable[..., float], decision: Any = "tuned", **more: Any) -> Metric:
        score = _of_confusion(function)
        return Metric(name, score, takes="labels", greater_is_better=True, loss="log", decision=decision, **more)

    yield of_labels("accuracy", _sklearn("accuracy_score"), "likeliest")
    yield of_labels("balanced_accuracy", _sklearn("balanced_accuracy_score"))
    yield of_labels("f1", _f1, of_positive=True)
    yield of_labels("f1_macro", _sklearn("f1_score", average="macro", zero_division=0))
    yield of_labels("f1_weighted", _sklearn("f1_score", average="weighted", zero_division=0))
    yield of_labels("f1_micro", _sklearn("f1_score", average="micro", zero_division=0), "likeliest")
    yield of_labels("pu_f1", pu_f1, of_positive=True)
    yield of_labels("mcc", _sklearn("matthews_corrcoef"))
    yield of_labels("quadratic_kappa", _sklearn("cohen_kappa_score", weights="quadratic"), "ordinal")

    yield error("rmse", rmse, loss="squared")
    yield error("mse", _sklearn("mean_squared_error"), loss="squared")
    yield error("rmsle", rmsle, loss="squared", log_target=True)
    yield error("mae", _sklearn("mean_absolute_error"), loss="quantile")
    yield error("mape", _sklearn("mean_absolute_percentage_error"), loss="quantile", row_weight=_inverse_size)
    yield Metric("r2", _sklearn("r2_score"), takes="values", greater_is_better=True, loss="squared")
    yield _pinball(0.5)
    yield _tweedie(1.5)
    yield replace(_tweedie(1), name="poisson", with_parameter=None)
    yield replace(_tweedie(2), name="gamma", with_parameter=None)


def _inverse_size(y: np.ndarray) -> np.ndarray:
    size = np.abs(y).mean(axis=1)
    return 1 / np.maximum(size, 1e-3 * size.mean() + 1e-30)
