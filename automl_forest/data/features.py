"""Runs the user's code on named columns, and checks that what comes back has the same rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from automl_forest.contract.errors import AutoForestError, cause, listing
from automl_forest.contract.storable import Storable
from automl_forest.data.frames import FrameReader
from automl_forest.data.raw import Input, as_raw

FEATURES = "The code given as features"
PROBED_ROWS = 200
MOST_DENSE_CELLS = 50_000_000


@dataclass
class FeatureMaker(Storable):
    """The user's ``features=``, which makes the table from the raw columns."""

    reader: FrameReader
    code: Any
    """A function, or a transformer that was fitted on all rows."""

    def make(self, table: Input) -> pd.DataFrame:
        frame = self.reader.read(table)
        try:
            return transformed(self.code, frame, FEATURES)
        except AutoForestError as error:
            if missing := [label for label in self.reader.labels if label not in frame]:
                raise AutoForestError(f"{error} The table lacks {listing(missing)}, which the fit had.") from error
            raise


def is_transformer(code: Any) -> bool:
    return hasattr(code, "fit") and hasattr(code, "transform")


def fitted(transformer: Any, frame: pd.DataFrame, y: np.ndarray, seed: int) -> Any:
    """A fitted copy, which has the seed wherever it had none."""
    with _blaming(FEATURES):
        own = transformer() if isinstance(transformer, type) else clone(transformer, safe=False)
        for name, value in own.get_params().items() if hasattr(own, "get_params") else ():
            if name.rpartition("__")[2] == "random_state" and value is None:
                own.set_params(**{name: seed})
        own.fit(frame.copy(), y[:, 0] if y.shape[1:] == (1,) else y)
    return own


def rows_of(frame: pd.DataFrame, rows: np.ndarray | slice) -> pd.DataFrame:
    """A copy that is numbered from 0, as every frame is that the user's code gets."""
    return frame.iloc[rows].reset_index(drop=True)


def transformed(code: Any, frame: pd.DataFrame, who: str) -> pd.DataFrame:
    """What a function or a fitted transformer makes of a copy of the frame."""
    with _blaming(who):
        output = (code.transform if is_transformer(code) else code)(frame.copy())
    return checked(output, code, len(frame), who)


def checked(output: Any, code: Any, n_rows: int, who: str) -> pd.DataFrame:
    """The output as a frame whose names are strings."""
    if is_transformer(code) and (sparse.issparse(output) or (isinstance(output, np.ndarray) and output.ndim == 2)):
        output = _named(output, code, who)
    elif hasattr(output, "to_pandas") and hasattr(output, "columns"):
        output = as_raw(output)
    if not isinstance(output, pd.DataFrame):
        found = "None" if output is None else f"an object of type {type(output).__name__}"
        raise AutoForestError(f"{who} must return a data frame, as frame.assign(...) does, but returned {found}.")
    if len(output) != n_rows:
        raise AutoForestError(f"{who} got {n_rows:,} rows and returned {len(output):,}; it must keep every row.")
    if not output.index.equals(pd.RangeIndex(n_rows)):
        raise AutoForestError(f"{who} changed the order or the index of the rows; it must keep both.")
    if not output.shape[1]:
        raise AutoForestError(f"{who} returned no columns.")
    return output.set_axis(Input(output).names, axis=1)


def batch_dependent_columns(code: Any, frame: pd.DataFrame, made: pd.DataFrame, who: str) -> list[str]:
    """Those of ``made`` whose values depend on the other rows."""
    rows = _probed(frame)
    return differing(rows_of(made, rows), transformed(code, rows_of(frame, rows), who), _are_close)


def check_order(code: Any, frame: pd.DataFrame, who: str) -> None:
    """Refuse code that sorts the rows and then numbers them anew, which their index cannot show."""
    rows = _probed(frame)
    forwards = transformed(code, rows_of(frame, rows), who)
    backwards = rows_of(transformed(code, rows_of(frame, rows[::-1]), who), slice(None, None, -1))
    varying = {name for name, column in forwards.items() if column.astype(str).nunique() > 1}
    if varying and varying <= set(differing(forwards, backwards, _are_close)):
        raise AutoForestError(f"{who} returns the rows in another order than it gets them; it must keep their order.")


def differing(
    frame: pd.DataFrame, other: pd.DataFrame, are_same: Callable[[pd.Series, pd.Series], bool] = pd.Series.equals
) -> list[str]:
    """The frame's columns that the other lacks, or has with other values."""
    return [str(name) for name, column in frame.items() if name not in other or not are_same(column, other[name])]


def _probed(frame: pd.DataFrame) -> np.ndarray:
    return np.arange(0, len(frame), max(2, len(frame) // PROBED_ROWS))


def _are_close(one: pd.Series, other: pd.Series) -> bool:
    """A smaller batch may round differently, or get a narrower dtype."""
    if one.dtype.kind in "biuf" and other.dtype.kind in "biuf":
        return np.allclose(one.astype(float), other.astype(float), rtol=1e-4, atol=1e-6, equal_nan=True)
    return one.astype(str).equals(other.astype(str))


def _named(output: Any, transformer: Any, who: str) -> pd.DataFrame:
    if sparse.issparse(output):
        if output.shape[0] * output.shape[1] > MOST_DENSE_CELLS:
            raise AutoForestError(f"{who} returned {output.shape[1]:,} sparse columns, too many to hold as a frame.")
        output = output.toarray()
    frame = pd.DataFrame(output).infer_objects()
    with suppress(AttributeError, ValueError):  # Then the columns go by their positions.
        frame.columns = transformer.get_feature_names_out()
    return frame


@contextmanager
def _blaming(who: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AutoForestError(f"{who} raised {cause(error).rstrip('.')}.") from error
