"""Repeats the experiment of Kriegler's "Updating and Testing Beliefs", and draws its six figures.

    pip install '.[plot]'
    python examples/kriegler.py [--series 200] [--length 5000] [--out kriegler.png]

Four AR(2) processes are held against a model set that has only AR(1).
"""

import argparse
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import signal, stats

from openmonitor import Monitor

FIRST_LAG = 0.866
SECOND_LAGS = {-0.9: "C3", -0.3: "C1", 0.0: "C0", 0.06: "C2"}  # and their colours
EARLY = (20, 40, 60, 80)  # the observations after which Figures 5 and 6 look


class Outcome(NamedTuple):
    """For one process: the 5% and 95% quantiles over the series."""

    stops: np.ndarray
    mean: np.ndarray  # the posterior's, at each stop
    epsilon: np.ndarray  # under equation 19, after each observation
    smooth_epsilon: np.ndarray  # under equation 20


def equivalent(second: float) -> float:
    """Equation 7: the AR(1) coefficient that gives the same stationary distribution."""
    return float(np.sqrt(FIRST_LAG**2 * (1 + second) / (1 - second) + second**2))


def simulate(second: float, series: int, length: int, seed: int = 1) -> np.ndarray:
    """Equations 2 and 3, a row a series."""
    noise = np.random.default_rng(seed).standard_normal((series, length))
    return signal.lfilter([1], [1, -FIRST_LAG, -second], noise)


def posterior_after(values: np.ndarray):
    monitor = Monitor(rule="chi2", sigma=1)
    monitor.update_many(values)
    return monitor.posterior()


def experiment(second: float, series: int, length: int) -> Outcome:
    stops = np.geomspace(20, length, 16).round().astype(int)
    means, epsilons, smooth = [], [], []
    for values in simulate(second, series, length):
        monitor, parts = Monitor(rule="chi2", sigma=1), np.split(values, stops[:-1])
        steps = [(monitor.update_many(part).epsilon, monitor.posterior().mean[0]) for part in parts]
        epsilons.append(np.concatenate([epsilon for epsilon, _ in steps]))
        means.append([mean for _, mean in steps])
        smooth.append(Monitor(rule="chi2-smooth", sigma=1).update_many(values).epsilon)
    return Outcome(stops, *(np.quantile(rows, (0.05, 0.95), axis=0) for rows in (means, epsilons, smooth)))


def draw_means(axes, outcomes, length):
    for second, colour in SECOND_LAGS.items():
        outcome = outcomes[second]
        axes.fill_between(outcome.stops, *outcome.mean, color=colour, alpha=0.4, label=f"α₂ = {second:g}")
        axes.axhline(equivalent(second), color=colour, linestyle=(4 * (second > 0), (4, 4)), linewidth=1)
        interval = posterior_after(simulate(second, 1, length)[0]).interval(0.9)
        axes.plot([length] * 2, np.ravel(interval), "k.", markersize=4, clip_on=False)
    axes.set(title="1. Posterior mean, and AR(1)-equivalents (dashed)", xscale="log", xlim=(20, length))
    axes.set(xlabel="observations", ylabel="α₁")


def draw_truth(axes, second):
    y = np.linspace(-8, 8, 321)
    axes.plot(y, stats.norm.pdf(y, scale=(1 - equivalent(second) ** 2) ** -0.5), "k", label="real system")
    axes.set(xlabel="y", ylabel="stationary density")
    return y


def draw_closed_prediction(axes, number, second, length):
    y, values = draw_truth(axes, second), simulate(second, 1, length)[0]
    for count, style in ((0, "C7:"), (length, SECOND_LAGS[second] + "--")):
        axes.plot(y, posterior_after(values[:count]).density(y), style, label=f"n = {count}")
    axes.set_title(f"{number}. Prediction by Bayes' rule alone, α₂ = {second:g}")


def draw_contamination(axes, outcomes, length):
    counts = np.arange(1, length + 1)
    for second, colour in SECOND_LAGS.items():
        epsilon = outcomes[second].epsilon
        axes.fill_between(counts, *epsilon, color=colour, alpha=0.4, linewidth=2, label=f"α₂ = {second:g}")
    axes.plot(counts, outcomes[-0.3].smooth_epsilon.T, "k--", lw=1, label=["-0.3, equation 20", None])
    axes.set(
        title="4. ε under equation 19", xscale="log", xlim=(2, length), xlabel="observations", ylabel="ε"
    )


def draw_bands(distribution, prediction):
    """As in the paper, of a series on which the doubt grows over the first 80 observations."""
    series = simulate(-0.9, 200, EARLY[-1])
    doubts = np.array([Monitor(rule="chi2", sigma=1).update_many(values).epsilon for values in series])
    values = series[np.square(doubts[:, np.subtract(EARLY, 1)] - (0, 0.1, 0.5, 1)).sum(axis=1).argmin()]
    y, alpha = draw_truth(prediction, -0.9), np.linspace(-0.995, 0.994, 400)
    for count, colour in zip(EARLY[::-1], ("#e6e6e6", "#f4b9a7", "#e0705a", "#7a1810"), strict=True):
        posterior = posterior_after(values[:count])
        style = {"color": colour, "alpha": 0.8, "label": f"n = {count}, ε = {posterior.epsilon:.2f}"}
        distribution.fill_between(alpha, *posterior.cdf_band(alpha), **style)
        prediction.fill_between(y, *posterior.density_band(y), **style)
    distribution.set(title="5. Posterior distribution bands, α₂ = -0.9", xlabel="α₁", ylabel="probability")
    prediction.set_title("6. Prediction bands, α₂ = -0.9")


def main(arguments=None) -> dict[float, Outcome]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--series", type=int, default=200)
    parser.add_argument("--length", type=int, default=5000)
    parser.add_argument("--out", default="kriegler.png")
    options = parser.parse_args(arguments)

    outcomes = {second: experiment(second, options.series, options.length) for second in SECOND_LAGS}
    print(f"After {options.length} observations, as 5% and 95% quantiles over {options.series} series:")
    print("   α₂  AR(1)-equivalent  posterior mean  ε, equation 19  ε, equation 20")
    for second, (_, *quantiles) in outcomes.items():
        ranges = ("{:.3f} to {:.3f}".format(*rows[:, -1]) for rows in quantiles)
        print(f"{second:5.2f}  {equivalent(second):16.3f}", *ranges, sep="  ")

    figure = Figure(figsize=(12, 11), layout="constrained")
    panels = figure.subplots(3, 2).ravel()
    draw_means(panels[0], outcomes, options.length)
    draw_closed_prediction(panels[1], 2, 0.0, options.length)
    draw_closed_prediction(panels[2], 3, -0.9, options.length)
    draw_contamination(panels[3], outcomes, options.length)
    draw_bands(*panels[4:])
    for axes in panels:
        axes.legend(fontsize=9)
    panels[0].legend(fontsize=9, ncols=4, loc="lower right")
    figure.savefig(options.out)
    print(f"The figures are in {options.out}")
    return outcomes


if __name__ == "__main__":
    main()
