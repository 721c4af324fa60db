"""Tells the user what reading the training table has left out or changed."""

import re
from collections import Counter, defaultdict

import numpy as np
from scipy import sparse

from automl_forest.contract.errors import how_to_declare, listing
from automl_forest.data.kinds import Category, Number
from automl_forest.data.kinds.parsed import is_gap
from automl_forest.data.kinds.stamps import SERIALS
from automl_forest.data.raw import Input
from automl_forest.data.schema import Schema
from automl_forest.data.survey import counted

_DATE_NAME = re.compile(r"(?i)date|day|stamp")


def column_notes(schema: Schema, table: Input) -> list[str]:
    if sparse.issparse(table.raw):
        return []
    left_out, counts = defaultdict(list), defaultdict(list)
    for column, cells in zip(schema.columns, table.columns):
        if not column.is_used:
            left_out[column.note].append(column.name)
            continue
        unknown = column.unknown(cells) if column.expected_unknown or not cells.is_typed else Counter()
        if isinstance(column, Category):
            # No examples, since a value that is seen once may be someone's name.
            if unknown:
                fate = "pooled" if column.pools_rare else "read as gaps"
                counts[f"Categories seen once, and {fate}"].append(f"{unknown.total():,} in {column.name!r}")
            if n_merged := sum(not is_gap(key) for key in set(cells.keys) - {*column.levels, *unknown}):
                counts["Other spellings of a category, merged"].append(f"{n_merged:,} in {column.name!r}")
        elif unknown:
            examples = listing((text[:40] for text, _ in unknown.most_common()), 3)
            counts["Read as gaps"].append(f"{unknown.total():,} in {column.name!r} ({examples})")
    notes = [f"Left out ({reason}): {listing(names)}." for reason, names in left_out.items()]
    return notes + [counted(what, each) for what, each in counts.items()]


def serial_date_warnings(schema: Schema, table: Input) -> list[str]:
    """A spreadsheet writes a date as its count of days once the cell has lost its format."""
    warnings = []
    for at, column in enumerate(schema.columns):
        if type(column) is Number and not column.lenient and _DATE_NAME.search(column.name):
            values = column.values(table.columns[at])
            if SERIALS[0] <= np.nanmin(values) and np.nanmax(values) < SERIALS[1]:
                option = how_to_declare(column.name, "date")
                warnings.append(
                    f"Column {column.name!r} is read as numbers; if they are a spreadsheet's dates, use {option}."
                )
    return warnings
