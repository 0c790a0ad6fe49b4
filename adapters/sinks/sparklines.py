"""Keeps the last values of every stream, and draws them in a line of text."""

from collections.abc import Set

import numpy as np

from openmonitor.adapters.sinks.rows import Rows, grown
from openmonitor.batch import Batch, Floats

KEPT = 96  # values a stream: a shift stays in sight for a while, at 0.8 kB a stream
BARS = "▁▂▃▄▅▆▇█"


class Sparklines:
    def __init__(self) -> None:
        self._rows = Rows()
        self._rings: Floats = np.zeros((0, KEPT))

    def add(self, batch: Batch, values: Floats) -> None:
        slots, index = self._rows.place(batch)
        self._rings = grown(self._rings, len(self._rows.slots), np.nan)
        last = np.flatnonzero(index >= self._rows.counts[slots] - KEPT)
        self._rings[slots[last], index[last] % KEPT] = values[last]

    def forget(self, names: Set[str]) -> None:
        if names:
            rows = self._rows
            kept = {name: slot for name, slot in rows.slots.items() if name not in names}
            slots = list(kept.values())
            self._rings, rows.counts = self._rings[slots], rows.counts[slots]
            rows.slots = {name: slot for slot, name in enumerate(kept)}

    def draw(self, name: str, width: int) -> str:
        """Oldest on the left. A cell is the mean of its values, and blank if all are missing."""
        slot = self._rows.slots.get(name)
        if slot is None:
            return ""
        count = int(self._rows.counts[slot])
        values = self._rings[slot, np.arange(max(count - KEPT, 0), count) % KEPT]
        known = np.isfinite(values)
        if not known.any():
            return ""
        values = np.where(known, values / 2 - values[known].min() / 2, 0)  # halves cannot overflow
        cells = min(width, len(values))
        starts = np.arange(cells) * len(values) // cells
        sums = np.add.reduceat(values / (values.max() or 1), starts)
        sizes = np.add.reduceat(known, starts, dtype=int)
        bars = (BARS[round(total / n * 7)] if n else " " for total, n in zip(sums, sizes, strict=True))
        return "".join(bars).rjust(width)
