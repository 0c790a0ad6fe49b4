"""How much the fitted memory really scatters, even if the model is wrong: the sandwich, by batch means.

Every order's coefficients, and every gap in log score between two orders, follow from the partial
autocorrelations. A batch of values moves those by its mean score times H⁻¹, so the squares of the moves
add up to H⁻¹JH⁻¹/n, with J the scores' long-run variance.
"""

from typing import Any

from openmonitor.engine.autoregression import VALUE, at
from openmonitor.engine.jit import Record, occasional
from openmonitor.engine.records import LAGS, RING


@occasional
def clear(scatter: Record) -> None:
    scatter.count, scatter.weight, scatter.weight_squares = 0, 0.0, 0.0
    for term in range(len(scatter.moves)):
        scatter.moves[term] = 0.0


@occasional
def observe(scatter: Record, model: Record, factor: Any) -> None:
    """After the sums have been factorised. Batches grow with the sums, so that long memory fits in one."""
    rows, values = model.sums[0], model.count - scatter.count
    if model.count <= RING or scatter.count == 0:
        clear(scatter)
        scatter.unit = 1 / rows
    elif values * values < rows:
        return
    else:
        share = values / (scatter.rows + values)
        keep, weight = (1 - share) ** 2, share * share * (1 / values + scatter.unit)
        scatter.weight = keep * scatter.weight + weight
        scatter.weight_squares = keep * keep * scatter.weight_squares + weight * weight
        scatter.unit = (1 - share) ** 2 * scatter.unit + share * share / values
        for row in range(LAGS):
            move = factor[VALUE, row + 1] - scatter.partial[row]
            for column in range(row + 1):
                product = move * (factor[VALUE, column + 1] - scatter.partial[column])
                scatter.moves[at(row, column)] = keep * scatter.moves[at(row, column)] + product
    scatter.count, scatter.rows = model.count, rows
    for lag in range(LAGS):
        scatter.partial[lag] = factor[VALUE, lag + 1]
