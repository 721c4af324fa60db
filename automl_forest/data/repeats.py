"""Finds rows that were copied, as oversampling does. A copy in another fold would give its twin's label away.

Rows also repeat by nature: where columns are few and discrete, or where a fraction of the records was taken twice.
New rows then repeat old ones too, so the folds should allow it.
"""

import numpy as np
import pandas as pd

from automl_forest.data.table import Table

FEWEST_DISTINCT = 5
MOSTLY = 0.55
"""The share of a class's distinct rows, beyond chance, that must recur for them to be copies."""
THROUGHOUT = 1 / 3
"""The same share for the whole table. A bootstrap sample has 0.42."""
HARDLY = 0.02
MOSTLY_DISTINCT = 0.9
LOPSIDED = 0.25
"""The share that is enough if the largest class has hardly any repeats."""


def copies(table: Table, y: np.ndarray, strata: np.ndarray) -> np.ndarray | None:
    """A number for each row, the same for it and its copies; None unless the repeats look made."""
    columns = _bits(table)
    features = _hashes(columns)
    rows, distinct = pd.factorize(features + _hashes(y.reshape(len(y), -1).astype(np.float64).view(np.uint32)))
    if len(rows) - len(distinct) < FEWEST_DISTINCT:
        return None
    # Equal features with different targets are no copies, and show that rows meet by chance.
    if len(pd.unique(features)) < MOSTLY_DISTINCT * len(distinct):
        return None
    return rows if _is_resampled(rows, columns) or _is_oversampled(rows, columns, strata) else None


def equal_rows(table: Table) -> np.ndarray | None:
    """A number for each row, the same for rows with the same features; None if few rows have an equal."""
    rows, distinct = pd.factorize(_hashes(_bits(table)))
    return rows if len(distinct) < MOSTLY_DISTINCT * len(rows) else None


def _bits(table: Table) -> np.ndarray:
    columns = table.values.view(np.uint32)
    if table.sparse is None:
        return columns
    texts = table.sparse @ np.random.default_rng(0).random(table.sparse.shape[1], np.float32)
    return np.column_stack([columns, texts.astype(np.float32).view(np.uint32)])


def _is_resampled(rows: np.ndarray, columns: np.ndarray) -> bool:
    """Whether the whole table is there several times, or much of it recurs although hardly a row could by chance."""
    if np.gcd.reduce(np.bincount(rows)) > 1:
        return _by_chance(columns) < 1 - MOSTLY
    return _recurring(rows) > THROUGHOUT and _by_chance(columns) < HARDLY


def _is_oversampled(rows: np.ndarray, columns: np.ndarray, strata: np.ndarray) -> bool:
    """Whether the rows of a class recur far more than those of a larger one, and than chance explains."""
    classes = [(each, len(pd.unique(rows[each]))) for each in pd.Series(strata).groupby(strata).indices.values()]
    classes = sorted((pair for pair in classes if pair[1] >= FEWEST_DISTINCT), key=lambda pair: -pair[1])
    if not classes:
        return False
    natural = _recurring(rows[classes[0][0]])
    enough = LOPSIDED if natural < HARDLY else MOSTLY
    for members, _ in classes[1:]:
        share = _recurring(rows[members])
        if share - natural > enough and share - _by_chance(columns[members]) > enough:
            return True
    return False


def _hashes(columns: np.ndarray) -> np.ndarray:
    factors = np.random.default_rng(columns.shape[1]).integers(2**64, size=columns.shape[1], dtype=np.uint64) | 1
    blocks = np.array_split(columns, columns.size // 2**18 + 1)
    # Small whole floats differ only in their high bits, which are folded down to reach the whole hash.
    return np.concatenate([(block ^ (block >> 16)) @ factors for block in blocks])


def _recurring(rows: np.ndarray) -> float:
    """The share of the distinct rows that occur more than once."""
    return float(np.mean(np.bincount(pd.factorize(rows)[0]) > 1))


def _by_chance(columns: np.ndarray) -> float:
    """The share that would recur if each column were shuffled on its own."""
    return _recurring(_hashes(np.random.default_rng(0).permuted(columns, axis=0)))
