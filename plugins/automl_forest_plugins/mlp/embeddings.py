"""Layers that turn each cell of a table into a few learned values. No gradient goes back to the table.

Their arrays have the rows last, which makes the inner loops long.
"""

from collections.abc import Callable

import numpy as np

from automl_forest_plugins.compiled import inlined, lean_kernel

from .layers import Parameter

Learn = Callable[[np.ndarray], None]
WAVE_OUTPUTS = 3


def periodic(x: np.ndarray, frequency: Parameter, phase: Parameter, mixture: Parameter, output: np.ndarray) -> Learn:
    """Fill ``output`` with learned mixtures of learned waves of each number, which let a network draw sharp detail.

    ``frequency`` and ``phase`` are (columns, waves, 1), and ``mixture`` is (columns, outputs, waves).
    """
    parameters = frequency, phase, mixture
    values = frequency.value, phase.value, mixture.value
    _mix_waves(x, *values, output)

    def learn(gradient: np.ndarray) -> None:
        gradients = [np.empty_like(value) for value in values]
        _learn_waves(x, *values, gradient, *gradients)
        for parameter, each in zip(parameters, gradients):
            parameter.add_gradient(each)

    return learn


def look_up(starts: np.ndarray, owner: np.ndarray, offset: np.ndarray, table: Parameter, output: np.ndarray) -> Learn:
    """Fill ``output`` from one flat table, which holds the vectors of all categories of all columns."""
    _gather(starts, owner, offset, table.value, output)

    def learn(gradient: np.ndarray) -> None:
        total = np.zeros_like(table.value)
        _scatter(starts, owner, offset, gradient, total)
        table.add_gradient(total)

    return learn


@inlined(fastmath={"contract"})
def _sine_and_cosine(angle: float) -> tuple[float, float]:
    """To single precision, by Taylor series, which vectorise where the library's functions do not."""
    f = np.float32
    half_turns = np.rint(angle * f(1 / np.pi))
    sign = f(1) - f(2) * abs(half_turns - f(2) * np.rint(f(0.5) * half_turns))
    x = angle - half_turns * f(np.pi)
    s = x * x
    sine = f(1) + s * (f(-1 / 6) + s * (f(1 / 120) + s * (f(-1 / 5040) + s * (f(1 / 362880) - s * f(1 / 39916800)))))
    cosine = f(1) + s * (f(-1 / 2) + s * (f(1 / 24) + s * (f(-1 / 720) + s * (f(1 / 40320) - s * f(1 / 3628800)))))
    return sign * x * sine, sign * cosine


@lean_kernel(fastmath={"contract"})
def _mix_waves(x: np.ndarray, frequency: np.ndarray, phase: np.ndarray, mixture: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for column in range(len(x)):
        values, at = x[column], WAVE_OUTPUTS * column
        first, second, third = out[at], out[at + 1], out[at + 2]
        for wave in range(frequency.shape[1]):
            rate, shift = frequency[column, wave, 0], phase[column, wave, 0]
            a, b, c = mixture[column, 0, wave], mixture[column, 1, wave], mixture[column, 2, wave]
            for row in range(len(values)):
                sine, _ = _sine_and_cosine(rate * values[row] + shift)
                first[row] += a * sine
                second[row] += b * sine
                third[row] += c * sine


@lean_kernel(fastmath=True)
def _learn_waves(
    x: np.ndarray,
    frequency: np.ndarray,
    phase: np.ndarray,
    mixture: np.ndarray,
    gradient: np.ndarray,
    by_frequency: np.ndarray,
    by_phase: np.ndarray,
    by_mixture: np.ndarray,
) -> None:
    for column in range(len(x)):
        values, at = x[column], WAVE_OUTPUTS * column
        first, second, third = gradient[at], gradient[at + 1], gradient[at + 2]
        for wave in range(frequency.shape[1]):
            rate, shift = frequency[column, wave, 0], phase[column, wave, 0]
            a, b, c = mixture[column, 0, wave], mixture[column, 1, wave], mixture[column, 2, wave]
            by_a = by_b = by_c = by_rate = by_shift = np.float32(0)
            for row in range(len(values)):
                sine, cosine = _sine_and_cosine(rate * values[row] + shift)
                by_a += first[row] * sine
                by_b += second[row] * sine
                by_c += third[row] * sine
                by_angle = (a * first[row] + b * second[row] + c * third[row]) * cosine
                by_rate += by_angle * values[row]
                by_shift += by_angle
            by_frequency[column, wave, 0], by_phase[column, wave, 0] = by_rate, by_shift
            by_mixture[column, 0, wave], by_mixture[column, 1, wave], by_mixture[column, 2, wave] = by_a, by_b, by_c


@lean_kernel
def _gather(starts: np.ndarray, owner: np.ndarray, offset: np.ndarray, table: np.ndarray, output: np.ndarray) -> None:
    for entry in range(len(owner)):
        column, shift = owner[entry], offset[entry]
        for row in range(len(starts)):
            output[entry, row] = table[np.uintp(starts[row, column] + shift)]


@lean_kernel
def _scatter(
    starts: np.ndarray, owner: np.ndarray, offset: np.ndarray, gradient: np.ndarray, total: np.ndarray
) -> None:
    for row in range(len(starts)):
        for entry in range(len(owner)):
            total[np.uintp(starts[row, owner[entry]] + offset[entry])] += gradient[entry, row]
