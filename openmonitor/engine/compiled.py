"""The functions that Python calls: one value or many, around the one step that they share.

They take addresses and check nothing: only `openmonitor.store` calls them, with arrays that it made.
"""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from openmonitor.engine import anytime, clock, notes, paper
from openmonitor.engine.jit import Record, clip, inlined, kernel, prefetch, reader_of
from openmonitor.engine.records import ANYTIME, CONFIG, DESK, NOTES, STREAM, TABLES, offset_of

LARGEST = 1e140  # larger values count as this, so that their squares are finite
NEEDS_TABLES = -1
AHEAD = 3  # rows between asking for a record and needing it

_STREAM_SIZE, _STREAM_TOUCHED = STREAM.itemsize, offset_of(STREAM, "kept")
_TABLES_SIZE, _TABLES_TOUCHED = TABLES.itemsize, offset_of(TABLES, "spreads")

_desk, _stream, _tables, _config = map(reader_of, (DESK, STREAM, TABLES, CONFIG))


@inlined
def _step(desk: Record, slot: int, value: float, time: float) -> bool:
    """False if the value is missing."""
    stream = _stream(desk.streams, slot)
    stream.index += 1
    clock.tick(stream.clock, time)
    if not math.isfinite(value):
        return False
    value = clip(value, -LARGEST, LARGEST)
    stream.count += 1
    if stream.count == 1:
        stream.first, stream.first_time = value, time
    stream.total += value - stream.first
    config = _config(desk.configs, stream.profile)
    if config.rule == ANYTIME:
        anytime.step(stream, _tables(desk.tables, slot), config, desk, value)
    else:
        paper.step(stream, config, desk, value)
    stream.value, stream.last_time, stream.previous = value, time, stream.index
    return True


@inlined
def _fetch(desk: Record, slot: int, previous: int) -> None:
    """Starts to load what a stream's step touches, while the streams before it are stepped."""
    if slot != previous:
        for offset in range(0, _STREAM_TOUCHED, 64):
            prefetch(desk.streams + slot * _STREAM_SIZE + offset)
        for offset in range(0, _TABLES_TOUCHED if desk.tables else 0, 64):
            prefetch(desk.tables + slot * _TABLES_SIZE + offset)


def _one(address: int, value: float, time: float) -> int:
    """Steps the desk's current stream. Returns how many notes that wrote."""
    desk = _desk(address, 0)
    if desk.tables == 0 and math.isfinite(time):
        return NEEDS_TABLES
    _step(desk, desk.slot, value, time)
    return int(desk.written)


def _many(address: int, start: int, order: Any, slots: Any, values: Any, times: Any, out: Any) -> int:
    """Steps the rows in `order` from `start`, until they end or the notes are full; returns where.

    Without an `order` the rows go as they stand. Without `slots` every row is the desk's current
    stream's, and without `times` none has a time.
    """
    desk = _desk(address, 0)
    for place in range(start, len(values)):
        row = np.uint64(order[place] if len(order) else place)
        desk.row = row
        if place + AHEAD < len(order):
            _fetch(desk, slots[order[place + AHEAD]], slots[order[place + AHEAD - 1]])
        slot = slots[row] if len(slots) else desk.slot
        present = _step(desk, slot, values[row], times[row] if len(times) else math.nan)
        stream = _stream(desk.streams, slot)
        out[0, row] = stream.epsilon
        out[1, row] = stream.surprise if present else 0.0
        out[2, row] = stream.expected if present else math.nan
        out[3, row] = stream.lower if present else math.nan
        out[4, row] = stream.upper if present else math.nan
        if desk.written > NOTES - notes.MOST_A_STEP:
            return place + 1
    return len(values)


@kernel
def by_stream(slots: Any, streams: int) -> Any:
    """An order that takes each stream's rows together while its record is in the cache: a counting sort.

    It sorts a stretch of rows at a time, so that their columns stay in the cache too.
    """
    order, starts = np.empty(len(slots), np.int64), np.empty(streams, np.int64)
    for first in range(0, len(slots), 64 * streams):
        stretch = range(first, min(first + 64 * streams, len(slots)))
        for slot in range(streams):
            starts[slot] = 0
        for row in stretch:
            starts[slots[row]] += 1
        place = first
        for slot in range(streams):
            starts[slot], place = place, place + starts[slot]
        for row in stretch:
            order[starts[slots[row]]] = row
            starts[slots[row]] += 1
    return order


_one_kernel: Any = kernel(_one, nogil=False, _nrt=False, no_cfunc_wrapper=True)
_many_kernel: Any = kernel(_many, no_cfunc_wrapper=True)


@cache
def one() -> Callable[[int, float, float], int]:
    entry: Callable[[int, float, float], int] = _one_kernel.compile(
        (numba.int64, numba.float64, numba.float64)
    )
    return entry


@cache
def many() -> Callable[..., int]:
    def column(kind: Any) -> Any:
        return numba.types.Array(numba.from_dtype(np.dtype(kind)), 1, "C", readonly=True)

    columns = (
        column(np.int64),
        column(np.int32),
        column(np.float64),
        column(np.float64),
        numba.float64[:, ::1],
    )
    entry: Callable[..., int] = _many_kernel.compile((numba.int64, numba.int64, *columns))
    return entry


def is_cached() -> bool:
    """Whether the next batch will start at once, without compiling."""
    folder = _many_kernel.stats.cache_path
    return bool(_many_kernel.signatures or (folder and any(Path(folder).glob(f"*{_many.__qualname__}*.nbc"))))


def can_cache() -> bool:
    """Whether there is a folder in which the compiled code can be kept."""
    return bool(_many_kernel.stats.cache_path)
