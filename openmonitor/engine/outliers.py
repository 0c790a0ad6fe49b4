"""One value far outside all that the stream has shown: reported, and kept out of the fit."""

from openmonitor.engine import moves, notes, ranges
from openmonitor.engine.jit import Record, inlined, occasional
from openmonitor.engine.ranges import REMAINDER, VALUE
from openmonitor.engine.records import LEVEL, OUTLIER, RING, WRAP

FAR = 5.2  # noise units; Gaussian noise gets this far once in five million values
SETTLING = 32  # values that a model gets after a change, before it is held to a range again


@inlined
def screen(stream: Record, config: Record, desk: Record, y: float, z: float) -> None:
    """Leaves in `stream.run` how many outliers in a row this value makes."""
    views, remainder = stream.views, y - stream.base
    if ranges.outside(views, VALUE, y) or ranges.outside(views, REMAINDER, remainder):
        _examine(stream, config, desk, y, z)
    else:
        stream.run = stream.stay = 0
    ranges.note(views, VALUE, y)
    ranges.note(views, REMAINDER, remainder)


@occasional
def _examine(stream: Record, config: Record, desk: Record, y: float, z: float) -> None:
    model, views, expected = stream.model, stream.views, stream.last_expected
    far = FAR * (1 + 10 / model.count)
    far_out = abs(z - stream.last_forecast) > far * max(model.noise, model.scale)
    stays = stream.run > 0 and (z - model.mean) / stream.leap > 0.75
    if stream.run or stream.restless:  # the lags may have followed it out
        far_out |= stays or abs(z - model.mean) > far * model.sd + model.scale
    if not far_out or (stream.incident.open and model.count < SETTLING):
        stream.run = stream.stay = 0
        return
    stream.run += 1
    stream.stay, stream.leap = (stream.stay + 1, stream.leap) if stays else (1, z - model.mean)
    news = views.spikes < 2 or not views.least[REMAINDER] <= y - stream.base <= views.most[REMAINDER]
    if stream.count - views.begun < RING:  # with so little past, only a glitch is worth a word
        news &= views.high[REMAINDER] > views.low[REMAINDER] and abs(z - model.mean) > 5 * far * model.sd
    if stream.run == 1 and news and moves.matters(config, LEVEL, expected, y, expected):
        views.spikes += 1
        note = notes.write(stream, desk, OUTLIER, -1, -1, False)
        note.before, note.after = expected, y


@inlined
def tame(stream: Record, y: float, size: float) -> tuple[float, float, float]:
    """An outlier's y, remainder and residual size, as the smoothed views take them.

    The first of a run counts as the edge of the range, so that it can neither raise nor hide a change.
    """
    widths = 0.0 if stream.run == 1 else 1.0
    remainder = ranges.within(stream.views, REMAINDER, y - stream.base, widths)
    size = min(size, abs(remainder / stream.spread - stream.last_forecast))
    return ranges.within(stream.views, VALUE, y, widths), remainder, size


@inlined
def teachable(stream: Record, remainder: float) -> float:
    """What the trend and the cycles may learn of it: enough for a nightly job, not for a glitch."""
    views = stream.views
    if (stream.run or stream.incident.open) and (
        views.high[REMAINDER] > views.low[REMAINDER] or stream.run == 1
    ):
        return ranges.within(views, REMAINDER, remainder, 16.0)
    return remainder


@inlined
def repair(stream: Record, y: float) -> None:
    """If the stream is straight back, the outlier was a blip, and the forecast takes its place."""
    if stream.run == 1 and abs(y - stream.last_expected) < abs(y - stream.last):
        stream.ring[(stream.head - 1) & WRAP] = stream.last_forecast
        stream.unlearned = False
