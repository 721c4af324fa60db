"""Runs an exported file with onnxruntime, and compares it with the model."""

import math
import warnings
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd

from automl_forest.contract.errors import AutoForestError, AutoForestWarning, cause
from automl_forest.data.kinds import Category, Date, Number
from automl_forest.model.export.cascade import labels
from automl_forest.model.export.inputs import SECONDS_PER_DAY, Inputs
from automl_forest.model.result import Result

N_PROBES = 500
MOST_GIVEN_ROWS = 2_000
BATCH_ROWS = 250
TOLERANCE = 1e-4
"""For probabilities. For values it is a share of their spread."""
MOST_STRAYS = 0.02
"""The share of rows that may differ by more. Where trees read what another part has computed, its last bit can decide
on which side of a split a row falls."""

Feed = dict[str, np.ndarray]


def check(content: bytes, result: Result, threshold: float | None, inputs: Inputs) -> None:
    """Raise if the file is not the model, and warn if it is but for a few rows."""
    feed, frame = _probes(inputs, result.background)
    # A settled schema takes these rows as they are, however much in them is new.
    schema = result.schema.settled()
    used = replace(schema, columns=list(inputs.columns.values()), named=True)
    tables = {"made-up rows": (feed, used.encode(frame))}
    if inputs.given and inputs.given.raw.shape[0]:
        table = schema.encode(inputs.given)
        rows = slice(None, None, math.ceil(len(table) / MOST_GIVEN_ROWS))
        tables["given rows"] = {name: cells[rows] for name, cells in inputs.given_feed().items()}, table.take(rows)
    session = _open(content)
    for what, (feed, table) in tables.items():
        expected = result.output(result.model.predict(table))
        found, *decided = _run(session, feed)
        if decided and not np.array_equal(decided[0], _labels(result, found, threshold)):
            raise AutoForestError("The file was not written: its labels do not follow from its probabilities.")
        spread = 1 if decided else expected.std(axis=0) + 0.01 * np.abs(expected)
        errors = np.abs(found - expected)
        n_strays = (~(errors <= TOLERANCE * spread)).reshape(len(table), -1).any(axis=1).sum()
        finding = f"differs from the model in {n_strays} of {len(table):,} {what}, by up to {errors.max():.2g}"
        if n_strays > max(1, MOST_STRAYS * len(table)) or np.isnan(errors).any():
            raise AutoForestError(f"The file was not written: it {finding}.")
        if n_strays:
            message = f"The file {finding}. Rounding can put a row on the other side of a tree's split."
            warnings.warn(message, AutoForestWarning, stacklevel=4)


def _labels(result: Result, probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    return replace(result, target=replace(result.target, classes=labels(result))).labels(probabilities, threshold)


def _open(content: bytes) -> onnxruntime.InferenceSession:
    try:
        return onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise AutoForestError(f"The file was not written, since onnxruntime cannot open it: {cause(error)}") from error


def _run(session: onnxruntime.InferenceSession, feed: Feed) -> list[np.ndarray]:
    starts = range(0, len(next(iter(feed.values()))), BATCH_ROWS)
    batches = ({name: cells[start : start + BATCH_ROWS] for name, cells in feed.items()} for start in starts)
    try:
        return [np.concatenate(parts) for parts in zip(*(session.run(None, batch) for batch in batches))]
    except Exception as error:
        raise AutoForestError(f"The file was not written, since onnxruntime cannot run it: {cause(error)}") from error


def _probes(inputs: Inputs, background: np.ndarray | None) -> tuple[Feed, pd.DataFrame]:
    """The same rows for the file and for the model, with gaps and unseen categories. A model keeps no real ones."""
    rng = np.random.default_rng(0)
    feed, frame = {}, {}
    spans = {column.name: span for column, span in zip(inputs.schema.columns, inputs.schema.spans)}
    for name, column in inputs.columns.items():
        is_gap = rng.random(N_PROBES) < 0.05
        is_gap[0] = True
        typical = None if background is None else background[:, spans[column.name][0]]
        if isinstance(column, Category):
            feed[name] = frame[column.name] = np.where(is_gap, "", _texts(column, inputs.spellings(name), rng))
        elif isinstance(column, Date):
            seconds = np.round((column.origin + _numbers(typical, 4, rng)) * SECONDS_PER_DAY)
            feed[name] = np.where(is_gap, np.nan, seconds)
            frame[column.name] = pd.to_datetime(feed[name].astype("datetime64[s]"), utc=True)
        elif isinstance(column, Number):
            feed[name] = frame[column.name] = np.where(is_gap, np.nan, column.offset + _numbers(typical, 6, rng))
    return feed, pd.DataFrame(frame)


def _numbers(typical: np.ndarray | None, most_digits: int, rng: np.random.Generator) -> np.ndarray:
    """Mostly the column's typical values, if the model has kept any. The rest are of every size, and half whole."""
    numbers = rng.choice([-1, 1, 1, 1], N_PROBES) * 10 ** rng.triangular(-3, 0, most_digits, N_PROBES)
    numbers = np.where(rng.random(N_PROBES) < 0.5, numbers.round(), numbers)
    if typical is None:
        return numbers
    is_wild = rng.random(N_PROBES) < np.linspace(0, 1, N_PROBES) ** 3
    return np.where(is_wild, numbers, rng.choice(typical, N_PROBES))


def _texts(column: Category, spellings: list[str], rng: np.random.Generator) -> np.ndarray:
    """Mostly the commoner levels."""
    levels = np.array([*column.levels, "\N{REPLACEMENT CHARACTER} unseen"], object)
    shares = 1 / np.arange(1, len(levels) + 1)
    shares[-1] = max(shares.sum() / 20, shares[-1] / 4)
    usual = rng.choice(levels, N_PROBES, p=shares / shares.sum())
    return np.where(rng.random(N_PROBES) < 0.9, usual, " " + rng.choice(np.array(spellings, object), N_PROBES) + " ")
