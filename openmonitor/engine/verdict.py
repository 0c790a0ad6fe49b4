"""Epsilon, and what its crossing the threshold means: the set is too small, or the stream has changed."""

from openmonitor.engine import (
    baseline,
    bets,
    counter,
    extensions,
    fitting,
    incidents,
    moves,
    outliers,
    ranges,
    ties,
    trend,
    upkeep,
)
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import DYNAMICS, LEVEL, ORDER, RING, SEASON, STUCK, TREND, VARIANCE

LEARNING = 100  # values in which a stream warns only of a run of outliers
SETTLED = 256  # values after a change before the new model is expected to fit
# Values that a model must have fitted for its failing to be news in itself: on a stream that has been plain
# noise, on any other, and on one that has been restless. Fewer would warn of much else on real streams.
TRUSTED_IF_PLAIN, TRUSTED, TRUSTED_AGAIN = 128, 512, 1024


@inlined
def _by_range(stream: Record) -> bool:
    """No model is expected to fit, so that only a move past the stream's own range is a change."""
    model = stream.model
    young = model.count < SETTLED if stream.incident.open else model.count < LEARNING and not model.gaussian
    return bool(stream.restless or young)


@inlined
def evidence(stream: Record, config: Record, won: float) -> float:
    """Against the model set, given what the bets on each value have `won`."""
    model, views, incident = stream.model, stream.views, stream.incident
    recovering = incident.open and incident.recovery > 0
    strayed = (
        stream.stay > 3 and stream.count - views.begun > 40
    )  # it leapt out of its range and has not come back
    if _by_range(stream) or (recovering and won >= config.limit):
        if won >= config.limit:
            stream.unsettled = stream.count
            stream.restless |= incident.open and not recovering
            bets.clear(stream.evidence)
        won = 0.0
        settled = model.summed > 0 and not (incident.open and model.count < outliers.SETTLING)
        if settled and stream.count - views.begun >= LEARNING:
            strayed |= ranges.novelty(views) >= 0
    ranges.bet(views, stream.index - 1, strayed and not recovering)
    if counter.undecided(stream.counter, stream.count):
        return 0.0
    return float(won + views.wealth + stream.ties.wealth + (0.0 if stream.lacking else stream.rivalry))


@inlined
def _change(stream: Record) -> tuple[int, float, int]:
    """The most plausible change, its evidence, and its onset."""
    model, views = stream.model, stream.views
    cause, most, age = bets.leader(stream.evidence)
    displaced = stream.run > 1 or abs(moves.recent(stream, model, LEVEL, 6) - model.mean) > 3 * model.sd
    if _by_range(stream) or views.wealth > most:
        cause, most = max(ranges.novelty(views), LEVEL), views.wealth
        age = max(stream.index - 1.0 - views.since, stream.run - 1.0)
    elif cause == DYNAMICS and displaced:  # far values follow far values in any shift
        cause, age = LEVEL, bets.weigh(stream.evidence, LEVEL)[1]
    if stream.stay > 2 and cause == VARIANCE:
        cause, age = LEVEL, stream.run - 1.0
    if stream.ties.wealth > most or ties.unusual(stream.ties):
        cause, most, age = STUCK, max(most, stream.ties.wealth), stream.ties.run - 1.0
    return cause, most, max(stream.index - 1 - round(age), 0)


@inlined
def _is_news(stream: Record, cause: int) -> bool:
    """Whether the change is to something that the stream has not done before."""
    model = stream.model
    if cause == STUCK or ranges.novelty(stream.views) >= 0 or (model.gaussian and cause == VARIANCE):
        return True
    plain = (
        cause == LEVEL and model.sd < 1.25 * model.noise and stream.extensions == 0 and stream.outliers <= 2
    )
    trusted = model.count >= (TRUSTED_AGAIN if stream.troubled else TRUSTED_IF_PLAIN if plain else TRUSTED)
    return bool((trusted or stream.stay > 2) and not ties.coarseness(stream.ties, model, stream.count))


@inlined
def _explains(stream: Record, tables: Record, cause: int, rival: int, slot: int, found: float) -> bool:
    """Whether a rival that has not crossed by itself saw this change coming."""
    if rival == SEASON:
        return found > 1 and baseline.foresaw(stream, tables.cycles[slot])
    creep = abs(moves.recent(stream, stream.model, LEVEL, RING) - stream.model.mean) < 0.8 * stream.model.sd
    needed = 1.0 if stream.run else 0.4 if creep else 0.7
    return rival == TREND and found > 0.05 and cause == LEVEL and trend.explained(stream.line) > needed


@inlined
def _trend_has_failed(stream: Record, cause: int) -> bool:
    """What looked like a line was part of a wave or a wander; that is no change in the stream."""
    if not stream.line.active or stream.incident.open or stream.run > 1 or cause == STUCK:
        return False
    return trend.refuted(stream.line, stream.spread * moves.recent(stream, stream.model, LEVEL, 8))


@occasional
def judge(stream: Record, tables: Record, config: Record, desk: Record, total: float) -> None:
    model = stream.model
    cause, most, onset = _change(stream)
    total -= stream.rivalry * (not stream.lacking)  # as it stood at the last block
    rival, slot, found = extensions.weigh(stream, tables)
    total += stream.rivalry * (not stream.lacking)
    if model.gaussian and cause == VARIANCE and model.count < SETTLED and found < most:
        fitting.learn_block(stream, config, desk, True)  # a known sigma notices missing lags as extra noise
        rival, found = (ORDER, most * 1.001) if model.rival_gain > 4 else (rival, found)
    if stream.lacking:
        found = 0.0
    elif _explains(stream, tables, cause, rival, slot, found):
        found = max(found, most * 1.001)
    elif stream.run:  # no rival may explain away an outlier that it did not foresee
        found = stream.rivalry = 0.0

    if (
        cause == STUCK
        and stream.incident.open
        and onset <= stream.index - 1 - (stream.count - stream.incident.count)
    ):
        stream.ties.reported, stream.ties.wealth, most = True, 0.0, 0.0  # the last warning covers it
    if max(found, most) < config.limit / 16:
        stream.epsilon = stream.held
        return
    if found > most:
        note = extensions.extend(
            stream, tables, config, desk, rival, slot, max(stream.index - model.count, 0)
        )
    elif _trend_has_failed(stream, cause):
        baseline.use_trend(stream, tables, False)
        upkeep.start_over(stream, config)
        stream.epsilon = stream.held
        return
    elif _is_news(stream, cause):
        note = incidents.begin(stream, config, desk, cause, onset)
    else:
        note = extensions.extend(stream, tables, config, desk, cause, 0, onset)
    note.plausibility = max(found, most) / max(found, most, total)
