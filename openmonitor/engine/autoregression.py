"""The lagged sums, and the least-squares autoregressions of every order that follow from them."""

import math
from typing import Any

import numpy as np

from openmonitor.engine.jit import Record, clip, inlined, occasional, summing
from openmonitor.engine.records import LAGS, TERMS, WRAP

VALUE = TERMS - 1  # a row is 1, then the lags, then the value


@inlined
def at(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@inlined
def forecast(model: Record, series: Any, t: int) -> float:
    """Of `series[t]`, from the entries before it. The series is a ring."""
    total = model.intercept
    for lag in range(model.used):
        total += model.phi[lag] * (series[(t - 1 - lag) & WRAP] - model.centre)
    return float(model.centre + total)


@summing
def _sum(series: Any, start: int, stop: int) -> float:
    total = 0.0
    for t in range(start, stop):
        total += series[np.uint64(t)]  # unsigned: no test for a negative index
    return total


@summing
def _product(series: Any, start: int, stop: int, lag: int) -> float:
    total = 0.0
    for t in range(start, stop):
        total += series[np.uint64(t)] * series[np.uint64(t - lag)]
    return total


@occasional
def accumulate(model: Record, series: Any, stop: int) -> None:
    """Adds a row for each of `series[depth:stop]`, which are measured from the centre."""
    if model.depth == LAGS:  # as a constant, it lets the loops unroll
        _add_rows(model.sums, series, LAGS, stop)
    else:
        _add_rows(model.sums, series, model.depth, stop)


@inlined
def _add_rows(sums: Any, series: Any, start: int, stop: int) -> None:
    """Moving both factors one lag back changes a sum of products only at its two ends."""
    sums[0] += stop - start
    total = _sum(series, start, stop)
    sums[at(VALUE, 0)] += total
    for lag in range(1, start + 1):
        total += series[start - lag] - series[np.uint64(stop - lag)]
        sums[at(lag, 0)] += total
    for apart in range(start + 1):
        total = _product(series, start, stop, apart)
        sums[at(VALUE, apart if apart else VALUE)] += total
        for lag in range(1, start - apart + 1):
            total += series[start - lag] * series[start - lag - apart]
            total -= series[np.uint64(stop - lag)] * series[np.uint64(stop - lag - apart)]
            sums[at(lag + apart, lag)] += total


@occasional
def factorise(model: Record, factor: Any) -> None:
    """L·D·Lᵀ with D on the diagonal. A lag that adds nothing new gets a pivot of 0."""
    for place in range(model.depth + 2):
        row = place if place <= model.depth else VALUE
        left = model.sums[at(row, row)]
        for column in range(place):
            total = model.sums[at(row, column)]
            for inner in range(column):
                total -= factor[inner, row] * factor[column, inner]
            factor[column, row] = total  # the upper triangle holds L·D
            factor[row, column] = total / factor[column, column] if factor[column, column] > 0 else 0.0
            left -= total * factor[row, column]
        factor[row, row] = left if left > 1e-11 * model.sums[at(row, row)] else 0.0


@inlined
def _coefficients(factor: Any, first: int, order: int, phi: Any) -> None:
    """What the lags from `first` to `order` add to the coefficients; from 1, the coefficients themselves."""
    for lag in range(LAGS, 0, -1):
        total = factor[VALUE, lag] if first <= lag <= order else 0.0
        for later in range(lag + 1, order + 1):
            total -= factor[later, lag] * phi[later - 1]
        phi[lag - 1] = total


@inlined
def _intercept(model: Record) -> float:
    total = model.sums[at(VALUE, 0)]
    for lag in range(model.used):
        total -= model.phi[lag] * model.sums[at(lag + 1, 0)]
    return float(total / model.sums[0])


@inlined
def _first_lag_cost(model: Record) -> float:
    """Next to nothing while the stream is young, so that real memory is not taken for a misfit.

    Ranks of spiky or discrete values suffer from a coefficient fitted to chance, so those pay more.
    """
    rows = model.sums[0]
    spikiness = clip(model.noise / (model.size + 1e-150) - 1.35, 0.0, 1.0)
    return float(
        min(math.log(rows), rows / 64)
        + (24 * spikiness + 12 * max(model.dither > 0, model.lopsided)) * min(rows / 64, 1.0)
    )


@inlined
def _describe_first_lag(model: Record, factor: Any, order: int, left: float) -> None:
    column, variance = model.rival, 0.0  # the first column of L's inverse; `rival` is free until it is solved
    model.first_lag = 0.0
    for lag in range(1, order + 1):
        column[lag - 1] = lag == 1
        for earlier in range(1, lag):
            column[lag - 1] -= factor[lag, earlier] * column[earlier - 1]
        model.first_lag += column[lag - 1] * factor[VALUE, lag]
        variance += column[lag - 1] ** 2 / factor[lag, lag] if factor[lag, lag] > 0 else 0.0
        left -= factor[VALUE, lag] * factor[lag, VALUE]
    model.first_lag_sd = math.sqrt(variance * max(left, 0.0) / max(model.sums[0] - order - 3, 1.0))


@occasional
def solve(model: Record, factor: Any) -> None:
    """Sets the coefficients of the most plausible order in the set, and of the best rival above it."""
    factorise(model, factor)
    rows = model.sums[0]
    mean = model.sums[at(VALUE, 0)] / rows
    squares = max(model.sums[at(VALUE, VALUE)] - rows * mean * mean, 0.0)
    model.mean, model.sd = model.centre + mean, math.sqrt(squares / max(rows - 1, 1.0))
    model.per_sd, model.per_row = 1 / (model.sd + 1e-150), 1 / rows

    # Schwarz's criterion, as a factor on the residual sum of squares.
    per_lag = rows ** (1 / rows)
    penalty = math.exp(_first_lag_cost(model) / rows) / per_lag
    used, rival, left, set_left = 0, 0, squares, squares
    best, best_rival, used_left, rival_left = squares, math.inf, squares, squares
    for order in range(1, model.depth + 1):
        left = max(left - factor[VALUE, order] * factor[order, VALUE], 1e-12 * squares)
        penalty *= per_lag
        set_left = left if order <= model.order else set_left
        if order <= model.order and (left * penalty < best or model.gaussian):
            used, best, used_left = order, left * penalty, left
        elif order > model.order and left * penalty < best_rival:
            rival, best_rival, rival_left = order, left * penalty, left

    _describe_first_lag(model, factor, min(model.order, model.depth), squares)

    # The line turns about the mean of the past, so that past residuals stay comparable with new ones.
    before = _intercept(model)
    model.used, model.rival_order = used, rival
    _coefficients(factor, 1, used, model.phi)
    if used == 1 and model.phi[0] < 1:  # least squares underrates memory by about this much (Kendall)
        model.phi[0] = clip(model.phi[0] + (1 + 3 * model.phi[0]) / rows, -1.0, 1.0)
    model.intercept += _intercept(model) - before
    model.bias = _intercept(model) - model.intercept
    model.noise = math.sqrt(used_left / max(rows - used - 1, 1.0))

    model.rival_gain = rows / 2 * math.log(best / best_rival) if rival and best_rival > 0 else 0.0
    _coefficients(factor, model.order + 1, rival, model.rival)
    effect = math.sqrt(max(set_left - rival_left, 0.0) / rows)
    for lag in range(LAGS):
        model.rival[lag] = model.rival[lag] / effect if effect > 0 else 0.0


@inlined
def rival_difference(model: Record, series: Any, t: int) -> float:
    """What more lags would add to the forecast, scaled to a variance of 1."""
    total = 0.0
    for lag in range(model.rival_order):
        total += model.rival[lag] * (series[(t - 1 - lag) & WRAP] - model.mean)
    return total
