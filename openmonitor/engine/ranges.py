"""What a stream has done before: the past range of its values, and of smoothed views of them.

A value far outside its range is an outlier. A view outside its range is a change worth a warning, even
on a stream that no model in the set fits.
"""

import math

from openmonitor.engine.jit import Record, clip, inlined, occasional
from openmonitor.engine.records import LEVEL, VARIANCE, VIEWS

PACES = (1 / 4, 1 / 16, 1 / 64, 1 / 16, 1 / 64)
LEVELS = 3  # the first views smooth the value, the rest the size of the residual


@inlined
def margin(watched: int, config: Record) -> float:
    """How far past its range a value must be, in widths of that range."""
    return config.tune[0] + config.tune[1] / (watched + 1)


@inlined
def beyond(bounds: Record, value: float, widths: float) -> bool:
    room = widths * (bounds.high - bounds.low)
    return bool(value > bounds.high + room or value < bounds.low - room)


@inlined
def within(bounds: Record, value: float, widths: float) -> float:
    room = widths * (bounds.high - bounds.low)
    return clip(value, bounds.low - room, bounds.high + room)


@inlined
def include(bounds: Record, value: float) -> None:
    bounds.low, bounds.high = min(bounds.low, value), max(bounds.high, value)


@inlined
def include_if_seen_before(bounds: Record, peak: float) -> None:
    """The range grows to the smaller of two outliers on one side: a spike that comes back belongs."""
    include(bounds, clip(peak, bounds.lowest, bounds.highest))
    bounds.lowest, bounds.highest = min(bounds.lowest, peak), max(bounds.highest, peak)


@inlined
def begin(bounds: Record, value: float) -> None:
    bounds.low = bounds.high = bounds.lowest = bounds.highest = value


@inlined
def _fade(bounds: Record, centre: float, share: float) -> None:
    centre = clip(centre, bounds.low, bounds.high)
    bounds.low += share * (centre - bounds.low)
    bounds.high += share * (centre - bounds.high)
    bounds.lowest += share * (centre - bounds.lowest)
    bounds.highest += share * (centre - bounds.highest)


@inlined
def smooth(views: Record, level: float, size: float) -> None:
    for view in range(VIEWS):
        now = views.now[view] + PACES[view] * ((level if view < LEVELS else size) - views.now[view])
        views.now[view] = now
        views.low[0, view] = now if now < views.low[0, view] else views.low[0, view]
        views.high[0, view] = now if now > views.high[0, view] else views.high[0, view]


@inlined
def novelty(views: Record) -> int:
    """The cause that a view outside its range points to, or -1."""
    for view in range(VIEWS):
        if views.now[view] > views.ceiling[view] or views.now[view] < views.floor[view]:
            return LEVEL if view < LEVELS else VARIANCE
    return -1


@inlined
def bet(views: Record, index: int, config: Record) -> None:
    if novelty(views) < 0:
        views.wealth = 0.0
    elif views.wealth == 0:
        views.wealth, views.since = config.tune[2], index
    else:
        views.wealth *= config.tune[3]


@occasional
def settle(views: Record, model: Record) -> None:
    """Puts every view at the model's own level and noise, and forgets the way there."""
    views.wealth = 0.0
    for view in range(VIEWS):
        now = views.now[view] = model.mean if view < LEVELS else model.size
        for stage in range(2):
            views.low[stage, view] = views.high[stage, view] = now
        if model.watched == 0:
            model.low[view] = model.high[view] = now


@occasional
def carry_over(model: Record, kept: Record, stretch: float) -> None:
    """Widens a new model's ranges by the old ones, moved to where the stream now stands."""
    for view in range(VIEWS):
        old, new = (kept.mean, model.mean) if view < LEVELS else (kept.size, model.size)
        ratio = stretch if view < LEVELS or kept.size == 0 else min(stretch, model.size / kept.size)
        model.low[view] = min(model.low[view], new + ratio * (kept.low[view] - old))
        model.high[view] = max(model.high[view], new + ratio * (kept.high[view] - old))


@occasional
def review(views: Record, model: Record, values: int, hurried: bool, config: Record) -> None:
    """After a block. Extremes wait before they count as the past, so that a change cannot excuse itself."""
    model.watched += values
    lag = int(config.tune[4])
    fading = values / config.tune[5]
    _fade(model.residual, model.mean, fading)
    _fade(model.value, (model.value.low + model.value.high) / 2, fading)
    if not (hurried or model.watched % lag < values or model.watched < 4 * lag):
        return
    fading = lag / config.tune[5]
    for view in range(VIEWS):
        centre = clip(model.mean if view < LEVELS else model.size, model.low[view], model.high[view])
        stage = 0 if hurried else 1
        low = min(model.low[view] + fading * (centre - model.low[view]), views.low[stage, view])
        high = max(model.high[view] + fading * (centre - model.high[view]), views.high[stage, view])
        model.low[view], model.high[view] = low, high
        views.low[1, view], views.high[1, view] = views.low[0, view], views.high[0, view]
        views.low[0, view] = views.high[0, view] = views.now[view]

        widths = config.tune[6 + view] + config.tune[11] / (model.watched * PACES[view])
        least = config.tune[12] * model.sd * math.sqrt(PACES[view])
        room = widths * max(high - low, least) + model.scale * 1e-3
        views.ceiling[view] = high + room
        views.floor[view] = low - room if view < LEVELS else low / (config.tune[13] + widths) - model.scale * 1e-3
