"""What to do when epsilon crosses the threshold: extend the model set, or warn that the stream changed."""

from openmonitor.engine import autoregression, bets, cycles, fitting, incidents, notes, outliers, ranges, ties, trend, upkeep
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import (
    ALERT,
    DYNAMICS,
    EXTENDED,
    ORDER,
    RECOVERED,
    RESOLVED,
    SEASON,
    STUCK,
    TREND,
    VARIANCE,
    VOLATILITY,
)

TRUSTED = 256  # values that a model must have fitted before its failing is news in itself
CALM = 4096  # values that fit again before a restless stream counts as calm
SUFFICIENT = 512  # the same, before a set that may not be extended counts as enough


@inlined
def by_range(stream: Record) -> bool:
    """No model is expected to fit, so that only a move past the stream's own range is a change."""
    young = stream.model.count < (TRUSTED if stream.incident.open else outliers.LEARNING)
    return bool(stream.restless or (young and (stream.incident.open or not stream.model.gaussian)))


@inlined
def _extend(stream: Record, tables: Record, config: Record, desk: Record, cause: int, slot: int) -> None:
    model = stream.model
    if cause == SEASON:
        cycles.adopt(tables, slot, max(model.scale, model.noise) * stream.spread)
        if not stream.line.active:
            trend.forget(stream.line)
        upkeep.start_over(stream, config)
        stream.seasonal = True
    elif cause == TREND:
        upkeep.forget_cycles(stream, tables)
        upkeep.start_over(stream, config)
        stream.line.active, stream.line.adopted = True, stream.line.count
    elif cause == ORDER or cause == VOLATILITY:
        model.order = model.rival_order if cause == ORDER else model.order
        stream.volatile |= cause == VOLATILITY
        stream.restless |= cause == VOLATILITY
        model.gaussian &= cause == ORDER
        autoregression.solve(model, desk.factor)
        fitting.reseed(stream, desk)
        fitting.set_band(model, config.sigma)
    else:
        stream.restless = True
    upkeep.withdraw_bets(stream)


@inlined
def _lacks(stream: Record, tables: Record, config: Record, desk: Record, cause: int, slot: int, onset: int) -> Record:
    """The set is too small. It is extended if it may be; otherwise someone must act."""
    note = notes.write(stream, desk, ALERT, cause, onset, not config.extend)
    note.extension = True
    if cause == ORDER:
        note.after = stream.model.rival_order
    elif cause == SEASON:
        note.before, note.after = tables.cycles[slot].counted, tables.cycles[slot].period
    elif cause == TREND:
        note.after = stream.line.slope
    elif cause != VOLATILITY:
        incidents.describe(note, stream, stream.model, stream.index - onset)
    stream.unsettled = stream.count
    if not config.extend:
        stream.lacking, stream.lacking_since, stream.restless = cause + 1, onset, True
        stream.held = stream.epsilon
        return note
    crossed, stream.epsilon = stream.epsilon, 0.0
    stream.extensions += 1
    ended = notes.write(stream, desk, RESOLVED, cause, onset, False)
    ended.outcome, ended.extension, ended.before, ended.after = EXTENDED, True, note.before, note.after
    if stream.incident.open and (cause == SEASON or cause == TREND):
        incidents.end(stream, desk, EXTENDED)
        ranges.absorb(stream.views, 0, True)
    _extend(stream, tables, config, desk, cause, slot)
    stream.epsilon = crossed
    return note


@occasional
def judge(stream: Record, tables: Record, config: Record, desk: Record, total: float) -> None:
    model, views = stream.model, stream.views
    cause, most, age = bets.leader(stream.evidence)
    novelty = ranges.novelty(views)
    if by_range(stream):
        cause, most, age = max(novelty, 0), views.wealth, stream.index - 1.0 - views.since
    if stream.ties.wealth > most or ties.unusual(stream.ties):
        cause, most, age = STUCK, max(most, stream.ties.wealth), stream.ties.run - 1.0
    onset = max(stream.index - 1 - round(age), 0)

    rival, slot, found = upkeep.weigh_rivals(stream, tables, config)
    if model.gaussian and cause == VARIANCE and model.count < TRUSTED and found < most:
        fitting.learn_block(stream, config, desk, True)  # a known sigma notices missing lags as extra noise
        rival, found = (ORDER, most + 1) if model.rival_gain > 4 else (rival, found)
    foreseen = rival == SEASON and found > 1  # a cycle that predicted the move explains it
    changed = novelty >= 0 or cause == STUCK or (model.gaussian and cause == VARIANCE)
    changed |= model.count >= (config.tune[19] if stream.troubled else config.tune[7]) and not ties.coarseness(stream.ties, model, stream.count)
    if (found > most or foreseen) and not stream.lacking:
        note = _lacks(stream, tables, config, desk, rival, slot, max(stream.index - model.count, 0))
        most = found
    elif stream.line.active and stream.run < 2 and cause != STUCK and not trend.established(stream.line, model):
        upkeep.drop_trend(stream, tables, config)
        return
    elif changed:
        note = incidents.begin(stream, config, desk, cause, onset, min(stream.index - onset, stream.head))
    else:
        note = _lacks(stream, tables, config, desk, cause, 0, onset)
    note.plausibility = min(most / total, 1.0)


@occasional
def unsettle(stream: Record, recovering: bool) -> None:
    """The bets have won against a model that is not expected to fit."""
    stream.unsettled = stream.count
    stream.restless |= stream.incident.open and not recovering
    bets.clear(stream.evidence)


@inlined
def calm_down(stream: Record, config: Record, desk: Record) -> None:
    """After each block of a restless stream."""
    if stream.rivalry >= config.limit:
        stream.unsettled = stream.count
    if stream.count - stream.unsettled < (SUFFICIENT if stream.lacking else CALM) or stream.volatile:
        return
    stream.restless, stream.troubled = False, True
    if stream.lacking:
        stream.held = stream.held if stream.incident.open else 0.0
        stream.epsilon = stream.held
        note = notes.write(stream, desk, RESOLVED, stream.lacking - 1, stream.lacking_since, True)
        note.outcome, note.extension = RECOVERED, True
        stream.lacking = 0
