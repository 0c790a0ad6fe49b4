"""The default rule's step: forecast a value, rank its residual, settle the bets, and learn."""

import math

from openmonitor.engine import (
    autoregression,
    baseline,
    bets,
    counter,
    cycles,
    extensions,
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
from openmonitor.engine.records import EXTENDED, RING, WRAP

LEVERAGE_TOLL = 4.0  # where the coefficients' own error could pass for a change, bets pay this much of it
TINY = 1e-150


@inlined
def _predict(stream: Record, unit: float) -> float:
    """Sets what is expected, and its band. Returns the forecast that residuals are ranked about."""
    model, base, spread = stream.model, stream.base, stream.spread
    forecast = autoregression.forecast(model, stream.ring, stream.head)
    stream.last_forecast = forecast + model.bias
    stream.last_expected = base + spread * stream.last_forecast
    stream.lower = base + spread * (forecast + unit * model.lower)
    stream.upper = base + spread * (forecast + unit * model.upper)
    return forecast


@inlined
def _rank(stream: Record, residual: float) -> int:
    """Sets the surprise, and returns the row of the residual's rank."""
    model = stream.model
    chance, dither = ranks.uniforms(stream.count)
    place = ranks.position(residual)
    cell = ranks.cell_of(ranks.position(residual + model.dither * (dither - 0.5)) if model.dither else place)
    rank = ranks.rank(model.ranks, cell, chance)
    stream.surprise = ranks.surprise(model.ranks, place)
    if stream.run < 2 and not model.gaussian:
        ranks.add(model.ranks, cell)
    return bets.row_of(rank)


@inlined
def _bet(stream: Record, row: int, last: float, leverage: float) -> float:
    model, toll = stream.model, 0.0
    if model.used and not (model.gaussian and model.count < RING):
        toll = clip(LEVERAGE_TOLL * (leverage * (1 + 3 * model.lopsided) - 0.004), 0.0, 0.3)
    return bets.bet(stream.evidence, row, last, stream.prior, stream.index - stream.previous, 1 - toll)


@inlined
def _hear_rivals(
    stream: Record, tables: Record, row: int, per_noise: float, swing: float, unrest: float
) -> None:
    model, score = stream.model, bets.SCORES[row]
    lags = autoregression.rival_difference(model, stream.ring, stream.head)
    rivals.observe(stream.order_rival, clip(lags, -4.0, 4.0), score)
    rivals.observe(stream.volatility_rival, clip(unrest, -1.0, 1.0), bets.SIZE_SCORES[row])
    if stream.line.slope:
        trended = trend.at(stream.line, stream.clock.now) + swing
        rivals.observe(
            stream.line.rival, clip((trended - stream.last_expected) * per_noise, -4.0, 4.0), score
        )
    if stream.cycled:
        cycles.compete(tables, stream.last_expected - stream.base, per_noise, score)


@inlined
def _smooth(stream: Record, y: float, z: float) -> None:
    remainder, size = y - stream.base, abs(z - stream.last_forecast)
    if stream.run:
        y, remainder, size = outliers.tame(stream, y, size)
    ranges.smooth(stream.views, y, remainder, size)
    stream.sizes += size
    fitting.follow_volatility(stream, size)


@inlined
def _test(
    stream: Record, tables: Record, config: Record, desk: Record, y: float, z: float, swing: float
) -> float:
    """Holds the value against the model, and returns what the bets on each value have won so far."""
    model = stream.model
    last = (stream.ring[(stream.head - 1) & WRAP] - model.mean) * model.per_sd
    leverage = (1 + last * last) * model.per_row
    unit = model.scale * math.sqrt(1 + min(leverage, 4.0)) if model.gaussian else fitting.unit(stream)
    per_unit, unrest = 1 / unit, (stream.volatility - model.size) / (model.size + TINY)
    residual = (z - _predict(stream, unit)) * per_unit
    outliers.screen(stream, config, desk, y, z)
    per_noise = per_unit / stream.spread if stream.seasonal else per_unit
    row = _rank(stream, residual)  # this order gives the processor other work while it waits for the rank
    _smooth(stream, y, z)
    won = _bet(stream, row, last, leverage)
    _hear_rivals(stream, tables, row, per_noise, swing, unrest)
    return won


@inlined
def _observe(stream: Record, tables: Record, config: Record, desk: Record, y: float) -> None:
    model = stream.model
    outliers.repair(stream, y)
    if stream.unlearned:
        baseline.learn(stream, tables)
    swing = baseline.locate(stream, tables)
    z = (y - stream.base) / stream.spread if stream.seasonal else y - stream.base

    won = 0.0
    if model.summed:
        won = _test(stream, tables, config, desk, y, z, swing)
    else:
        stream.last_expected = stream.last if stream.count > stream.views.begun else math.nan
        stream.lower, stream.upper, stream.surprise = math.nan, math.nan, 0.0
    ties.observe(stream.ties, abs(y - stream.last), stream.count, stream.prior)
    baseline.remember(stream, y, swing)
    stream.last = y
    stream.ring[stream.head & WRAP] = z
    stream.head += 1
    model.count += 1

    evidence = verdict.evidence(stream, config, won)
    stream.epsilon = clip(evidence / (evidence + config.odds), stream.held, 1.0)
    if evidence >= config.limit:
        verdict.judge(stream, tables, config, desk, evidence)
    elif stream.incident.open:
        incidents.follow(stream, tables, config, desk)
    if upkeep.is_due(stream):
        _end_block(stream, tables, config, desk)


@occasional
def _end_block(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    upkeep.end_block(stream, tables, config, desk)
    extensions.weigh(stream, tables)
    if stream.restless:
        extensions.calm_down(stream, config, desk)


@occasional
def _begin(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    """At the first value, and when a stream turns out to be a counter, or not to be one."""
    if stream.incident.open:
        incidents.end(stream, desk, EXTENDED)
    baseline.forget(stream, tables)
    upkeep.start_over(stream, config)
    stream.views.begun, stream.troubled = stream.count, False
    stream.ties.runs = stream.ties.longest = stream.ties.run = 0


@inlined
def step(stream: Record, tables: Record, config: Record, desk: Record, value: float) -> None:
    """A counter is watched by its rate, and reported in its own units."""
    tally, y, offset, factor = stream.counter, value, 0.0, 1.0
    if not tally.ruled_out:
        if stream.count == 1:
            tally.floor = value
        if stream.count == 1 or counter.review(tally, stream.value, value):
            _begin(stream, tables, config, desk)
        if tally.active:
            offset, factor = stream.value, counter.interval(tally, stream.clock)
            y = (value - offset) / factor
        tally.at = stream.clock.now
        if tally.active and y < 0:  # a restart costs one rate
            stream.expected, stream.lower, stream.upper, stream.surprise = math.nan, math.nan, math.nan, 0.0
            return
    _observe(stream, tables, config, desk, y)
    stream.expected = offset + factor * stream.last_expected
    stream.lower, stream.upper = offset + factor * stream.lower, offset + factor * stream.upper
