"""Slow, obvious references for the compiled engine, and the streams that the tests feed it."""

import numpy as np
from scipy import integrate, signal, special, stats

BOUND = 0.995
START = 1_700_000_000.0


def noise(size, seed=0):
    return np.random.default_rng(seed).standard_normal(size)


def ar(shocks, *coefficients):
    return signal.lfilter([1.0], [1.0, *(-c for c in coefficients)], shocks)


def between(size, start, stop=np.inf):
    return ((np.arange(size) >= start) & (np.arange(size) < stop)).astype(float)


def clock(size, gap=60):
    return START + gap * np.arange(size)


def eventful(size=3000, seed=0):
    """A daily cycle at one value an hour, with holes, a spike, an outage and a lasting shift."""
    values = 50 + 8 * np.sin(np.arange(size) * np.pi / 12) + ar(noise(size, seed), 0.4)
    values += 40 * between(size, 900, 901) - 30 * between(size, 1400, 1470) + 12 * between(size, 2200)
    values[::37] = np.nan
    return values, clock(size, 3600)


def alerts(trace, severity=None):
    return [e for e in trace.events if e.kind == "alert" and severity in (None, e.severity)]


def kriegler_epsilon(values, sigma, smooth, p0=0.95, q=0.99):
    """Equations 11, 15, 16, 19 and 20, from the residuals themselves."""
    lagged = np.concatenate([[0.0], values[:-1]])

    def misfit(alpha):
        return np.sum((values - alpha * lagged) ** 2) / sigma**2

    best = np.clip(lagged @ values / (lagged @ lagged), -BOUND, BOUND)
    cuts = [c for k in range(6) for c in (best - 10.0**-k, best + 10.0**-k) if abs(c) < BOUND]
    area, _ = integrate.quad(lambda a: np.exp((misfit(best) - misfit(a)) / 2), -BOUND, BOUND, points=cuts)
    degrees = len(values) - 1
    limit = stats.chi2.ppf(q, degrees)
    log_unknown = (misfit(best) - limit) / 2 * ((limit - degrees) / degrees if smooth else 1)
    return special.expit(log_unknown + np.log((1 - p0) / p0) - np.log(area / (2 * BOUND)))


def regression_rows(values, lags):
    """A row for each value that has all its lags: 1, the lags, the value."""
    return np.array([[1, *values[t - lags : t][::-1], values[t]] for t in range(lags, len(values))])


def shiryaev_roberts(ratios, starts):
    """The evidence after the last value, and the mean age of the change, summed over every onset."""
    weights = np.array([start * np.prod(ratios[onset + 1 :]) for onset, start in enumerate(starts)])
    return weights.sum(), weights @ np.arange(len(ratios))[::-1] / weights.sum()
