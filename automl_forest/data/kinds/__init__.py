"""The built-in kinds of column. Each reads its cells in one way, whether they came from a file or from a frame."""

from automl_forest.data.kinds.category import Category
from automl_forest.data.kinds.date import Date
from automl_forest.data.kinds.duration import Duration
from automl_forest.data.kinds.number import Number
from automl_forest.data.kinds.text import Text

__all__ = ["Category", "Date", "Duration", "Number", "Text"]
