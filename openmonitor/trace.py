"""What `update_many` returns."""

from dataclasses import dataclass

from openmonitor.batch import Floats
from openmonitor.events import Event


@dataclass(frozen=True, slots=True, repr=False)
class Trace:
    """One entry a value, and the events in order; `event_rows[i]` is the row that raised `events[i]`.

    `expected`, `lower` and `upper` are what the model set predicted before it saw the value: 99% of a
    healthy stream's values fall between the last two. They are NaN until there is something to go on.
    """

    values: Floats
    times: Floats
    epsilon: Floats
    surprise: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    events: list[Event]
    event_rows: list[int]

    def __len__(self) -> int:
        return len(self.values)
