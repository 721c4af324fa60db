"""Runs kernels side by side."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_threads(function: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    """The results in the order of the items. Starts no thread for a single item."""
    if min(n_threads, len(items)) <= 1:
        return [function(item) for item in items]
    waiting, results = enumerate(items), {}

    def work() -> None:
        for at, item in waiting:
            results[at] = function(item)

    # The caller works too: waking a thread takes long beside a small fit.
    with ThreadPoolExecutor(n_threads - 1) as pool:
        helpers = [pool.submit(work) for _ in range(min(n_threads, len(items)) - 1)]
        try:
            work()
        finally:
            deque(waiting, maxlen=0)  # After an error or Ctrl-C, the others take no more.
        for helper in helpers:
            helper.result()
    return [results[at] for at in range(len(items))]


def concatenate_on_threads(parts: Sequence[np.ndarray], n_threads: int) -> np.ndarray:
    """Filling fresh memory is slow enough to be worth sharing out."""
    starts = np.cumsum([0, *map(len, parts)])
    whole = np.empty(starts[-1], parts[0].dtype)

    def copy(block: slice) -> None:
        np.concatenate(parts[block], out=whole[starts[block.start] : starts[block.stop]])

    map_on_threads(copy, blocks(len(parts), len(parts), n_threads), n_threads if whole.nbytes > 2**22 else 1)
    return whole


def blocks(length: int, longest: int, n_threads: int = 1) -> list[slice]:
    """Cut ``range(length)`` into even blocks, as few as will give every thread the same number."""
    count = min(length, -(-length // (longest * n_threads)) * n_threads)
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]
