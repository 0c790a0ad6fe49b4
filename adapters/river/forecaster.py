"""A forecaster."""

from collections.abc import Sequence
from typing import Any, Unpack

from river.time_series.base import Forecaster

from openmonitor.monitor import Monitor
from openmonitor.settings import Keywords


class OpenBayesForecaster(Forecaster):
    """An autoregression that adds lags, a cycle or a trend when ε says that it needs them.

    Parameters
    ----------
    time
        The feature that holds each value's time, if any. With it the calendar's cycles are found.
        Other features are not used.
    settings
        Those of `openmonitor.Monitor`, such as `order` and `season`.

    Attributes
    ----------
    monitor
        The `Monitor` behind it, with ε, the model in force and forecast bands.

    Examples
    --------
    >>> import random
    >>> rng = random.Random(1)
    >>> model = OpenBayesForecaster(season=4)
    >>> for step in range(400):
    ...     model.learn_one([10, 20, 40, 30][step % 4] + rng.gauss(0, 1))
    >>> [round(y, -1) for y in model.forecast(horizon=4)]
    [10.0, 20.0, 40.0, 30.0]

    """

    def __init__(self, time: str | None = None, **settings: Unpack[Keywords]) -> None:
        self.time = time
        self.settings = settings
        self.monitor = Monitor(**settings)

    def learn_one(self, y: float, x: Any = None) -> None:
        if self.time is None or x is None:
            self.monitor.update(y)
        else:
            self.monitor.update(y, x[self.time])

    def forecast(self, horizon: int, xs: Sequence[Any] | None = None) -> list[float]:
        means = self.monitor.expect(horizon)
        return means if means[0] == means[0] else [0.0] * horizon  # River's models give 0 before they learn
