"""Finds whole numbers in a sorted table, several times quicker than a binary search of all of it."""

import numpy as np

from automl_forest_plugins.compiled import kernel


class Lookup:
    """A number's leading bits give the stretch of the table to search, which for a hash is an entry or two."""

    def __init__(self, table: np.ndarray) -> None:
        self._table = table.astype(np.uint64)
        self._shift = max(0, int(table[-1]).bit_length() - len(table).bit_length())
        self._starts = np.append(0, np.bincount((self._table >> self._shift).astype(int)).cumsum())

    def find(self, numbers: np.ndarray, absent: int) -> np.ndarray:
        """Each number's position in the table, or ``absent``."""
        flat = np.asarray(numbers, np.uint64).ravel()
        return _find(self._table, self._starts, self._shift, flat, absent).reshape(numbers.shape)


@kernel
def _find(table: np.ndarray, starts: np.ndarray, shift: int, numbers: np.ndarray, absent: int) -> np.ndarray:
    found = np.empty(len(numbers), np.int64)
    for at in range(len(numbers)):
        number = numbers[at]
        stretch = np.int64(min(number, table[-1]) >> np.uint64(shift))
        low, high = starts[stretch], starts[stretch + 1]
        while low < high:
            middle = (low + high) // 2
            if table[middle] < number:
                low = middle + 1
            else:
                high = middle
        found[at] = low if low < len(table) and table[low] == number else absent
    return found
