"""How large a network a table and a time limit call for, and how long it takes. Imports nothing heavy."""

from math import log2

from automl_forest.contract.specs import Params, Problem

BINS = 16
"""The outputs of a network that learns one numeric target."""


def usual_batch_size(n_rows: int) -> int:
    """A power of two near three times the square root of the rows."""
    return min(max(2 ** round(log2(3 * max(n_rows, 1) ** 0.5)), 16), 512)


def epoch_seconds(problem: Problem, params: Params) -> float:
    """The time of one epoch on one core, from the arithmetic in it."""
    width, depth = params.get("width", 128), params.get("depth", 3)
    batch_size = params.get("batch_size") or usual_batch_size(problem.n_rows)
    n_numbers = problem.n_features - len(problem.levels)
    n_periodic = n_numbers if params.get("frequency", 1.5) else 0
    n_inputs = n_numbers + 3 * n_periodic + sum(min(levels, 8) for levels in problem.levels)
    fans_in = [n_inputs] + [width] * (depth - 1)
    n_outputs = BINS if problem.task == "regression" and problem.n_outputs == 1 else problem.n_outputs
    n_weights = width * (sum(fans_in) + n_outputs)
    rotation = sum(n * n * (width + n / 4) for n in fans_in if n <= 512)
    row = 3.4e-11 * n_weights + 2e-9 * width * depth + 1.5e-9 * n_inputs + 8e-9 * (n_periodic + n_outputs)
    step = 8e-5 + 4e-11 * rotation + 3e-10 * (n_weights + 8 * sum(problem.levels))
    return problem.n_rows * row + max(problem.n_rows // batch_size, 1) * step


def cost(problem: Problem, params: Params) -> float:
    """Seconds for one fit. The schedule shortens itself to fit the time that it is given."""
    setup = 0.01 + 2e-8 * problem.n_rows * problem.n_features
    seconds = setup + params.get("epochs", 40) * epoch_seconds(problem, params)
    return seconds if problem.seconds is None else min(seconds, max(problem.seconds, 2 * setup))
