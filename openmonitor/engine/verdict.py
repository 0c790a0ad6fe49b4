"""Epsilon, and what its crossing the threshold means: the set is too small, or the stream has changed."""

from openmonitor.engine import (
    baseline,
    bets,
    counter,
    diagnosis,
    extensions,
    fitting,
    incidents,
    outliers,
    ranges,
    upkeep,
)
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import ORDER, STUCK, VARIANCE

LEARNING = 100  # values in which a stream warns only of a leap
EARLIEST = 40  # values before it warns even of that
SETTLED = 256  # values after a change before the new model is expected to fit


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
    strayed = stream.stay > 3 and stream.count - views.begun > EARLIEST  # it leapt, and has not come back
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
def _best_rival(
    stream: Record, tables: Record, config: Record, desk: Record, cause: int, most: float
) -> tuple[int, int, float]:
    """As `extensions.weigh`, but with more than `most` for a rival that explains the likeliest change."""
    model = stream.model
    rival, slot, found = extensions.weigh(stream, tables)
    if model.gaussian and cause == VARIANCE and model.count < SETTLED and found < most:
        fitting.learn_block(stream, config, desk, True)  # a known sigma notices missing lags as extra noise
        rival, found = (ORDER, most * 1.001) if model.rival_gain > 4 else (rival, found)
    if stream.lacking:
        found = 0.0
    elif diagnosis.was_foreseen(stream, tables, cause, rival, slot, found):
        found = max(found, most * 1.001)
    elif stream.run:  # no rival may explain away an outlier that it did not foresee
        found = stream.rivalry = 0.0
    return rival, slot, found


@occasional
def judge(stream: Record, tables: Record, config: Record, desk: Record, total: float) -> None:
    """Acts on a crossing, at which the evidence was `total`."""
    cause, most, onset = diagnosis.likeliest_change(stream, _by_range(stream))
    stale = stream.rivalry
    rival, slot, found = _best_rival(stream, tables, config, desk, cause, most)
    total += 0.0 if stream.lacking else stream.rivalry - stale
    warned_at = stream.index - 1 - (stream.count - stream.incident.count)
    if cause == STUCK and stream.incident.open and onset <= warned_at:  # that warning covers it
        stream.ties.reported, stream.ties.wealth, most = True, 0.0, 0.0

    if max(found, most) < config.limit / 16:  # nothing is left of the case
        stream.epsilon = stream.held
        return
    if found > most:
        start = max(stream.index - stream.model.count, 0)
        note = extensions.extend(stream, tables, config, desk, rival, slot, start)
    elif diagnosis.trend_has_failed(stream, cause):
        baseline.use_trend(stream, tables, False)
        upkeep.start_over(stream, config)
        stream.epsilon = stream.held
        return
    elif diagnosis.is_news(stream, cause):
        note = incidents.begin(stream, config, desk, cause, onset)
    else:
        note = extensions.extend(stream, tables, config, desk, cause, 0, onset)
    note.plausibility = max(found, most) / max(found, most, total)
