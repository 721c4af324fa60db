"""Interventional Shapley values of any function of a table, by input column.

A row plays one game against each row of the background. The players are the columns in which the two differ, and a
coalition is worth the prediction for the background row with those columns taken from the explained row. A small game
is solved exactly. A larger one is played in random orders and their reverses, which is exact up to interactions of
two columns. Either way, the values add up to the difference between the two predictions.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import beta

from automl_forest.data.kinds.text import N_GRAM_WIDTH, Text
from automl_forest.data.schema import Schema
from automl_forest.data.table import Table

COALITIONS = 1_024
"""For each explained row, shared among its games. A game gets at least one order and its reverse."""
BATCH_CELLS = 4_000_000

Predict = Callable[[Table], np.ndarray]
"""Gives one column per output."""


def shapley_values(predict: Predict, table: Table, background: Table, schema: Schema) -> np.ndarray:
    """By row, input column and output. A row's values do not depend on the other rows."""
    values = np.zeros((len(table), schema.n_inputs, predict(background.take(slice(1))).shape[1]))
    feature_owners = _feature_owners(schema)
    for at in range(len(table)):
        row = table.take(slice(at, at + 1))
        layout = _Layout.of(row, background)
        owners = np.concatenate([feature_owners, _sparse_owners(schema, layout.filled), _frame_owners(schema, layout)])
        vectors = layout.flatten(row, background)
        own, others = vectors[0], vectors[1:]
        games = (_Game(own, other, owners, COALITIONS // len(others), seed) for seed, other in enumerate(others))
        for batch in _batches(games):
            worths = predict(layout.table(np.concatenate([game.rows for game in batch])))
            ends = np.cumsum([len(game.rows) for game in batch])
            for game, worth in zip(batch, np.split(worths, ends[:-1])):
                values[at, game.players] += game.solve(worth)
    return values / len(background)


class _Game:
    """One row against one row of the background. `rows` has the mixture of the two for each coalition."""

    def __init__(self, own: np.ndarray, other: np.ndarray, owners: np.ndarray, n_coalitions: int, seed: int) -> None:
        differing = np.flatnonzero((own != other) & ~(np.isnan(own) & np.isnan(other)))
        self.players, player_of = np.unique(owners[differing], return_inverse=True)
        n_players = len(self.players)
        self._is_exact = 2**n_players <= max(n_coalitions, 2 * (n_players + 1))
        if self._is_exact:
            self._coalitions = (np.arange(2**n_players)[:, None] >> np.arange(n_players)) % 2 == 1
        else:
            n_pairs = max(1, n_coalitions // (2 * (n_players + 1)))
            turns = np.random.default_rng(seed).random((n_pairs, n_players)).argsort(axis=1)
            self._turns = np.concatenate([turns, n_players - 1 - turns])
            self._coalitions = (self._turns[:, None] < np.arange(n_players + 1)[:, None]).reshape(-1, n_players)
        self.rows = np.tile(other, (len(self._coalitions), 1))
        self.rows[:, differing] = np.where(self._coalitions[:, player_of], own[differing], other[differing])

    def solve(self, worth: np.ndarray) -> np.ndarray:
        """Each player's value, from the prediction for each of `rows`."""
        if self._is_exact:
            n_others = self._coalitions.sum(axis=1, keepdims=True) - self._coalitions
            weights = beta(n_others + 1, len(self.players) - n_others)
            return np.where(self._coalitions, weights, -weights).T @ (worth - worth[0])
        gains = np.diff(worth.reshape(len(self._turns), -1, worth.shape[1]), axis=1)
        return np.take_along_axis(gains, self._turns[:, :, None], axis=1).mean(axis=0)


@dataclass(frozen=True)
class _Layout:
    """Holds rows as dense vectors: the features, the sparse columns that any of them fills, and the named columns."""

    like: Table
    filled: np.ndarray
    cells: pd.DataFrame | None
    """The named columns of the row and the background. A vector holds the first row that has the same cell."""

    @classmethod
    def of(cls, row: Table, background: Table) -> "_Layout":
        cells = None
        if row.frame is not None:
            # The two may have other levels.
            categories = dict.fromkeys(row.frame.select_dtypes("category"), "category")
            cells = pd.concat([row.frame, background.frame], ignore_index=True).astype(categories)
        if row.sparse is None or background.sparse is None:
            return cls(row, np.zeros(0, int), cells)
        return cls(row, np.union1d(row.sparse.indices, background.sparse.indices), cells)

    def flatten(self, row: Table, background: Table) -> np.ndarray:
        blocks = [np.concatenate([row.values, background.values])]
        if row.sparse is not None and background.sparse is not None:
            blocks.append(sparse.vstack([row.sparse[:, self.filled], background.sparse[:, self.filled]]).toarray())
        for _, column in () if self.cells is None else self.cells.items():
            _, first, inverse = np.unique(pd.factorize(column)[0], return_index=True, return_inverse=True)
            blocks.append(first[inverse, None])
        return np.hstack(blocks)

    def table(self, vectors: np.ndarray) -> Table:
        like, width = self.like, self.like.values.shape[1]
        values, filled, donors = np.split(vectors, [width, width + len(self.filled)], axis=1)
        n_grams = frame = None
        if like.sparse is not None:
            narrow = sparse.csr_matrix(filled)
            entries = narrow.data, self.filled[narrow.indices], narrow.indptr
            n_grams = sparse.csr_matrix(entries, (len(values), like.sparse.shape[1]))
        if self.cells is not None:
            mixed = zip(self.cells.items(), donors.astype(int).T)
            frame = pd.DataFrame({name: column.iloc[rows].reset_index(drop=True) for (name, column), rows in mixed})
        return Table(np.ascontiguousarray(values, np.float32), like.categorical, n_grams, frame)


def _batches(games: Iterable[_Game]) -> Iterator[list[_Game]]:
    """As many as memory allows, since each call of a model has a fixed cost."""
    batch: list[_Game] = []
    n_cells = 0
    for game in games:
        if n_cells > BATCH_CELLS:
            yield batch
            batch, n_cells = [], 0
        batch.append(game)
        n_cells += game.rows.size
    yield batch


def _feature_owners(schema: Schema) -> np.ndarray:
    """The input column that each feature comes from."""
    owners = np.zeros(len(schema.categorical), int)
    for position, features in zip(schema.positions, schema.spans):
        owners[features] = position
    return owners


def _sparse_owners(schema: Schema, columns: np.ndarray) -> np.ndarray:
    if schema.keeps_sparse or not len(columns):
        return columns
    texts = [position for position, column in zip(schema.positions, schema.columns) if isinstance(column, Text)]
    return np.array(texts)[columns // N_GRAM_WIDTH]


def _frame_owners(schema: Schema, layout: _Layout) -> np.ndarray:
    positions = {column.name: position for column, position in zip(schema.columns, schema.positions)}
    return np.array([positions[str(label)] for label in (() if layout.cells is None else layout.cells)], int)
