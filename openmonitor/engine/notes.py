"""Writes down an event, for Python to put into words."""

from openmonitor.engine.jit import Record, inlined
from openmonitor.engine.records import ALERT, NOTES, OUTLIER, STUCK

MOST_A_STEP = 6


@inlined
def write(stream: Record, desk: Record, kind: int, cause: int, onset: int, warning: bool) -> Record:
    """Counts the event, and returns its note for the caller to add its figures."""
    note = desk.notes[min(desk.written, NOTES - 1)]
    desk.written += 1
    note.row, note.index, note.onset = desk.row, stream.index - 1, onset
    note.kind, note.cause, note.warning, note.extension = kind, cause, warning, cause > STUCK
    note.epsilon, note.plausibility, note.order = stream.epsilon, 1.0, stream.model.order
    note.rate, note.gap = stream.counter.active, stream.clock.gap
    stream.warnings += kind == ALERT and warning
    stream.infos += kind == ALERT and not warning
    stream.outliers += kind == OUTLIER
    return note
