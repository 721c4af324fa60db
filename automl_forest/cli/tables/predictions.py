"""Lays a model's predictions out as columns."""

from typing import Any

import numpy as np
import pandas as pd


def prediction_frame(model: Any, X: pd.DataFrame, probabilities: bool = True) -> pd.DataFrame:
    """``prediction`` and, for a classifier, ``probability_CLASS`` for each class."""
    if not hasattr(model, "classes_"):
        return columns_of(model.predict(X), "prediction", None)
    output = model.predict_proba(X)
    labels = pd.DataFrame({"prediction": model.result_.labels(output)})
    return labels.join(columns_of(output, "probability", model.classes_)) if probabilities else labels


def columns_of(output: np.ndarray, name: str, classes: np.ndarray | None) -> pd.DataFrame:
    if output.ndim == 1:
        return pd.DataFrame({name: output})
    return pd.DataFrame(
        output, columns=[f"{name}_{each}" for each in (range(output.shape[1]) if classes is None else classes)]
    )
