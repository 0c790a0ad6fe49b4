"""Gives each row of a run of batches its stream's slot, and its index within that stream."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from openmonitor.batch import Batch

Ints = NDArray[np.int64]


def grown(array: NDArray[Any], length: int, fill: float) -> NDArray[Any]:
    """`array` with at least `length` rows. It doubles, so that growing costs O(1) a row."""
    if length <= len(array):
        return array
    return np.concatenate([array, np.full((length, *array.shape[1:]), fill, array.dtype)])


class Rows:
    """`slots` numbers the streams in order of appearance; `counts[slot]` is a stream's rows so far."""

    def __init__(self) -> None:
        self.slots: dict[str, int] = {}
        self.counts: Ints = np.zeros(0, np.int64)

    def place(self, batch: Batch) -> tuple[Ints, Ints]:
        """Counts a batch, and returns the slot and the index of each of its rows."""
        known = self.slots
        by_code = np.array([known.setdefault(key.name, len(known)) for key in batch.keys], np.int64)
        self.counts = grown(self.counts, len(known), 0)
        # Two keys may share a name, so rows are grouped by slot. NumPy radix-sorts 16-bit numbers.
        used, groups = np.unique(by_code, return_inverse=True)
        codes = groups.astype(np.min_scalar_type(len(used)))[batch.codes]
        sizes = np.bincount(codes, minlength=len(used))
        offsets = self.counts[used] - (np.cumsum(sizes) - sizes)
        index = np.empty(len(batch), np.int64)
        index[np.argsort(codes, kind="stable")] = np.arange(len(batch)) + np.repeat(offsets, sizes)
        self.counts[used] += sizes
        return by_code[batch.codes], index
