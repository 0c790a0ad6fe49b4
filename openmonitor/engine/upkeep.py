"""What happens between blocks of values, and when a model starts again."""

import math

from openmonitor.engine import bets, cycles, fitting, ranges, rivals, ties, trend
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import ORDER, RING, SEASON, TREND, VIEWS, VOLATILITY


@occasional
def withdraw_bets(stream: Record) -> None:
    """The model that they were made against is gone."""
    bets.clear(stream.evidence)
    rivals.clear(stream.order_rival)
    rivals.clear(stream.volatility_rival)
    stream.views.wealth = stream.rivalry = 0.0
    stream.run = 0


@inlined
def restart(stream: Record, values: int) -> None:
    """A new model in the same set, which begins with the last few values."""
    model = stream.model
    model.count, model.summed = min(values, RING), 0
    model.due = max(model.count, fitting.FIRST)
    withdraw_bets(stream)


@inlined
def start_over(stream: Record, config: Record) -> None:
    """z has a new meaning, so that nothing learned about it still holds."""
    restart(stream, 0)
    model = stream.model
    model.watched, model.order, model.gaussian = 0, config.order, config.sigma > 0
    stream.troubled |= stream.restless
    stream.unlearned = stream.restless = stream.volatile = False


@inlined
def forget_cycles(stream: Record, tables: Record) -> None:
    stream.seasonal = False
    for slot in range(tables.slots if stream.cycled else 0):
        cycles.forget(tables, tables.cycles[slot])


@occasional
def drop_trend(stream: Record, tables: Record, config: Record) -> None:
    if stream.incident.open:
        withdraw_bets(stream)
    else:
        forget_cycles(stream, tables)
        start_over(stream, config)
        stream.line.active = False
        rivals.clear(stream.line.rival)
    stream.epsilon = stream.held


@occasional
def weigh_rivals(stream: Record, tables: Record, config: Record) -> tuple[int, int, float]:
    """Totals their evidence. Returns the strongest one's cause, its slot if a cycle, and its evidence."""
    model, line = stream.model, stream.line
    cause, chosen, most = ORDER, 0, 0.0
    if not stream.incident.open and model.rival_order:
        most = rivals.evidence(stream.order_rival, model.count)
    total = most
    if not (stream.incident.open or stream.volatile):
        found = rivals.evidence(stream.volatility_rival, model.count)
        total += found
        cause, most = (VOLATILITY, found) if found > most else (cause, most)

    # Where nothing fits, any rival finds something to correct: it must also explain much of the stream.
    rough = stream.restless or stream.troubled or stream.incident.open or model.count < 256
    if not line.active and trend.ready(line, stream.clock.gap) and trend.explained(line) > (config.tune[14] if rough else 0.0):
        found = rivals.evidence(line.rival, model.count)
        total += found
        cause, most = (TREND, found) if found > most else (cause, most)
    for slot in range(tables.slots if stream.cycled else 0):
        cycle = tables.cycles[slot]
        if not cycle.active and cycle.errors < (config.tune[15] if rough else 1.0) * cycle.flat_errors:
            found = rivals.evidence(cycle.rival, model.count) / tables.slots
            total += found
            cause, chosen, most = (SEASON, slot, found) if found > most else (cause, chosen, most)
    stream.rivalry = total
    return cause, chosen, most


@inlined
def _suit_cycles(stream: Record, tables: Record, config: Record) -> None:
    gap = stream.clock.gap
    if not stream.cycled:
        wanted = gap > 0 or config.season_count > 0
    else:
        wanted = not stream.seasonal and not 0.6 * tables.gap <= gap <= 1.6 * tables.gap
    if wanted:
        stream.cycled = True
        cycles.lay_out(tables, stream.clock, config)


@inlined
def end_block(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    model = stream.model
    values = model.count - model.summed
    fitting.learn_block(stream, config, desk, stream.epsilon > 1e-3 and stream.held == 0 and not stream.restless)
    if model.watched == 0:
        ranges.settle(stream, 0 if stream.count - stream.views.begun <= RING else ranges.RESIDUAL)
        for place in range(model.count):  # the first values, less any glitch, are still on the desk
            ranges.note(stream.views, ranges.RESIDUAL, desk.recent[place])
            ranges.note(stream.views, ranges.VALUE, stream.base + stream.spread * desk.recent[place])
    elif stream.incident.open and model.summed - values == 0:
        ranges.settle(stream, VIEWS)
    model.watched += values
    epoch = int(config.tune[4])
    if model.watched < 8 * epoch or model.watched % epoch < values or stream.incident.open:
        if not stream.incident.open:
            ranges.absorb(stream.views, 0, model.watched == values)
            ranges.fade(stream.views, (values if model.watched < 8 * epoch else epoch) / config.tune[5])
        ranges.set_limits(stream, config, ties.coarseness(stream.ties, model, stream.count))

    trend.end_block(stream.line, fitting.RESTLESS_MEMORY if stream.restless else math.inf)
    _suit_cycles(stream, tables, config)
    if stream.cycled:
        cycles.end_block(tables, values)
    for rival in (stream.order_rival, stream.volatility_rival, stream.line.rival):
        rivals.fade(rival, values / rivals.MEMORY)
    weigh_rivals(stream, tables, config)
    stream.prior = bets.prior(model.due) + (0.015 if model.gaussian and model.count == fitting.FIRST else 0.0)
