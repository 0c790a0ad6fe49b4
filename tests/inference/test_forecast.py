import numpy as np
import pytest
from scipy import stats

from openmonitor import Monitor
from tests.inference.made import PAPER, autoregressive, daily, gaussian, hours, watching

STREAMS = {
    "memory": lambda rng, n: 1e9 + autoregressive([0.866, -0.3], rng.standard_normal(n)),
    "walk": lambda rng, n: np.cumsum(rng.standard_normal(n)),
    "tails": lambda rng, n: autoregressive([0.5], rng.standard_t(3, n)),
    "skew": lambda rng, n: autoregressive([0.6], rng.exponential(1, n)),
    "trend": lambda rng, n: 0.02 * np.arange(n) + autoregressive([0.5], rng.standard_normal(n)),
    "cycle": lambda rng, n: 50 + daily(n) + autoregressive([0.5], rng.standard_normal(n)),
    "both": lambda rng, n: 0.02 * np.arange(n) + daily(n) + rng.standard_normal(n),
    "counter": lambda rng, n: np.cumsum(10 + autoregressive([0.5], rng.standard_normal(n))),
}


@pytest.mark.parametrize("kind", STREAMS)
def test_bands_leave_a_twentieth_on_each_side_near_and_far(kind):
    rng, outside = np.random.default_rng(2), []
    for _ in range(400):
        values = STREAMS[kind](rng, 1524)
        forecast = watching(values[:1500], hours(1500)).forecast(24)
        outside.append([values[1500:] < forecast.lower, values[1500:] > forecast.upper])
    shares = np.mean(outside, axis=0)
    assert shares.mean(axis=1) == pytest.approx([0.05, 0.05], abs=0.025)
    assert shares.sum(axis=0)[[0, -1]] == pytest.approx([0.1, 0.1], abs=0.05)


@pytest.mark.parametrize("kind", STREAMS)
def test_the_first_mean_is_what_the_monitor_then_expects(kind):
    values = STREAMS[kind](np.random.default_rng(0), 1501)
    monitor = watching(values[:-1], hours(1500))
    forecast = monitor.forecast(3)
    assert forecast.times == pytest.approx(hours(1503)[-3:])
    assert monitor.expect(3) == forecast.mean.tolist()
    assert monitor.expect() == [forecast.mean[0]]
    monitor.update(values[-1], forecast.times[0])
    assert monitor.expected == pytest.approx(forecast.mean[0], rel=0, abs=1e-6)


@pytest.mark.parametrize(("times", "settings"), [(hours(2000), {}), (None, {"season": 24})])
def test_it_carries_on_the_cycle_and_the_trend(times, settings):
    curve = 0.02 * np.arange(2100) + daily(2100)
    streams = (curve[:2000] + 0.3 * gaussian((), 2000, seed) for seed in range(9))
    errors = [watching(values, times, **settings).forecast(100).mean - curve[2000:] for values in streams]
    assert np.median(np.abs(errors).max(axis=1)) < 0.5


def test_the_papers_rule_decays_to_zero_with_its_known_noise():
    values = gaussian((0.8,), 20_000, seed=1)
    monitor = watching(3 * values, rule="chi2", sigma=3)
    forecast, alpha, steps = monitor.forecast(30, level=0.8), monitor.posterior().mean[0], np.arange(1, 31)
    assert forecast.mean == pytest.approx(3 * values[-1] * alpha**steps)
    sds = 3 * np.sqrt((1 - alpha ** (2 * steps)) / (1 - alpha**2))
    assert forecast.upper - forecast.mean == pytest.approx(stats.norm.ppf(0.9) * sds, rel=1e-3)
    assert np.isnan(forecast.times).all()


def test_bands_widen_with_epsilon_alone():
    values = 1.2 * gaussian((0.5,), 300)
    settings = [PAPER | {"rule": "chi2-smooth", "p0": p0} for p0 in (1 - 1e-9, 0.9999, 0.999, 0.9, 0.01)]
    forecasts = [watching(values, **each).forecast(10) for each in settings]
    assert forecasts[0].epsilon < 0.001 < 0.9 < forecasts[-1].epsilon
    widths = np.array([forecast.upper - forecast.lower for forecast in forecasts])
    assert (np.diff(widths, axis=0) > 0).all()
    assert (widths[-1] > 8 * widths[0]).all()


def test_a_lone_outlier_does_not_move_it():
    monitor = watching(gaussian((0.9,), 1000))
    before = monitor.forecast(4).mean
    assert [event.kind for event in monitor.update(500.0)] == ["outlier"]
    assert monitor.forecast(3).mean == pytest.approx(before[1:])


def test_young_and_constant_streams():
    assert np.isnan(Monitor().forecast(2).mean).all()
    young, constant = watching([3, 5]).forecast(2), watching([4] * 100).forecast(2)
    assert young.mean.tolist() == [5, 5]
    assert np.isnan(young.lower).all()
    assert np.array([constant.lower, constant.mean, constant.upper]) == pytest.approx(4)


@pytest.mark.parametrize("horizon", [0, -1, 2.5, "3", 10**7])
def test_a_wrong_horizon_is_refused(horizon):
    for ask in (Monitor().forecast, Monitor().expect):
        with pytest.raises(ValueError, match="horizon must be a whole number"):
            ask(horizon)


def test_a_long_forecast_prints_its_ends_with_digits_enough():
    lines = repr(watching(1e9 + gaussian((0.5,), 500)).forecast(1000)).splitlines()
    step, mean, lower, upper = map(float, lines[-1].split())
    assert len(lines) < 16
    assert step == 1000
    assert lower < mean < upper
