"""Keeps the model in force fitted, a block of values at a time.

A young model is fitted afresh from the ring of recent values, so that nothing depends on its first few.
A grown one adds each block to its sums. The schedule follows the count alone, never the chunking.
"""

import math

from openmonitor.engine import autoregression, ranges, ranks, scatter
from openmonitor.engine.jit import Record, clip, inlined, occasional
from openmonitor.engine.records import CELLS, LAGS, RING, WRAP

FIRST = 8  # values before there is a model
YOUTH = (12, 18, 24, 33, 44)  # counts at which it is fitted afresh, as it is when the ring is full
BLOCK = 32
DITHER = 1.5  # in noise units, on a stream with many ties: it keeps ranks steady as the fit moves
RESTLESS_MEMORY = 2048.0  # values; a stream that no model fits is described by its recent past


@inlined
def recall(stream: Record, desk: Record, count: int) -> None:
    """Copies the last values to the desk, oldest first."""
    for place in range(count):
        desk.recent[place] = stream.ring[(stream.head - count + place) & WRAP]


@inlined
def unit(stream: Record) -> float:
    """The size of the next residual."""
    model = stream.model
    if stream.volatile and model.size > 0:
        return float(model.scale * (0.1 + 0.9 * stream.volatility / model.size))
    return float(model.scale)


@inlined
def follow_volatility(stream: Record, size: float) -> None:
    stream.volatility += (size - stream.volatility) * (1 / 12)


@inlined
def _without_glitches(desk: Record, count: int) -> float:
    """Replaces up to two wild values on each side by the middle of the rest, which it returns."""
    high = second_high = third_high = -math.inf
    low = second_low = third_low = math.inf
    for place in range(count):
        value = desk.recent[place]
        third_high, second_high = max(third_high, min(second_high, value)), max(second_high, min(high, value))
        third_low, second_low = min(third_low, max(second_low, value)), min(second_low, max(low, value))
        high, low = max(high, value), min(low, value)
    middle, room = third_low + (third_high - third_low) / 2, (4 + 100 / count) * (third_high - third_low)
    if room == 0:  # nearly all are equal, and two others are no glitch
        room = 100 * max(second_high - second_low, min(high - middle, middle - low))
    for place in range(count):
        if abs(desk.recent[place] - middle) > room:
            desk.recent[place] = middle
    return middle


@occasional
def reseed(stream: Record, desk: Record) -> None:
    """Starts the histogram again, from the ring's residuals under the present coefficients."""
    model = stream.model
    count = min(model.count, RING)
    recall(stream, desk, count)
    _without_glitches(desk, count)
    model.intercept, model.bias = model.intercept + model.bias, 0.0
    total, squares, lopsided, repeats = 0.0, 1e-300, 0.0, 0
    for t in range(model.used, count):
        residual = desk.recent[t] - autoregression.forecast(model, desk.recent, t)
        total += abs(residual)
        squares += residual * residual
        lopsided += residual * abs(residual)
        repeats += t > 0 and desk.recent[t] == desk.recent[t - 1]
    stream.volatility = model.size = total / (count - 2 * model.used - 1)
    if model.gaussian:
        return
    rounding = 1e-14 * (abs(model.centre) + abs(stream.base / stream.spread)) + 1e-6 * model.sd + 1e-150
    model.scale = max(1.25 * model.size, rounding)
    model.dither = DITHER if repeats > count / 8 else 0.0
    model.lopsided = clip(4 * abs(lopsided) / squares - 0.9, 0.0, 1.0)

    for cell in range(CELLS):
        model.ranks.upto[cell] = 0
    for t in range(model.used, count):
        residual = stream.ring[(stream.head - count + t) & WRAP] - autoregression.forecast(
            model, desk.recent, t
        )
        dither = model.dither * (ranks.uniforms(stream.count - count + t)[1] - 0.5)
        ranks.add(model.ranks, ranks.cell_of(ranks.position(residual / unit(stream) + dither)))
        follow_volatility(stream, min(abs(residual), 8 * model.scale))


@occasional
def set_band(model: Record, sigma: float) -> None:
    if model.gaussian:
        model.intercept, model.bias = model.intercept + model.bias, 0.0
        model.scale = sigma
    model.lower, model.upper = ranks.band(model.ranks, 2.58)


@inlined
def _fit_afresh(stream: Record, desk: Record) -> None:
    model = stream.model
    recall(stream, desk, model.count)
    model.centre = _without_glitches(desk, model.count)
    for place in range(model.count):
        desk.recent[place] -= model.centre
    for term in range(len(model.sums)):
        model.sums[term] = 0.0
    model.depth = clip(model.count // 5, 1, LAGS)
    model.used, model.intercept = 0, 0.0
    autoregression.accumulate(model, desk.recent, model.count)
    if model.gaussian:
        ranks.assume_gaussian(model.ranks)


@inlined
def _absorb(stream: Record, desk: Record) -> None:
    """Adds to a grown model's sums the values that they lack."""
    model = stream.model
    count = model.count - model.summed + LAGS
    recall(stream, desk, count)
    reach = 10 * model.sd  # an outlier that was no blip counts for no more than this
    low = min(stream.views.floor[ranges.REMAINDER] / stream.spread, model.mean - reach) - model.centre
    high = max(stream.views.ceiling[ranges.REMAINDER] / stream.spread, model.mean + reach) - model.centre
    for place in range(count):
        desk.recent[place] = clip(desk.recent[place] - model.centre, low, high)
    autoregression.accumulate(model, desk.recent, count)


@occasional
def catch_up(stream: Record, desk: Record) -> None:
    """Brings the sums up to the last value."""
    if stream.model.count <= RING:
        _fit_afresh(stream, desk)
    else:
        _absorb(stream, desk)


@inlined
def _fade(model: Record) -> None:
    if not model.gaussian and model.ranks.upto[CELLS - 1] > RESTLESS_MEMORY:
        ranks.fade(model.ranks)
    if model.sums[0] > RESTLESS_MEMORY:
        share = RESTLESS_MEMORY / model.sums[0]
        for term in range(len(model.sums)):
            model.sums[term] *= share


@inlined
def _out_of_focus(model: Record) -> bool:
    """The residuals have left the part of the histogram whose cells suit them."""
    low, high = ranks.quantile(model.ranks, 0.02), ranks.quantile(model.ranks, 0.98)
    blurred = high - low < 0.6 and model.size > 1e-4 * model.scale
    return bool(blurred or max(-low, high) > 52 or abs(model.bias) > 2 * model.scale)


@inlined
def _refit_is_due(model: Record, doubted: bool) -> bool:
    """Under doubt, a loose fit may be stale, and is renewed. A firm one waits, or it learns a change."""
    if not doubted:
        return bool(model.count >= model.refit)
    return bool(model.count < 1024 or model.sd > 4 * model.noise or model.count >= model.refit + 4 * BLOCK)


@inlined
def _next_in_youth(count: int) -> int:
    for due in YOUTH:
        if due > count:
            return due
    return RING


@occasional
def learn_block(stream: Record, config: Record, desk: Record, doubted: bool) -> None:
    """Learns the values since the last block, and sets when the next is due."""
    model = stream.model
    young = model.count <= RING
    catch_up(stream, desk)
    if not young:
        model.size += (stream.sizes - model.size * (model.count - model.summed)) / min(model.count, 1024)
    stream.sizes, model.summed = 0.0, model.count
    if young or _refit_is_due(model, doubted):
        if stream.restless:
            _fade(model)
        autoregression.solve(model, desk.factor)
        if not stream.incident.open:
            scatter.observe(stream.scatter, model, desk.factor)
        if young or _out_of_focus(model):
            reseed(stream, desk)
        set_band(model, config.sigma)
        model.refit = model.count + min(model.count // 8, 256)
    if model.count < RING:
        model.due = _next_in_youth(model.count)
    else:
        model.due = model.count + (BLOCK if model.count >= 6 * RING else BLOCK // 2)
