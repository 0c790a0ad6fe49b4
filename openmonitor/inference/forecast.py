"""The next values of a stream, with bands that allow for the fit's own error and for ε."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from openmonitor.batch import Floats
from openmonitor.engine.paper import BOUND
from openmonitor.engine.records import RING
from openmonitor.inference.display import Rows, Tabular
from openmonitor.inference.fit import Fit, Regression, impulse_response, tail_of
from openmonitor.inference.kernels import ahead
from openmonitor.inference.stationary import normal_density
from openmonitor.store import Store

WIDEST = 1 / math.sqrt(1 - BOUND**2)  # the widest stationary law in the paper's set, in units of the noise


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Forecast(Tabular):
    """One entry a step. Each value falls between `lower` and `upper` with probability `level`.

    `times` are Unix seconds at the stream's usual gap, and NaN if it has no times.
    """

    mean: Floats
    lower: Floats
    upper: Floats
    times: Floats
    level: float
    epsilon: float

    def __len__(self) -> int:
        return len(self.mean)

    def _table(self) -> tuple[str, Sequence[str], Rows]:
        # Enough digits to show the band, however far it is from 0.
        size, width = abs(self.mean[0]), self.upper[0] - self.lower[0]
        digits = 4 + (min(int(math.log10(size / width)), 12) if 0 < width < size < math.inf else 0)
        columns = zip(self.mean.tolist(), self.lower.tolist(), self.upper.tolist(), strict=True)
        rows = [(step, *(f"{x:#.{digits}g}" for x in row)) for step, row in enumerate(columns, 1)]
        title = f"Forecast with {100 * self.level:g}% bands, ε={self.epsilon:.3f}"
        return title, ("step", "mean", "lower", "upper"), rows


def of(store: Store, slot: int, horizon: int, level: float) -> Forecast:
    tail, path, fit = tail_of(level), ahead.project(store.address, slot, horizon), Fit(store, slot)
    mean, clock = path[ahead.MEAN], fit.record["clock"]
    lower = upper = np.full(horizon, math.nan)
    if fit.ready:
        with np.errstate(all="ignore"):  # an explosive fit overflows, far enough ahead
            lower, upper = mean + _offsets(fit, fit.regression(fit.used), path, tail)
    if fit.record["counter"]["active"]:
        lower = np.maximum(lower, fit.record["value"])
    times = clock["stamp"] + np.arange(1, horizon + 1) * (clock["gap"] or math.nan)
    return Forecast(mean, lower, upper, times, level, fit.epsilon)


def _errors(fit: Fit, regression: Regression, path: Floats) -> Floats:
    """Each mean's error, in units of the noise, as a sum over columns of independent standard errors."""
    order, steps, record = len(regression.coefficients) - 1, path.shape[1], fit.record
    past = record["ring"][np.arange(record["head"] - order, record["head"]) % RING]
    series = np.concatenate([past, path[ahead.REMAINDER]]) - fit.model["centre"]
    rows = np.column_stack([np.ones(steps), *(series[order - lag : -lag] for lag in range(1, order + 1))])
    line, slope = record["line"], np.zeros(steps)
    if line["active"] and line["time_squares"] > 0:
        times = record["clock"]["now"] + np.arange(1, steps + 1) * (record["clock"]["gap"] or 1.0)
        slope = (times - line["time"]) / math.sqrt(line["time_squares"])
    errors = np.column_stack([rows @ regression.root, slope])
    ahead.respond(np.array(regression.coefficients[1:]), errors)
    return errors


def _offsets(fit: Fit, regression: Regression, path: Floats, tail: float) -> Floats:
    """From the means to the lower band, and to the upper."""
    steps, (coefficients, _, noise, degrees) = path.shape[1], regression
    if noise == 0:
        return np.zeros((2, steps))
    response, errors = impulse_response(coefficients[1:], steps), _errors(fit, regression, path)
    unit = noise * path[ahead.SPREAD] * path[ahead.VOLATILITY]
    if fit.record["counter"]["active"]:  # the rates add up, and so do their errors
        response, errors = np.cumsum(response), np.cumsum(errors, axis=0)
        unit = np.sqrt(np.cumsum(unit**2) / np.arange(1, steps + 1)) * (fit.record["clock"]["gap"] or 1.0)
    variance = np.cumsum(response**2)
    sd = np.sqrt(variance + np.sum(errors**2, axis=1))

    low, high = normal = np.array([1, -1]) * special.stdtrit(degrees, tail)
    if fit.residuals:
        seen = fit.residual_quantiles([tail, 1 - tail]) / noise
        trust = min(fit.residuals * tail / 3, 1.0)  # few residuals cannot show a tail to be short
        low, high = trust * seen + (1 - trust) * np.array([min(seen[0], low), max(seen[1], high)])
    # As residuals add up, their skew and their tails fade as in Cornish and Fisher's series.
    skew = (high + low) / 2 * np.cumsum(response**3) / variance**1.5
    reach = normal[1] + ((high - low) / 2 - normal[1]) * np.cumsum(response**4) / variance**2
    reach += _widening(fit.epsilon, tail, sd / np.hypot(sd, WIDEST * np.maximum(abs(response), 1)))
    return np.asarray(unit * sd * (skew + np.array([-reach, reach])))


def _widening(epsilon: float, tail: float, ratio: Floats) -> Floats:
    """How many standard deviations a quantile moves out when weight ε goes to a law 1/`ratio` as wide."""
    start = -special.ndtri(tail)
    reach = np.full(len(ratio), start)
    for _ in range(100):  # Newton's method; the tail is convex, so it never overshoots
        excess = (1 - epsilon) * special.ndtr(-reach) + epsilon * special.ndtr(-reach * ratio) - tail
        if not (excess > 1e-9 * tail).any():
            break
        reach += excess / (
            (1 - epsilon) * normal_density(reach, 1) + epsilon * normal_density(reach, 1 / ratio)
        )
    return np.asarray(reach - start)
