"""Turns the targets in a node into integers that are quick to add up.

Gini impurity is the squared error of one-hot targets, so both tasks have one criterion. Each row
gets an *entry*: its weight in the high half of an integer and its weighted target in the low half,
so that one exact addition sums both. An entry belongs to a *slot*, which is an output or one of the
classes that the node holds. Two classes need only one slot, as one output does.
"""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import inlined

from .training import Targets

TREE_WEIGHT = 2**30
"""What the weights in a bag are scaled to add up to."""
LOW_HALF = 2**32 - 1
HIGH_HALF = ~LOW_HALF


class Encoding(NamedTuple):
    """Room for the targets of the node at hand, in the order of its rows."""

    bag_samples: np.ndarray
    """For each row of the table, a whole weight in the high half and the label in the low half."""
    samples: np.ndarray
    entries: np.ndarray
    """A line per regression output, or a single line for classes."""
    slots: np.ndarray
    totals: np.ndarray
    """The sum of each slot's entries."""
    class_seen: np.ndarray
    class_slots: np.ndarray
    lowest: np.ndarray
    """Each output's smallest value."""


def new_encoding(targets: Targets) -> Encoding:
    n_rows, width = len(targets.labels), targets.values.shape[1]
    return Encoding(
        bag_samples=np.empty(n_rows, np.int64),
        samples=np.empty(n_rows, np.int64),
        entries=np.empty((1 if targets.n_classes else width, n_rows), np.int64),
        slots=np.zeros(n_rows, np.uint32),
        totals=np.empty(width, np.int64),
        class_seen=np.zeros(width, np.uint8),
        class_slots=np.empty(width, np.uint32),
        lowest=np.empty(width, np.float32),
    )


@inlined
def encode_bag(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, encoding: Encoding) -> None:
    """Make the samples of a tree. Weights are rounded up, so that none is lost."""
    total = 0.0
    for i in range(len(rows)):
        total += weights[rows[i]]
    scale = TREE_WEIGHT / total
    for i in range(len(rows)):
        encoding.bag_samples[rows[i]] = (int(weights[rows[i]] * scale) + 1) << 32 | labels[rows[i]]


@inlined
def read_samples(rows: np.ndarray, encoding: Encoding) -> bool:
    """Copy a node's samples, and say whether they all have one label."""
    first, differences = encoding.bag_samples[rows[0]], 0
    for i in range(len(rows)):
        sample = encoding.samples[i] = encoding.bag_samples[rows[i]]
        differences |= sample ^ first
    return differences & LOW_HALF == 0


@inlined
def encode_classes(encoding: Encoding, n_rows: int) -> tuple[int, float]:
    """Fill the entries and totals. Returns the number of slots, and the impurity that a gain of 1 is."""
    samples, entries, n_slots = encoding.samples, encoding.entries[0], len(encoding.totals)
    if n_slots > 2:
        for i in range(n_rows):
            encoding.class_seen[samples[i] & LOW_HALF] = 1
        n_slots = 0
        for label in range(len(encoding.totals)):
            encoding.class_slots[label] = n_slots
            n_slots += encoding.class_seen[label]
            encoding.class_seen[label] = encoding.totals[label] = 0
    if n_slots == 2:
        first, total = samples[0] & LOW_HALF, 0
        for i in range(n_rows):
            entry = samples[i] & HIGH_HALF | (samples[i] >> 32) * (samples[i] & LOW_HALF == first)
            entries[i] = entry
            total += entry
        encoding.totals[0] = total
        return 1, 2.0
    for i in range(n_rows):
        entry, slot = samples[i] & HIGH_HALF | samples[i] >> 32, encoding.class_slots[samples[i] & LOW_HALF]
        entries[i], encoding.slots[i] = entry, slot
        encoding.totals[slot] += entry
    return n_slots, 1.0


@inlined
def encode_outputs(encoding: Encoding, n_rows: int, values: np.ndarray) -> tuple[int, float]:
    """Like `encode_classes`. The outputs are scaled to lie between 0 and 1 within the node."""
    samples, n_outputs, spread = encoding.samples, values.shape[1], 1e-150
    for output in range(n_outputs):
        low = high = values[samples[0] & LOW_HALF, output]
        for i in range(n_rows):
            value = values[samples[i] & LOW_HALF, output]
            low, high = min(low, value), max(high, value)
        encoding.lowest[output] = low
        spread = max(spread, np.float64(high) - low)
    spread *= np.sqrt(n_outputs)  # So that squares, summed over the outputs, still fit in an integer.
    shrink = 1 / spread
    for output in range(n_outputs):
        origin, total = np.float64(encoding.lowest[output]), 0
        weight_mask = HIGH_HALF if output == 0 else 0  # A row weighs once, whatever its outputs.
        for i in range(n_rows):
            share = (values[samples[i] & LOW_HALF, output] - origin) * shrink
            entry = samples[i] & weight_mask | int((samples[i] >> 32) * share + 0.5)
            encoding.entries[output, i] = entry
            total += entry
        encoding.totals[output] = total
    return n_outputs, spread * spread
