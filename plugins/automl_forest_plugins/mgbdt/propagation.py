"""Target propagation: training layers of trees, through which no gradient can pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .boosting import Booster
from .losses import Loss
from .stack import LinearHead, Stack
from .tree_map import TreeMap

INITIAL_SPREAD = 0.2


@dataclass(frozen=True)
class Propagation:
    """Hands each layer a target through learned inverses of the layers above, and boosts it towards that."""

    booster: Booster
    target_lr: float
    noise: float
    rng: np.random.Generator

    def initial_stack(self, X: np.ndarray, hidden: Sequence[int], n_outputs: int, linear_head: bool) -> Stack:
        """Layers fitted to random targets. They know nothing of any label."""
        maps = [TreeMap(width) for width in (hidden if linear_head else [*hidden, n_outputs])]
        weight = np.ones(len(X), np.float32)
        for trees in maps:
            output = trees(X)
            X = self.booster.boost(trees, X, output, self._noise(output, INITIAL_SPREAD), weight)
        return Stack(maps, LinearHead(hidden[-1], n_outputs, self.rng) if linear_head else None)

    def train(self, stack: Stack, X: np.ndarray, loss: Loss, weight: np.ndarray, epochs: int) -> list[float]:
        """Grow the stack in place, and return the training loss after each epoch."""
        layers = [X]
        for trees in stack.maps:
            layers.append(trees(layers[-1]))
        inverses = [TreeMap(layer.shape[1]) for layer in layers[1:-1]]
        bottom_bins, losses = self.booster.fine_bins(X, weight), []
        for _ in range(epochs):
            for forward, inverse, below in zip(stack.maps[1:], inverses, layers[1:]):
                self._learn_inverse(forward, inverse, below, weight)
            targets = [self._top_target(stack.head, layers[-1], loss, weight)]
            for inverse in reversed(inverses):
                targets.insert(0, inverse(targets[0]))
            for level, (trees, target) in enumerate(zip(stack.maps, targets)):
                # Only the bottom layer's input stands still, so only its output and bins can be kept.
                output, bins = (trees(layers[level]), None) if level else (layers[1], bottom_bins)
                layers[level + 1] = self.booster.boost(trees, layers[level], output, target, weight, bins)
            outputs = stack.head(layers[-1]) if stack.head else layers[-1]
            losses.append(float(np.average(loss.per_row(outputs), weights=weight)))
        return losses

    def _learn_inverse(self, forward: TreeMap, inverse: TreeMap, below: np.ndarray, weight: np.ndarray) -> None:
        """Noise teaches the inverse the surroundings of the layer's values, which is where targets lie."""
        noisy = below + self._noise(below, self.noise)
        above = forward(noisy)
        self.booster.boost(inverse, above, inverse(above), noisy, weight)

    def _top_target(self, head: LinearHead | None, top: np.ndarray, loss: Loss, weight: np.ndarray) -> np.ndarray:
        if head is None:
            return top - self.target_lr * loss.gradient(top).astype(np.float32)
        head.descend(top, loss.gradient(head(top)), weight)
        return top - self.target_lr * head.step_below(loss.gradient(head(top)))

    def _noise(self, like: np.ndarray, spread: float) -> np.ndarray:
        return spread * self.rng.standard_normal(like.shape, np.float32)
