"""How large a change is. Each cause has a statistic, whose mean the change has moved."""

from openmonitor.engine import autoregression
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import DYNAMICS, LAGS, LEVEL, RING, STUCK, VARIANCE, WRAP


@occasional
def statistic(stream: Record, model: Record, cause: int, t: int) -> float:
    """For the ring's entry t: the value, its residual's size, or how that follows the value before."""
    z, last = stream.ring[t & WRAP], stream.ring[(t - 1) & WRAP]
    if cause == LEVEL:
        return float(z)
    if cause == STUCK:
        return 1.0 if stream.ties.reported else 0.0
    residual = z - autoregression.forecast(model, stream.ring, t) - model.bias
    return float(abs(residual) if cause == VARIANCE else residual * (last - model.mean))


@inlined
def usual(model: Record, cause: int) -> float:
    """The statistic's mean under the model."""
    if cause == VARIANCE:
        return float(0.8 * model.scale if model.gaussian else model.size)
    return float(model.mean) if cause == LEVEL else 0.0


@occasional
def recent(stream: Record, model: Record, cause: int, values: int) -> float:
    """Its mean over the last values, as far as the ring reaches."""
    values = max(1, min(values, RING - LAGS))
    total = 0.0
    for t in range(stream.head - values, stream.head):
        total += statistic(stream, model, cause, t)
    return total / values


@occasional
def describe(note: Record, stream: Record, model: Record, values: int) -> None:
    """Gives a note both means, in the stream's units."""
    note.relative = stream.seasonal or stream.line.active
    cause = LEVEL if note.cause == STUCK else note.cause
    offset = stream.base if cause == LEVEL else 0.0
    unit = stream.spread * (1.25 if cause == VARIANCE else 1.0)  # a standard deviation, for Gaussian noise
    note.before = offset + unit * usual(model, cause)
    note.after = stream.last if note.cause == STUCK else offset + unit * recent(stream, model, cause, values)


@occasional
def matters(config: Record, cause: int, before: float, after: float, level: float) -> bool:
    """Whether `direction` and `min_change` let a move be reported."""
    move, least = after - before, max(config.min_change, config.min_share * abs(level))
    if cause == STUCK:
        return bool(config.direction * move >= 0)
    if cause == DYNAMICS:
        return bool(config.direction == 0 and least == 0)
    sign = abs(config.direction) if cause == VARIANCE else config.direction  # more noise is a move both ways
    return bool(sign * move >= 0 and abs(move) >= least)
