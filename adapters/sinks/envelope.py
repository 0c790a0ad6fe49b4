"""Shrinks any number of rows to a bounded number of points a stream, without losing an extreme.

A point stands for a run of rows whose length is a power of two, so points merge into coarser ones and the
result does not depend on how the rows were batched. Around a pinned row every row is its own point.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from openmonitor.adapters.sinks.rows import Ints, Rows
from openmonitor.batch import Batch, Floats
from openmonitor.trace import Trace

MOST_POINTS, FEWEST_POINTS = 8192, 64  # a stream
HELD_POINTS = 1_000_000  # over all streams, unless that would leave each fewer than FEWEST_POINTS
LOOSE_ROWS = 500_000  # gathered between merges
PINS, PINNED_ROWS = 60, 150  # how many rows may be pinned, and how far each pin reaches on either side
_INDEX_BITS = 40


class Points(NamedTuple):
    """Columns. `key` is a slot and the index of a run's first row, in one number that sorts by both."""

    key: Ints
    time: Floats  # the earliest
    low: Floats
    high: Floats
    lower: Floats  # the band, at its widest
    upper: Floats
    epsilon: Floats  # the highest

    @property
    def row(self) -> Ints:
        return self.key & ((1 << _INDEX_BITS) - 1)

    def at(self, where: slice | NDArray[Any]) -> "Points":
        return Points._make(column[where] for column in self)


_MERGES = (np.minimum, np.fmin, np.fmin, np.fmax, np.fmin, np.fmax, np.fmax)


class Envelope:
    def __init__(self) -> None:
        self.rows = Rows()
        self._parts = [Points(np.zeros(0, np.int64), *np.zeros((6, 0)))]
        self._loose = 0
        self._pins: list[int] = []

    def add(self, batch: Batch, trace: Trace) -> None:
        """Takes a batch's rows, and pins those that opened a warning."""
        if self._loose > max(LOOSE_ROWS, len(self._parts[0].key)) or len(self._parts) > 10_000:
            self._gather()
        slots, index = self.rows.place(batch)
        key = slots << _INDEX_BITS | index
        values, lower, upper = (_finite(column) for column in (trace.values, trace.lower, trace.upper))
        self._parts.append(Points(key, _finite(batch.times), values, values, lower, upper, trace.epsilon))
        self._loose += len(key)
        for event, row in zip(trace.events, trace.event_rows, strict=True):
            if event.kind == "alert" and event.severity == "warning" and len(self._pins) < PINS:
                self._pins.append(int(key[row]))

    def points(self, name: str, most: int) -> Points:
        """A stream in at most `most` points, and those that are pinned."""
        if len(self._parts) > 1:
            self._gather()
        slot = self.rows.slots[name]
        start, stop = np.searchsorted(self._parts[0].key, np.array([slot, slot + 1]) << _INDEX_BITS)
        return self._merged(self._parts[0].at(slice(start, stop)), most)

    def _gather(self) -> None:
        points = Points._make(map(np.concatenate, zip(*self._parts, strict=True)))
        self._parts.clear()
        if len(self.rows.slots) > 1:
            points = points.at(np.argsort(points.key, kind="stable"))
        most = min(max(HELD_POINTS // max(len(self.rows.slots), 1), FEWEST_POINTS), MOST_POINTS)
        self._parts, self._loose = [self._merged(points, most)], 0

    def _merged(self, points: Points, most: int) -> Points:
        key = points.key
        if not len(key):
            return points
        slots = key >> _INDEX_BITS
        counts = self.rows.counts[slots[0] : slots[-1] + 1]
        shifts = np.ceil(np.log2(np.maximum(counts / most, 1))).astype(np.int64)[slots - slots[0]]
        run = key >> shifts << shifts
        first = np.concatenate([[True], run[1:] != run[:-1]])
        for pin in self._pins:
            start, stop = np.searchsorted(key, [pin - PINNED_ROWS, pin + PINNED_ROWS + 2])
            first[start:stop] = True
        starts = np.flatnonzero(first)
        return Points._make(how.reduceat(column, starts) for how, column in zip(_MERGES, points, strict=True))


def _finite(column: Floats) -> Floats:
    return np.where(np.isfinite(column), column, np.nan)
