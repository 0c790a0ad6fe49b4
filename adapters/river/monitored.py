"""A wrapper that watches a model's errors."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from river import base, linear_model, preprocessing

from openmonitor import columns
from openmonitor.adapters.river import errors
from openmonitor.adapters.river.streams import Row
from openmonitor.batch import Floats
from openmonitor.events import Event
from openmonitor.monitor import Monitor
from openmonitor.settings import Keywords

HISTORY = 1000  # events kept
CLEARLY_LESS = 0.8  # of the old error; with less than this, any pattern is put down to learning
_WANDERING = ("level", "variance", "dynamics", "trend")


class Monitored(base.Wrapper[Any], base.Estimator):
    """Asks of a regressor, classifier or pipeline: is it still adequate, and what is it missing?

    Its predictions are left alone. Before each row is learned, a monitor takes the model's error on it:
    `y` less the prediction, or 1 for a wrong class. A warning says that the errors have changed for the
    worse. An extension names a pattern in them, such as a lag or a cycle, that the model could use.
    A falling error is no warning: it becomes the standard that the model is held to.

    Parameters
    ----------
    model
        What to watch.
    time
        The feature that holds the row's time, if any. With it the calendar's cycles are found.
    settings
        Those of `openmonitor.Monitor`.

    Attributes
    ----------
    events
        The latest 1,000 events, oldest first. An event's `index` counts the rows learned.
    new_events
        Those that the last row raised: nearly always none.
    alert
        The warning that is still open, or None.
    monitor
        The `Monitor` of the errors since they last fell.

    Examples
    --------
    >>> import random
    >>> from river import linear_model
    >>> rng = random.Random(1)
    >>> model = Monitored(linear_model.LinearRegression())
    >>> for step in range(3100):
    ...     x = rng.gauss(0, 1)
    ...     model.learn_one({"x": x}, 2 * x + rng.gauss(0, 1 if step < 3000 else 3))
    >>> model.alerting, model.alert.cause, round(model.alert.onset, -2)
    (True, 'variance', 3000)

    """

    def __init__(self, model: Any, time: str | None = None, **settings: Unpack[Keywords]) -> None:
        self.model = model
        self.time = time
        self.settings = settings
        last = self._last_step
        if not isinstance(last, base.Classifier | base.Regressor):
            raise TypeError(
                f"model must be a regressor, a classifier or a pipeline that ends in one, not {last}"
            )
        self._classifies = isinstance(last, base.Classifier)
        self.monitor = Monitor(**settings)
        self.events: deque[Event] = deque(maxlen=HISTORY)
        self.new_events: list[Event] = []
        self.alert: Event | None = None
        self._errors: deque[float] = deque(maxlen=errors.KEPT)
        self._times: deque[float] = deque(maxlen=errors.KEPT)

    @property
    def _wrapped_model(self) -> Any:
        return self.model

    @property
    def _last_step(self) -> Any:
        """As on a pipeline: River's metrics and evaluators then see the kind of model inside."""
        step = self.model
        while hasattr(step, "_last_step"):
            step = step._last_step
        return step

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": preprocessing.StandardScaler() | linear_model.LinearRegression()}
        yield {"model": linear_model.LogisticRegression()}

    @property
    def epsilon(self) -> float:
        """The weight on "no model in the set explains the errors"."""
        return self.monitor.epsilon

    @property
    def alerting(self) -> bool:
        """Whether a warning is open."""
        return self.alert is not None

    def predict_one(self, x: Row, **kwargs: Any) -> Any:
        return self.model.predict_one(x, **kwargs)

    def predict_proba_one(self, x: Row, **kwargs: Any) -> Any:
        return self.model.predict_proba_one(x, **kwargs)

    def learn_one(self, x: Row, y: Any, **kwargs: Any) -> None:
        predicted = self.model.predict_one(x)
        time = math.nan if self.time is None else columns.unix_time(x[self.time])
        error = (
            math.nan if predicted is None else float(predicted != y if self._classifies else y - predicted)
        )
        self.model.learn_one(x, y, **kwargs)
        if math.isfinite(error):
            self._errors.append(error)
            self._times.append(time)
        self.new_events = self.monitor.update(error, time)
        if self.new_events:
            self.new_events = list(self._interpret(self.new_events))
            self.events += self.new_events

    def _interpret(self, events: list[Event]) -> Iterator[Event]:
        """The monitor's events, as they bear on a model: it cannot know that less error is better."""
        for event in events:
            if event.kind != "alert":
                yield self._close(self.alert, event) if self.alert and event.severity == "warning" else event
                continue
            recent = np.array(self._errors)
            dated, clear = errors.since_onset(recent, event), errors.clear_move(recent)
            rise = clear if clear and clear.rose else None
            if rise and event.extension and event.cause in _WANDERING and not self.alert:
                # Too young a monitor to call it a change.
                yield from self._accept(rise, rise.describe(event, event.index))
                return
            if not rise and self._improved(dated, event):
                if not self.alert:  # while a warning is open, the old errors stay the standard
                    yield from self._accept(dated, _fall(dated, event))
                    return
                if event.severity == "warning" or not event.extension:
                    continue
            if event.severity == "warning":
                move = rise or dated
                if self._classifies and not event.extension:
                    event = move.describe(event, event.index)
                self.alert = self.alert or event
                self._keep(move.after)
            yield event

    def _close(self, alert: Event, ending: Event) -> Event:
        if ending.extension != alert.extension:  # under extend=False, one of each sort may be open
            return ending
        self.alert = self.monitor.alert if self.monitor.alerting else None
        if self._classifies and not ending.extension:
            ending = replace(ending, message=_standing(np.array(self._errors), ending.outcome))
        return replace(ending, cause=alert.cause, onset=alert.onset)

    def _improved(self, move: errors.Move, event: Event) -> bool:
        if self._classifies and not event.extension:
            return not move.rose
        if event.cause in ("level", "trend"):  # a bias that appears hardly moves the errors' size
            return bool(abs(move.after.mean()) < abs(move.before.mean()))
        before, after = move.sizes
        return after < before * (1 if event.cause in ("variance", "stuck") else CLEARLY_LESS)

    def _accept(self, move: errors.Move, told: Event) -> Iterator[Event]:
        """Reports the move, and starts a new monitor from it."""
        self._keep(move.after)
        self.monitor = errors.primed(self.settings, move.after, told.index + 1, np.array(self._times))
        yield told
        ending = _standing(move.after, "relearned")
        yield replace(told, kind="resolved", outcome="relearned", epsilon=0.0, message=ending)

    def _keep(self, latest: Floats) -> None:
        while len(self._errors) > len(latest):
            self._errors.popleft()
            self._times.popleft()


def _fall(move: errors.Move, event: Event) -> Event:
    told = move.describe(event, event.index)
    if not move.rose:
        return told
    message = (
        f"bias shrank from {move.before.mean():.3g} to {move.after.mean():.3g} at about value {told.onset}"
    )
    return replace(told, severity="info", message=message)


def _standing(latest: Floats, outcome: str | None) -> str:
    if outcome == "relearned":
        return f"a mean error of {np.abs(latest).mean():.3g} is taken as the new normal"
    return "the errors are back to normal" if outcome == "recovered" else "a pattern explains the errors"
