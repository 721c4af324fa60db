"""Turns what users pass to a forest into what its kernels take, or says what is wrong with it."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from automl_forest_plugins.inputs import check_one_per_row


def count(name: str, value: Any, least: int = 1) -> int:
    """A parameter that must be a whole number."""
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return min(int(value), np.iinfo(np.int32).max)


def count_or_share(name: str, value: Any, whole: int, least: int = 1) -> int:
    """A parameter that is either a whole number or a fraction of ``whole``, which is rounded up."""
    if isinstance(value, Integral):
        return count(name, value, least)
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be a whole number, or a fraction above 0 and up to 1, not {value!r}.")
    return max(least, math.ceil(float(value) * whole))


def candidates(max_features: Any, n_features: int) -> int:
    """How many features a split may choose from."""
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        if max_features not in ("sqrt", "log2"):
            raise ValueError(f"max_features must be 'sqrt', 'log2', a number or None, not {max_features!r}.")
        return max(1, int(getattr(math, max_features)(n_features)))
    return min(n_features, count_or_share("max_features", max_features, n_features))


def scaled_weights(weights: np.ndarray) -> np.ndarray:
    """The weights as float32, with 1 for the largest."""
    return (weights / weights.max()).astype(np.float32)


def group_codes(groups: ArrayLike, n_rows: int) -> np.ndarray:
    """The groups, numbered from 0."""
    groups = np.asarray(groups)
    check_one_per_row("groups", groups, n_rows)
    return np.unique(groups, return_inverse=True)[1]


def feature_mask(categorical: ArrayLike | None, n_features: int) -> np.ndarray:
    """A boolean per feature, from such a mask or from positions."""
    mask = np.zeros(n_features, bool)
    if categorical is not None and np.size(categorical):
        try:
            mask[np.asarray(categorical)] = True
        except IndexError as error:
            raise ValueError(
                f"categorical must be a mask of the {n_features} features or their positions: {error}"
            ) from None
    return mask
