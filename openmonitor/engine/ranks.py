"""A residual's rank among earlier ones, from a small histogram. It is uniform under any noise law.

Cells are an eighth of a unit wide at the centre and widen with distance, out to 60 units.
"""

import math

import numpy as np

from openmonitor.engine.jit import Record, clip, inlined, occasional
from openmonitor.engine.records import CELLS

_CENTRE = CELLS / 2 + 0.5
_STEPS = np.repeat(np.array([0, 1], np.uint16), CELLS)
MOST = 60_000  # residuals; with a few hundred more, the counts would overflow
_ONE = int(np.float32(1).view(np.int32))


@inlined
def position(residual: float) -> float:
    """The cell, and how far into it. A float's bits are a piecewise linear logarithm."""
    octaves = (np.float32(1 + clip(abs(residual), 0.0, 60.0)).view(np.int32) - _ONE) * 2.0**-23
    return _CENTRE + math.copysign(min(8 * float(octaves), _CENTRE - 1.01), residual) * 0.999


@inlined
def residual_at(place: float) -> float:
    """The inverse of `position`."""
    bits = np.int32(_ONE + abs(place - _CENTRE) / 0.999 * 2.0**20)
    return math.copysign(float(np.int32(bits).view(np.float32)) - 1, place - _CENTRE)


@inlined
def uniforms(count: int) -> tuple[float, float]:
    """Two numbers that pass for random and depend on the count alone (SplitMix64)."""
    bits = np.uint64(count) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    high, low = np.int64(bits >> np.uint64(40)), np.int64((bits >> np.uint64(16)) & np.uint64(0xFFFFFF))
    return (float(high) + 0.5) * 2.0**-24, (float(low) + 0.5) * 2.0**-24


@inlined
def cell_of(place: float) -> int:
    return min(int(place), CELLS - 1)


@inlined
def rank(ranks: Record, cell: int, chance: float) -> float:
    """Between 0 and 1; `chance` places the residual among the others in its cell."""
    below = float(ranks.upto[cell - 1])
    return float((below + chance * (ranks.upto[cell] - below + 1.0)) / (ranks.upto[CELLS - 1] + 1.0))


@inlined
def surprise(ranks: Record, place: float) -> float:
    """One less the two-sided tail probability. It goes on rising past the largest residual so far."""
    cell = cell_of(place)
    below = float(ranks.upto[cell - 1])
    passed = below + (place - cell) * (ranks.upto[cell] - below) + place * (1 / (CELLS + 1))
    return float(min(abs(2 * passed / (ranks.upto[CELLS - 1] + 1.0) - 1), 1.0))


@inlined
def add(ranks: Record, cell: int) -> None:
    for other in range(CELLS):
        ranks.upto[other] += _STEPS[np.uint64(other + CELLS - cell)]


@occasional
def quantile(ranks: Record, share: float) -> float:
    wanted = clip(share * (ranks.upto[CELLS - 1] + 1.0) - 0.5, 1e-3, ranks.upto[CELLS - 1] - 1e-3)
    low, high = 0, CELLS - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if ranks.upto[middle] < wanted else (low, middle)
    return residual_at(
        high + clip((wanted - ranks.upto[low]) / (ranks.upto[high] - float(ranks.upto[low])), 0.0, 1.0)
    )


@inlined
def fade(ranks: Record, share: float) -> None:
    for cell in range(CELLS):
        ranks.upto[cell] = int(ranks.upto[cell] * share + 0.5)


@occasional
def assume_gaussian(ranks: Record) -> None:
    """Fills the histogram as many standard normal residuals would."""
    for cell in range(CELLS):
        ranks.upto[cell] = int(MOST / 2 * math.erfc(-residual_at(cell + 1.0) / math.sqrt(2)) + 0.5)
