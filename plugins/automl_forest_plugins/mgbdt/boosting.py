"""Grows a map's next trees with XGBoost."""

import json
from dataclasses import dataclass

import numpy as np
import xgboost

from .tree_map import TreeMap

SPLIT_DIRECTIONS = 4
ROUGH_BINS = 64
LEAF_ROWS = 10
SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Booster:
    """Adds a few rounds of trees to a map, each of which serves all the outputs.

    XGBoost's time grows with the outputs, so it chooses splits for the residuals' main directions only.
    The leaves are then fitted to all of them.
    """

    rounds: int
    max_depth: int
    learning_rate: float
    n_threads: int

    def boost(
        self,
        trees: TreeMap,
        X: np.ndarray,
        output: np.ndarray,
        target: np.ndarray,
        weight: np.ndarray,
        binned: xgboost.DMatrix | None = None,
    ) -> np.ndarray:
        """Move ``trees``, which now give ``output`` for X, towards ``target``. Returns their new output."""
        residuals = target - output
        model = self.grow(self.rough_bins(X, weight) if binned is None else binned, main_directions(residuals))
        grown = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        trees.extend(grown, self.max_depth, X, residuals, weight, self.learning_rate)
        return trees.resume(X, output, first_tree=-len(grown))

    def fine_bins(self, X: np.ndarray, weight: np.ndarray) -> xgboost.DMatrix:
        """XGBoost's own bins, for an input that is used many times."""
        return xgboost.QuantileDMatrix(X, weight=weight, nthread=self.n_threads)

    def rough_bins(self, X: np.ndarray, weight: np.ndarray) -> xgboost.DMatrix:
        """A few quantiles of a sample, since fine bins take longer to find than an epoch's trees."""
        sample = np.sort(X[:: max(1, len(X) // SAMPLE_ROWS)], axis=0)
        edges = xgboost.QuantileDMatrix(sample[np.linspace(0, len(sample) - 1, ROUGH_BINS, dtype=int)], nthread=1)
        return xgboost.QuantileDMatrix(X, weight=weight, ref=edges, nthread=self.n_threads)

    def grow(self, rows: xgboost.DMatrix, residuals: np.ndarray) -> xgboost.Booster:
        """One epoch's trees for the residuals."""
        rows.set_label(residuals)
        settings = {
            "max_depth": self.max_depth,
            "learning_rate": self.learning_rate,
            "base_score": 0,
            "min_child_weight": min(LEAF_ROWS, len(residuals) / 20),
            "multi_strategy": "multi_output_tree" if residuals.shape[1] > 1 else "one_output_per_tree",
            "nthread": self.n_threads,
        }
        return xgboost.train(settings, rows, self.rounds)


def main_directions(residuals: np.ndarray) -> np.ndarray:
    """The residuals along their few largest principal axes, less any axis that holds nothing."""
    energy, axes = np.linalg.eigh(residuals.T @ residuals)
    kept = energy[-SPLIT_DIRECTIONS:] >= 1e-4 * energy[-1]
    return residuals @ axes[:, -SPLIT_DIRECTIONS:][:, kept]
