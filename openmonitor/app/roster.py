"""Which streams a `watch` holds and when each was last heard: the cap, silence and expiry.

Waiting is measured in seconds of running, so that being stopped or suspended silences no stream.
"""

import math
from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from openmonitor.batch import Batch
from openmonitor.events import Event
from openmonitor.fleet import Fleet
from openmonitor.snapshot import Snapshot

USUAL_GAPS = 10  # that pass before a stream is silent
LEAST_SECONDS = 30.0  # and however fast it is, so that a sender's restart is not an alert
LEAST_VALUES = 3  # before a stream has a usual gap
SLOWER, FASTER = 0.3, 0.05  # how quickly the pace follows; leaning slow spares irregular streams
LONG_GONE_SECONDS = 86400.0  # a stream that ended this long before its source's history did is no news


@dataclass(slots=True)
class Presence:
    source: str
    heard: float  # seconds of running
    seen: float | None = None  # by the wall clock
    arrivals: int = 0
    pace: float = 0.0  # seconds between arrivals, which for a buffered writer exceed those between values
    onset: int | None = None  # of its silence
    long_gone: bool = False


@dataclass
class Roster:
    fleet: Fleet
    most: int
    silent_after: float | None
    expire_after: float
    running: float = 0.0
    streams: dict[str, Presence] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._silent = {name for name, each in self.streams.items() if each.onset is not None}
        self._heard: dict[tuple[str, bool], set[str]] = {}  # since the last tick, by source and replayed
        self._due = 0.0  # no stream falls silent or expires before this

    def save(self) -> dict[str, Any]:
        streams = {name: _fields(each) for name, each in self.streams.items()}
        return {"running": self.running, "streams": streams}

    @staticmethod
    def load(saved: dict[str, Any]) -> tuple[float, dict[str, Presence]]:
        return saved["running"], {name: Presence(*fields) for name, fields in saved["streams"].items()}

    def silent(self) -> frozenset[str]:
        return frozenset(name for name in self._silent if not self.streams[name].long_gone)

    def seen(self) -> dict[str, float]:
        return {name: each.seen for name, each in self.streams.items() if each.seen is not None}

    def admit(self, source: str, batch: Batch) -> tuple[Batch, list[Event]]:
        """The batch less the streams that there is no room for, and the ends of silences that it brings."""
        names = [key.name for key in batch.keys]
        for name in [name for name in names if name not in self.streams]:
            if len(self.streams) < self.most:
                self.streams[name] = Presence(source, self.running)
        if len(self.streams) >= self.most:
            kept = np.array([name in self.streams for name in names], bool)
            if not kept.all():
                batch = _only(batch, kept)
                names = [key.name for key in batch.keys]
        usable = np.isfinite(batch.values)
        heard = names if usable.all() else [names[code] for code in np.unique(batch.codes[usable]).tolist()]
        self._heard.setdefault((source, batch.replayed), set()).update(heard)
        back = self._silent.intersection(heard) if self._silent else None
        return batch, list(self._returns(batch, back)) if back else []

    def note_arrivals(self, now: float) -> None:
        for (source, replayed), names in self._heard.items():
            for name in names:
                each = self.streams[name]
                waited = self.running - each.heard
                if not replayed and waited > 0:
                    weight = SLOWER if waited > each.pace else FASTER
                    each.arrivals += 1
                    each.pace += (waited - each.pace) * (weight if each.arrivals > 1 else 1.0)
                each.source, each.heard, each.seen = source, self.running, now
        if self._heard:
            soonest = min(self.silent_after or LEAST_SECONDS, self.expire_after)
            self._due = min(self._due, self.running + soonest)
        self._heard.clear()

    def check(self, streams: Snapshot, followed: Set[str], now: float) -> list[Event]:
        """Raises the silences that are due among streams of the `followed` sources, and expires old ones."""
        if self.running < self._due:
            return []
        events, self._due = [], math.inf
        for i, (name, usual) in enumerate(zip(streams.names, self._usual_gaps(streams), strict=True)):
            each = self.streams[name]
            waited = self.running - each.heard
            patience = self.silent_after or (max(USUAL_GAPS * usual, LEAST_SECONDS) if usual else math.inf)
            if each.onset is not None or each.source not in followed:
                patience = math.inf
            lifetime = self.expire_after + USUAL_GAPS * usual
            self._due = min(self._due, each.heard + min(patience, lifetime))
            if waited >= patience:
                habit = f", though one came about every {_spell(usual)}" if usual else ""
                events.append(self._silence(streams, i, now, f"no usable value for {_spell(waited)}{habit}"))
            elif waited >= lifetime:
                events += self._expire(streams, i, now)
        return events

    def end_history(self, source: str, streams: Snapshot) -> list[Event]:
        """Marks the streams that ended long before their source's history did, such as last week's pods."""
        own = [i for i, name in enumerate(streams.names) if self.streams[name].source == source]
        end = np.nanmax(streams.last_time[own], initial=-np.inf)
        events, self._due = [], 0.0
        for i in own:
            each, absent = self.streams[streams.names[i]], end - streams.last_time[i]
            gone = absent > LONG_GONE_SECONDS + USUAL_GAPS * np.nan_to_num(streams.gap[i])
            if gone and each.onset is None and self.silent_after != math.inf:
                each.long_gone = True
                events.append(self._silence(streams, i, float(end), f"no usable value for {_spell(absent)}"))
        return events

    def _usual_gaps(self, streams: Snapshot) -> list[float]:
        """By the values' own times or by their arrivals, whichever is longer; 0 if neither is known."""
        timed = np.where(streams.count >= LEAST_VALUES, np.nan_to_num(streams.gap), 0.0).tolist()
        return [
            max(gap, each.pace) if gap > 0 or each.arrivals >= LEAST_VALUES else 0.0
            for gap, each in zip(timed, map(self.streams.__getitem__, streams.names), strict=True)
        ]

    def _silence(self, streams: Snapshot, i: int, now: float, message: str) -> Event:
        name, index = streams.names[i], int(streams.count[i] + streams.missing[i])
        self.streams[name].onset = index
        self._silent.add(name)
        return self._event("silent", name, index, now, None, message)

    def _returns(self, batch: Batch, back: set[str]) -> Iterator[Event]:
        order = np.argsort(batch.codes, kind="stable")
        starts = np.searchsorted(batch.codes[order], np.arange(len(batch.keys) + 1))
        for code, (name, _) in enumerate(batch.keys):
            if name in back:
                rows = order[starts[code] : starts[code + 1]]
                first = int(np.isfinite(batch.values[rows]).argmax())
                time, value = float(batch.times[rows[first]]), float(batch.values[rows[first]])
                index = self.fleet[name].count + self.fleet[name].missing + first
                message = f"values are coming again after {_spell(self.running - self.streams[name].heard)}"
                event = self._event(
                    "resolved", name, index, None if math.isnan(time) else time, value, message
                )
                yield replace(event, outcome="recovered")
                self.streams[name].onset, self.streams[name].long_gone = None, False
                self._silent.remove(name)

    def _expire(self, streams: Snapshot, i: int, now: float) -> list[Event]:
        """Forgets a stream, and ends what it had open so that no one waits for that."""
        name, index = streams.names[i], int(streams.count[i] + streams.missing[i])
        message = f"forgotten after {_spell(self.running - self.streams[name].heard)} without a usable value"
        ended = self._event("resolved", name, index, now, None, message)
        events = [ended] if name in self._silent else []
        if alert := self.fleet[name].alert:
            events.append(
                replace(
                    ended,
                    severity=alert.severity,
                    cause=alert.cause,
                    onset=alert.onset,
                    extension=alert.extension,
                )
            )
        self.fleet.remove(name)
        self._silent.discard(name)
        del self.streams[name]
        return events

    def _event(self, kind: Any, name: str, index: int, time: Any, value: Any, message: str) -> Event:
        each = self.streams[name]
        return Event(
            kind=kind,
            stream=name,
            index=index,
            time=time,
            value=value,
            epsilon=self.fleet[name].epsilon,
            severity="warning",
            onset=each.onset,
            replayed=each.long_gone,
            message=message,
        )


def _fields(each: Presence) -> tuple[Any, ...]:
    return each.source, each.heard, each.seen, each.arrivals, each.pace, each.onset, each.long_gone


def _only(batch: Batch, kept: Any) -> Batch:
    rows = kept[batch.codes]
    codes = (np.cumsum(kept, dtype=np.int32) - 1)[batch.codes[rows]]
    keys = [key for key, keep in zip(batch.keys, kept.tolist(), strict=True) if keep]
    return replace(batch, keys=keys, codes=codes, times=batch.times[rows], values=batch.values[rows])


def _spell(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.3g} s"
