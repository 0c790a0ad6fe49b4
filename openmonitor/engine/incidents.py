"""An incident: from the warning that the stream changed, until it has recovered or been relearned.

The old model is kept aside, untaught, while a new one learns. Each cause has a statistic that the change
moved; the incident has recovered when a CUSUM finds that statistic back near its old mean.
"""

import math

from openmonitor.engine import autoregression, clock, cycles, fitting, notes, ranges, scatter, ties, trend, upkeep
from openmonitor.engine.jit import Record, clip, copy, inlined, occasional
from openmonitor.engine.records import (
    ALERT,
    DYNAMICS,
    LAGS,
    LEVEL,
    RECOVERED,
    RELEARNED,
    RESOLVED,
    RING,
    STUCK,
    VARIANCE,
    VIEWS,
    WRAP,
)

NEAR = 0.4  # of the way from the old mean to the incident's; nearer than this counts towards recovery
SURE = 12.0  # about the nats that a recovery needs


@inlined
def _statistic(stream: Record, model: Record, cause: int, t: int) -> float:
    z, last = stream.ring[t & WRAP], stream.ring[(t - 1) & WRAP]
    if cause == LEVEL:
        return float(z)
    if cause == STUCK:
        return 1.0 if stream.ties.reported else 0.0
    residual = z - autoregression.forecast(model, stream.ring, t)
    return float(abs(residual) if cause == VARIANCE else (residual - model.bias) * (last - model.mean))


@occasional
def mean_since(stream: Record, model: Record, cause: int, values: int) -> float:
    """The cause's statistic over the last values, as far as the ring reaches."""
    values = max(1, min(values, RING - LAGS))
    total = 0.0
    for t in range(stream.head - values, stream.head):
        total += _statistic(stream, model, cause, t)
    return total / values


@occasional
def describe(note: Record, stream: Record, model: Record, values: int) -> None:
    """Gives a note the figures of its cause, under the model and over the last values."""
    note.relative = stream.seasonal or stream.line.active
    after = mean_since(stream, model, LEVEL if note.cause == STUCK else note.cause, values)
    if note.cause == VARIANCE:
        note.before = stream.spread * (model.scale if model.gaussian else 1.25 * model.size)
        note.after = stream.spread * 1.25 * after
    elif note.cause == DYNAMICS:
        note.before, note.after = 0.0, after
    else:
        note.before = stream.base + stream.spread * model.mean
        note.after = stream.last if note.cause == STUCK else stream.base + stream.spread * after


@inlined
def matters(config: Record, cause: int, before: float, after: float, level: float) -> bool:
    """Whether `direction` and `min_change` let a move be reported."""
    move, least = after - before, max(config.min_change, config.min_share * abs(level))
    if cause == STUCK:
        return bool(config.direction * move >= 0)
    if cause == DYNAMICS:
        return bool(config.direction == 0 and least == 0)
    sign = abs(config.direction) if cause == VARIANCE else config.direction  # more noise is a move both ways
    return bool(sign * move >= 0 and abs(move) >= least)


@occasional
def _announce(stream: Record, config: Record, desk: Record, cause: int, onset: int, values: int, again: bool) -> Record:
    incident, note = stream.incident, desk.notes[desk.written]
    model = stream.model if incident.warned else stream.kept
    note.cause = cause
    describe(note, stream, model, values)
    warning = matters(config, cause, note.before, note.after, stream.base + stream.spread * model.mean)
    if warning or not again:
        notes.write(stream, desk, ALERT, cause, onset, warning)
        incident.warned |= warning
    return note


@occasional
def begin(stream: Record, config: Record, desk: Record, cause: int, onset: int, values: int) -> Record:
    """Reports a change that began `values` ago. Inside an incident, it restarts the wait to relearn."""
    incident, model = stream.incident, stream.model
    if cause == STUCK or (stream.ties.run >= values and stream.ties.run > stream.ties.longest > 0):
        stream.ties.reported, stream.ties.wealth = True, 0.0
    if not incident.open:
        copy(stream.kept, model)
        incident.open, incident.warned, incident.cause, incident.onset = True, False, cause, onset
        incident.normal = model.mean if cause == LEVEL else model.size if cause == VARIANCE else 0.0
        if cause == VARIANCE and model.gaussian:
            incident.normal = 0.8 * model.scale
        incident.values = min(values, RING)
        incident.total = incident.values * mean_since(stream, model, cause, values)
        incident.doubtful_total = incident.doubtful_values = incident.recovery = 0.0
    note = _announce(stream, config, desk, cause, onset, values, False)
    incident.count, incident.at = stream.count, stream.clock.now
    stream.held = stream.epsilon
    model.gaussian &= cause == LEVEL or cause == DYNAMICS
    upkeep.restart(stream, values)
    return note


@occasional
def end(stream: Record, desk: Record, outcome: int) -> None:
    incident = stream.incident
    incident.open = False
    if not stream.lacking:
        stream.held = stream.epsilon = 0.0
    note = notes.write(stream, desk, RESOLVED, incident.cause, incident.onset, incident.warned)
    note.outcome = outcome
    describe(note, stream, stream.kept, fitting.FIRST if outcome == RECOVERED else RING)
    incident.warned = False
    if outcome != RECOVERED:
        scatter.clear(stream.scatter)
    upkeep.withdraw_bets(stream)


@inlined
def _scatter(stream: Record) -> float:
    """The long-run variance of the incident's statistic."""
    kept, model, cause = stream.kept, stream.model, stream.incident.cause
    if cause == LEVEL:
        memory = clip(kept.sd / kept.noise, 1.0, 2.5) if kept.noise > 0 else 1.0
        return float(max(kept.sd, min(model.sd, 2 * kept.sd)) ** 2 * (4 * memory * memory - 3))
    if cause == VARIANCE:
        return float(0.6 * max(kept.size, stream.incident.total / stream.incident.values) ** 2)
    return float((kept.noise * max(kept.sd, model.sd)) ** 2) if cause == DYNAMICS else 0.0


@inlined
def _recovered(stream: Record, config: Record) -> bool:
    incident = stream.incident
    statistic = _statistic(stream, stream.kept, incident.cause, stream.head - 1)
    change = incident.total / incident.values - incident.normal
    scatter = _scatter(stream) / (change * change) if change != 0 else 0.0
    way = (statistic - incident.normal) / change if change != 0 else 0.0
    slack = NEAR + 4 * math.sqrt(scatter)
    if way < -slack - 0.6:  # past the old normal and out on the other side
        way = 1.0
    incident.recovery += min(NEAR - way, slack)
    incident.doubtful_total += statistic
    incident.doubtful_values += 1
    if incident.recovery <= 0:
        incident.total += incident.doubtful_total
        incident.values += incident.doubtful_values
        incident.recovery = incident.doubtful_total = incident.doubtful_values = 0.0
    return bool(incident.recovery >= clip(SURE * scatter, config.tune[16] if stream.restless else 6.0, config.tune[17] if stream.restless else 200.0))


@inlined
def _relearn(stream: Record, tables: Record, config: Record) -> None:
    model, line = stream.model, stream.line
    if stream.ties.reported:
        stream.ties.reported, stream.ties.longest = False, stream.ties.run
    shift, views = model.mean - stream.kept.mean, stream.views
    ranges.absorb(views, 0, True)
    if config.tune[18] and stream.incident.cause == LEVEL:  # going back would be another change
        for view in range(ranges.NOISE):
            moved = shift * (stream.spread if view < ranges.RESIDUAL else 1.0)
            if shift > 0:
                views.lowest[view] = views.low[view] = min(views.low[view] + moved, views.now[view])
            else:
                views.highest[view] = views.high[view] = max(views.high[view] + moved, views.now[view])
    if line.active and not stream.seasonal:
        line.value += shift
    elif not line.active:
        trend.forget(line)
    if stream.seasonal:
        cycles.move(tables, shift * stream.spread)
    if stream.seasonal or line.active:
        restless = stream.restless
        upkeep.start_over(stream, config)
        stream.restless = restless


@occasional
def follow(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    """After each value of an open incident."""
    incident, model = stream.incident, stream.model
    values = stream.count - incident.count
    waited = stream.clock.stamps == 0 or clock.since(stream.clock, incident.at) >= config.relearn_seconds
    if _recovered(stream, config):
        end(stream, desk, RECOVERED)
        copy(model, stream.kept)
        model.due += model.count - model.summed
        model.summed = model.count if model.count > RING else model.summed
        stream.sizes, stream.volatility = 0.0, model.size
        if model.count <= RING:
            upkeep.restart(stream, fitting.FIRST)
        if (stream.restless or config.tune[9]) and incident.values < config.tune[8]:
            ranges.absorb(stream.views, 0, False)
        ranges.discard(stream.views)
        ranges.settle(stream, VIEWS)
        ranges.set_limits(stream, config, ties.coarseness(stream.ties, model, stream.count))
    elif values >= config.relearn_count and waited:
        end(stream, desk, RELEARNED)
        _relearn(stream, tables, config)
    elif not incident.warned and values % 16 == 0:  # a small change may have grown
        _announce(stream, config, desk, incident.cause, incident.onset, 16, True)
