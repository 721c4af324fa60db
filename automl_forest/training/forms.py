"""Turns coded features into the dense form: finite, scaled and one-hot encoded."""

from dataclasses import dataclass

import numpy as np

from automl_forest.contract.storable import Storable

ONE_HOT_WIDTH = 1_000
FURTHEST = 20.0
"""In standard deviations. No single outlier may swamp a distance or a dot product."""


@dataclass
class DenseEncoder(Storable):
    """Standardises numbers, marks and fills their gaps, and one-hot encodes the commonest categories."""

    numeric: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    gappy: np.ndarray
    """The numeric columns that get a gap indicator."""
    one_hot_columns: np.ndarray
    one_hot_codes: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, categorical: np.ndarray) -> "DenseEncoder":
        numeric = np.flatnonzero(~categorical)
        sample = values[:: len(values) // 5000 + 1]
        ranked = np.sort(sample[:, numeric].astype(np.float64), axis=0)  # Gaps sort last.
        n_known = (~np.isnan(ranked)).sum(axis=0)
        low, median, high = np.nan_to_num(
            [ranked[np.round((n_known - 1) * at).astype(int), np.arange(len(numeric))] for at in (0.005, 0.5, 0.995)]
        )
        filled = np.where(np.isnan(ranked), median, ranked)
        trimmed = np.where(low < high, np.clip(filled, low, high), filled)
        spread = trimmed.std(axis=0)

        columns = np.flatnonzero(categorical)
        n_levels = np.nanmax(sample[:, columns], axis=0, initial=0).astype(int) + 1
        n_levels = np.minimum(n_levels, np.clip(ONE_HOT_WIDTH // max(1, len(columns)), 4, 100))
        return cls(
            numeric,
            trimmed.mean(axis=0).astype(np.float32),
            np.where(spread > 1e-30, spread, 1).astype(np.float32),
            numeric[n_known < len(sample)],
            np.repeat(columns, n_levels),
            np.array([code for count in n_levels for code in range(count)], np.float32),
        )

    def transform(self, values: np.ndarray) -> np.ndarray:
        scaled = values.take(self.numeric, axis=1).astype(np.result_type(values, np.float32), copy=False)
        with np.errstate(over="ignore"):
            scaled -= self.centre
            scaled /= self.scale
        np.minimum(np.maximum(scaled, -FURTHEST, out=scaled), FURTHEST, out=scaled)
        scaled[np.isnan(scaled)] = 0
        gaps = np.isnan(values.take(self.gappy, axis=1))
        one_hot = values.take(self.one_hot_columns, axis=1) == self.one_hot_codes
        return np.concatenate([scaled, gaps, one_hot], axis=1, dtype=np.float32)
