"""Tells the user what reading the training table has left out or changed."""

from collections import defaultdict

from scipy import sparse

from automl_forest.contract.errors import listing
from automl_forest.data.kinds import Category
from automl_forest.data.raw import Input
from automl_forest.data.schema import Schema

MOST_NAMED = 8


def column_notes(schema: Schema, table: Input) -> list[str]:
    if sparse.issparse(table.raw):
        return []
    left_out, counted = defaultdict(list), defaultdict(list)
    for column, cells in zip(schema.columns, table.columns):
        if not column.is_used:
            left_out[column.note].append(column.name)
            continue
        unknown = column.unknown(cells)
        if isinstance(column, Category):
            # No examples, since a value that is seen once may be someone's name.
            if unknown:
                fate = "pooled" if column.pools_rare else "read as gaps"
                counted[f"Categories seen once, and {fate}"].append(f"{unknown.total():,} in {column.name!r}")
            if n_merged := len(set(cells.keys) - {"", *column.levels, *unknown}):
                counted["Other spellings of a category, merged"].append(f"{n_merged:,} in {column.name!r}")
        elif unknown:
            examples = listing((text[:40] for text, _ in unknown.most_common()), 3)
            counted["Read as gaps"].append(f"{unknown.total():,} in {column.name!r} ({examples})")
    notes = [f"Left out ({reason}): {listing(names)}." for reason, names in left_out.items()]
    for what, counts in counted.items():
        more = f", and some in {len(counts) - MOST_NAMED} more columns" if len(counts) > MOST_NAMED else ""
        notes.append(f"{what}: {', '.join(counts[:MOST_NAMED])}{more}.")
    return notes
