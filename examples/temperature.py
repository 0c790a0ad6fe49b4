"""Holds a yearly temperature record against three growing sets of simple models.

    pip install '.[plot]'
    python examples/temperature.py RECORD.csv [--sigma °C] [--out temperature.png]

The file has a header, then rows of a year and an anomaly in °C, as NASA's GISTEMP gives them. Each model
is a curve, plus a share of last year's distance from it, since warm years come in runs.
"""

import argparse
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from openmonitor import Ensemble

OFFSETS = np.arange(-8, 9) * 0.05  # °C, from the mean of the first 20 years
RATES = np.arange(-2, 13) * 0.1  # °C a century
EXTRA_RATES = np.arange(1, 11) * 0.25
CARRY = 0.4  # the share of last year's distance that is still there this year


def model_sets(years: np.ndarray, values: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
    """Each set's curves by name. A set holds the one before it."""
    levels, centuries = values[:20].mean() + OFFSETS, (years - years[0]) / 100
    flat = {f"{level:+.2f} °C": np.full(len(years), level) for level in levels}
    steady = {
        f"{name}, {rate:+.1f} a century": curve + rate * centuries
        for (name, curve), rate in product(flat.items(), RATES[RATES != 0])
    }
    steeper = {
        f"{name}, {extra:+.2f} more from {turn}": curve + extra * np.maximum(years - turn, 0) / 100
        for (name, curve), extra, turn in product((flat | steady).items(), EXTRA_RATES, (1960, 1970, 1980))
    }
    return {"no warming": flat, "a steady trend": flat | steady, "a steeper trend": flat | steady | steeper}


def main(arguments=None) -> dict[str, int | None]:
    """Returns the year from which each set has not been enough."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("record")
    parser.add_argument("--sigma", type=float, help="the yearly noise; by default from the yearly steps")
    parser.add_argument("--out", default="temperature.png")
    options = parser.parse_args(arguments)
    years, values = np.loadtxt(options.record, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
    # A trend hardly touches the steps from year to year, so they give the noise whichever model is right.
    sigma = options.sigma or float(np.diff(values).std() * np.sqrt((1 + CARRY) / 2))
    print(f"{years[0]:.0f} to {years[-1]:.0f}, with noise of {sigma:.3f} °C")

    figure = Figure(figsize=(10, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    top.plot(years, values, "k.-", linewidth=0.7, label="record")
    failures = {}
    for title, curves in model_sets(years, values).items():
        models = Ensemble(curves, rule="chi2", sigma=sigma)
        predictions = {name: curve[1:] + CARRY * (values - curve)[:-1] for name, curve in curves.items()}
        trace = models.update_many(values[1:], predictions)
        failures[title] = models.alert and int(years[1 + models.alert.index])
        shares = models.plausibility()
        best = max(shares, key=shares.get)
        verdict = f"not enough from {failures[title]} on" if models.alert else "still enough"
        print(f"{title} ({len(curves):,} models): {verdict}, ε = {models.epsilon:.3f}")
        print(f"    Bayes' rule alone gives {shares[best]:.0%} to: {best}")
        top.plot(years, curves[best], label=f"{title}: {verdict}")
        bottom.plot(years[1:], trace.epsilon)
    top.set(title="The most plausible curve of each set", ylabel="anomaly, °C")
    bottom.set(ylabel="ε: none of the set is right", xlabel="year")
    top.legend()
    figure.savefig(options.out)
    print(f"The figure is in {options.out}")
    return failures


if __name__ == "__main__":
    main()
