"""What a stream has done before: the past range of its values, and of smoothed views of them.

A value far outside its range is an outlier. A smoothed view outside its range is a change worth a
warning, even on a stream that no model in the set fits. A range reaches as far as the stream has gone in
two separate epochs: once may be an accident, and a change must not excuse itself as it begins.
"""

import math

from openmonitor.engine.jit import Record, clip, inlined, occasional
from openmonitor.engine.records import LEVEL, VARIANCE, VIEWS

# The views: y itself and three smoothings, z itself and two smoothings, and the residual's smoothed size.
VALUE, RESIDUAL, NOISE = 0, 4, 7
PACES = (1.0, 1 / 4, 1 / 16, 1 / 64, 1.0, 1 / 4, 1 / 32, 1 / 32)


@inlined
def outside(views: Record, view: int, value: float) -> bool:
    return bool(value > views.ceiling[view] or value < views.floor[view])


@inlined
def within(views: Record, view: int, value: float, widths: float) -> float:
    """The value, held to the range and so many of its widths beyond."""
    room = widths * (views.high[view] - views.low[view])
    return clip(value, views.low[view] - room, views.high[view] + room)


@inlined
def note(views: Record, view: int, value: float) -> None:
    views.least[view] = value if value < views.least[view] else views.least[view]
    views.most[view] = value if value > views.most[view] else views.most[view]


@inlined
def smooth(views: Record, y: float, z: float, size: float) -> None:
    for view in range(VIEWS):
        if PACES[view] < 1:
            seen = y if view < RESIDUAL else z if view < NOISE else size
            views.now[view] += PACES[view] * (seen - views.now[view])
            note(views, view, views.now[view])


@inlined
def novelty(views: Record) -> int:
    """The cause that a smoothed view outside its range points to, or -1."""
    for view in range(VIEWS):
        if PACES[view] < 1 and outside(views, view, views.now[view]):
            return LEVEL if view < NOISE else VARIANCE
    return -1


@inlined
def bet(views: Record, index: int, config: Record) -> None:
    if novelty(views) < 0:
        views.wealth = 0.0
    elif views.wealth == 0:
        views.wealth, views.since = config.tune[2], index
    else:
        views.wealth *= config.tune[3]


@inlined
def _usual(stream: Record, model: Record, view: int) -> float:
    if view < RESIDUAL:
        return float(stream.base + stream.spread * model.mean)
    return float(model.mean if view < NOISE else model.size)


@occasional
def settle(stream: Record, fresh: int) -> None:
    """Puts every view at the model's own level and noise. Ranges from view `fresh` on start there."""
    views = stream.views
    views.wealth = 0.0
    for view in range(VIEWS):
        now = views.now[view] = _usual(stream, stream.model, view)
        if view >= fresh:
            views.low[view] = views.high[view] = views.lowest[view] = views.highest[view] = now
            views.least[view] = views.most[view] = now
        note(views, view, now)


@inlined
def discard(views: Record) -> None:
    """Forgets this epoch's extremes."""
    for view in range(VIEWS):
        views.least[view], views.most[view] = math.inf, -math.inf


@occasional
def absorb(views: Record, first: int, whole: bool) -> None:
    """Ends an epoch, for the views from `first` on. Its extremes count twice if `whole`."""
    for view in range(first, VIEWS):
        views.low[view] = min(views.low[view], views.least[view] if whole else max(views.least[view], views.lowest[view]))
        views.high[view] = max(views.high[view], views.most[view] if whole else min(views.most[view], views.highest[view]))
        views.lowest[view] = min(views.lowest[view], views.least[view])
        views.highest[view] = max(views.highest[view], views.most[view])
    views.spikes = 0
    discard(views)


@inlined
def fade(views: Record, share: float) -> None:
    for view in range(VIEWS):
        centre = clip(views.now[view if PACES[view] < 1 else view + 2], views.low[view], views.high[view])
        views.low[view] += share * (centre - views.low[view])
        views.high[view] += share * (centre - views.high[view])
        views.lowest[view] += share * (centre - views.lowest[view])
        views.highest[view] += share * (centre - views.highest[view])


@occasional
def set_limits(stream: Record, config: Record, step: float) -> None:
    """Each range with its margin, which is wide while there is little past to go on.

    In an incident the range also covers the incident so far. `step` is a coarse sensor's resolution.
    """
    views, model = stream.views, stream.model
    for view in range(VIEWS):
        low, high = views.low[view], views.high[view]
        width = high - low
        if width > 0:
            low -= min(config.tune[22] * (low - views.lowest[view]), config.tune[23] * width)
            high += min(config.tune[22] * (views.highest[view] - high), config.tune[23] * width)
        if stream.incident.open:
            low, high = min(low, views.least[view]), max(high, views.most[view])
        unit = stream.spread if view < RESIDUAL else 1.0
        watched = stream.count - views.begun if view < RESIDUAL else model.watched
        width = max(high - low, config.tune[12] * unit * model.sd * math.sqrt(PACES[view]) * (PACES[view] < 1))
        young = config.tune[1] if PACES[view] == 1 else config.tune[11] / PACES[view] ** config.tune[21]
        widths = config.tune[24 + view] + young / (watched + 1)
        room = max(widths * width, 1.2 * step * unit / stream.spread) + 1e-3 * unit * model.scale
        views.floor[view], views.ceiling[view] = low - room, high + room
        if view == NOISE:
            views.floor[view] = low / (config.tune[13] + widths) - step / stream.spread - 1e-3 * model.scale
        if stream.line.active if view < RESIDUAL else view < NOISE and view > RESIDUAL and not (stream.seasonal or stream.line.active):
            views.floor[view], views.ceiling[view] = -math.inf, math.inf
