"""Hands the user's code its columns under the names and types of the fit, wherever a table came from."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pandas as pd
from scipy import sparse

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column
from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.storable import Storable
from automl_forest.data.kinds import Date, Number
from automl_forest.data.kinds.number import FLOAT64_WHOLE
from automl_forest.data.names import match
from automl_forest.data.raw import Input, Raw, check_width
from automl_forest.data.recognition import IGNORE, table_spelling
from automl_forest.data.survey import Survey

TEXT, CATEGORY, OTHER, HIDDEN = "text", "category", "other", "hidden"
_TEXT_DTYPE = pd.Series([""]).dtype
"""That of `pandas.read_csv` in the installed version."""
_MAY_BE_NUMBERS = {"boolean", "empty", "floating", "integer", "mixed-integer-float", "string"}
_MILLISECONDS_A_DAY = 86_400_000


@dataclass
class FrameReader(Storable):
    """Text that holds only numbers becomes numbers, since every cell of a CSV file comes as text."""

    columns: list[Column]
    """A `Number` or a `Date` for each column that is parsed if it comes as text."""
    types: list[str]
    """For those a dtype, and for the others one of the four words above."""
    labels: list[str | int]
    named: bool
    is_settled: bool = False

    @classmethod
    def learn(cls, table: Input, declared: Mapping[str, str], hidden: Collection[str] = ()) -> "FrameReader":
        spelling = table_spelling(Number, list(filter(_may_be_numbers, table.columns)), declared)
        columns, types = zip(*(_learn(cells, declared.get(cells.name), spelling) for cells in table.columns))
        labels = table.raw.columns if isinstance(table.raw, pd.DataFrame) else range(len(columns))
        return cls(
            list(columns),
            [HIDDEN if name in hidden else own for name, own in zip(table.names, types)],
            [int(label) if isinstance(label, Integral) else str(label) for label in labels],
            isinstance(table.raw, pd.DataFrame),
        )

    def read(self, table: Input) -> pd.DataFrame:
        """Those of the fit's columns that the table has, with its rows numbered from 0."""
        found, reader = self._locate(table), self
        if not self.is_settled:
            survey = self.survey([table])
            reader = self.settled(survey.respelled())
            survey.check()
        converted = {
            label: _converted(found[column.name], column, own).reset_index(drop=True)
            for label, column, own in zip(self.labels, reader.columns, self.types)
            if column.name in found and own != HIDDEN
        }
        return pd.DataFrame(converted, pd.RangeIndex(table.raw.shape[0]))

    def survey(self, chunks: Iterable[Raw | Input]) -> Survey:
        survey = Survey([column for column in self.columns if column.is_used])
        for chunk in chunks:
            table = chunk if isinstance(chunk, Input) else Input(chunk)
            found, gaps = self._locate(table), Cells(pd.Series(np.full(table.raw.shape[0], np.nan)))
            survey.add([found.get(column.name, gaps) for column in survey.columns])
        return survey

    def settled(self, respelled: Sequence[Column] = ()) -> "FrameReader":
        """A reader that parses cells as these columns do, or its own, whatever else a chunk holds."""
        alike = {(column.name, type(column)): column for column in respelled}
        columns = [alike.get((column.name, type(column)), column) for column in self.columns]
        return replace(self, columns=columns, is_settled=True)

    def _locate(self, table: Input) -> dict[str, Cells]:
        if sparse.issparse(table.raw):
            raise AutoForestError("The model reads named columns, which sparse input does not have.")
        names = [column.name for column in self.columns]
        if not (self.named and isinstance(table.raw, pd.DataFrame)):
            check_width(table.raw, len(names))
            return dict(zip(names, table.columns))
        offered = dict(zip(table.names, table.columns))
        return {name: offered[its_name] for name, its_name in match(names, offered).items()}


def _may_be_numbers(cells: Cells) -> bool:
    return pd.api.types.infer_dtype(cells.series) in _MAY_BE_NUMBERS


def _learn(cells: Cells, declared: str | None, spelling: str | None) -> tuple[Column, str]:
    series = cells.series
    if series.dtype.kind == "M":
        date = Date.learn(cells)
        return date if isinstance(date, Date) else Date(cells.name), str(series.dtype)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return Column(cells.name), CATEGORY
    if not _may_be_numbers(cells):
        return Column(cells.name), OTHER
    if not cells.is_typed and declared not in (None, "number", IGNORE, *Number.spellings):
        return Column(cells.name), TEXT
    spelling = declared if declared in Number.spellings else spelling
    learned = Number.learn(cells, declared == "number", spelling)
    # A constant or empty column is not learned as a number, but the user's code may still count with it.
    number = learned if isinstance(learned, Number) else Number(cells.name, spelling, lenient=True)
    if cells.is_typed:
        return number, str(series.dtype)
    if learned is None or Number.reading(cells).units or (np.abs(number.values(cells)) >= FLOAT64_WHOLE).any():
        return Column(cells.name), TEXT
    if set(cells.keys) <= {"0", "1", ""} and series.astype(str).str.lower().isin(["true", "false"]).any():
        return number, "bool"
    return number, "float64" if (number.values(cells) % 1).any() else "int64"


def _converted(cells: Cells, column: Column, own_type: str) -> pd.Series:
    series = cells.series
    if own_type in (OTHER, str(series.dtype)):
        return series
    if own_type == CATEGORY:
        return series.astype("category")
    if isinstance(column, Number):
        values = pd.Series(column.values(cells))
        with suppress(TypeError, ValueError):  # As in pandas, a gap or a fraction makes floats of whole numbers.
            if (cast := values.astype(own_type)).dtype.kind == "f" or (cast == values).all():
                return cast
        return values
    if isinstance(column, Date):
        moments = pd.Series(pd.to_datetime(np.round(column.values(cells) * _MILLISECONDS_A_DAY), unit="ms"))
        return (moments.dt.tz_localize("UTC") if column.zone else moments).astype(own_type)
    is_text = pd.api.types.infer_dtype(series) == "string"
    texts = series.to_numpy(object) if is_text else np.array(cells.keys, object)[cells.codes]
    return pd.Series(np.where(series.isna(), np.nan, texts), dtype=_TEXT_DTYPE)
