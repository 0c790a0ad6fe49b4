"""Simulated streams, and slow references that work on the values themselves."""

import numpy as np
from scipy import signal

from openmonitor import Monitor

PAPER = {"rule": "chi2", "sigma": 1.0}


def autoregressive(lags, noise):
    return signal.lfilter([1], [1, *np.negative(lags)], noise)


def gaussian(lags, count, seed=0):
    return autoregressive(lags, np.random.default_rng(seed).standard_normal(count))


def clustered(rng, count):
    """Noise whose size follows the last value's."""
    noise = rng.standard_normal(count).tolist()
    for t in range(1, count):
        noise[t] *= (0.6 + 0.4 * noise[t - 1] ** 2) ** 0.5
    return np.array(noise)


def hours(count):
    return 3600.0 * np.arange(count)


def daily(count):
    return 10 * np.sin(np.arange(count) * 2 * np.pi / 24)


def watching(values, times=None, **settings):
    monitor = Monitor(**settings)
    monitor.update_many(values, times)
    return monitor


def regression(values, order):
    """The design matrix and its targets. Every order is scored from the ninth value on."""
    lags = [values[8 - lag : -lag] for lag in range(1, order + 1)]
    return np.column_stack([np.ones(len(values) - 8), *lags]), values[8:]
