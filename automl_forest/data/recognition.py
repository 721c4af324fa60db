"""Decides the kind of each training column, unless the user has declared it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.kinds import Category, Date, Duration, Number, Text
from automl_forest.data.kinds.category import CASE_SENSITIVE
from automl_forest.data.kinds.parsed import Parsed, only
from automl_forest.data.names import require

IGNORE = "ignore"
IDENTIFIER = "an identifier"
KINDS: dict[str, Sequence[Any]] = {
    "number": [Number],
    "category": [Category],
    "date": [Date, Duration],
    "duration": [Duration],
    "text": [Text],
}
SPELLINGS = (*Number.spellings, *Date.spellings, CASE_SENSITIVE)
FEWEST_IDS = 20
UNIQUE = 0.98
"""With this share of its values seen once, a column of codes is an identifier."""
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|uuid|row|rowid|no|unnamed: 0)$)|[a-z](Id|ID)$")
_TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(t|time\w*|date|step|period|second|minute|hour|day|week|month|year)s?($|[\W_\d])"
)

PluginKinds = Mapping[str, type[Column]]


def read_declarations(columns: Mapping[Any, str] | None, names: Sequence[str], plugins: PluginKinds) -> dict[str, str]:
    """The user's ``columns=``, checked, under the table's own names."""
    if columns is None:
        return {}
    known = [*KINDS, *plugins, IGNORE, *SPELLINGS]
    if not isinstance(columns, Mapping):
        raise AutoForestError(f"columns maps names to kinds, as in {{'zip': 'category'}}; it cannot be {columns!r}.")
    for name, kind in columns.items():
        if kind not in known:
            raise AutoForestError(f"Column {name!r} cannot be read as {kind!r}; there are {listing(known, 30)}.")
    return {require(str(name), names): kind for name, kind in columns.items()}


def table_spelling(kind: type[Parsed], table: Sequence[Cells], declared: Mapping[str, str]) -> str | None:
    """The one spelling that the columns of this kind prove, or that the user gave some of them."""
    spellings = set(declared.values()) & set(kind.spellings)
    for cells in table:
        if not cells.is_typed and declared.get(cells.name) in (None, kind.__name__.lower()) and kind.is_possible(cells):
            reading = kind.reading(cells)
            if reading.has_rare_strays(len(cells)) or len(reading.strays) <= 3:
                spellings |= reading.proves
    return only(spellings)


def recognise_all(table: Sequence[Cells], declared: Mapping[str, str], plugins: PluginKinds) -> list[Column]:
    spellings = [table_spelling(kind, table, declared) for kind in (Number, Date)]
    return [recognise(cells, declared.get(cells.name), spellings, plugins, len(table) > 1) for cells in table]


def recognise(
    cells: Cells,
    declared: str | None = None,
    spellings: Sequence[str | None] = (),
    plugins: PluginKinds | None = None,
    may_be_id: bool = False,
) -> Column:
    """The first kind that takes the column. ``declared`` is a kind or a spelling; ``spellings`` are the table's."""
    plugins = plugins or {}
    if declared == IGNORE:
        return Column(cells.name, note="as asked")
    if cells.series.dtype.kind == "c":
        raise AutoForestError(f"Complex data not supported, as in column {cells.name!r}.")
    is_declared = declared is not None and declared not in SPELLINGS
    if declared is not None and is_declared:
        kinds = KINDS.get(declared) or [plugins[declared]]
    elif declared == CASE_SENSITIVE:
        return Category.learn(cells, spelling=CASE_SENSITIVE)
    elif isinstance(cells.series.dtype, pd.CategoricalDtype):
        kinds, may_be_id = [Category], False
    else:
        kinds = [*plugins.values(), Number, Date, Duration, Text, Category]
    for kind in kinds:
        if issubclass(kind, Parsed):
            spelling = next((each for each in (declared, *spellings) if each in kind.spellings), None)
            column = kind.learn(cells, is_declared, spelling)
        else:
            column = kind.learn(cells, is_declared)
        if column is not None:
            is_id = may_be_id and not is_declared and len(cells) >= FEWEST_IDS and _is_identifier(column, cells)
            return Column(cells.name, note=IDENTIFIER) if is_id else column
    raise AutoForestError(
        f"Column {cells.name!r} cannot be read as {declared}: it holds {listing(cells.keys[:-1], 3)}."
    )


def _is_identifier(column: Column, cells: Cells) -> bool:
    """Codes that hardly ever recur, or distinct whole numbers that are named like an ID or just count the rows."""
    if isinstance(column, Category):
        return column.expected_unknown >= UNIQUE and column.unknown(cells).total() >= UNIQUE * len(cells)
    if type(column) is not Number or column.expected_unknown:
        return False
    values = column.values(cells)
    counts_rows = values.min() in (0, 1) and np.ptp(values) == len(values) - 1 and not _TIME_NAME.search(cells.name)
    return bool(counts_rows or _ID_NAME.search(cells.name)) and not (values % 1).any() and cells.series.is_unique
