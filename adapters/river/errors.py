"""Which way a model's errors went, once ε has said that they changed.

A monitor takes all that a stream has done as its normal range, and a learner starts out bad. So whoever
watches errors starts a new monitor each time they fall, and holds the model to its best so far.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from openmonitor.batch import Floats
from openmonitor.events import Event
from openmonitor.monitor import Monitor
from openmonitor.settings import Keywords

KEPT = 2048  # recent errors, from which the direction is read
CLEAR = 3.5  # standard errors; the largest rise over all splits of unchanged errors is about 2.5
FEWEST = 4  # errors on each side of a split


class Move(NamedTuple):
    """The errors before a change, and since."""

    before: Floats
    after: Floats

    @property
    def sizes(self) -> tuple[float, float]:
        return float(np.abs(self.before).mean()), float(np.abs(self.after).mean())

    @property
    def rose(self) -> bool:
        before, after = self.sizes
        return after > before

    def describe(self, event: Event, index: int) -> Event:
        """The event as an alert about this move, raised at that index; a warning if the errors rose."""
        onset, (before, after) = index + 1 - len(self.after), self.sizes
        way = "rose" if self.rose else "fell"
        return replace(
            event,
            index=index,
            onset=onset,
            severity="warning" if self.rose else "info",
            cause="level",
            extension=False,
            message=f"mean error {way} from {before:.3g} to {after:.3g} at about value {onset}",
        )


def _split(errors: Floats, age: int) -> Move:
    return Move(errors[:-age][-max(2 * age, 256) :], errors[-age:])


def since_onset(errors: Floats, event: Event, pool: int = 1) -> Move:
    """The move as the alert dates it, for a monitor that took the errors `pool` at a time."""
    age = (event.index + 1 - (event.onset or 0)) * pool
    return _split(errors, min(age, len(errors) // 2))


def clear_move(errors: Floats) -> Move | None:
    """The clearest rise in size, or else the clearest fall. By ranks, since early errors may be huge."""
    sizes = np.abs(errors)
    ordered, count = np.sort(sizes), len(sizes)
    ranks = (ordered.searchsorted(sizes) + ordered.searchsorted(sizes, "right") - count)[::-1]
    if count < 2 * FEWEST or not ranks.any():
        return None
    ages = np.arange(FEWEST, count - FEWEST + 1)
    rises = ranks.cumsum()[ages - 1] / (ranks.std() * np.sqrt(ages * (1 - ages / count)))
    for scores, upward in ((rises, True), (-rises, False)):
        move = _split(errors, int(ages[scores.argmax()]))
        if scores.max() > CLEAR and move.rose == upward:
            return move
    return None


def primed(settings: Keywords, values: Floats, index: int, times: Floats | None = None) -> Monitor:
    """A monitor that has learned the latest of these values that hold no change; `index` is its next."""
    while True:
        monitor = Monitor(**settings)
        monitor.skip(index - len(values))
        if not len(values) or all(e.kind == "outlier" for e in monitor.update_many(values, times).events):
            return monitor
        values, times = (
            values[len(values) // 2 + 1 :],
            None if times is None else times[len(values) // 2 + 1 :],
        )
