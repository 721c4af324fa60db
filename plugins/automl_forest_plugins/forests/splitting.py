"""Finds where to cut one node on one column.

Gini impurity is the squared error of one-hot targets, so both tasks have one criterion. A node's
targets are first encoded as *entries*: integers with a row's weight in the high half and its
weighted target in the low half, so that one exact addition sums both. Each entry belongs to a
*slot*, which is an output or one of the classes that the node holds. Two classes need only one
slot, as one output does; most nodes are of that kind, and it has loops of its own.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from automl_forest_plugins.compiled import inlined

from .binning import N_BINS
from .chance import draw_below

NODE_WEIGHT = 2**30
"""What the weights in every node are scaled to add up to."""
LOW_HALF = 2**32 - 1
BUCKET_BITS = 6
"""A node's range of bins is searched in at most 64 buckets, so one word can say which are in use."""


class Targets(NamedTuple):
    """What the trees of a forest learn."""

    labels: np.ndarray
    """For each row, its position in `values`."""
    values: np.ndarray
    """The distinct target vectors; one-hot for classes."""
    n_classes: int
    """Zero for regression."""


class Tally(NamedTuple):
    """Room for the sums of the node at hand. Arrays over rows follow the order of the node's rows."""

    labels: np.ndarray
    weights: np.ndarray
    slots: np.ndarray
    entries: np.ndarray
    """One line per regression output, or a single line for classes."""
    class_seen: np.ndarray
    class_slots: np.ndarray
    lowest: np.ndarray
    totals: np.ndarray
    left: np.ndarray
    histogram: np.ndarray
    bin_counts: np.ndarray


def new_tally(targets: Targets, n_rows: int) -> Tally:
    width = targets.values.shape[1]
    return Tally(
        labels=np.empty(n_rows, np.uint32),
        weights=np.empty(n_rows, np.float32),
        slots=np.zeros(n_rows, np.uint32),
        entries=np.empty((1 if targets.n_classes else width, n_rows), np.int64),
        class_seen=np.zeros(width, np.uint8),
        class_slots=np.empty(width, np.uint32),
        lowest=np.empty(width, np.float32),
        totals=np.empty(width, np.int64),
        left=np.empty(width, np.int64),
        histogram=np.zeros(width << BUCKET_BITS, np.int64),
        bin_counts=np.zeros(N_BINS, np.int32),
    )


@inlined
def encode_classes(tally: Tally, n_rows: int, scale: float) -> tuple[int, float]:
    """Fill the entries and totals. Returns the number of slots, and the impurity that a gain of 1 is."""
    labels, entries = tally.labels, tally.entries[0]
    for i in range(n_rows):
        tally.class_seen[labels[i]] = 1
    n_slots = 0
    for label in range(len(tally.class_seen)):
        tally.class_slots[label] = n_slots
        n_slots += tally.class_seen[label]
        tally.class_seen[label] = 0
        tally.totals[label] = 0
    if n_slots == 2:
        first, total = labels[0], 0
        for i in range(n_rows):
            weight = _whole_weight(tally.weights[i], scale)
            entries[i] = weight << 32 | weight * (labels[i] == first)
            total += entries[i]
        tally.totals[0] = total
        return 1, 2 / scale
    for i in range(n_rows):
        weight, slot = _whole_weight(tally.weights[i], scale), tally.class_slots[labels[i]]
        tally.slots[i] = slot
        entries[i] = weight << 32 | weight
        tally.totals[slot] += entries[i]
    return n_slots, 1 / scale


@inlined
def encode_outputs(tally: Tally, n_rows: int, scale: float, values: np.ndarray) -> tuple[int, float]:
    """Like `encode_classes`. The outputs are scaled to lie between 0 and 1 within the node."""
    n_outputs, spread = values.shape[1], 1e-300
    for output in range(n_outputs):
        low = high = values[tally.labels[0], output]
        for i in range(n_rows):
            value = values[tally.labels[i], output]
            low, high = min(low, value), max(high, value)
        tally.lowest[output] = low
        spread = max(spread, np.float64(high) - low)
    shrink = 1 / spread
    for output in range(n_outputs):
        origin, total = np.float64(tally.lowest[output]), 0
        for i in range(n_rows):
            weight = _whole_weight(tally.weights[i], scale)
            amount = int(weight * (values[tally.labels[i], output] - origin) * shrink + 0.5)
            entry = (weight << 32) * (output == 0) | amount  # A row weighs once, whatever its outputs.
            tally.entries[output, i] = entry
            total += entry
        tally.totals[output] = total
    return n_outputs, spread * spread / scale


@inlined
def _whole_weight(weight: float, scale: float) -> int:
    return int(weight * scale) + 1


@inlined
def read_column(column: np.ndarray, rows: np.ndarray, bins: np.ndarray) -> tuple[int, int]:
    """Copy the node's bins, and return the lowest and the highest."""
    low, high = N_BINS, 0
    for i in range(len(rows)):
        value = np.int64(column[rows[i]])
        bins[i] = value
        low, high = min(low, value), max(high, value)
    return low, high


@inlined
def clip_tails(bins: np.ndarray, low: int, high: int, min_leaf: int, counts: np.ndarray) -> tuple[int, int]:
    """Merge the outer bins until every cut leaves ``min_leaf`` rows on each side. Returns the new range."""
    for i in range(len(bins)):
        counts[bins[i]] += 1
    below, above = counts[low], counts[high]
    while below < min_leaf:
        low += 1
        below += counts[low]
    while above < min_leaf:
        high -= 1
        above += counts[high]
    for i in range(len(bins)):
        counts[bins[i]] = 0
        bins[i] = min(max(bins[i], low), high)
    return low, high


@inlined
def find_cut(
    tally: Tally, n_slots: int, bins: np.ndarray, low: int, high: int, at_random: bool, stream: np.ndarray
) -> tuple[float, int]:
    """The gain of the best cut or of a random one, and the last bin on its left."""
    if at_random:
        cut = low + draw_below(stream, high - low)
        if n_slots == 1:
            entries, left = tally.entries[0], 0
            for i in range(len(bins)):
                left += entries[i] * (bins[i] <= cut)
            return _gain(left, tally.totals[0]), cut
        origin, shift = cut + 1 - N_BINS, 8  # Two buckets, which meet at the cut.
    else:
        origin, shift = low, max(0, 64 - leading_zeros(high - low) - BUCKET_BITS)
    if n_slots == 1:
        gain, before, after = _search_one_slot(tally, bins, origin, shift)
    else:
        gain, before, after = _search_slots(tally, n_slots, bins, origin, shift)
    return gain, origin + ((before + 1 + after) << shift >> 1) - 1  # Midway across empty buckets.


@inlined
def perfect_gain(tally: Tally, n_slots: int) -> float:
    """A gain that only a split into two pure nodes can reach."""
    if n_slots > 1:
        return np.inf
    weight, amount = tally.totals[0] >> 32, tally.totals[0] & LOW_HALF
    return amount * (weight - amount) / weight * (1 - 1e-9)


@inlined
def _gain(left: int, total: int) -> float:
    left_weight, weight = left >> 32, total >> 32
    excess = float((left & LOW_HALF) * weight - (total & LOW_HALF) * left_weight)
    return excess * excess / (float(left_weight * (weight - left_weight)) * weight)


@inlined
def _search_one_slot(tally: Tally, bins: np.ndarray, origin: int, shift: int) -> tuple[float, int, int]:
    """The best gain, and the buckets in use on either side of it. Leaves the histogram empty."""
    histogram, entries, total = tally.histogram, tally.entries[0], tally.totals[0]
    used = 0
    for i in range(len(bins)):
        bucket = (bins[i] - origin) >> shift & 63
        histogram[bucket] += entries[i]
        used |= 1 << bucket
    best, left, remaining = 0, 0, used
    while remaining & (remaining - 1):
        bucket = trailing_zeros(remaining)
        remaining &= remaining - 1
        left += histogram[bucket]
        histogram[bucket] = 0
        best = max(best, _with_bucket(_gain(left, total), bucket))
    histogram[trailing_zeros(remaining)] = 0
    return _unpack(best, used)


@inlined
def _search_slots(
    tally: Tally, n_slots: int, bins: np.ndarray, origin: int, shift: int
) -> tuple[float, int, int]:
    """`_search_one_slot` for any number of slots."""
    histogram, left, totals = tally.histogram, tally.left, tally.totals
    used = 0
    for line in range(len(tally.entries)):
        for i in range(len(bins)):
            bucket = (bins[i] - origin) >> shift & 63
            histogram[np.uint64(bucket * n_slots + line + tally.slots[i])] += tally.entries[line, i]
            used |= 1 << bucket
    weight, baseline = 0, 0.0
    for slot in range(n_slots):
        left[slot] = 0
        weight += totals[slot] >> 32
        baseline += float(totals[slot] & LOW_HALF) ** 2
    baseline /= weight
    best, remaining = 0, used
    while remaining:
        bucket = trailing_zeros(remaining)
        remaining &= remaining - 1
        left_weight, left_squares, right_squares = 0, 0.0, 0.0
        for slot in range(n_slots):
            cell = np.uint64(bucket * n_slots + slot)
            entry = left[slot] + histogram[cell]
            left[slot], histogram[cell] = entry, 0
            left_weight += entry >> 32
            left_squares += float(entry & LOW_HALF) ** 2
            right_squares += float((totals[slot] - entry) & LOW_HALF) ** 2
        if remaining:
            gain = left_squares / left_weight + right_squares / (weight - left_weight) - baseline
            best = max(best, _with_bucket(abs(gain), bucket))
    return _unpack(best, used)


@inlined
def _with_bucket(gain: float, bucket: int) -> int:
    """Positive floats sort as their bits do, so a branchless ``max`` can carry the bucket in the last six."""
    return np.float64(gain).view(np.int64) & ~63 | bucket  # type: ignore[return-value]


@inlined
def _unpack(best: int, used: int) -> tuple[float, int, int]:
    before = best & 63
    after = before + 1 + trailing_zeros(used >> (before + 1))
    return np.int64(best - before).view(np.float64), before, after
