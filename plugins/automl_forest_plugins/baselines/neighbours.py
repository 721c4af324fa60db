"""Exact nearest neighbours, found by way of rough distances that take far less time."""

import numpy as np

from automl_forest_plugins.baselines.distances import blocks_of, snapped
from automl_forest_plugins.compiled import inlined, lean_kernel
from automl_forest_plugins.instructions import FLOAT_LANES, count_below

GROUPS_PER_NEIGHBOUR = 4
ROUNDING, FAR = float(np.finfo(np.float32).eps), float(np.finfo(np.float32).max)


class Neighbours:
    """Distances are between snapped rows, as in `References`. Of those that tie, the earlier is nearer."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows, self._snapped = np.require(rows, None, ["C", "W"]), snapped(rows)
        squares = np.square(self._snapped).sum(axis=1)
        self._longest = np.sqrt(squares.max())
        # A row's own square is left out, since it does not change the order. Padding is far away.
        self._terms = np.zeros((rows.shape[1] + 1, len(rows) + -len(rows) % FLOAT_LANES), np.float32)
        self._terms[:-1, : len(rows)] = -2 * self._snapped.T
        self._terms[-1, : len(rows)], self._terms[-1, len(rows) :] = squares, FAR

    def nearest(self, X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The places of each row's k neighbours, and their squared distances before snapping."""
        places, distances = np.zeros((len(X), k), np.intp), np.empty((len(X), k))
        n_groups = min(len(self._rows), FLOAT_LANES * (GROUPS_PER_NEIGHBOUR * k // FLOAT_LANES + 1))
        minima, least = np.empty(n_groups, np.float32), np.empty(k)
        for block in blocks_of(len(X), self._terms.shape[1]):
            rows = snapped(X[block])
            terms = np.ones((len(rows), len(self._terms)), np.float32)
            terms[:, :-1] = rows
            _find(terms @ self._terms, rows, self._snapped, self._longest, minima, least, places[block])
        _measure(np.require(X, None, ["C", "W"]), self._rows, places, distances)
        return places, distances


@lean_kernel(fastmath={"reassoc"})
def _find(
    rough: np.ndarray,
    X: np.ndarray,
    references: np.ndarray,
    longest: float,
    minima: np.ndarray,
    least: np.ndarray,
    places: np.ndarray,
) -> None:
    k = len(least)
    for row in range(len(X)):
        own, found, square = rough[row], places[row], 0.0
        for column in range(X.shape[1]):
            square += X[row, column] ** 2
        most_rounding = ROUNDING * (X.shape[1] + 4) * (np.sqrt(square) + longest + 1) ** 2
        limit = np.float32(_bound(own, k, minima) + most_rounding)
        for at in range(k):
            least[at] = np.inf
        for start in range(0, len(own), FLOAT_LANES):
            if count_below(own[start:], limit) == 0:
                continue
            for place in range(start, min(start + FLOAT_LANES, len(references))):
                if own[place] < limit:
                    _insert(_squared_distance(X[row], references[place]), place, least, found)


@inlined(fastmath=True)
def _bound(distances: np.ndarray, k: int, minima: np.ndarray) -> np.float32:
    """At least k distances are no greater, and seldom many more: it is the kth least of several groups' minima."""
    for group in range(len(minima)):
        minima[group] = distances[group]
    for start in range(len(minima), len(distances), len(minima)):
        part = distances[start : start + len(minima)]
        for group in range(len(part)):
            minima[group] = min(minima[group], part[group])
    bound = np.float32(-FAR)
    for group in range(len(minima)):  # Counting has no branches, and so beats a partition.
        n_below = 0
        for other in range(len(minima)):
            n_below += minima[other] < minima[group]
        bound = max(bound, minima[group]) if n_below < k else bound
    return bound


@inlined
def _insert(distance: float, place: int, least: np.ndarray, places: np.ndarray) -> None:
    at = len(least) - 1
    if distance < least[at]:
        while at and least[at - 1] > distance:
            least[at], places[at] = least[at - 1], places[at - 1]
            at -= 1
        least[at], places[at] = distance, place


@lean_kernel
def _measure(X: np.ndarray, references: np.ndarray, places: np.ndarray, distances: np.ndarray) -> None:
    for row in range(len(X)):
        for at in range(places.shape[1]):
            distances[row, at] = _squared_distance(X[row], references[places[row, at]])


@inlined(fastmath={"reassoc"})
def _squared_distance(row: np.ndarray, reference: np.ndarray) -> float:
    total = 0.0
    for column in range(len(row)):
        total += (np.float64(row[column]) - reference[column]) ** 2
    return total
