"""The base and the spread: what the trend and the cycles in the model set make of a moment."""

from openmonitor.engine import cycles, outliers, rivals, trend
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import LEVEL, RING


@inlined
def locate(stream: Record, tables: Record) -> float:
    """Sets the base and the spread for now. Returns the cycles' departure from their average."""
    height = average = 0.0
    if stream.cycled:
        height, average = cycles.locate(tables, stream.clock.stamp, stream.index)
    stream.base = height + trend.at(stream.line, stream.clock.now) if stream.line.active else height
    if not stream.seasonal:
        stream.spread = 1.0
    elif not (stream.incident.open and stream.incident.cause == LEVEL):  # a shift is the same at any phase
        stream.spread = cycles.spread(tables, height, stream.model.gaussian)
    return height - average


@inlined
def remember(stream: Record, y: float, swing: float) -> None:
    """A value is learned one step late, once it is known not to be a blip."""
    stream.unlearned = stream.model.watched > 0
    stream.remainder = outliers.teachable(stream, y - stream.base)
    stream.deseasoned, stream.learned_at = stream.base + stream.remainder - swing, stream.clock.now


@inlined
def learn(stream: Record, tables: Record) -> None:
    frozen = stream.incident.open or stream.run > 0  # what is in the set learns from neither
    if not (frozen and stream.line.active):
        trend.learn(stream.line, stream.learned_at, stream.deseasoned)
    if stream.cycled:
        cycles.learn(tables, stream.remainder, frozen)
        if stream.seasonal and not frozen:
            cycles.learn_spread(tables, stream.remainder)


@inlined
def foresaw(stream: Record, cycle: Record) -> bool:
    """Whether a rival cycle predicted the last value much better than its own average did."""
    remainder = stream.last - stream.base
    return bool(abs(remainder - cycle.height) < 0.5 * abs(remainder - cycle.average))


@inlined
def suit_cycles(stream: Record, tables: Record, config: Record) -> None:
    """Chooses the cycles to try once the sampling is known, and again if it changes.

    A fast stream waits a little, so that a short-lived one costs no tables.
    """
    gap = stream.clock.gap
    if not stream.cycled:
        wanted = config.season_count > 0 or (gap > 0 and (gap > cycles.HOUR / 30 or stream.count >= RING))
    else:
        wanted = not stream.seasonal and not 0.6 * tables.gap <= gap <= 1.6 * tables.gap
    if wanted:
        stream.cycled = True
        cycles.lay_out(tables, stream.clock, config)


@occasional
def use_trend(stream: Record, tables: Record, active: bool) -> None:
    """The level passes from the cycles to the line, or back."""
    line = stream.line
    line.active = active
    if stream.cycled:
        _, average = cycles.locate(tables, stream.clock.stamp, stream.index)
        cycles.move(tables, -average if active else trend.at(line, stream.clock.now))
        cycles.forget_rivals(tables)
    if active:
        line.adopted = line.seen
    rivals.clear(line.rival)


@occasional
def forget(stream: Record, tables: Record) -> None:
    stream.seasonal = stream.line.active = False
    trend.forget(stream.line)
    if stream.cycled:
        for slot in range(tables.slots):
            tables.cycles[slot].active = False
        cycles.forget_rivals(tables)
