"""The one owner of a `watch`'s fleet: takes chunks, raises events, and knows what a checkpoint holds."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from openmonitor.adapters.sources.source import Chunk
from openmonitor.adapters.status import Status
from openmonitor.app.config import Config
from openmonitor.app.messages import Tally, say
from openmonitor.app.outputs import Outputs
from openmonitor.app.roster import Roster
from openmonitor.batch import Batch
from openmonitor.events import Event
from openmonitor.fleet import Fleet

TICK_SECONDS = 1.0
AWAY_SECONDS = 10.0  # no more than this passes in one tick: the rest was a suspend, or a change of the clock
STATUS_SHARE = 0.05  # of the time at most goes to copying the fleet's figures for other threads
REREAD_SECONDS = 3600.0  # after a start, by when all rows from before a crash have been read again


class Service:
    """`names` gives each source's name by its key, which is what stays the same across restarts."""

    def __init__(
        self,
        config: Config,
        names: Mapping[str, str],
        fleet: Fleet,
        saved: dict[str, Any],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.fleet, self._names, self._clock = fleet, names, clock
        self.tally = Tally(clock)
        self.outputs = Outputs(config, saved.get("outputs", {}), self.tally)
        known = Roster.load(saved["roster"]) if saved else ()
        self.roster = Roster(fleet, config.max_streams, config.silent_after, config.expire_after, *known)
        self.positions: dict[str, Any] = saved.get("positions", {})
        self._replaying: set[str] = set(saved.get("replaying", ()))
        self._failing: set[str] = set()
        self._replayed = {name: tuple(counts) for name, counts in saved.get("replayed", {}).items()}
        self.changes = 0  # rises whenever a checkpoint would differ
        self.urgent = False  # an event was raised that no source could bring again
        self.checkpointed: float | None = None
        self.status: Status  # any thread may read it
        self._lag, self._shown, self._show_after = 0.0, 0, 0.0
        self._ticked, self._started = clock(), self.roster.running
        self._refresh()

    def take(self, source: str, chunk: Chunk, lag: float = 0.0) -> None:
        name, events = self._names[source], []
        for note in chunk.notes:
            self.tally.complain(name, "note", note, burst=20)
        self._failing.discard(source)
        if chunk.failure:
            self._failing.add(source)
            self.tally.fail("source", chunk.failure, name)
        self.tally.lines[name] += 0
        for batch in chunk.batches:
            self.tally.count(name, batch)
            if len(batch):
                events += self._learn(source, batch)
        if chunk.position is None:
            self.urgent |= any(event.severity == "warning" for event in events)
        else:
            self.positions[source] = chunk.position
        self.changes, self._lag = self.changes + 1, lag
        if events:
            self.outputs.publish(events)
        if chunk.replaying:
            self._replaying.add(source)
        elif source in self._replaying:
            self._catch_up(source)

    def tick(self) -> None:
        """Does what is due by the clock. Called between chunks, and a few times a second without them."""
        now = self._clock()
        ticking = abs(now - self._ticked) >= TICK_SECONDS
        if ticking:
            self.roster.running += min(max(now - self._ticked, 0.0), AWAY_SECONDS)
            self._ticked = now
            self.roster.note_arrivals(now)
            self.tally.tick()
            self.outputs.publish([])
        stale = self._shown != self.changes
        if stale and (ticking or time.monotonic() >= self._show_after):
            self._refresh()
        if not ticking:
            return
        followed = self._names.keys() - self._replaying
        held = len(self.fleet)
        events = self.roster.check(self.status.streams, followed, now)
        if events or len(self.fleet) < held:
            self._replayed = {name: counts for name, counts in self._replayed.items() if name in self.fleet}
            self.changes, self.urgent = self.changes + 1, True
            self.outputs.publish(events)
            self._refresh()
        elif not stale:
            self._lag = 0.0
            self.status = replace(self.status, **self._process())
        if self.outputs.file and self.roster.running - self._started > REREAD_SECONDS:
            self.outputs.file.forget_crash()

    def progress(self) -> dict[str, Any]:
        """All that a checkpoint holds beside the fleet. It shares nothing that later changes."""
        return {
            "positions": dict(self.positions),
            "replaying": sorted(self._replaying),
            "replayed": dict(self._replayed),
            "roster": self.roster.save(),
            "outputs": self.outputs.save(),
        }

    def finish(self) -> None:
        self.roster.note_arrivals(self._clock())
        self.outputs.publish([])
        self._refresh()
        self.tally.flush()
        if self.outputs.webhook:
            self.outputs.webhook.close()

    def _learn(self, source: str, offered: Batch) -> list[Event]:
        batch, returns = self.roster.admit(source, offered)
        if refused := len(offered) - len(batch):
            name = self._names[source]
            self.tally.rejected[name, "max_streams"] += refused
            example = next(key.name for key in offered.keys if key.name not in self.roster.streams)
            problem = f"no room for {example} or any other new stream: --max-streams is {self.roster.most}"
            self.tally.complain(name, "max_streams", f"{name}: {problem}", burst=1)
        trace = self.fleet.feed(batch)
        self.outputs.draw(batch, trace)
        for event in trace.events if batch.replayed else ():
            info = event.kind == "alert" and event.severity == "info"
            warning = event.kind == "alert" and not info
            new = warning, info, info and event.extension, event.kind == "outlier"
            old = self._replayed.get(event.stream, (0, 0, 0, 0))
            self._replayed[event.stream] = tuple(a + b for a, b in zip(old, new, strict=True))
        return returns + trace.events

    def _catch_up(self, source: str) -> None:
        """History notifies no one, except of the warnings that are still open at its end."""
        self._replaying.remove(source)
        self.roster.note_arrivals(self._clock())
        if gone := self.roster.end_history(source, self.fleet.snapshot()):
            self.outputs.publish(gone)
        own = [
            name for name, each in self.roster.streams.items() if each.source == source and not each.long_gone
        ]
        alerts = (self.fleet[name].alert for name in own if self.fleet[name].alerting)
        still_open = [replace(alert, replayed=False) for alert in alerts if alert]
        self.outputs.notify(still_open)
        left = f"; warnings still open: {len(still_open):,}" if still_open else ""
        left += "" if own else "; it held no values that could be read"
        say(f"{self._names[source]}: history is read, and what follows is live{left}")
        self._refresh()

    def _refresh(self) -> None:
        began = time.monotonic()
        # A source that is down in the middle of its history must not keep the others' alerts from showing.
        stuck = self._replaying & self._failing
        streams = self.fleet.snapshot()
        alerting = streams.alerting.copy()
        for i in alerting.nonzero()[0].tolist():
            each = self.roster.streams[streams.names[i]]
            alerting[i] = not (each.long_gone or each.source in stuck)
        self.status = Status(
            streams=replace(streams, alerting=alerting),
            seen=self.roster.seen(),
            silent=self.roster.silent(),
            replaying=bool(self._replaying & self._names.keys() - stuck),
            replayed=dict(self._replayed),
            lines=dict(self.tally.lines),
            rejected=dict(self.tally.rejected),
            **self._process(),
        )
        self._shown = self.changes
        self._show_after = began + max(0.1, (time.monotonic() - began) / STATUS_SHARE)

    def _process(self) -> dict[str, Any]:
        webhook = self.outputs.webhook
        failures = dict(self.tally.failures) | ({"webhook": webhook.failures} if webhook else {})
        return {
            "taken": self._clock(),
            "lag": self._lag,
            "checkpointed": self.checkpointed,
            "failures": failures,
        }
