"""A drift detector."""

import math
from collections import deque
from dataclasses import replace
from itertools import islice

import numpy as np
from river import base

from openmonitor import columns
from openmonitor.adapters.river import errors
from openmonitor.batch import Floats
from openmonitor.events import Event
from openmonitor.monitor import Monitor
from openmonitor.settings import Keywords

POOL = 4  # 0/1 errors averaged into one value: more finds smaller changes, and large ones later
LATELY = 128  # errors that tell which way a rising ε points
# ARFRegressor divides errors by their running spread, so their noise grows by up to this as it improves.
SLIGHT = 1.3
SETTLED = 50  # values that must come before an early step
WHITE = 0.25  # the most autocorrelation around it

_BINARY = frozenset((0, 1))


class OpenBayesDrift(base.DriftAndWarningDetector):
    """A drift detector that also gives the cause; a drop-in for ADWIN or DDM.

    A drift is a warning of the monitor: the stream changed. Memory, a cycle or a trend that was there
    all along only extends the model set. The detector resets itself after each drift.

    Parameters
    ----------
    threshold
        The ε at which a drift is detected.
    warning_threshold
        The ε above which `warning_detected` is true.
    direction
        `"up"`, `"down"` or `"both"`. By default an improvement is no drift: a stream of 0s and 1s is
        taken as errors, of which only more are a drift, and in any other stream less noise, or
        only slightly more, is none.

    Attributes
    ----------
    event
        The last drift's `Event`, with its cause and a message. Its index counts from the first value.

    Examples
    --------
    >>> import random
    >>> rng = random.Random(12345)
    >>> detector = OpenBayesDrift()
    >>> for rate in (0.3, 0.1, 0.4):
    ...     for _ in range(1000):
    ...         detector.update(rng.random() < rate)
    ...         if detector.drift_detected:
    ...             print(f"{detector.cause} drift at an error rate of {rate}")
    level drift at an error rate of 0.4

    References
    ----------
    [^1]: Kriegler, E. (2009). Updating under unknown unknowns: An extension of Bayes' rule.

    """

    def __init__(self, threshold: float = 0.9, warning_threshold: float = 0.3, direction: str | None = None):
        super().__init__()
        if not 0 < warning_threshold < 1:
            raise ValueError(f"warning_threshold must be a number between 0 and 1, not {warning_threshold!r}")
        self.threshold = threshold
        self.warning_threshold = warning_threshold
        self.direction = direction
        self.event: Event | None = None
        self._settings: Keywords = {"threshold": threshold, "direction": direction or "both"}
        self._pool: list[float] | None = []  # None once a value has been neither 0 nor 1
        self._seen = 0
        self._warning: bool | None
        self._monitor: Monitor
        self._restart(np.empty(0))

    @property
    def epsilon(self) -> float:
        """The weight on "none of these models is right"."""
        return self.event.epsilon if self.event and self._drift_detected else self._monitor.epsilon

    @property
    def cause(self) -> str | None:
        """Of the last drift: `"level"`, `"variance"`, `"dynamics"` or `"stuck"`."""
        return self.event.cause if self.event else None

    @property
    def warning_detected(self) -> bool:
        """Whether ε is on its way up to a drift; false at the drift itself."""
        if self._warning is None:  # worked out on demand, since a forest never asks
            self._warning = self._monitor.epsilon > self.warning_threshold
            if self._warning and self._pool is not None:
                latest = sum(islice(reversed(self._recent), LATELY)) / LATELY
                self._warning = self._wanted(latest * len(self._recent) > sum(self._recent))
        return self._warning

    def update(self, x: float) -> None:
        self._drift_detected = False
        pool = self._pool
        if pool is None:
            self._watch_value(x)
        else:
            pool.append(x)
            if len(pool) == POOL:
                self._watch_pool(pool)

    def _watch_pool(self, pool: list[float]) -> None:
        self._pool, self._warning = [], None
        if not _BINARY.issuperset(pool):
            return self._sort_out(pool)
        self._seen += POOL
        self._recent += pool
        for event in self._monitor.update(sum(pool) / POOL):
            if event.kind == "alert":
                return self._judge_errors(event)
        return None

    def _sort_out(self, pool: list[float]) -> None:
        """The pool holds a missing value, or shows that the stream is not one of 0s and 1s."""
        self._pool = [x for x in pool if math.isfinite(columns.number(x))]
        if _BINARY.issuperset(self._pool):
            self._seen += POOL - len(self._pool)
            return
        self._pool = None
        self._restart(np.array(self._recent, np.float64))
        for x in pool:
            self._watch_value(x)

    def _watch_value(self, x: float) -> None:
        if type(x) is not float:
            x = columns.number(x)
        events = self._monitor.update(x)
        self._seen += 1
        self._warning = None
        if math.isfinite(x):
            self._recent.append(x)
        for event in events:
            if event.kind == "alert":
                return self._judge_values(event)
        return None

    def _wanted(self, rose: bool) -> bool:
        return self.direction == "both" or rose != (self.direction == "down")

    def _judge_errors(self, event: Event) -> None:
        recent = np.array(self._recent, np.float64)
        clear = errors.clear_move(recent)
        move = clear or errors.since_onset(recent, event, POOL)
        if (clear or event.cause == "level") and self._wanted(move.rose):
            self._detect(replace(move.describe(event, self._seen - 1), severity="warning"))
        else:
            self._restart(move.after)

    def _judge_values(self, event: Event) -> None:
        recent = np.array(self._recent, np.float64)
        move = errors.since_onset(recent, event)
        if self.direction is None and _improving(move, event.cause):
            self._restart(move.after)
        elif event.severity == "warning":
            self._detect(event)
        elif not event.extension:  # a move in the other direction
            self._restart(move.after)
        elif found := _early_step(recent, event, self.direction):
            self._detect(found)

    def _detect(self, event: Event) -> None:
        self._restart(np.empty(0))
        self.event, self._drift_detected = event, True

    def _restart(self, values: Floats) -> None:
        self._recent = deque(values.tolist(), errors.KEPT)
        self._warning = False
        if self._pool is not None:
            values = values[len(values) % POOL :].reshape(-1, POOL).mean(axis=1)
        self._monitor = errors.primed(self._settings, values, self._seen)


def _improving(move: errors.Move, cause: str | None) -> bool:
    """Whether signed errors would look like this while a model learns."""
    before, after = move.before.std(), move.after.std()
    if abs(move.after.mean() - move.before.mean()) > before:
        return False
    if cause == "variance":
        return bool(after < SLIGHT * before)
    return cause in ("level", "volatility") and bool(after * (1 + 2 / math.sqrt(len(move.after))) < before)


def _early_step(values: Floats, event: Event, direction: str | None) -> Event | None:
    """A young monitor takes any change for part of the stream. A plain step in white noise is a drift."""
    age = event.index + 1 - (event.onset or 0)
    if event.cause not in ("level", "variance") or not 0 < age < len(values) - SETTLED:
        return None
    before, after = values[:-age], values[-age:]
    noise = np.concatenate([before - before.mean(), after - after.mean()])
    if noise[1:] @ noise[:-1] > WHITE * (noise @ noise):
        return None
    if event.cause == "level":
        steps = np.arange(len(values))
        if noise.var() > (values - np.polyval(np.polyfit(steps, values, 1), steps)).var():
            return None
        old, new = before.mean(), after.mean()
    else:
        old, new = before.std(), after.std()
    if direction == ("down" if new > old else "up"):
        return None
    what = "level" if event.cause == "level" else "noise"
    message = f"{what} went from {old:.3g} to {new:.3g} at about value {event.onset}"
    return replace(event, severity="warning", extension=False, message=message)
