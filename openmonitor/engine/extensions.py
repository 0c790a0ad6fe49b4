"""Extending the model set: which rival forecast is most plausible, and what adding it changes."""

from openmonitor.engine import (
    autoregression,
    baseline,
    cycles,
    fitting,
    incidents,
    notes,
    ranges,
    rivals,
    trend,
    upkeep,
)
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import (
    ALERT,
    EXTENDED,
    LAGS,
    ORDER,
    RECOVERED,
    RESOLVED,
    SEASON,
    TREND,
    VOLATILITY,
)

ORDER_SHARE, SEASON_SHARE, TREND_SHARE, VOLATILITY_SHARE = 0.05, 0.04, 0.02, 0.02  # of the prior

# Where nothing fits, any rival finds something to correct. There it must also explain much of the stream.
TREND_EXPLAINS, TREND_EXPLAINS_INCIDENT, CYCLE_EXPLAINS = 0.8, 0.95, 0.4

CALM = 4096  # values that fit again before a restless stream counts as calm
SUFFICIENT = 512  # the same, before a set that may not be extended counts as enough


@occasional
def weigh(stream: Record, tables: Record) -> tuple[int, int, float]:
    """Totals the rivals' evidence. Returns the strongest one's cause, its slot if a cycle, and its own."""
    model, line, incident = stream.model, stream.line, stream.incident.open
    cause, chosen, most = ORDER, 0, 0.0
    if model.rival_order and not incident:
        most = ORDER_SHARE * rivals.evidence(stream.order_rival, model.count, 1.5 * rivals.MEMORY)
    total = most
    if not (stream.volatile or incident):
        found = VOLATILITY_SHARE * rivals.evidence(stream.volatility_rival, model.count)
        total += found
        cause, most = (VOLATILITY, found) if found > most else (cause, most)

    rough = stream.restless or stream.troubled or incident or model.count < 256
    needed = TREND_EXPLAINS_INCIDENT if incident else TREND_EXPLAINS if rough else 400 / (500 + line.count)
    if not line.active and trend.ready(line, stream.clock.gap) and trend.explained(line) > needed:
        found = TREND_SHARE * rivals.evidence(line.rival, model.count)
        total += found
        cause, most = (TREND, found) if found > most else (cause, most)
    for slot in range(tables.slots if stream.cycled else 0):
        cycle = tables.cycles[slot]
        if not cycle.active and cycle.errors < (1 - CYCLE_EXPLAINS * rough) * cycle.flat_errors:
            found = SEASON_SHARE / tables.slots * rivals.evidence(cycle.rival, model.count)
            total += found
            cause, chosen, most = (SEASON, slot, found) if found > most else (cause, chosen, most)
    stream.rivalry = total
    return cause, chosen, most


@inlined
def _next_order(model: Record, config: Record) -> int:
    """A set that needs more lags a second time gets them all; plausibility picks among them."""
    return int(model.rival_order if model.order == config.order else LAGS)


@inlined
def _add(stream: Record, tables: Record, config: Record, desk: Record, cause: int, slot: int) -> None:
    model = stream.model
    if cause in (SEASON, TREND) and stream.incident.open:
        incidents.end(stream, desk, EXTENDED)
        ranges.absorb(stream.views, True)
    if cause == SEASON:
        cycles.adopt(tables, slot, max(model.scale, model.noise) * stream.spread)
        stream.seasonal = True
        if not stream.line.active:
            trend.forget(stream.line)
        upkeep.start_over(stream, config)
    elif cause == TREND:
        baseline.use_trend(stream, tables, True)
        upkeep.start_over(stream, config)
    elif cause in (ORDER, VOLATILITY):
        if cause == ORDER:
            model.order = _next_order(model, config)
        else:  # which the bets on noise would take for one change after another
            stream.volatile, stream.restless, model.gaussian = True, True, False
        autoregression.solve(model, desk.factor)
        fitting.reseed(stream, desk)
        fitting.set_band(model, config.sigma)
    else:
        stream.restless = True
    upkeep.withdraw_bets(stream)


@occasional
def extend(
    stream: Record, tables: Record, config: Record, desk: Record, cause: int, slot: int, onset: int
) -> Record:
    """Reports what the set lacks, and adds it if that is allowed; otherwise someone must act.

    For a level, a noise or a memory that moves, what is added is any move within the past range.
    """
    note = notes.write(stream, desk, ALERT, cause, onset, not config.extend)
    note.extension, stream.unsettled = True, stream.count
    if cause == ORDER:
        note.after = _next_order(stream.model, config)
    elif cause == SEASON:
        note.before, note.after = tables.cycles[slot].counted, tables.cycles[slot].period
    elif cause == TREND:
        note.after = stream.line.slope
    if not config.extend:
        stream.lacking, stream.lacking_since, stream.restless = cause + 1, onset, True
        stream.held = stream.epsilon
        return note
    stream.extensions += 1
    ended = notes.write(stream, desk, RESOLVED, cause, onset, False)
    ended.outcome, ended.extension, ended.epsilon = EXTENDED, True, 0.0
    ended.before, ended.after = note.before, note.after
    _add(stream, tables, config, desk, cause, slot)
    stream.epsilon = note.epsilon
    return note


@inlined
def calm_down(stream: Record, config: Record, desk: Record) -> None:
    """After each block of a restless stream."""
    if stream.rivalry >= config.limit:
        stream.unsettled = stream.count
    if stream.count - stream.unsettled < (SUFFICIENT if stream.lacking else CALM):
        return
    if stream.volatile or stream.incident.open:
        return
    stream.restless, stream.troubled = False, True
    if stream.lacking:
        stream.held = stream.epsilon = 0.0
        note = notes.write(stream, desk, RESOLVED, stream.lacking - 1, stream.lacking_since, True)
        note.outcome, note.extension, stream.lacking = RECOVERED, True, 0
