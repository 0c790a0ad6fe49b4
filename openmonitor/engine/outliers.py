"""One value far outside all that the stream has shown: reported, and kept out of the fit."""

from openmonitor.engine import incidents, notes, ranges
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.ranges import RESIDUAL, VALUE
from openmonitor.engine.records import LEVEL, OUTLIER, WRAP

LEARNING = 100  # values in which a stream is young
SETTLING = 32  # values that a model gets after a change, before it is held to a range again


@inlined
def screen(stream: Record, config: Record, desk: Record, y: float, z: float, residual: float) -> None:
    """Leaves in `stream.run` how many outliers in a row this value makes."""
    if ranges.outside(stream.views, VALUE, y) or ranges.outside(stream.views, RESIDUAL, z):
        _examine(stream, config, desk, y, z, residual)
    else:
        stream.run = 0
    ranges.note(stream.views, VALUE, y)
    ranges.note(stream.views, RESIDUAL, z)


@occasional
def _examine(stream: Record, config: Record, desk: Record, y: float, z: float, residual: float) -> None:
    model, views = stream.model, stream.views
    far = config.tune[20] * (1 + 10 / model.count)
    far_out = abs(residual) > far * max(model.noise, model.scale) or abs(z - model.mean) > far * model.sd + model.scale
    if not far_out or (stream.incident.open and model.count < SETTLING):
        stream.run = 0
        return
    stream.run += 1
    record = not views.least[RESIDUAL] <= z <= views.most[RESIDUAL]
    expected = stream.last_expected
    if stream.run == 1 and (views.spikes < 2 or record) and incidents.matters(config, LEVEL, expected, y, expected):
        views.spikes += 1
        note = notes.write(stream, desk, OUTLIER, -1, -1, False)
        note.before, note.after = expected, y


@inlined
def repair(stream: Record, y: float) -> None:
    """If the stream is straight back, the outlier was a blip, and the forecast takes its place."""
    if stream.run == 1 and abs(y - stream.last_expected) < abs(y - stream.last):
        stream.ring[(stream.head - 1) & WRAP] = stream.last_forecast
        stream.unlearned = False
