"""What happens between blocks of values, and when a model starts again."""

from openmonitor.engine import bets, cycles, fitting, ranges, rivals, trend
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import ORDER, RING, SEASON, TREND, VOLATILITY


@occasional
def withdraw_bets(stream: Record) -> None:
    """The model that they were made against is gone."""
    bets.clear(stream.evidence)
    rivals.clear(stream.order_rival)
    rivals.clear(stream.volatility_rival)
    stream.views.wealth = stream.rivalry = 0.0
    stream.run = 0


@inlined
def restart(stream: Record, values: int) -> None:
    """A new model in the same set, which begins with the last few values."""
    model = stream.model
    model.count, model.summed = min(values, RING), 0
    model.due = max(model.count, fitting.FIRST)
    withdraw_bets(stream)


@inlined
def start_over(stream: Record, config: Record) -> None:
    """z has a new meaning, so that nothing learned about it still holds."""
    restart(stream, 0)
    model = stream.model
    model.watched, model.order, model.gaussian = 0, config.order, config.sigma > 0
    stream.unlearned = stream.restless = stream.volatile = stream.troubled = False


@inlined
def forget_cycles(stream: Record, tables: Record) -> None:
    stream.seasonal = False
    for slot in range(tables.slots if stream.cycled else 0):
        cycles.forget(tables, tables.cycles[slot])


@occasional
def weigh_rivals(stream: Record, tables: Record, config: Record) -> tuple[int, int, float]:
    """Totals their evidence. Returns the strongest one's cause, its slot if a cycle, and its evidence."""
    model, line = stream.model, stream.line
    cause, chosen, most = ORDER, 0, 0.0
    if not stream.incident.open and model.rival_order:
        most = rivals.evidence(stream.order_rival, model.count)
    total = most
    if not (stream.incident.open or stream.volatile):
        found = rivals.evidence(stream.volatility_rival, model.count)
        total += found
        cause, most = (VOLATILITY, found) if found > most else (cause, most)

    # Where nothing fits, any rival finds something to correct: it must also explain much of the stream.
    rough = stream.restless or stream.incident.open or model.count < 256
    if not line.active and trend.explained(line) > (config.tune[14] if rough else 0.0) * (model.sd * stream.spread) ** 2:
        found = rivals.evidence(line.rival, model.count)
        total += found
        cause, most = (TREND, found) if found > most else (cause, most)
    for slot in range(tables.slots if stream.cycled else 0):
        cycle = tables.cycles[slot]
        if not cycle.active and cycle.errors < (config.tune[15] if rough else 1.0) * cycle.flat_errors:
            found = rivals.evidence(cycle.rival, model.count) / tables.slots
            total += found
            cause, chosen, most = (SEASON, slot, found) if found > most else (cause, chosen, most)
    stream.rivalry = total
    return cause, chosen, most


@inlined
def _suit_cycles(stream: Record, tables: Record, config: Record) -> None:
    gap = stream.clock.gap
    if not stream.cycled:
        wanted = gap > 0 or config.season_count > 0
    else:
        wanted = not stream.seasonal and not 0.6 * tables.gap <= gap <= 1.6 * tables.gap
    if wanted:
        stream.cycled = True
        cycles.lay_out(tables, stream.clock, config)


@inlined
def end_block(stream: Record, tables: Record, config: Record, desk: Record) -> None:
    model = stream.model
    values = model.count - model.summed
    fitting.learn_block(stream, config, desk)
    changed = stream.incident.open and model.count <= RING
    if model.watched == 0 or changed:
        ranges.settle(stream.views, model)
    if changed:
        stretch = 1.0 if stream.restless or stream.kept.sd == 0 else max(1.0, model.sd / stream.kept.sd)
        ranges.carry_over(model, stream.kept, stretch)
    ranges.review(stream.views, model, values, changed or model.watched < 32, config)

    trend.end_block(stream.line, fitting.RESTLESS_MEMORY if stream.restless else fitting.CALM_MEMORY)
    _suit_cycles(stream, tables, config)
    if stream.cycled:
        cycles.end_block(tables, values)
    for rival in (stream.order_rival, stream.volatility_rival, stream.line.rival):
        rivals.fade(rival, values / rivals.MEMORY)
    weigh_rivals(stream, tables, config)
    stream.prior = bets.prior(model.due)
