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
