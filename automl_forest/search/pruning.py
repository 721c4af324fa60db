"""Policy: what a member adds to the blend, whether it is worth its other folds, and whether it joins the pool."""

import math
from dataclasses import dataclass

import numpy as np

from automl_forest.data.dataset import Dataset
from automl_forest.ensemble.stack import Stack
from automl_forest.search.settings import SearchSettings
from automl_forest.search.state import Pool


@dataclass(frozen=True)
class Gain:
    """Each row's loss under a blend, and how far it falls with each share of one member mixed in."""

    losses: np.ndarray
    falls: np.ndarray
    """The last of these is for the member alone."""

    @classmethod
    def of(
        cls, prediction: np.ndarray, rows: np.ndarray, stack: Stack, data: Dataset, settings: SearchSettings
    ) -> "Gain":
        """Against the stack's plain average, since one member cannot be mixed into its correction."""
        y, weights, loss = data.y[rows], data.weights(rows), data.loss
        average = stack.oof if stack.uncorrected is None else stack.uncorrected
        old, new = loss.linear_term(y, average[rows]), loss.linear_term(y, prediction)
        mixed = [old + share * (new - old) for share in (0, *settings.mixes, 1)]
        losses = np.nan_to_num([weights * loss.of_linear_term(y, term) for term in mixed])
        return cls(losses[0], losses[0] - losses[1:])

    @property
    def at_best(self) -> float:
        """In percent of the loss."""
        return float(self._percentages().max())

    @property
    def alone(self) -> float:
        return float(self._percentages()[-1])

    def beats_luck(self, n_rivals: int) -> bool:
        """Whether, in standard errors, it is more than the luckiest of this many useless members would show."""
        standard_errors = self.falls.std(axis=1) / math.sqrt(len(self.losses))
        luck = math.sqrt(2 * math.log1p(n_rivals))
        return bool((self.falls.mean(axis=1) > luck * standard_errors).any())

    def _percentages(self) -> np.ndarray:
        return 100 * self.falls.sum(axis=1) / max(self.losses.sum(), 1e-30)


def has_enough_members(layer: Pool | Stack, settings: SearchSettings) -> bool:
    """For others to be judged against their blend."""
    return len(layer.candidates) >= settings.fewest_members


def is_hopeless(
    rows: np.ndarray,
    prediction: np.ndarray,
    stack: Stack,
    is_drawn: bool,
    is_quick: bool,
    data: Dataset,
    settings: SearchSettings,
) -> bool:
    """There are always more draws, so one must help at once. Any other member may yet serve the correction."""
    if not len(rows) or (is_quick and not is_drawn):
        return False
    gain = Gain.of(prediction, rows, stack, data, settings)
    if gain.at_best > 0:
        return False
    margin = settings.hopeless_loss * max(1, math.sqrt(settings.telling_rows / len(rows)))
    return is_drawn or gain.alone < -margin
