"""What happens between blocks of values, and when a model starts again."""

import math

from openmonitor.engine import baseline, bets, cycles, fitting, ranges, rivals, trend
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import RING, VIEWS

DOUBT = 5e-4  # an epsilon that a healthy stream seldom reaches
PATIENCE = 16  # values that a block waits for a run of outliers to end or to raise its warning


@occasional
def withdraw_bets(stream: Record) -> None:
    """The model that they were made against is gone."""
    bets.clear(stream.evidence)
    rivals.clear(stream.order_rival)
    rivals.clear(stream.volatility_rival)
    stream.views.wealth = stream.rivalry = 0.0
    stream.run = stream.stay = 0


@inlined
def restart(stream: Record, values: int) -> None:
    """A new model in the same set, which begins with the last few values."""
    model = stream.model
    model.count, model.summed = min(values, RING), 0
    model.due = max(model.count, fitting.FIRST)
    withdraw_bets(stream)


@inlined
def rebase(stream: Record) -> None:
    """The base has moved, so that nothing learned about z still holds."""
    restart(stream, 0)
    stream.model.watched, stream.unlearned = 0, False


@occasional
def start_over(stream: Record, config: Record) -> None:
    """The same, and what was added to explain z may no longer be needed."""
    rebase(stream)
    stream.model.order, stream.model.gaussian = config.order, config.sigma > 0
    stream.troubled |= stream.restless
    stream.restless, stream.volatile = stream.lacking > 0, False


@inlined
def is_due(stream: Record) -> bool:
    model = stream.model
    waiting = stream.run > 0 and model.count < model.due + PATIENCE and model.count != RING
    return bool(model.count >= model.due and not waiting)


@inlined
def _review_ranges(stream: Record, desk: Record, values: int) -> None:
    model, views = stream.model, stream.views
    first = model.watched == 0
    if first:
        ranges.settle(stream, ranges.VALUE if stream.count - views.begun <= RING else ranges.REMAINDER)
        for place in range(model.count):  # these values, less any glitch, are still on the desk
            ranges.note(views, ranges.REMAINDER, stream.spread * desk.recent[place])
            ranges.note(views, ranges.VALUE, stream.base + stream.spread * desk.recent[place])
    elif stream.incident.open and model.summed == values:
        ranges.settle(stream, VIEWS)
    model.watched += values
    if not stream.incident.open:
        ranges.absorb(views, first)
        ranges.fade(views, values)
    ranges.set_limits(stream)


@inlined
def end_block(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    model = stream.model
    values = model.count - model.summed
    doubted = stream.epsilon > DOUBT and stream.held == 0 and not stream.restless
    fitting.learn_block(stream, config, desk, doubted)
    _review_ranges(stream, desk, values)
    trend.end_block(stream.line, fitting.RESTLESS_MEMORY if stream.restless else math.inf)
    baseline.suit_cycles(stream, tables, config)
    if stream.cycled:
        cycles.end_block(tables, values)
    for rival in (stream.order_rival, stream.volatility_rival, stream.line.rival):
        rivals.fade(rival, values / rivals.MEMORY)
    stream.prior = (
        0.0 if model.gaussian and model.count < RING + 16 * (config.order - 1) else bets.prior(model.due)
    )
    enough = fitting.FIRST * (2 * config.order - 1)  # values, to fit every lag in the set
    if model.gaussian and stream.count - values < enough <= stream.count:
        bets.doubt_sigma(stream.evidence)
