"""Which change the evidence points to, and whether it is news."""

from openmonitor.engine import baseline, bets, moves, ranges, ties, trend
from openmonitor.engine.jit import Record, inlined
from openmonitor.engine.records import DYNAMICS, LEVEL, RING, SEASON, STUCK, TREND, VARIANCE

# Values that a model must have fitted for its failing to be news in itself: on a stream that has been plain
# noise, on any other, and on one that has been restless. Fewer would warn of much else on real streams.
TRUSTED_IF_PLAIN, TRUSTED, TRUSTED_AGAIN = 128, 512, 1024


@inlined
def _displacement(stream: Record, values: int) -> float:
    """How far the last values are from the model's mean, as z."""
    return float(abs(moves.recent(stream, stream.model, LEVEL, values) - stream.model.mean))


@inlined
def likeliest_change(stream: Record, by_range: bool) -> tuple[int, float, int]:
    """Its cause, its evidence, and its onset."""
    views = stream.views
    cause, most, age = bets.leader(stream.evidence)
    if by_range or views.wealth > most:
        cause, most = max(ranges.novelty(views), LEVEL), views.wealth
        age = max(stream.index - 1.0 - views.since, stream.run - 1.0)
    elif cause == DYNAMICS and (stream.run > 1 or _displacement(stream, 6) > 3 * stream.model.sd):
        cause, age = LEVEL, bets.weigh(stream.evidence, LEVEL)[1]  # far values follow far values in any shift
    if cause == VARIANCE and stream.stay > 2:  # noise would go both ways
        cause, age = LEVEL, stream.run - 1.0
    if stream.ties.wealth > most or ties.unusual(stream.ties):
        cause, most, age = STUCK, max(most, stream.ties.wealth), stream.ties.run - 1.0
    return cause, most, max(stream.index - 1 - round(age), 0)


@inlined
def is_news(stream: Record, cause: int) -> bool:
    """Whether the change is to something that the stream has not done before."""
    model = stream.model
    if cause == STUCK or ranges.novelty(stream.views) >= 0 or (model.gaussian and cause == VARIANCE):
        return True
    plain = model.sd < 1.25 * model.noise and stream.extensions == 0 and stream.outliers <= 2
    needed = TRUSTED_AGAIN if stream.troubled else TRUSTED_IF_PLAIN if plain and cause == LEVEL else TRUSTED
    return (model.count >= needed or stream.stay > 2) and not ties.coarseness(
        stream.ties, model, stream.count
    )


@inlined
def was_foreseen(stream: Record, tables: Record, cause: int, rival: int, slot: int, found: float) -> bool:
    """Whether a rival that has `found` too little to cross by itself saw this change coming."""
    if rival == SEASON:
        return found > 1 and baseline.foresaw(stream, tables.cycles[slot])
    creeping = _displacement(stream, RING) < 0.8 * stream.model.sd
    needed = 1.0 if stream.run else 0.4 if creeping else 0.7  # a single step explains up to 0.75
    return rival == TREND and found > 0.05 and cause == LEVEL and trend.explained(stream.line) > needed


@inlined
def trend_has_failed(stream: Record, cause: int) -> bool:
    """What looked like a line was part of a wave or a wander; that is no change in the stream."""
    if not stream.line.active or stream.incident.open or stream.run > 1 or cause == STUCK:
        return False
    return trend.refuted(stream.line, stream.spread * moves.recent(stream, stream.model, LEVEL, 8))
