"""The threads that read sources, and the bounded queue that they fill."""

import queue
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from openmonitor.adapters.sources.source import Chunk, Source

POLL_SECONDS = 0.04  # between looks at files: the delay of an alert, against the cost of being idle
WAIT_SECONDS = 0.25  # how long a source may wait before it notices a stop
QUEUED_CHUNKS = 8
GRACE_SECONDS = 2.0  # after a stop, for a source that is stuck in a request or a slow disk


class Arrival(NamedTuple):
    source: str
    chunk: Chunk
    queued: float  # by time.monotonic


class Pump:
    """One thread serves all polled sources; each other source has its own."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._queue: queue.Queue[Arrival | Exception | None] = queue.Queue(QUEUED_CHUNKS)
        self._stopping = False
        polled = {name: source for name, source in sources.items() if source.polled}
        groups = [{name: source} for name, source in sources.items() if not source.polled]
        groups += [polled] if polled else []
        self.running = len(groups)
        for group in groups:
            threading.Thread(target=self._run, args=(group,), name="source", daemon=True).start()

    def get(self, wait: float) -> Arrival | None:
        """The next chunk, if one comes in time. Raises what a source raised."""
        with suppress(queue.Empty):
            item = self._queue.get(timeout=wait)
            if isinstance(item, Exception):
                raise item
            self.running -= item is None
            return item
        return None

    def stop(self) -> Iterator[Arrival]:
        """Ends the threads, yielding all that they had read."""
        self._stopping = True
        heard = time.monotonic()
        while self.running and time.monotonic() - heard < GRACE_SECONDS:
            with suppress(Exception):  # the run is ending already, for an earlier reason
                arrival = None
                arrival = self.get(WAIT_SECONDS)
            if arrival:
                yield arrival
                heard = time.monotonic()

    def _run(self, sources: Mapping[str, Source]) -> None:
        try:
            while not self._stopping and not all(source.finished for source in sources.values()):
                sent = sum(self._send(name, source.read(WAIT_SECONDS)) for name, source in sources.items())
                if not sent and any(source.polled for source in sources.values()):
                    time.sleep(POLL_SECONDS)
            for name, source in sources.items():
                self._send(name, source.close())
        except Exception as error:
            self._queue.put(error)
        self._queue.put(None)

    def _send(self, name: str, chunks: Iterator[Chunk]) -> bool:
        sent = False
        for chunk in chunks:
            self._queue.put(Arrival(name, chunk, time.monotonic()))
            sent = True
        return sent
