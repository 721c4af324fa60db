"""Finds columns whose values differ between the training and the test file."""

import numpy as np
from scipy.stats import ks_2samp

from automl_forest.data.kinds import Category
from automl_forest.data.raw import Raw
from automl_forest.data.schema import Schema

SAMPLE = 5_000
LARGE_SHIFT = 0.25
MOST_LEVELS = 50
"""Past this, categories that the training file lacks are to be expected."""


def drifting_columns(schema: Schema, test_schema: Schema, train: Raw, test: Raw) -> list[str]:
    """By the largest gap between the two distribution functions, where it is both large and beyond chance."""
    before, after = (
        np.nan_to_num(reader.encode(each[:: len(each) // SAMPLE + 1]).values, nan=np.inf)
        for reader, each in ((schema, train), (test_schema, test))
    )
    tests = ks_2samp(before, after, method="asymp")
    shifted = (tests.statistic > LARGE_SHIFT) & (tests.pvalue < 1e-4)
    return [
        column.name
        for column, features in zip(schema.columns, schema.spans)
        if shifted[features].any() and not (isinstance(column, Category) and len(column.levels) > MOST_LEVELS)
    ]
