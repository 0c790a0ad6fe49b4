"""Puts the engine's notes into words, in the stream's own units."""

import math
from typing import NamedTuple

from openmonitor.engine import cycles, records
from openmonitor.events import CAUSES, Event, Kind, Outcome, rfc3339

_KINDS: tuple[Kind, ...] = ("alert", "resolved", "outlier")
_OUTCOMES: tuple[Outcome, ...] = ("extended", "recovered", "relearned")
_CALENDAR = {cycles.HOUR: "hourly", cycles.DAY: "daily", cycles.WEEK: "weekly", cycles.YEAR: "yearly"}
_UNITS = (
    ("year", cycles.YEAR),
    ("day", cycles.DAY),
    ("hour", cycles.HOUR),
    ("minute", 60.0),
    ("second", 1.0),
)
_ORDINALS = ("second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_WANDERING = {"level": "a wandering level", "variance": "changing noise", "dynamics": "changing memory"}


class Note(NamedTuple):
    """The fields of `records.NOTE`."""

    row: int
    place: int
    onset: int
    kind: int
    cause: int
    outcome: int
    order: int
    warning: bool
    extension: bool
    rate: bool
    relative: bool
    epsilon: float
    plausibility: float
    before: float
    after: float
    gap: float


def event(note: Note, stream: str, value: float, time: float, replayed: bool) -> Event:
    kind = _KINDS[note.kind]
    cause = None if kind == "outlier" else CAUSES[note.cause]
    subject = stream or "the stream"
    if cause is None:
        after, before = _figures(note.after, note.before, note)
        what = f"a rate of {after}" if note.rate else after
        message = f"{what} is far outside the past range; about {before} was expected"
    elif note.extension:
        message = _lacking(note, cause, subject) if kind == "alert" else _sufficient(note, cause, subject)
    else:
        message = f"{_change(note, cause)} {_when(note, time)}" if kind == "alert" else _ending(note, cause)
    return Event(
        kind=kind,
        stream=stream,
        index=note.place,
        time=time if math.isfinite(time) else None,
        value=value,
        epsilon=note.epsilon,
        severity="warning" if note.warning else "info",
        cause=cause,
        onset=None if cause is None else note.onset,
        outcome=_OUTCOMES[note.outcome] if kind == "resolved" else None,
        extension=note.extension,
        replayed=replayed,
        message=message,
    )


def cycle_name(period: float, counted: bool) -> str:
    if counted:
        return f"cycle of {period:g} values"
    if period in _CALENDAR:
        return f"{_CALENDAR[period]} cycle"
    unit, seconds = next((u for u in _UNITS if period % u[1] == 0), _UNITS[-1])
    return f"{period / seconds:g}-{unit} cycle"


def _figures(first: float, second: float, note: Note) -> tuple[str, str]:
    """Three significant digits, or as many more as it takes to show the difference."""
    size, apart = max(abs(first), abs(second)), abs(first - second)
    digits = 3
    if 0 < size < math.inf:
        needed = math.floor(math.log10(size)) - math.floor(math.log10(apart or size)) + 2
        digits = min(max(digits, needed, math.floor(math.log10(size)) + 1 if size < 1e9 else 0), 15)
    unit = (" a second" if note.gap else " a step") if note.rate else ""
    return f"{first + 0.0:.{digits}g}{unit}", f"{second + 0.0:.{digits}g}{unit}"


def _when(note: Note, time: float) -> str:
    stamp = rfc3339(time - (note.place - note.onset) * note.gap)
    if stamp is None:
        return f"at about value {note.onset}"
    if note.gap > cycles.DAY / 2:
        return f"on about {stamp[:10]}"
    return f"at about {stamp[11 : 16 if note.gap >= 30 else 19]} UTC"


def _change(note: Note, cause: str) -> str:
    before, after = _figures(note.before, note.after, note)
    what, up = "rate" if note.rate else "level", note.after > note.before
    if cause == "stuck":
        return f"{'rate' if note.rate else 'value'} stuck at {after}"
    if cause == "dynamics":
        return f"each value came to follow the last {'more' if up else 'less'} closely"
    if cause == "variance":
        return f"noise {'grew' if up else 'shrank'} from ±{before} to ±{after}"
    return (
        f"{what} {'rose' if up else 'fell'} from {'the usual ' if note.relative else ''}{before} to {after}"
    )


def _ending(note: Note, cause: str) -> str:
    if note.outcome == records.EXTENDED:
        return "the extended model set explains the change"
    before, after = _figures(
        note.before, note.before if note.outcome == records.RECOVERED else note.after, note
    )
    what = "rate" if note.rate else "value" if cause == "stuck" else "level"
    recovered, relearned = {
        "level": (
            f"{what} is back near {before}",
            f"{what} still stands at {after}, against {before} before",
        ),
        "variance": (
            f"noise is back near ±{before}",
            f"noise still stands at ±{after}, against ±{before} before",
        ),
        "dynamics": ("memory is back to normal", "memory is still changed"),
        "stuck": (f"{what} is moving again", f"{what} is still stuck at {after}"),
    }[cause]
    return recovered if note.outcome == records.RECOVERED else f"{relearned}: taken as the new normal"


def _addition(note: Note, cause: str) -> str:
    if cause == "order":
        lag = int(note.after)
        return (
            f"{'an' if lag == 8 else 'a'} {_ORDINALS[lag - 2]} lag"
            if lag == note.order + 1
            else f"lags up to {lag}"
        )
    if cause == "season":
        name = cycle_name(note.after, bool(note.before))
        return f"{'an' if name.startswith(('h', '8')) else 'a'} {name}"
    if cause == "trend":
        unit, seconds = (
            next((u for u in _UNITS if u[1] <= 100 * note.gap), _UNITS[-1]) if note.gap else ("value", 1)
        )
        return f"a trend of {note.after * seconds:+.3g} {'an' if unit == 'hour' else 'a'} {unit}"
    return _WANDERING.get(cause, "clustered volatility")


def _lacking(note: Note, cause: str, subject: str) -> str:
    failed = f"AR({note.order}) no longer explains {subject}"
    if cause == "misfit":
        sigma, found = _figures(note.before, note.after, note)
        return f"{failed}: extend the model set (its best member misses by ±{found}, and sigma is {sigma})"
    addition = _addition(note, cause) + (", within its past range" if cause in _WANDERING else "")
    return f"{failed}: extend the model set with {addition} (plausibility {note.plausibility:.2f})"


def _sufficient(note: Note, cause: str, subject: str) -> str:
    if note.outcome == records.EXTENDED:
        return f"the model set now has {_addition(note, cause)}"
    return f"the model set explains {subject} again"
