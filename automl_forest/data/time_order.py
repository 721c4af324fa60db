"""What a table's dates say about the order of its rows, and whether the folds suit that order."""

import numpy as np

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.dataset import Dataset
from automl_forest.data.kinds import Date
from automl_forest.data.schema import Schema
from automl_forest.data.table import are_classes

FEWEST_ROWS, MOST_ROWS = 40, 8_000
FEWEST_MOMENTS = 8
MOST_FEATURES, MOST_CLASSES = 30, 10
LATEST_SHARE = 0.25
SMALLEST_RISE, STANDARD_ERRORS = 0.02, 3


def time_order_notes(schema: Schema, data: Dataset) -> list[str]:
    """For a fit whose folds are random."""
    if len(data) < FEWEST_ROWS:
        return []
    for column, features in zip(schema.columns, schema.spans):
        if isinstance(column, Date) and (rows := _oldest_first(data.table.values[:, features[0]])) is not None:
            others = np.setdiff1d(np.arange(data.table.values.shape[1]), features)[:MOST_FEATURES]
            if _is_flattered(data.table.values[np.ix_(rows, [*features, *others])], data.y[rows]):
                return [
                    f"The rows are sorted by {column.name!r}, and random folds flatter the score: later rows are "
                    "harder to predict from earlier ones alone. To predict the future, put the oldest row first and "
                    f'use cv="time" (--time {column.name!r}).'
                ]
    return []


def check_time_order(schema: Schema, data: Dataset) -> list[str]:
    """For a fit that was told that its rows are in time order. It returns warnings."""
    steps = {}
    for column, features in zip(schema.columns, schema.spans):
        if isinstance(column, Date):
            steps[column.name] = _steps(data.table.values[:, features[0]])
    if not steps or any((each >= 0).all() for each in steps.values()):
        return []
    for name, each in steps.items():
        if (each <= 0).all() and np.count_nonzero(each) >= FEWEST_MOMENTS:
            raise AutoForestError(f'cv="time" needs the oldest row first, but {name!r} falls; reverse the rows.')
    return [f'cv="time" takes the rows to be in time order, but they are not sorted by {listing(steps)}.']


def clocks(data: Dataset) -> np.ndarray:
    """For each feature that rises from row to row: its position, its first value and its last."""
    found = []
    for at in np.flatnonzero(~data.table.categorical):
        moments = data.table.values[:, at]
        steps = _steps(moments)
        if np.count_nonzero(steps) >= FEWEST_MOMENTS and steps.min() >= 0:
            found.append((at, np.nanmin(moments), np.nanmax(moments)))
    return np.array(found, float)


def _steps(moments: np.ndarray) -> np.ndarray:
    """From each known value to the next."""
    return np.diff(moments[~np.isnan(moments)])


def _oldest_first(days: np.ndarray) -> np.ndarray | None:
    """A sample of the dated rows, if they are sorted either way."""
    rows, steps = np.flatnonzero(~np.isnan(days)), _steps(days)
    if np.count_nonzero(steps) < FEWEST_MOMENTS or ((steps < 0).any() and (steps > 0).any()):
        return None
    sample = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_ROWS])
    return sample[::-1] if (steps < 0).any() else sample


def _is_flattered(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether a small forest predicts the latest rows clearly better when it has seen others of their time."""
    from sklearn.ensemble import ExtraTreesRegressor

    y = np.equal.outer(y, np.argsort(-np.bincount(y))[:MOST_CLASSES]).astype(float) if are_classes(y) else y

    def errors(train: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        forest = ExtraTreesRegressor(16, min_samples_leaf=5, max_features=0.5, random_state=0)
        predicted = forest.fit(values[train], y[train].squeeze()).predict(values[held_out])
        return np.square(y[held_out] - predicted.reshape(len(held_out), -1)).sum(axis=1)

    rng, n_earlier = np.random.default_rng(0), int((1 - LATEST_SHARE) * len(y))
    earlier, latest = rng.permutation(n_earlier), rng.permutation(np.arange(n_earlier, len(y)))
    halves = np.array_split(latest, 2)
    # Each half takes the place of as many earlier rows, so that no forest gains by having more.
    at_random = [errors(np.append(earlier[len(seen) :], seen), own) for own, seen in (halves, halves[::-1])]
    rise = errors(earlier, latest) - np.concatenate(at_random)
    margin = STANDARD_ERRORS * rise.std() / np.sqrt(len(rise))
    return bool(rise.mean() > max(margin, SMALLEST_RISE * np.concatenate(at_random).mean()))
