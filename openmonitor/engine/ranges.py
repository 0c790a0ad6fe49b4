"""What a stream has done before: the past range of its values, and of smoothed views of them.

A value far outside its range is an outlier. A smoothed view outside its range is a change worth a
warning, even on a stream that no model in the set fits. A range reaches as far as the stream has gone in
two separate blocks: once may be an accident, and a change must not excuse itself as it begins.
"""

import math

from openmonitor.engine import ties
from openmonitor.engine.jit import Record, clip, inlined, occasional
from openmonitor.engine.records import LEVEL, VARIANCE, VIEWS

# The views: y and two smoothings of it, y less its base and one smoothing, and the residual's smoothed size.
VALUE, REMAINDER, NOISE = 0, 3, 5
PACES = (1.0, 1 / 8, 1 / 40, 1.0, 1 / 16, 1 / 32)

# How far past its range a view must be, in widths of the range. Less catches more, and cries wolf more.
MARGINS = (0.1, 0.1, 0.1, 0.2, 0.3, 0.8)
YOUTH = (30.0, 96.0, 480.0, 30.0, 192.0, 384.0)  # added to the margin, over the number of values watched
CALM_MARGIN = 0.17  # added for single values where the model fits: their tails are part of its noise law
NARROWEST = 10.0  # a smoothed view's range counts as this many of its standard errors wide, at least
MEMORY = 15_000.0  # values over which a range fades
MEMORY_OF_ONCE = 5_000.0  # and an extreme that was seen only once
STAKE, GAIN = 0.01, 8.0  # the bet on a view outside its range: six values in a row cross by default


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
def smooth(views: Record, y: float, remainder: float, size: float) -> None:
    for view in range(VIEWS):
        if PACES[view] < 1:
            seen = y if view < REMAINDER else remainder if view < NOISE else size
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
def bet(views: Record, index: int, is_outside: bool) -> None:
    if not is_outside:
        views.wealth = 0.0
    elif views.wealth == 0:
        views.wealth, views.since = STAKE, index
    else:
        views.wealth *= GAIN


@occasional
def settle(stream: Record, fresh: int) -> None:
    """Puts every view at the model's own level and noise. The ranges from view `fresh` on start there."""
    views, model = stream.views, stream.model
    views.wealth = 0.0
    for view in range(VIEWS):
        now = stream.spread * model.mean + (stream.base if view < REMAINDER else 0.0)
        now = views.now[view] = model.size if view == NOISE else now
        if view >= fresh:
            views.low[view] = views.high[view] = views.lowest[view] = views.highest[view] = now
            views.least[view] = views.most[view] = now
        note(views, view, now)


@inlined
def discard(views: Record) -> None:
    """Forgets the extremes since the last block."""
    views.spikes = 0
    for view in range(VIEWS):
        views.least[view], views.most[view] = math.inf, -math.inf


@occasional
def absorb(views: Record, twice: bool) -> None:
    """Counts those extremes as seen once, or twice."""
    for view in range(VIEWS):
        least, most = views.least[view], views.most[view]
        views.low[view] = min(views.low[view], least if twice else max(least, views.lowest[view]))
        views.high[view] = max(views.high[view], most if twice else min(most, views.highest[view]))
        views.lowest[view] = min(views.lowest[view], least)
        views.highest[view] = max(views.highest[view], most)
    discard(views)


@inlined
def move(views: Record, shift: float) -> None:
    """The stream has settled wholly outside its range, so that going back would be another change."""
    for view in range(NOISE):
        if shift > 0:
            views.lowest[view] = views.low[view] = views.low[view] + shift
        else:
            views.highest[view] = views.high[view] = views.high[view] + shift


@inlined
def fade(views: Record, values: int) -> None:
    for view in range(VIEWS):
        centre = clip(views.now[view if PACES[view] < 1 else view + 1], views.low[view], views.high[view])
        views.low[view] += values / MEMORY * (centre - views.low[view])
        views.high[view] += values / MEMORY * (centre - views.high[view])
        views.lowest[view] += values / MEMORY_OF_ONCE * (views.low[view] - views.lowest[view])
        views.highest[view] += values / MEMORY_OF_ONCE * (views.high[view] - views.highest[view])


@occasional
def set_limits(stream: Record) -> None:
    """Each range with its margin. In an incident, the range also covers the incident so far."""
    views, model = stream.views, stream.model
    step = ties.coarseness(stream.ties, model, stream.count)
    for view in range(VIEWS):
        low, high = views.low[view], views.high[view]
        if stream.incident.open:
            low, high = min(low, views.least[view]), max(high, views.most[view])
        unit = stream.spread if view < NOISE else 1.0
        watched = stream.count - views.begun if view < REMAINDER else model.watched
        width, widths = high - low, MARGINS[view] + YOUTH[view] / (watched + 1)
        if PACES[view] < 1:
            width = max(width, NARROWEST * math.sqrt(PACES[view]) * unit * model.sd)
        elif not stream.restless:
            widths += CALM_MARGIN
        least = unit * (1.2 * step / stream.spread + 1e-3 * model.scale)
        views.ceiling[view] = high + max(widths * width, least)
        views.floor[view] = low / (3 + widths) - least if view == NOISE else low - max(widths * width, least)

    if stream.line.active:  # y is bound to leave its range
        for view in range(REMAINDER):
            views.floor[view], views.ceiling[view] = -math.inf, math.inf
    elif not stream.seasonal:  # the remainder is y
        for view in range(REMAINDER, NOISE):
            views.floor[view], views.ceiling[view] = -math.inf, math.inf
        views.floor[REMAINDER], views.ceiling[REMAINDER] = views.floor[VALUE], views.ceiling[VALUE]
