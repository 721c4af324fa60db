"""Settles a file's decimal mark from all of its columns, the target among them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from automl_forest.contract.cells import Cells
from automl_forest.contract.errors import AutoForestError, how_to_declare
from automl_forest.data.kinds import Number
from automl_forest.data.kinds.numerals import COMMA, POINT, arrow_texts, may_hold
from automl_forest.data.raw import Input
from automl_forest.data.recognition import table_spelling


def declare_decimals(frame: pd.DataFrame, separator: str | None, declared: Mapping[str, str]) -> dict[str, str]:
    """The declarations, with the file's decimal mark for each column of numbers that does not prove its own."""
    texts = [cells for cells in Input(frame).columns if isinstance(cells.series.dtype, pd.StringDtype)]
    if separator != ";" and not any(may_hold(arrow_texts(cells.series), b",") for cells in texts):
        return dict(declared)
    numbers = [_enough_of(cells) for cells in texts if declared.get(cells.name, "number") == "number"]
    numbers = [cells for cells in numbers if Number.is_possible(cells)]
    spelling = table_spelling(Number, numbers, declared)
    unproven = [cells for cells in numbers if len(Number.reading(cells).proves) != 1]
    unproven = [cells for cells in unproven if not np.isnan(Number.reading(cells).values).all()]
    if spelling:
        return {cells.name: spelling for cells in unproven} | dict(declared)
    for cells in unproven:
        reading = Number.reading(cells)
        if reading.has_rare_strays(len(cells)):
            refuse_doubt(cells.name, reading.unsure, separator)
    return dict(declared)


def _enough_of(cells: Cells) -> Cells:
    """The first rows, if they prove a mark already. The schema still reads the column whole."""
    head = Cells(cells.series[:100], cells.name)
    return head if Number.reading(head).proves else cells


def refuse_doubt(column: str, unsure: str | None, separator: str | None) -> None:
    """1,234 and 1.234 are read as in English, unless the file's separator hints at a land with decimal commas."""
    if unsure and (separator == ";" or (separator not in (",", None) and "," in unsure)):
        raise AutoForestError(
            f"In column {column!r}, the mark in {unsure} could be for decimals or thousands; "
            f"say which with {how_to_declare(column, COMMA)} or {POINT}."
        )
