"""The cost of asking a monitor for its posterior, plausibility and forecast, and of an ensemble's step."""

from functools import partial

import numpy as np
from scipy import signal

from benchmarks import harness
from openmonitor import Ensemble, Monitor

CALLS = 200


def _each(call, times=CALLS, items=1):
    call()  # compiles, or loads from the cache
    (seconds,) = harness.best_seconds(lambda: [call() for _ in range(times)])
    return harness.readable(seconds / times / items)


def _questions(rng):
    noise = signal.lfilter([1], [1, -0.6], rng.standard_normal(5000))
    plain, seasonal, paper = Monitor(), Monitor(season=24), Monitor(rule="chi2", sigma=1)
    plain.update_many(noise)
    seasonal.update_many(noise + 10 * np.sin(np.arange(5000) * np.pi / 12))
    paper.update_many(noise)
    harness.table("Asking a monitor, after 5,000 values", "Call", "AR(1)", "With a cycle", "The paper's rule")
    for name, ask, times in (
        ("posterior()", Monitor.posterior, CALLS),
        ("posterior().exceedance(3)", lambda monitor: monitor.posterior().exceedance(3), 20),
        ("plausibility()", Monitor.plausibility, CALLS),
        ("forecast(24)", partial(Monitor.forecast, horizon=24), CALLS),
        ("expect(24)", partial(Monitor.expect, horizon=24), 5000),
        ("expect()", Monitor.expect, 5000),
    ):
        harness.row(f"`{name}`", *(_each(partial(ask, each), times) for each in (plain, seasonal, paper)))


def _ensembles(rng):
    harness.table("An ensemble", "Rule", "Models", "`update`", "`update_many`, a value and model")
    for settings in ({"rule": "anytime"}, {"rule": "chi2", "sigma": 1}):
        for size in (3, 100):
            values, table = rng.standard_normal(300_000 // size), np.linspace(0, 1, size)
            models, rows = Ensemble(map(str, range(size)), **settings), np.tile(table, (len(values), 1))
            many = _each(partial(models.update_many, values, rows), 1, rows.size)
            named, source = dict(zip(models.names, table.tolist(), strict=True)), iter(values.tolist())
            one = _each(lambda models=models, named=named, source=source: models.update(next(source), named))
            harness.row(f"`{settings['rule']}`", size, one, many)


def main():
    rng = np.random.default_rng(0)
    _questions(rng)
    _ensembles(rng)


if __name__ == "__main__":
    main()
