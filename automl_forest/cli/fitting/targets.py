"""Reads a target column of a file: its task, its labels or values, and the rows that have none."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from automl_forest.contract.cells import Cells, key
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.registry import Registry
from automl_forest.data.kinds import Number
from automl_forest.data.kinds.category import case_has_meaning, usual_spellings
from automl_forest.data.kinds.number import bounded
from automl_forest.data.kinds.numerals import read_numerals
from automl_forest.data.kinds.parsed import is_gap, only
from automl_forest.data.recognition import recognise
from automl_forest.data.target import find_class

MOST_INTEGER_CLASSES = 10
_CLASS_NAME = re.compile(r"(?i)class|label|type|categor|group|status|species|segment|kind")
_COUNT_NAME = re.compile(r"(?i)(^|[\W_])(counts?|n|nb|num|number|claims|visits)($|[\W_])|[a-z](?-i:Count|Nb)$")


def numbers(column: pd.Series, declared: str | None = None) -> np.ndarray | None:
    """The values, with NaN for gaps and stray words, or None if this is no column of numbers."""
    cells = Cells(column)
    numerals = read_numerals(cells)
    if numerals.strays or len(numerals.units) > 1:
        kind = recognise(cells, declared)
        return bounded(kind.values(cells)) if isinstance(kind, Number) and len(kind.units) < 2 else None
    return bounded(Number(cells.name, only(numerals.proves) or declared, lenient=True).values(cells))


def is_classification(y: pd.Series, task: str | None, metric: Any, registry: Registry, declared: str | None) -> bool:
    """What was asked for, else what the metric implies, else what the values suggest."""
    if task not in (None, "classification", "binary", "multiclass", "regression"):
        raise AutoForestError(f"The task must be classification or regression, not {task!r}.")
    if task:
        return task != "regression"
    if isinstance(metric, str):
        return registry.metric(metric).takes != "values"
    if declared in ("category", "number"):
        return declared == "category"
    values = numbers(y, declared)
    if values is None:  # Amounts in several units, such as 980K and 1.2M, are no classes, and are refused later.
        return not isinstance(recognise(Cells(y), declared), Number)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if read_numerals(Cells(y)).has_bounds and y.nunique() <= MOST_INTEGER_CLASSES:  # Bands, such as <30 and >30
        return True
    if (distinct % 1).any() or _are_counts(str(y.name), distinct, counts):
        return False
    # Many whole numbers are still classes if they run on from 0 or 1 and are about equally common.
    runs_on = len(distinct) > 0 and distinct[0] in (0, 1) and np.ptp(distinct) == len(distinct) - 1
    are_codes = runs_on and counts.min() >= max(10, counts.max() / 3)
    return len(distinct) <= min(MOST_INTEGER_CLASSES, max(2, len(y) / 3)) or bool(are_codes)


def labels(y: pd.Series) -> pd.Series:
    """Whole numbers if they are spelled as such, and otherwise the text in its commonest spelling."""
    if not isinstance(y.dtype, pd.StringDtype):
        return y.astype(object).where(y.notna(), None) if isinstance(y.dtype, pd.ArrowDtype) else y
    spellings = y.value_counts().index.tolist()
    known = [text for text in spellings if not is_gap(text)]
    label_of: dict[str, Any]
    if known and all(re.fullmatch(r"-?(0|[1-9]\d*)(\.0*)?", text) for text in known):
        label_of = {text: int(text.partition(".")[0]) for text in known}
        if max(map(abs, label_of.values())) >= 2**63:
            label_of = dict(zip(known, known))
    else:
        cells = Cells(y)
        usual = usual_spellings(cells, case_has_meaning(cells.keys))
        are_numbers = not read_numerals(cells).strays  # Among numbers, "NA" is a gap and not a class.
        commonest: dict[str, str] = {}
        label_of = {
            text: commonest.setdefault(usual[key(text)], text) for text in (known if are_numbers else spellings)
        }
    codes, texts = pd.factorize(y)
    found = np.array([*(label_of.get(text) for text in texts), None], object)
    return pd.Series(found[codes], y.index, object, y.name)


def in_order(y: pd.Series, order: Sequence[str]) -> pd.Series:
    """The labels as an ordered Categorical."""
    classes = y.dropna().unique().tolist()
    ranked = [classes[at] for label in order if (at := find_class(label.strip(), classes)) is not None]
    if sorted(map(str, ranked)) != sorted(map(str, classes)):
        raise AutoForestError(f"--order must name each class once: {listing(classes, 20)}.")
    return y.astype(object).astype(pd.CategoricalDtype(ranked, ordered=True))


def read_target(column: pd.Series, classifies: bool, declared: str | None) -> pd.Series:
    """Labels or values, with a gap where a row has none."""
    if classifies:
        return labels(column)
    values = numbers(column, declared)
    if values is None:  # This raises, and names the first cell that is no number.
        cells = Cells(column)
        values = Number(cells.name, units=list(read_numerals(cells).units)[:1]).values(cells)
    return pd.Series(values, column.index, name=column.name)


def _are_counts(name: str, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whole numbers that are named as counts, or that start at 0 and thin out after an early peak."""
    if len(distinct) < 3 or distinct[0] < 0:
        return False
    if _COUNT_NAME.search(name) or _CLASS_NAME.search(name):
        return not _CLASS_NAME.search(name)
    peak = int(counts.argmax())
    tail = counts[peak:]
    falls = (np.diff(tail) <= 2 * np.sqrt(tail[:-1])).all() and len(tail) >= 3 and tail[-1] <= tail[0] / 4
    return bool(distinct[0] == 0 and distinct[1] == 1 and peak <= len(distinct) / 3 and falls)
