"""A monitor for each numeric feature of a row: what the scorer and the transformer share."""

import math
from collections.abc import Hashable, Iterator
from numbers import Real
from typing import Any, NamedTuple, Unpack

from openmonitor.monitor import Monitor
from openmonitor.settings import Keywords, Settings
from openmonitor.stream import Stream

Row = dict[Any, Any]


class Reading(NamedTuple):
    """How a stream stands after a value, and what it had expected; the value itself, if nothing."""

    epsilon: float
    surprise: float
    expected: float

    @classmethod
    def of(cls, stream: Stream, value: float) -> "Reading":
        expected = stream.expected
        return cls(stream.epsilon, stream.surprise, value if math.isnan(expected) else expected)


class FeatureStreams:
    """River's pipelines ask about a row both before and after it is learned, and get one answer."""

    def __init__(
        self, by: str | list[str] | None = None, time: str | None = None, **settings: Unpack[Keywords]
    ) -> None:
        Settings(**settings)
        self.by = by
        self.time = time
        self.settings = settings
        self.monitors: dict[Hashable, Monitor] = {}
        self._keys = [] if by is None else by if isinstance(by, list) else [by]
        self._learned: tuple[Any, ...] | None = None

    def _parse(self, x: Row) -> tuple[tuple[Any, ...], Any, dict[Any, float]]:
        """The row's key, its time, and the values that are not missing."""
        key = tuple([x[name] for name in self._keys])
        values = {
            name: float(value)
            for name, value in x.items()
            if (type(value) is float or isinstance(value, Real))
            and math.isfinite(value)
            and name != self.time
            and name not in self._keys
        }
        return key, None if self.time is None else x[self.time], values

    def _learn(self, x: Row) -> None:
        key, time, values = self._learned = self._parse(x)
        for name, value in values.items():
            stream = (*key, name) if key else name
            if stream not in self.monitors:
                self.monitors[stream] = Monitor(**self.settings)
            self.monitors[stream].update(value, time)

    def _read(self, x: Row) -> Iterator[tuple[Any, Reading]]:
        """Changes nothing. A row equal to the last one learned is taken to be that row."""
        key, time, values = row = self._parse(x)
        learned = row == self._learned
        for name, value in values.items():
            monitor = self.monitors.get((*key, name) if key else name)
            if monitor is None:
                yield name, Reading(0.0, 0.0, value)
            else:
                yield name, Reading.of(monitor if learned else monitor.peek(value, time), value)
