"""The ladder: a noisy and a clean encoder that share weights, and a decoder that denoises every layer.

The encoder takes three batches of one size as one array, so that each layer is a single matrix product.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import log_softmax

from automl_forest_plugins.mlp.layers import Backward, Parameter, activate, linear, scale

from .layers import Normalised, combine, initial_combinator

LABELLED, NOISY, CLEAN = range(3)
Noise = Callable[[tuple[int, ...]], np.ndarray]
Gradients = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Of the denoising cost at one rung: through the noisy values, the clean ones, and the clean statistics."""


@dataclass
class Rung:
    """One layer of the encoder in one step."""

    below: np.ndarray
    normalised: Normalised
    z: np.ndarray
    """The normalised values, with noise in all but the clean batch."""
    activation: Backward


class Ladder:
    def __init__(self, widths: Sequence[int], denoising: Sequence[float], rng: np.random.Generator) -> None:
        def matrix(n_in: int, n_out: int) -> Parameter:
            return Parameter(rng.standard_normal((n_in, n_out), np.float32) / np.float32(n_in**0.5))

        self.denoising = denoising
        self.up = [matrix(low, high) for low, high in pairwise(widths)]
        self.down = [matrix(high, low) for low, high in pairwise(widths)]
        self.shifts = [Parameter(np.zeros(width, np.float32)) for width in widths[1:]]
        self.combinators = [Parameter(initial_combinator(width)) for width in widths]
        self.sharpness = Parameter(np.ones(widths[-1], np.float32))
        self.parameters = [*self.up, *self.down, *self.shifts, *self.combinators, self.sharpness]

    def learn(
        self, labelled: np.ndarray, y: np.ndarray, weight: np.ndarray, unlabelled: np.ndarray, noise: Noise
    ) -> float:
        """Return one step's loss, and leave its gradients on the parameters."""
        n_rows = len(y)
        inputs = np.stack([labelled, unlabelled, unlabelled])
        inputs[:CLEAN] += noise(inputs[:CLEAN].shape)
        rungs, top = self._encode(inputs, noise)
        logits, to_top = scale(_rows(top), self.sharpness)
        logs = log_softmax(logits.reshape(top.shape), axis=2)
        probabilities = np.exp(np.maximum(logs, -25))
        loss, to_probabilities, gradients = self._denoise(probabilities[NOISY], inputs, rungs)

        to_logits = np.zeros_like(top)
        to_logits[LABELLED] = probabilities[LABELLED]
        to_logits[LABELLED, np.arange(n_rows), y] -= 1
        to_logits[LABELLED] *= weight[:, None] / n_rows
        weighted = probabilities[NOISY] * to_probabilities
        to_logits[NOISY] = weighted - probabilities[NOISY] * weighted.sum(axis=1, keepdims=True)
        self._encode_backward(to_top(_rows(to_logits)).reshape(top.shape), rungs, gradients)
        return loss - float(weight @ logs[LABELLED, np.arange(n_rows), y]) / n_rows

    def clean_path(self, X: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The clean encoder as plain weights and biases, normalising by the statistics of these rows."""
        layers = []
        for up, shift in zip(self.up, self.shifts):
            normalised = Normalised.of((X @ up.value)[None])
            mean, deviation = normalised.mean.ravel(), normalised.deviation.ravel()
            factor = self.sharpness.value if up is self.up[-1] else 1
            layers.append((up.value * (factor / deviation), factor * (shift.value - mean / deviation)))
            X = activate(normalised.values[0] + shift.value)[0]
        return layers

    def _encode(self, h: np.ndarray, noise: Noise) -> tuple[list[Rung], np.ndarray]:
        rungs = []
        for up, shift in zip(self.up, self.shifts):
            below = _rows(h)
            normalised = Normalised.of((below @ up.value).reshape(*h.shape[:2], -1))
            z = normalised.values.copy()
            z[:CLEAN] += noise(z[:CLEAN].shape)
            h, activation = (z + shift.value, np.asarray) if up is self.up[-1] else activate(z + shift.value)
            rungs.append(Rung(below, normalised, z, activation))
        return rungs, h

    def _encode_backward(self, gradient: np.ndarray, rungs: list[Rung], denoising: list[Gradients]) -> None:
        for at, rung in reversed(list(enumerate(rungs))):
            gradient = rung.activation(gradient)
            self.shifts[at].add_gradient(_rows(gradient).sum(axis=0))
            to_noisy, to_clean, to_statistics = denoising[at]
            gradient[NOISY] += to_noisy
            gradient[CLEAN] += to_clean
            gradient = rung.normalised.backward(gradient)
            gradient[CLEAN] += to_statistics
            self.up[at].add_gradient(rung.below.T @ _rows(gradient))
            if at:
                gradient = (_rows(gradient) @ self.up[at].value.T).reshape(*gradient.shape[:2], -1)

    def _denoise(
        self, probabilities: np.ndarray, inputs: np.ndarray, rungs: list[Rung]
    ) -> tuple[float, np.ndarray, list[Gradients]]:
        """The denoising cost, and its gradients: of the noisy probabilities, and of what each rung gave."""
        signal = probabilities
        steps: list[tuple[np.ndarray, np.ndarray, Callable, Normalised, Backward]] = []
        for at, z in reversed(list(enumerate([inputs, *(rung.z for rung in rungs)]))):
            signal, to_estimate = linear(signal, self.down[at]) if steps else (signal, np.asarray)
            above = Normalised.of(signal[None])
            signal, to_sources = combine(z[NOISY], above.values[0], self.combinators[at])
            steps.append((signal, z[CLEAN], to_sources, above, to_estimate))

        cost, gradients, from_below = 0.0, [], np.zeros((), inputs.dtype)
        for at, (estimate, clean, to_sources, above, to_estimate) in enumerate(reversed(steps)):
            statistics = rungs[at - 1].normalised if at else None
            mean, deviation = (statistics.mean[CLEAN], statistics.deviation[CLEAN]) if statistics else (0, 1)
            standardised = (estimate - mean) / deviation
            error = standardised - clean
            cost += self.denoising[at] * float(np.vdot(error, error)) / error.size
            error *= 2 * self.denoising[at] / error.size
            own = error / deviation
            to_noisy, to_above = to_sources(own + from_below)
            from_below = to_estimate(above.backward(to_above[None])[0])
            if statistics:
                to_statistics = -own.mean(axis=0) - clean * (own * standardised).mean(axis=0)
                gradients.append((to_noisy, -error, to_statistics))
        return cost, from_below, gradients


def _rows(batches: np.ndarray) -> np.ndarray:
    return batches.reshape(-1, batches.shape[-1])
