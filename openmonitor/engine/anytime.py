"""The default rule's step: forecast a value, rank its residual, settle the bets, and learn."""

import math

from openmonitor.engine import (
    autoregression,
    bets,
    counter,
    cycles,
    fitting,
    incidents,
    outliers,
    ranges,
    ranks,
    rivals,
    ties,
    trend,
    upkeep,
    verdict,
)
from openmonitor.engine.jit import Record, clip, inlined, occasional
from openmonitor.engine.records import EXTENDED, WRAP


@occasional
def _begin(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    """At the first value, and when a stream turns out to be a counter, or not to be one."""
    if stream.incident.open:
        incidents.end(stream, desk, EXTENDED)
    upkeep.forget_cycles(stream, tables)
    trend.forget(stream.line)
    upkeep.start_over(stream, config)
    stream.restless, stream.line.active = stream.lacking > 0, False
    stream.views.begun, stream.troubled = stream.count, False
    stream.ties.runs = stream.ties.longest = stream.ties.run = 0


@inlined
def _learn_last(stream: Record, tables: Record) -> None:
    """The trend and the cycles learn a value one step late, once it is known not to be a blip."""
    frozen = stream.incident.open
    if not (frozen and stream.line.active):
        trend.learn(stream.line, stream.learned_at, stream.deseasoned)
    if stream.cycled:
        cycles.learn(tables, stream.remainder, frozen)
        if stream.seasonal and not frozen:
            cycles.learn_spread(tables, stream.remainder, 1e-4 * tables.span)


@inlined
def _test(stream: Record, tables: Record, config: Record, desk: Record, y: float, z: float, trended: float) -> float:
    """Holds z against the model. Sets what is reported, in y's units; returns the bets' evidence."""
    model, base, spread = stream.model, stream.base, stream.spread
    forecast = autoregression.forecast(model, stream.ring, stream.head)
    residual, unit = z - forecast, fitting.unit(stream)
    stream.last_forecast = forecast + model.bias
    stream.last_expected = base + spread * stream.last_forecast
    stream.lower = base + spread * (forecast + unit * model.lower)
    stream.upper = base + spread * (forecast + unit * model.upper)

    place = ranks.position(residual / unit)
    stream.surprise = ranks.surprise(model.ranks, place)
    chance, dither = ranks.uniforms(stream.count)
    if model.dither:
        place = ranks.position(residual / unit + model.dither * (dither - 0.5))
    cell = ranks.cell_of(place)
    row = bets.row_of(ranks.rank(model.ranks, cell, chance))
    outliers.screen(stream, config, desk, y, z, residual)
    if stream.run < 2 and not model.gaussian:
        ranks.add(model.ranks, cell)

    last = (stream.ring[(stream.head - 1) & WRAP] - model.mean) / (model.sd + 1e-150)
    evidence = bets.bet(stream.evidence, row, last, stream.prior, stream.index - stream.previous)
    score = bets.SCORES[row]
    rivals.observe(stream.order_rival, clip(autoregression.rival_difference(model, stream.ring, stream.head), -4.0, 4.0), score)
    rivals.observe(stream.volatility_rival, min((stream.volatility - model.size) / (model.size + 1e-150), 1.0), bets.SIZE_SCORES[row])
    if stream.line.slope:
        rivals.observe(stream.line.rival, clip((trended - stream.last_expected) / (spread * unit), -4.0, 4.0), score)
    if stream.cycled:
        cycles.compete(tables, stream.last_expected - base, spread * unit, score)

    # A first outlier counts as the edge of the range, so that it can neither raise nor hide a change.
    views, size = stream.views, abs(residual - model.bias)
    level = z
    if stream.run:
        level = ranges.within(views, ranges.RESIDUAL, z, 0.0 if stream.run == 1 else config.tune[6])
        size = min(size, abs(level - stream.last_forecast))
        y = base + spread * level
    if stream.run or stream.incident.open:
        z = ranges.within(views, ranges.RESIDUAL, z, 16.0) if views.high[ranges.RESIDUAL] > views.low[ranges.RESIDUAL] or stream.run == 1 else z
    ranges.smooth(views, y, level, size)
    stream.sizes += size
    fitting.follow_volatility(stream, size)
    stream.remainder = spread * z
    return evidence


@inlined
def _observe(stream: Record, tables: Record, config: Record, desk: Record, y: float) -> None:
    model, line, now = stream.model, stream.line, stream.clock.now
    outliers.repair(stream, y)
    if stream.unlearned:
        _learn_last(stream, tables)
    height = average = 0.0
    if stream.cycled:
        height, average = cycles.locate(tables, stream.clock.stamp, stream.index)
    on_line = trend.at(line, now)
    stream.base = height + on_line if line.active else height
    stream.spread = cycles.spread(tables, height, model.gaussian) if stream.seasonal else 1.0
    z = (y - stream.base) / stream.spread if stream.seasonal else y - stream.base

    evidence = 0.0
    stream.unlearned = model.summed > 0
    if model.summed:
        evidence = _test(stream, tables, config, desk, y, z, on_line + height - average)
    else:
        stream.last_expected = stream.last if stream.count > 1 else math.nan
        stream.lower, stream.upper, stream.surprise = math.nan, math.nan, 0.0
        stream.remainder = stream.spread * z
        stream.unlearned = stream.incident.open and stream.kept.watched > 0
        if stream.unlearned:
            stream.remainder = stream.spread * ranges.within(stream.views, ranges.RESIDUAL, z, 16.0)
    stream.deseasoned, stream.learned_at = stream.base + stream.remainder - (height - average), now
    ties.observe(stream.ties, abs(y - stream.last), stream.count, stream.prior)
    stream.last = y
    stream.ring[stream.head & WRAP] = z
    stream.head += 1
    model.count += 1

    recovering = stream.incident.open and stream.incident.recovery > 0
    if verdict.by_range(stream) or (recovering and evidence >= config.limit):
        if evidence >= config.limit:
            verdict.unsettle(stream, recovering)
        settling = model.count < outliers.SETTLING and (stream.incident.open or model.summed == 0)
        unmistakable = stream.run > 0 or model.watched >= outliers.LEARNING
        if settling or recovering or not unmistakable:
            stream.views.wealth = 0.0
        else:
            ranges.bet(stream.views, stream.index - 1, config)
        evidence = stream.views.wealth
    evidence += stream.ties.wealth + (0.0 if stream.lacking else stream.rivalry)
    if not stream.counter.ruled_out and counter.undecided(stream.counter, stream.count):
        evidence = 0.0
    stream.epsilon = max(evidence / (evidence + config.odds), stream.held)
    if evidence >= config.limit:
        verdict.judge(stream, tables, config, desk, evidence)
    elif stream.incident.open:
        incidents.follow(stream, tables, config, desk)
    if model.count >= model.due:
        _end_block(stream, tables, config, desk)


@occasional
def _end_block(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    upkeep.end_block(stream, tables, config, desk)
    if stream.restless:
        verdict.calm_down(stream, config, desk)


@inlined
def step(stream: Record, tables: Record, config: Record, desk: Record, value: float) -> None:
    """A counter is watched by its rate, and reported in its own units."""
    offset, factor = 0.0, 1.0
    if not stream.counter.ruled_out:
        if stream.count == 1:
            stream.counter.floor = value
        if stream.count == 1 or counter.review(stream.counter, stream.value, value):
            _begin(stream, tables, config, desk)
        if stream.counter.active:
            offset, factor = stream.value, counter.interval(stream.counter, stream.clock)
        stream.counter.at = stream.clock.now
    if not stream.counter.active:
        y = value
    elif value >= offset:
        y = (value - offset) / factor
    else:  # a restart costs one rate
        stream.expected, stream.lower, stream.upper, stream.surprise = math.nan, math.nan, math.nan, 0.0
        return
    _observe(stream, tables, config, desk, y)
    stream.expected = offset + factor * stream.last_expected
    stream.lower, stream.upper = offset + factor * stream.lower, offset + factor * stream.upper
