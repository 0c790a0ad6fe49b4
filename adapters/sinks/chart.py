"""What report.js needs to draw one stream: numbers and fixed words only, never users' text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from openmonitor.adapters.sinks.envelope import Points
from openmonitor.adapters.sinks.text import clock, label
from openmonitor.batch import Floats
from openmonitor.events import Event

DISORDER = 0.02  # the share of times that may be absent or backward on an axis of time
LONGEST_GAP = 0.9  # as a share of the axis: more would squeeze the stream into a corner
ALL_DIGITS = 340  # decimals that leave any float as it is


def chart(points: Points, rows: int, events: Sequence[Event], warnings: Sequence[Event]) -> dict[str, Any]:
    """Marks `events`, and shades from `warnings` and their ends.

    `x` is Unix seconds if `timed`, else the row. `high` is null where it equals `low`.
    """
    times = _axis(points.time)
    x = points.row.astype(float) if times is None else times

    def place(index: int) -> float:
        return float(np.interp(index, points.row, x))

    # An incident may hold several warnings, and one `resolved` ends it. A lack of models is apart from it.
    opened: dict[bool, Event] = {}
    incidents = []
    for event in warnings:
        if label(event) == "warning":
            opened.setdefault(event.extension, event)
        elif label(event) == "resolved":
            opened.pop(event.extension, None)
            incidents.append([place(_onset(event)), place(event.index)])
    incidents += [[place(_onset(event)), place(rows)] for event in opened.values()]
    digits = _digits(points)
    return {
        "timed": times is not None,
        "x": _rounded(x, 6),
        "rows": np.diff(points.row, append=rows).tolist(),
        "low": _rounded(points.low, digits),
        "high": _rounded(np.where(points.high == points.low, np.nan, points.high), digits),
        "lower": _rounded(points.lower, digits),
        "upper": _rounded(points.upper, digits),
        "epsilon": _rounded(points.epsilon, 2),
        "incidents": incidents,
        "events": [[label(event), place(_onset(event)), place(event.index), event.value] for event in events],
    }


def _onset(event: Event) -> int:
    return event.index if event.onset is None else event.onset


def _axis(times: Floats) -> Floats | None:
    """The times, made never to go back; None if they would not make a fair axis."""
    forward = np.fmax.accumulate(times)
    if np.mean(forward != times) > DISORDER:
        return None
    forward[np.isnan(forward)] = np.nanmin(forward)
    span = forward[-1] - forward[0]
    fair = span > 0 and np.diff(forward).max() <= LONGEST_GAP * span
    return forward if fair and clock(forward[0]) and clock(forward[-1]) else None


def _digits(points: Points) -> int:
    """Decimals enough to show a hundredth of a usual step, and five figures of the largest value."""
    steps = np.abs(np.diff(points.low / 2))
    steps = steps[steps > 0]
    if not len(steps):
        return ALL_DIGITS
    step, largest = np.quantile(steps, 0.25), np.nanmax(np.abs(points.low))
    return max(2 - math.floor(math.log10(step)), 4 - math.floor(math.log10(largest)), 0)


def _rounded(column: Floats, digits: int) -> list[float | None]:
    rounded = (None if math.isnan(value) else round(value, digits) for value in column.tolist())
    return [
        int(value) if value is not None and abs(value) < 1e15 and value % 1 == 0 else value
        for value in rounded
    ]
