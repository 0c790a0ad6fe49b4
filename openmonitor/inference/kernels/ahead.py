"""Runs a stream's model on into the future, on a copy of its record."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from openmonitor.batch import Floats
from openmonitor.engine import autoregression, cycles, fitting, trend
from openmonitor.engine.jit import clip, copy, kernel, reader_of
from openmonitor.engine.records import ANYTIME, CONFIG, DESK, STREAM, TABLES, WRAP, layout

MEAN, REMAINDER, CYCLE, SPREAD, VOLATILITY = range(5)  # the rows of a path
LONGEST = 1_000_000
CALMING = 0.98  # what is left of unusual volatility after each step

# Shared by all threads, which is safe because `_project` keeps the GIL.
_SCRATCH = np.zeros(1, layout(stream=STREAM, tables=TABLES))
_SCRATCH_ADDRESS: int = _SCRATCH.ctypes.data
_UNREAD = np.empty((5, 1))
_desk, _stream, _tables, _config, _scratch = map(reader_of, (DESK, STREAM, TABLES, CONFIG, _SCRATCH.dtype))


def _project(address: int, slot: int, scratch: int, stride: float, path: Any) -> float:
    """Fills the path, and returns its first mean."""
    desk, stream, tables = _desk(address, 0), _scratch(scratch, 0).stream, _scratch(scratch, 0).tables
    copy(stream, _stream(desk.streams, slot))
    if stream.seasonal:
        copy(tables, _tables(desk.tables, slot))
    model, clock = stream.model, stream.clock
    anytime = _config(desk.configs, stream.profile).rule == ANYTIME
    if not anytime:
        model.used = 1
    elif stream.run == 1:  # a lone outlier is taken for a blip
        stream.ring[(stream.head - 1) & WRAP] = stream.last_forecast
    last = stream.ring[(stream.head - 1) & WRAP]
    unusual = fitting.unit(stream) / model.scale - 1 if stream.volatile else 0.0
    gap, total = clock.gap if clock.gap > 0 else 1.0, stream.value

    for step in range(path.shape[1]):
        ahead, height, spread = (step + 1) * stride, 0.0, 1.0
        if stream.seasonal:
            height, _ = cycles.locate(tables, clock.stamp + ahead * clock.gap, stream.index + int(ahead))
            spread = cycles.spread(tables, height, model.gaussian)
        z = last if stream.count else np.nan
        if model.summed or not anytime:
            z = autoregression.forecast(model, stream.ring, stream.head + step) + model.bias
        if step and anytime and model.summed:  # a young fit may not be stable, and must not run away
            room = abs(last - model.mean) + model.sd * (3 + step / 4)
            z = clip(z, model.mean - room, model.mean + room)
        stream.ring[(stream.head + step) & WRAP] = z
        y = height + spread * z
        if stream.line.active:
            y += trend.at(stream.line, clock.now + ahead * gap)
        total += gap * max(y, 0.0)
        path[MEAN, step] = total if stream.counter.active else y
        path[REMAINDER, step], path[CYCLE, step], path[SPREAD, step] = z, height, spread
        path[VOLATILITY, step] = 1 + unusual
        unusual *= CALMING
    return float(path[MEAN, 0])


_project_kernel: Any = kernel(_project, nogil=False, no_cfunc_wrapper=True)


@cache
def _entry() -> Callable[[int, int, int, float, Floats], float]:
    """It skips numba's choice of a signature, and so checks nothing."""
    kinds = numba.int64, numba.int64, numba.int64, numba.float64, numba.float64[:, ::1]
    entry: Callable[[int, int, int, float, Floats], float] = _project_kernel.compile(kinds)
    return entry


def project(address: int, slot: int, steps: int, stride: float = 1.0) -> Floats:
    """The expected path of the stream in this slot of the store at this address, a column a step.

    A `stride` other than 1 samples the cycles more coarsely or finely; the means then say nothing.
    """
    if type(steps) is bool or not (isinstance(steps, int | np.integer) and 1 <= steps <= LONGEST):
        raise ValueError(f"horizon must be a whole number from 1 to {LONGEST:,}, not {steps!r}")
    path = np.empty((5, steps))
    _entry()(address, slot, _SCRATCH_ADDRESS, stride, path)
    return path


def means(address: int, slot: int, steps: int) -> list[float]:
    if steps == 1:  # the usual call, after every value, is spared an array
        return [_entry()(address, slot, _SCRATCH_ADDRESS, 1.0, _UNREAD)]
    found: list[float] = project(address, slot, steps)[MEAN].tolist()
    return found


@kernel
def respond(coefficients: Floats, forcing: Floats) -> None:
    """Replaces each column of `forcing` by an autoregression's response to it."""
    for step in range(len(forcing)):
        for lag in range(min(step, len(coefficients))):
            for column in range(forcing.shape[1]):
                forcing[step, column] += coefficients[lag] * forcing[step - 1 - lag, column]
