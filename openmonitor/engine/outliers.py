"""One value far outside all that the stream has shown: reported, and kept out of the fit."""

from openmonitor.engine import incidents, notes, ranges
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.records import LEVEL, OUTLIER, WRAP

LEARNING = 100  # values in which a stream is young
SETTLING = 32  # values that a model gets after a change, before any is an outlier again


@inlined
def screen(stream: Record, config: Record, desk: Record, y: float, z: float, residual: float) -> None:
    """Leaves in `stream.run` how many outliers in a row this value makes."""
    model = stream.model
    bounded = stream.seasonal and not stream.line.active
    usual = model.residual.low <= z <= model.residual.high
    if stream.run or not usual or (bounded and not model.value.low <= y <= model.value.high):
        _examine(stream, config, desk, y, z, residual)


@occasional
def _examine(stream: Record, config: Record, desk: Record, y: float, z: float, residual: float) -> None:
    model = stream.model
    if stream.incident.open and model.count < SETTLING:
        return
    bounded = stream.seasonal and not stream.line.active
    outside = ranges.beyond(model.residual, z, ranges.margin(model.watched, config) * (config.tune[21] if stream.seasonal else 1))
    outside |= bounded and ranges.beyond(model.value, y, ranges.margin(stream.count, config))
    far = config.tune[20] * (1 + 10 / model.count)
    if not (outside and (abs(residual) > far * max(model.noise, model.scale) or abs(z - model.mean) > far * model.sd + model.scale)):
        if stream.run:
            ranges.include_if_seen_before(model.residual, stream.peak)
            ranges.include_if_seen_before(model.value, stream.peak_value)
        stream.run = 0
        ranges.include(model.residual, z)
        ranges.include(model.value, y)
        return
    if stream.run == 0 or abs(z - model.mean) > abs(stream.peak - model.mean):
        stream.peak, stream.peak_value = z, y
    stream.run += 1
    expected = stream.last_expected
    known = model.residual.high > model.residual.low or stream.count > LEARNING
    if stream.run == 1 and known and incidents.matters(config, LEVEL, expected, y, expected):
        note = notes.write(stream, desk, OUTLIER, -1, -1, False)
        note.before, note.after = expected, y


@inlined
def repair(stream: Record, y: float) -> None:
    """If the stream is straight back, the outlier was a blip, and the forecast takes its place."""
    if stream.run == 1 and abs(y - stream.last_expected) < abs(y - stream.last):
        stream.ring[(stream.head - 1) & WRAP] = stream.last_forecast
        stream.unlearned = False
