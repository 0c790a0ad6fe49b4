"""An incident: from the warning that the stream changed, until it has recovered or been relearned.

The old model is kept aside, untaught, while a new one learns. The incident has recovered when a CUSUM
finds the statistic of its cause back near the old mean.
"""

import math

from openmonitor.engine import clock, cycles, fitting, moves, notes, ranges, scatter, trend, upkeep
from openmonitor.engine.jit import Record, clip, copy, inlined, occasional
from openmonitor.engine.records import (
    ALERT,
    DYNAMICS,
    LEVEL,
    RECOVERED,
    RELEARNED,
    RESOLVED,
    RING,
    STUCK,
    VARIANCE,
    VIEWS,
)

NEAR = 0.4  # of the way from the old mean to the incident's; nearer than this counts towards recovery
SURE = 12.0  # about the nats that a recovery needs
WAIT = 200  # values before a change is relearned: the least by default, and all there is without times
OUTAGE = 48  # values outside the past range; a shorter incident on a restless stream is a burst
FLAPPING = 100  # values; a change this soon after a recovery shows that the old model does not fit
MATURE = 1500  # values; before these, a restless stream's range is too young to call anything an outage


@occasional
def _announce(stream: Record, config: Record, desk: Record, cause: int, onset: int, values: int) -> Record:
    """Returns the note of a change, which has been written if it is a warning."""
    incident, note = stream.incident, desk.notes[desk.written]
    model = stream.model if incident.warned else stream.kept
    note.cause = cause
    moves.describe(note, stream, model, values)
    note.warning = moves.matters(
        config, cause, note.before, note.after, stream.base + stream.spread * model.mean
    )
    if note.warning:
        notes.write(stream, desk, ALERT, cause, onset, True)
        incident.warned = True
    return note


@occasional
def begin(stream: Record, config: Record, desk: Record, cause: int, onset: int) -> Record:
    """Reports a change. Inside an incident, it also restarts the wait to relearn."""
    incident, model, ties = stream.incident, stream.model, stream.ties
    values = min(stream.index - onset, stream.head)
    if cause == STUCK:
        ties.reported, ties.wealth = True, 0.0
    if not incident.open:
        copy(stream.kept, model)
        stream.restless |= incident.count > 0 and stream.count - incident.count < FLAPPING
        incident.open, incident.cause, incident.onset, incident.restless = True, cause, onset, stream.restless
        incident.values, incident.beyond = min(values, RING), 0
        incident.total = incident.values * moves.recent(stream, model, cause, values)
        incident.doubtful_total = incident.doubtful_values = incident.recovery = 0.0
    note = _announce(stream, config, desk, cause, onset, values)
    if not note.warning:
        notes.write(stream, desk, ALERT, cause, onset, False)
    incident.count, incident.at = stream.count, stream.clock.now
    stream.held = stream.epsilon
    model.gaussian &= cause in (LEVEL, DYNAMICS)
    upkeep.restart(stream, values)
    return note


@occasional
def end(stream: Record, desk: Record, outcome: int) -> None:
    incident = stream.incident
    if not stream.lacking:
        stream.held = stream.epsilon = 0.0
    if outcome != RECOVERED:
        scatter.clear(stream.scatter)
    note = notes.write(stream, desk, RESOLVED, incident.cause, incident.onset, incident.warned)
    note.outcome = outcome
    moves.describe(note, stream, stream.kept, fitting.FIRST if outcome == RECOVERED else RING)
    incident.open = incident.warned = False
    upkeep.withdraw_bets(stream)


@inlined
def _variance(stream: Record) -> float:
    """The long-run variance of the incident's statistic."""
    kept, model, cause = stream.kept, stream.model, stream.incident.cause
    if cause == LEVEL:
        memory = clip(kept.sd / kept.noise, 1.0, 2.5) if kept.noise > 0 else 1.0
        return float(clip(model.sd, kept.sd, 2 * kept.sd) ** 2 * (4 * memory * memory - 3))
    if cause == VARIANCE:
        return float(0.6 * max(kept.size, stream.incident.total / stream.incident.values) ** 2)
    return float((kept.noise * max(kept.sd, model.sd)) ** 2) if cause == DYNAMICS else 0.0


@inlined
def _has_recovered(stream: Record) -> bool:
    incident = stream.incident
    statistic = moves.statistic(stream, stream.kept, incident.cause, stream.head - 1)
    usual = moves.usual(stream.kept, incident.cause)
    change = incident.total / incident.values - usual
    way, variance = ((statistic - usual) / change, _variance(stream) / change**2) if change else (0.0, 0.0)
    slack = NEAR + 4 * math.sqrt(variance)
    if way < -slack - 0.6 or stream.ties.reported:  # out on the other side of the old normal, or stuck
        way = 1.0
    incident.recovery += min(NEAR - way, slack)

    # Values count towards the incident's mean only once they prove not to be the start of its end.
    incident.doubtful_total += statistic
    incident.doubtful_values += 1
    if incident.recovery <= 0:
        incident.total += incident.doubtful_total
        incident.values += incident.doubtful_values
        incident.recovery = incident.doubtful_total = incident.doubtful_values = 0.0
    needed = clip(SURE * variance, 16.0, 40.0) if stream.restless else clip(SURE * variance, 6.0, 200.0)
    return bool(incident.recovery >= needed)


@inlined
def _recover(stream: Record) -> None:
    """An outage has taught nothing. A restless stream's burst counts as seen once."""
    incident, model = stream.incident, stream.model
    copy(model, stream.kept)
    incident.count = stream.unsettled = stream.count
    stream.sizes, stream.volatility = 0.0, model.size
    model.summed, model.due = model.count, model.count + fitting.BLOCK // 2
    if model.count <= RING:
        upkeep.restart(stream, fitting.FIRST)
    if stream.seasonal:  # its new model had one spread for all phases, and so could not fit
        stream.restless = incident.restless
    outage = incident.beyond >= max(OUTAGE, incident.values / 2) and stream.count >= MATURE
    if stream.restless and not outage:
        ranges.absorb(stream.views, False)
    ranges.discard(stream.views)
    ranges.settle(stream, VIEWS)
    ranges.set_limits(stream)


@inlined
def _relearn(stream: Record, tables: Record) -> None:
    if stream.ties.reported:
        stream.ties.reported, stream.ties.longest = False, stream.ties.run
    shift = (stream.model.mean - stream.kept.mean) * stream.spread
    if stream.incident.cause == LEVEL and stream.incident.beyond >= stream.incident.values * 0.9:
        ranges.move(stream.views, shift)
    ranges.absorb(stream.views, True)
    if stream.seasonal:
        cycles.move(tables, 0.0 if stream.line.active else shift)
    if stream.line.active:
        stream.line.value += shift
    else:
        trend.forget(stream.line)
    if stream.seasonal or stream.line.active:
        upkeep.rebase(stream)


@occasional
def follow(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    """After each value of an open incident."""
    incident, remainder = stream.incident, stream.last - stream.base
    values = stream.count - incident.count
    incident.beyond += ranges.within(stream.views, ranges.REMAINDER, remainder, 0.0) != remainder
    waited = config.relearn_seconds == 0 or (
        clock.since(stream.clock, incident.at) >= config.relearn_seconds
        if stream.clock.gap
        else values >= WAIT
    )
    if _has_recovered(stream):
        end(stream, desk, RECOVERED)
        _recover(stream)
    elif values >= config.relearn_count and waited:
        end(stream, desk, RELEARNED)
        _relearn(stream, tables)
    elif not incident.warned and values % 16 == 0:  # a change too small to warn of may have grown
        _announce(stream, config, desk, incident.cause, incident.onset, min(values, RING))
