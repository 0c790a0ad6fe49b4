"""A straight line through the stream, fitted to the means of its blocks."""

import math

from openmonitor.engine import rivals
from openmonitor.engine.jit import Record, inlined


@inlined
def at(line: Record, time: float) -> float:
    return float(line.value + line.slope * (time - line.time))


@inlined
def learn(line: Record, time: float, value: float) -> None:
    line.block_count += 1
    line.block_time += time - line.time
    line.block_value += value - line.value


@inlined
def end_block(line: Record, memory: float) -> None:
    if line.block_count > 0:
        keep = min(1.0, memory / (line.count + line.block_count))
        time, value = line.block_time / line.block_count, line.block_value / line.block_count
        share = line.block_count / (keep * line.count + line.block_count)
        line.time_squares = keep * (line.time_squares + line.count * share * time * time)
        line.products = keep * (line.products + line.count * share * time * value)
        line.value_squares = keep * (line.value_squares + line.count * share * value * value)
        line.count = keep * line.count + line.block_count
        line.seen += line.block_count
        line.time += share * time
        line.value += share * value
        line.slope = line.products / line.time_squares if line.time_squares > 0 else 0.0
    line.block_count = line.block_time = line.block_value = 0.0


@inlined
def explained(line: Record) -> float:
    """The share of the variance between blocks that the line accounts for."""
    return float(line.slope * line.products / line.value_squares) if line.value_squares > 0 else 0.0


@inlined
def ready(line: Record, gap: float) -> bool:
    """Part of a daily wave looks like a line too; and a line that was dropped must wait longer."""
    return bool(line.seen >= max(24 if gap >= 86000 or gap == 0 else 192, 4 * line.adopted))


@inlined
def refuted(line: Record, miss: float) -> bool:
    """It misses by a fair part of its whole rise, and is either still new or no longer matters."""
    rise = abs(line.slope) * math.sqrt(12 * line.time_squares / line.count)
    return bool(abs(miss) > rise / 16 and (line.seen < 2.5 * line.adopted or explained(line) < 0.3))


@inlined
def forget(line: Record) -> None:
    rivals.clear(line.rival)
    line.count = line.seen = line.adopted = line.time_squares = line.value_squares = line.products = (
        line.slope
    ) = 0.0
    line.block_count = line.block_time = line.block_value = 0.0
