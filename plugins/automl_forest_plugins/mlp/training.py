"""The training loop."""

from dataclasses import dataclass

import numpy as np

from automl_forest.contract.monitor import Monitor

from .layers import Dropout
from .network import Network, Weights
from .objectives import Objective
from .optimiser import Optimiser
from .schedule import batches, progress_by_step, rate_share

REPORTS, PATIENCE = 16, 8
AVERAGED_SHARE = 0.15
DROPOUT_EPOCHS = 5
"""Dropout reaches full strength after this many epochs, since nothing is memorised sooner."""


class Average:
    """A network whose weights are a running mean over the latest part of another's training."""

    def __init__(self, network: Network) -> None:
        self.source, self.progress = network.weights, 0.0
        self.network = Network(network.columns, _copy(network.weights))

    def update(self, progress: float) -> None:
        """Move towards the current weights, at most 200 times in a fit."""
        if progress - self.progress >= 0.005 or progress == 1:
            share = min(1, (progress - self.progress) / (AVERAGED_SHARE * progress))
            for name, mean in self.network.weights.items():
                mean += share * (self.source[name] - mean)
            self.progress = progress


@dataclass(frozen=True)
class Trainer:
    """Trains with as much dropout and weight decay as the table's noise calls for.

    The noise is the share of the targets' variance that recent batches left unexplained. So one setting
    restrains the network on a noisy table, and leaves it free on a table that can be learned exactly.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    dropout: float
    matrix_rule: str

    def train(
        self,
        network: Network,
        objective: Objective,
        X: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        monitor: Monitor | None,
        rng: np.random.Generator,
    ) -> Weights:
        """The averaged weights at the end, or at the monitor's best report."""
        optimiser, average = Optimiser(network.parameters, self.matrix_rule), Average(network)
        steps_per_epoch = len(X) // self.batch_size
        n_steps = self.epochs * steps_per_epoch
        row_shares = (weight / weight.mean() / self.batch_size).astype(np.float32)[:, None]
        best, noise, reported_step = average.network.weights, 1.0, 0
        inputs, watched = network.columns.read(X), network.columns.read(monitor.X if monitor else X[:0])
        schedule = progress_by_step(n_steps, monitor, n_steps * self.batch_size)
        for step, (progress, rows) in enumerate(zip(schedule, batches(len(X), self.batch_size, rng))):
            dropout = self.dropout * noise * min(1, step / steps_per_epoch / DROPOUT_EPOCHS)
            outputs, learn = network(inputs.take(rows), Dropout(dropout, rng) if dropout > 0.01 else None)
            residuals, gradient = objective.errors(outputs, y[rows])
            shares = row_shares.take(rows, axis=0)
            learn(gradient * shares)
            unexplained = float(np.vdot(residuals * shares, residuals)) / (objective.variance + 1e-9)
            noise += 0.05 * (min(unexplained, 1) - noise)
            decay = self.weight_decay * (objective.decay + 75 * noise / max(steps_per_epoch, 8))
            optimiser.step(self.learning_rate * rate_share(progress), decay)
            average.update(progress)

            if monitor is None:
                continue
            # A report costs a quarter of training on as many rows; this keeps reports under a tenth of the time.
            affordable = (step - reported_step) * self.batch_size >= 3 * len(monitor.X)
            mark = int(progress * REPORTS)  # The same on any number of rows, so that a refit can stop there.
            if progress == 1 or (affordable and mark > monitor.step):
                reported_step = step
                if monitor.report(mark, objective.predict(average.network.predict(watched))):
                    best = _copy(average.network.weights)
                if monitor.should_stop(PATIENCE) and monitor.time_used < 1:  # Time ends the schedule itself.
                    break
        return best


def _copy(weights: Weights) -> Weights:
    return {name: value.copy() for name, value in weights.items()}
