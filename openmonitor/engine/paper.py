"""Kriegler's rule for a zero-mean AR(1) with known noise: equations 5, 6, 11, 15, 16, 19 and 20."""

import math

from openmonitor.engine import autoregression, fitting, notes, scatter
from openmonitor.engine.jit import Record, clip, inlined, occasional
from openmonitor.engine.records import (
    ALERT,
    CHI2_SMOOTH,
    LAGS,
    MISFIT,
    QUANTILES,
    RECOVERED,
    RESOLVED,
    TERMS,
    WRAP,
)

BOUND = 0.995  # the prior on the coefficient is uniform on [-BOUND, BOUND]
BAND = 2.5758293035489004  # standard deviations that hold 99%


@inlined
def chi2_quantile(config: Record, degrees: int) -> float:
    """Looked up for few degrees of freedom; past those, Cornish and Fisher's series is exact to 1e-7."""
    if degrees < QUANTILES:
        return float(config.chi2_quantiles[degrees])
    z = config.normal_quantile
    square, root = z * z, math.sqrt(2.0 * degrees)
    small = 1 / root
    series = (((12 * square - 243) * square - 923) * square + 1472) * (4 / 25515)
    series = series * small + ((9 * square + 256) * square - 433) * z * (1 / 2430)
    series = series * small - ((6 * square + 14) * square - 32) * (2 / 405)
    series = series * small + (square - 7) * z * (1 / 9)
    return float(degrees + z * root + (square - 1) * (2 / 3) + series * small)


@inlined
def log_excess(config: Record, misfit: float, count: int) -> float:
    """log L*: how much better than the best known model an unknown one could have fitted."""
    limit = chi2_quantile(config, count - 1)
    return (misfit - limit) / 2 * (limit / (count - 1) - 1 if config.rule == CHI2_SMOOTH else 1.0)


@inlined
def contamination(config: Record, log_unknown: float, known: float) -> float:
    """Equation 15, from log L* and the known models' mean likelihood ratio I."""
    if log_unknown > 700 or log_unknown < -700:
        return 1.0 if log_unknown > 0 else 0.0
    unknown = math.exp(log_unknown)
    return float(unknown / (unknown + config.odds * known))


@inlined
def _tail(distance: float) -> float:
    """exp(x²)·erfc(x), which stays finite where the two factors do not."""
    if distance < 25:
        return math.exp(distance * distance) * math.erfc(distance)
    small = 0.5 / (distance * distance)
    return (1 - small * (1 - 3 * small * (1 - 5 * small))) / (distance * math.sqrt(math.pi))


@inlined
def _mean_ratio(mean: float, width: float) -> float:
    """Equation 11, where the likelihood falls as exp(-((α - mean)·width)²)."""
    if width * (1 + abs(mean)) < 1e-6:
        return 1.0
    near, far = (abs(mean) - BOUND) * width, (abs(mean) + BOUND) * width
    if near < -6:
        area = 2.0
    elif near <= 0:
        area = math.erf(far) - math.erf(near)
    else:
        area = _tail(near) - math.exp((near - far) * (near + far)) * _tail(far)
    return area * math.sqrt(math.pi) / (4 * BOUND * width)


@occasional
def catch_up(stream: Record, desk: Record) -> None:
    """Brings up to date the lagged sums, which the rule does not need, but which say what it lacks."""
    model = stream.model
    model.order, model.used, model.depth = 1, 1, LAGS
    count = model.count - model.summed + LAGS
    fitting.recall(stream, desk, count)  # as in the paper, the values before the first are 0
    autoregression.accumulate(model, desk.recent, count)
    model.summed = model.count
    for term in range(1, TERMS):  # and so is the level
        model.sums[autoregression.at(term, 0)] = 0.0


@inlined
def _remember(stream: Record, desk: Record, value: float) -> None:
    model = stream.model
    stream.ring[stream.head & WRAP] = value
    stream.head += 1
    model.count += 1
    if model.count % fitting.BLOCK == 0:
        catch_up(stream, desk)
        if model.count >= model.refit:
            autoregression.factorise(model, desk.factor)
            scatter.observe(stream.scatter, model, desk.factor)
            model.refit = model.count + min(model.count // 8, 512)


@inlined
def step(stream: Record, config: Record, desk: Record, value: float) -> None:
    """The sums are in units of sigma."""
    sums, x = stream.paper, value / config.sigma
    expected = stream.model.phi[0] * sums.last
    stream.expected = expected * config.sigma
    stream.lower, stream.upper = (expected - BAND) * config.sigma, (expected + BAND) * config.sigma
    stream.surprise = math.erf(abs(x - expected) * math.sqrt(0.5))

    _remember(stream, desk, value)
    lagged = sums.squares
    sums.squares += x * x
    sums.products += x * sums.last
    sums.last = x
    if stream.count < 2:
        return
    mean = sums.products / lagged if lagged > 0 else 0.0
    best = stream.model.phi[0] = clip(mean, -BOUND, BOUND)
    misfit = sums.squares - best * (2 * sums.products - best * lagged)
    known = _mean_ratio(mean, math.sqrt(lagged / 2))
    stream.epsilon = contamination(config, log_excess(config, misfit, stream.count), known)

    # An alert ends far below the threshold, so that an epsilon that hovers raises only one.
    crossed = (
        stream.epsilon < config.threshold / 100 if stream.lacking else stream.epsilon >= config.threshold
    )
    if crossed:
        if not stream.lacking:
            stream.lacking_since = stream.index - 1
        note = notes.write(
            stream, desk, RESOLVED if stream.lacking else ALERT, MISFIT, stream.lacking_since, True
        )
        note.outcome, note.order = RECOVERED, 1
        note.before, note.after = config.sigma, config.sigma * math.sqrt(max(misfit, 0.0) / stream.count)
        stream.lacking = 0 if stream.lacking else MISFIT + 1
