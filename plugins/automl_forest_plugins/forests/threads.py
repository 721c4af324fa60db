"""Runs kernels side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_threads(function: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    """The results in the order of the items. Starts no thread for a single item."""
    if min(n_threads, len(items)) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))


def blocks(length: int, longest: int, n_threads: int = 1) -> list[slice]:
    """Cut ``range(length)`` into even blocks, as few as will give every thread the same number."""
    count = min(length, -(-length // (longest * n_threads)) * n_threads)
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]
