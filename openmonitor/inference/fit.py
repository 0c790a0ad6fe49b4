"""A stream as it stands, and the least-squares autoregression of any order that its sums give."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from openmonitor.batch import Floats
from openmonitor.engine import fitting
from openmonitor.engine.autoregression import VALUE
from openmonitor.engine.records import LAGS, TERMS
from openmonitor.inference.kernels import ahead, sums
from openmonitor.store import Store, raw

_TRIANGLE = np.tril_indices(LAGS)


class Regression(NamedTuple):
    coefficients: Floats  # the intercept, about the model's centre, then the lags
    root: Floats  # their covariance is noise² · root · rootᵀ
    noise: float
    degrees: float  # of freedom in the noise; infinite if sigma is known


class Fit:
    """It works on its own copy of the record, so later values do not change it."""

    def __init__(self, store: Store, slot: int) -> None:
        self.settings = store.profiles[store.streams["profile"][slot]]
        self.anytime = self.settings.rule == "anytime"
        self.store = Store([self.settings])
        raw(self.store.streams)[0] = raw(store.streams)[slot]
        self.record: Any = self.store.streams[0]
        self.record["profile"] = 0
        if self.record["seasonal"]:
            self.store.add_tables()
            raw(self.store.tables)[0] = raw(store.tables)[slot]
        self.model = model = self.record["model"]
        self.epsilon = float(self.record["epsilon"])
        self.order = max(int(model["order"]), self.settings.order)
        self.sigma = self.settings.sigma if model["gaussian"] or not self.anytime else None
        self.used = int(model["used"]) if self.anytime else 1
        self.ready = bool(model["summed"]) or not self.anytime  # whether there is a model in force
        # How many residuals the histogram holds; 0 if the noise is taken to be Gaussian.
        self.residuals = float(model["ranks"]["upto"][-1]) if self.ready and not self.sigma else 0.0

        self._factor, self.depth, self.rows = np.zeros((TERMS, TERMS)), 0, 0.0
        if model["count"] >= (fitting.FIRST if self.anytime else 1):
            sums.factorise(self.store.address, self.anytime, self._factor)
            self.depth, self.rows = int(model["depth"]), float(model["sums"][0])
        self.degrees = self.rows - self.anytime  # the paper's level is known to be 0
        self.partial = self._factor[VALUE, 1:VALUE]  # the partial autocorrelations
        explained = self._factor[VALUE, :VALUE] * self._factor[:VALUE, VALUE]
        left = model["sums"][-1] * (self.rows > 0) - np.cumsum(explained)
        self.squares: Floats = np.maximum(left, 1e-12 * max(left[0], 0))  # of the residuals, by order

    def covers(self, order: int) -> bool:
        """Whether the values so far, which must not all be equal, can be fitted to this order."""
        return bool(order <= self.depth and self.degrees > order + 2 and self.squares[0] > 0)

    @property
    def level(self) -> float:
        """The mean of what the trend and the cycles leave."""
        return float(self.model["centre"] + self._factor[VALUE, 0])

    def regression(self, order: int) -> Regression:
        """NaN if the default rule has too little to go on, except that a constant stream has no noise."""
        if self.anytime and not self.covers(order):
            noise = 0.0 if self.rows and not self.squares[0] else np.nan
            return Regression(np.full(order + 1, np.nan), np.full((order + 1,) * 2, np.nan), noise, np.nan)
        factor = self._factor[: order + 1, : order + 1]
        pivots = factor.diagonal().copy()
        pivots[0] *= self.anytime
        inverse = np.linalg.inv(np.tril(factor, -1) + np.eye(order + 1)).T
        root = inverse / np.sqrt(np.where(pivots > 0, pivots, np.inf))
        coefficients = inverse @ self._factor[VALUE, : order + 1]
        if self.sigma:
            return Regression(coefficients, root, self.sigma, np.inf)
        degrees = self.degrees - order
        return Regression(coefficients, root, float(np.sqrt(self.squares[order] / degrees)), degrees)

    def scatter(self) -> tuple[Floats, float]:
        """The sandwich covariance of the partial autocorrelations, and its degrees of freedom.

        They are NaN until two batches have ended, and during an incident.
        """
        kept, covariance = self.record["scatter"], np.full((LAGS, LAGS), np.nan)
        weight, squares = float(kept["weight"]), float(kept["weight_squares"])
        if weight * weight <= 1.001 * squares or self.record["incident"]["open"] or not self.covers(1):
            return covariance, np.nan
        since = self.model["count"] - kept["count"]
        variance = kept["unit"] * kept["rows"] / (kept["rows"] + since)
        covariance[_TRIANGLE] = covariance.T[_TRIANGLE] = kept["moves"] * (variance / weight)
        return covariance, weight * weight / squares

    def residual_quantiles(self, shares: Any) -> Floats:
        quantiles = np.array(shares, float)
        sums.residual_quantiles(self.store.address, quantiles)
        return quantiles


def tail_of(level: float) -> float:
    """The probability on each side of a central interval."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.9, not {level!r}")
    return (1 - level) / 2


def impulse_response(lags: Floats, steps: int) -> Floats:
    """What one unit of noise adds to this value and the following ones."""
    response = np.zeros((steps, 1))
    response[0] = 1
    ahead.respond(np.array(lags), response)
    return response[:, 0]
