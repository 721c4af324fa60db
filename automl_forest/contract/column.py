"""What a fit remembers about one column."""

from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from automl_forest.contract.cells import Cells
from automl_forest.contract.storable import Storable


@dataclass
class Column(Storable):
    """A column that is left out. Each subclass is a kind of column: it recognises its cells and makes numbers of them.

    Whatever `encode` needs is decided in `learn` and kept in the fields, so that a row is read alike in any batch.
    """

    name: str
    note: str = field(default="", kw_only=True)
    """A few words for the report: how the column is read, or why it is left out."""
    expected_unknown: float = field(default=0.0, kw_only=True)
    """The share of new rows that `unknown` is expected to count."""

    categorical: ClassVar[bool] = False
    """Whether the features are category codes, counted from 0."""

    @classmethod
    def learn(cls, cells: Cells, declared: bool = False) -> "Column | None":
        """The column, or None if the cells are of another kind. ``declared`` says that the user asked for this one."""
        raise NotImplementedError

    @property
    def features(self) -> list[str]:
        """The names of the features that `encode` makes."""
        return [self.name] if self.is_used else []

    @property
    def is_used(self) -> bool:
        return type(self) is not Column

    def encode(self, cells: Cells) -> np.ndarray:
        """An array with a row for each feature and a value for each cell; NaN is a gap."""
        raise NotImplementedError

    def unknown(self, cells: Cells) -> Counter[str]:
        """How often each value occurs that is not empty, and yet tells the model nothing."""
        return Counter()

    def __str__(self) -> str:
        kind = type(self).__name__.lower() if self.is_used else "left out"
        return f"{kind}: {self.note}" if self.note else kind
