"""Whether time runs forwards or backwards through an input."""

import numpy as np

from openmonitor.batch import Batch

STEPS = 50  # from one value of a stream to its next: so many decide
MAX_VALUES = 1_000_000  # without that many steps by then, time is taken to run forwards
BACKWARDS = 0.8  # of the steps


class Direction:
    def __init__(self) -> None:
        self._latest: dict[str, float] = {}
        self._values = self._steps = self._falls = 0

    @property
    def settled(self) -> bool:
        return self._steps >= STEPS or self._values >= MAX_VALUES

    @property
    def backwards(self) -> bool:
        return self._falls > BACKWARDS * self._steps

    def see(self, batch: Batch) -> None:
        if self.settled:
            return
        timed = np.flatnonzero(~np.isnan(batch.times))
        for index in timed:
            name, time = batch.keys[batch.codes[index]].name, float(batch.times[index])
            before = self._latest.get(name, time)
            self._latest[name] = time
            self._steps += time != before
            self._falls += time < before
            if self._steps >= STEPS:
                break
        self._values += len(batch)
        if self.settled:
            self._latest.clear()


class Order:
    """Looks for a stream whose time goes back, as where the rows of two streams are taken for one."""

    def __init__(self) -> None:
        self._before: Batch | None = None
        self._newest = -np.inf

    def goes_back(self, batch: Batch) -> str | None:
        """The first such stream within this batch, or between the last one and this."""
        if not len(batch) or np.isnan(batch.times[0]):
            return None
        before, newest = self._before or batch, self._newest
        self._before, self._newest = batch, batch.times[-1]
        if batch.times[0] >= newest and not (batch.times[1:] < batch.times[:-1]).any():
            return None
        codes, times = batch.codes, batch.times
        if before is not batch:
            places = {key.name: code for code, key in enumerate(batch.keys)}
            latest = np.full(len(before.keys), np.nan)
            latest[before.codes] = before.times
            codes = np.r_[[places.get(key.name, -1) for key in before.keys], codes]
            times = np.r_[latest, times]
        by_stream = np.argsort(codes.astype(np.int16) if len(batch.keys) < 2**15 else codes, kind="stable")
        codes, times = codes[by_stream], times[by_stream]
        back = codes[1:][(codes[1:] == codes[:-1]) & (times[1:] < times[:-1]) & (codes[1:] >= 0)]
        return batch.keys[back[0]].name if len(back) else None
