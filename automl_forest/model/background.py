"""Made-up typical rows, with which a saved model explains itself though it holds no training row."""

import numpy as np
from scipy import sparse

from automl_forest.data.dataset import Dataset
from automl_forest.data.schema import Schema
from automl_forest.data.table import Table
from automl_forest.model.evaluation import judged_rows

ROWS = 24
SAMPLED_CELLS = 100_000


def typical_values(data: Dataset, oof: np.ndarray, schema: Schema) -> np.ndarray:
    """A Latin hypercube: evenly spaced quantiles of each column.

    Each column's are sorted by the predictions of the rows that they came from, so that values which go together
    still do. Columns draw in turn on two halves of the rows, so no row is ever put together again.
    """
    n_features = data.table.values.shape[1]
    rows = np.random.default_rng(0).permutation(judged_rows(data, oof))
    half = min(max(1, len(rows) // 2), max(10 * ROWS, SAMPLED_CELLS // n_features))
    halves = rows[:half], rows[-half:]
    ranks = ((np.arange(ROWS) + 0.5) / ROWS * half).astype(int)
    level = oof @ np.arange(data.n_outputs) if data.is_classification else oof[:, 0]
    values = np.zeros((ROWS, n_features), np.float32)
    for turn, features in enumerate(filter(len, schema.spans)):  # The parts of a date come from one date.
        own = halves[turn % 2]
        donors = own[np.argsort(data.table.values[own, features[0]], kind="stable")[ranks]]
        values[:, features] = data.table.values[donors[np.argsort(level[donors]), None], features]
    return values


def as_table(values: np.ndarray, schema: Schema) -> Table:
    """These features, with every text empty."""
    if schema.keeps_sparse:  # The dense columns stand among the sparse ones too.
        rows, features = np.nonzero(values)
        cells = np.nan_to_num(values[rows, features]), (rows, np.array(schema.positions)[features])
        return Table(values, schema.categorical, sparse.csr_matrix(cells, (len(values), schema.sparse_width)))
    empty = sparse.csr_matrix((len(values), schema.sparse_width), dtype=np.float32) if schema.sparse_width else None
    return Table(values, schema.categorical, empty)
