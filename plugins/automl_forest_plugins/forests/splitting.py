"""Finds where to cut one node on one column. Most nodes have one slot, which gets loops of its own."""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import inlined
from automl_forest_plugins.instructions import BYTE_LANES, lowest_bit, mark_outside, spare_bits

from .binning import N_BINS
from .chance import draw_below
from .encoding import LOW_HALF, Encoding
from .training import Table, Targets

BUCKET_BITS = 6
"""A node's range of bins is searched in at most 64 buckets, so one word can say which are in use."""
LAST_BUCKET = 2**BUCKET_BITS - 1


class Histogram(NamedTuple):
    """Room for sums of entries, which is all zeros between searches."""

    cells: np.ndarray
    """For each bucket, a cell per slot."""
    left: np.ndarray
    bin_counts: np.ndarray


def new_histogram(targets: Targets) -> Histogram:
    width = targets.values.shape[1]
    return Histogram(
        cells=np.zeros(width << BUCKET_BITS, np.int64),
        left=np.zeros(width, np.int64),
        bin_counts=np.zeros(N_BINS, np.int32),
    )


@inlined
def read_column(table: Table, column: int, rows: np.ndarray, bins: np.ndarray) -> tuple[np.int64, np.int64]:
    """Copy the node's bins, and return the lowest and the highest."""
    is_small = len(rows) * 8 < len(table.by_row)
    source = table.by_row[:, column] if is_small else table.by_column[column]
    for i in range(len(rows)):
        bins[i] = source[rows[i]]
    low = high = source[rows[0]]
    for i in range(len(rows)):
        low, high = min(low, bins[i]), max(high, bins[i])
    return np.int64(low), np.int64(high)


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
    bins: np.ndarray,
    low: int,
    high: int,
    at_random: bool,
    stream: np.ndarray,
    encoding: Encoding,
    n_slots: int,
    histogram: Histogram,
) -> tuple[float, int]:
    """The gain of the best cut or of a random one, and the last bin on its left."""
    if at_random:
        cut = low + draw_below(stream, high - low)
        if n_slots == 1:
            entries, left = encoding.entries[0], 0
            for i in range(len(bins)):
                left += entries[i] * (bins[i] <= cut)
            return _gain(left, encoding.totals[0]), cut
        origin, shift = cut + 1 - N_BINS, 8  # Two buckets, which meet at the cut.
    else:
        origin, shift = low, max(0, 64 - spare_bits(high - low) - BUCKET_BITS)

    # Two rows in one bucket are a cheap sign that most rows are in it.
    common = (bins[0] - origin) >> shift
    if len(bins) > 32 and (bins[len(bins) >> 1] - origin) >> shift == common:
        used = _fill_around(common, bins, origin, shift, encoding, n_slots, histogram.cells)
    else:
        used = _fill(bins, origin, shift, encoding, n_slots, histogram.cells)
    if n_slots == 1:
        best = _search_one_slot(used, encoding.totals[0], histogram.cells)
    else:
        best = _search_slots(used, encoding.totals[:n_slots], histogram)

    before = best & LAST_BUCKET
    after = before + 1 + lowest_bit(used >> (before + 1))
    cut = origin + (((before + 1 + after) << shift) >> 1) - 1  # Midway across the empty buckets.
    return np.int64(best - before).view(np.float64), cut


@inlined
def perfect_gain(encoding: Encoding, n_slots: int) -> float:
    """A gain that only a split into two pure nodes can reach."""
    if n_slots > 1:
        return np.inf
    weight, amount = encoding.totals[0] >> 32, encoding.totals[0] & LOW_HALF
    return amount * (weight - amount) / weight * (1 - 1e-9)


@inlined
def _fill(bins: np.ndarray, origin: int, shift: int, encoding: Encoding, n_slots: int, cells: np.ndarray) -> int:
    """Add each entry to its cell. Returns a bit for each bucket in use."""
    used = 0
    if n_slots == 1:
        for i in range(len(bins)):
            bucket = (bins[i] - origin) >> shift & LAST_BUCKET
            cells[bucket] += encoding.entries[0, i]
            used |= 1 << bucket
        return used
    for line in range(len(encoding.entries)):
        for i in range(len(bins)):
            bucket = (bins[i] - origin) >> shift & LAST_BUCKET
            cells[np.uint64(bucket * n_slots + line + encoding.slots[i])] += encoding.entries[line, i]
            used |= 1 << bucket
    return used


@inlined
def _fill_around(
    common: int, bins: np.ndarray, origin: int, shift: int, encoding: Encoding, n_slots: int, cells: np.ndarray
) -> int:
    """Like `_fill`, but passes over the rows of the common bucket, which gets what is left of the totals."""
    low, high = max(0, origin + (common << shift)), min(N_BINS, origin + ((common + 1) << shift)) - 1
    used = 0
    for line in range(len(encoding.entries)):
        for start in range(0, len(bins), BYTE_LANES):
            others = mark_outside(bins[start:], low, high)
            if len(bins) - start < BYTE_LANES:
                others &= (1 << (len(bins) - start)) - 1
            while others:
                i = np.uint64(start + lowest_bit(others))
                others &= others - 1
                bucket = (bins[i] - origin) >> shift & LAST_BUCKET
                cell = bucket if n_slots == 1 else bucket * n_slots + line + encoding.slots[i]
                cells[np.uint64(cell)] += encoding.entries[line, i]
                used |= 1 << bucket
    for slot in range(n_slots):
        rest, remaining = encoding.totals[slot], used
        while remaining:
            rest -= cells[np.uint64(lowest_bit(remaining) * n_slots + slot)]
            remaining &= remaining - 1
        cells[common * n_slots + slot] = rest
    return used | 1 << common


@inlined
def _search_one_slot(used: int, total: int, cells: np.ndarray) -> int:
    """The best gain, marked with the last bucket on its left. Empties the cells."""
    best = left = 0
    while used & (used - 1):
        bucket = lowest_bit(used)
        used &= used - 1
        left += cells[bucket]
        cells[bucket] = 0
        best = max(best, _mark(_gain(left, total), bucket))
    cells[lowest_bit(used)] = 0
    return best


@inlined
def _search_slots(used: int, totals: np.ndarray, histogram: Histogram) -> int:
    """`_search_one_slot` for any number of slots."""
    cells, left = histogram.cells, histogram.left
    weight = squares = best = 0
    for slot in range(len(totals)):
        left[slot] = 0
        weight += totals[slot] >> 32
        squares += _square(totals[slot])
    baseline = squares / weight
    while used:
        bucket = lowest_bit(used)
        used &= used - 1
        left_weight = left_squares = right_squares = 0
        for slot in range(len(totals)):
            cell = np.uint64(bucket * len(totals) + slot)
            entry = left[slot] + cells[cell]
            left[slot], cells[cell] = entry, 0
            left_weight += entry >> 32
            left_squares += _square(entry)
            right_squares += _square(totals[slot] - entry)
        if used:
            gain = left_squares / left_weight + right_squares / (weight - left_weight) - baseline
            best = max(best, _mark(abs(gain), bucket))
    return best


@inlined
def _gain(left: int, total: int) -> float:
    """How much squared error a cut removes from one slot."""
    left_weight, weight = left >> 32, total >> 32
    excess = float((left & LOW_HALF) * weight - (total & LOW_HALF) * left_weight)
    return excess * excess / (float(left_weight * (weight - left_weight)) * weight)


@inlined
def _square(entry: int) -> int:
    return (entry & LOW_HALF) * (entry & LOW_HALF)


@inlined
def _mark(gain: float, bucket: int) -> int:
    """Positive floats sort as their bits do, so a branchless ``max`` can carry a bucket in the last few."""
    return np.float64(gain).view(np.int64) & ~LAST_BUCKET | bucket
