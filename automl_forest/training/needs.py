"""The memory and the threads that a fit can be expected to need, from its size."""

from automl_forest.contract.specs import Problem

BYTES_PER_CELL = 40
"""Its own copy of the rows, their encoded form, and the learner's working space."""
CELLS_PER_THREAD = 500_000
MOST_THREADS = 16


def fit_bytes(problem: Problem, n_rows: int) -> float:
    return n_rows * _row_bytes(problem)


def rows_within(problem: Problem, n_bytes: float) -> float:
    """The most rows that a fit can have in this much memory."""
    return n_bytes / _row_bytes(problem)


def useful_threads(problem: Problem, n_rows: int) -> int:
    return max(1, min(MOST_THREADS, n_rows * problem.n_features // CELLS_PER_THREAD))


def _row_bytes(problem: Problem) -> int:
    return BYTES_PER_CELL * (problem.n_features + problem.n_outputs)
