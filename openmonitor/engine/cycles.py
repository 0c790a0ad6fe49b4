"""Cycles as tables of the mean by phase, so that office hours and nightly jobs fit as well as waves.

A table that is not in the model set is a rival forecast. The tables in the set add up: a weekly one holds
what the daily one leaves, such as weekends.
"""

import math

import numpy as np

from openmonitor.engine import rivals
from openmonitor.engine.jit import Record, clip, inlined, occasional
from openmonitor.engine.records import BINS, CLASSES

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 604800.0, 31556952.0
# A period, its most bins, and the shortest gap at which it is worth trying.
CALENDAR = ((DAY, 288.0, 0.0), (HOUR, 60.0, 0.0), (YEAR, 73.0, 0.9 * HOUR), (WEEK, 672.0, 0.0))
GIVEN_BINS = 288.0
USUAL_GAPS = (
    *(60.0 * minutes for minutes in (1, 2, 3, 5, 10, 15, 20, 30)),
    *(HOUR * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24)),
    *(YEAR / 52.1775, YEAR / 12, YEAR / 4),
)
VISITS = 8  # a bin remembers about this many periods: more is less noisy, and slower to follow a change


@inlined
def _offer(tables: Record, period: float, gap: float, most_bins: float, anchor: float, counted: bool) -> None:
    start, values = 0, period / gap
    for slot in range(tables.slots):
        if tables.cycles[slot].period == period and tables.cycles[slot].counted == counted:
            return
        start += tables.cycles[slot].bins
    cycle = tables.cycles[tables.slots]
    tables.slots += 1
    cycle.period, cycle.anchor, cycle.counted = period, anchor, counted
    cycle.start, cycle.bins = start, int(clip(min(values, most_bins) + 0.5, 1.0, BINS - start))
    cycle.width, cycle.sparseness = period / cycle.bins, min(cycle.bins / values, 1.0)
    cycle.pace = 1 / values
    _forget(tables, cycle)


@occasional
def lay_out(tables: Record, clock: Record, config: Record) -> None:
    """Chooses the cycles that suit the sampling. Values fall at the middle of a bin, clear of jitter."""
    gap = tables.gap = clock.gap
    for usual in USUAL_GAPS:
        gap = usual if abs(gap - usual) < 0.14 * usual else gap
    anchor = (clock.stamp + gap / 8) % gap - gap * 5 / 8 if gap > 0 else 0.0
    tables.slots = 0
    if config.season_count:
        _offer(tables, config.season_count, 1.0, GIVEN_BINS, -0.5, True)
    if gap > 0:
        if config.season_seconds >= 2 * gap:
            _offer(tables, config.season_seconds, gap, GIVEN_BINS, anchor, False)
        for period, bins, shortest in CALENDAR:
            if shortest <= gap <= period / 3.9:
                _offer(tables, period, gap, bins, anchor, False)


@occasional
def _forget(tables: Record, cycle: Record) -> None:
    rivals.clear(cycle.rival)
    cycle.lag = 0.0
    cycle.active, cycle.filled, cycle.visits, cycle.until = False, 0, 0, -math.inf
    cycle.average = cycle.drift = cycle.visit_total = cycle.visit_count = cycle.errors = cycle.flat_errors = (
        0.0
    )
    for place in range(cycle.start, cycle.start + cycle.bins):
        tables.visits[place] = 0


@occasional
def forget_rivals(tables: Record) -> None:
    """The remainder has a new meaning, so they start again."""
    for slot in range(tables.slots):
        if not tables.cycles[slot].active:
            _forget(tables, tables.cycles[slot])


@inlined
def _end_visit(tables: Record, cycle: Record) -> None:
    """A bin learns when the stream leaves it, so that a change cannot hide in its own bin."""
    if cycle.visit_count > 0:
        place, visits = np.uint64(cycle.bin), cycle.visits
        if visits == 0:
            cycle.filled += 1
        height = cycle.height if visits else cycle.average
        change = (cycle.visit_total - height * cycle.visit_count) / (cycle.visit_count * (visits + 1))
        tables.heights[place], tables.visits[place] = height + change, min(visits + 1, VISITS)
        cycle.average += change / cycle.filled
        cycle.visit_total = cycle.visit_count = 0.0


@inlined
def _enter(tables: Record, cycle: Record, moment: float) -> None:
    """Nearly always the next bin, which is much quicker to find than a phase."""
    _end_visit(tables, cycle)
    if cycle.until <= moment < cycle.until + cycle.width and cycle.bin + 1 < cycle.start + cycle.bins:
        cycle.bin += 1
        cycle.until += cycle.width
    else:
        number = np.floor((moment - cycle.anchor) / cycle.width)
        cycle.bin = cycle.start + int(
            clip(number - np.floor(number / cycle.bins) * cycle.bins, 0.0, cycle.bins - 1.0)
        )
        cycle.until = cycle.anchor + (number + 1) * cycle.width
    cycle.visits = tables.visits[np.uint64(cycle.bin)]
    if cycle.visits:  # otherwise the last bin's height stands in
        cycle.height = tables.heights[np.uint64(cycle.bin)]


@inlined
def locate(tables: Record, time: float, index: int) -> tuple[float, float]:
    """Moves each cycle to this phase. Returns the height of those in the set, and their average."""
    height = average = 0.0
    tables.inflation = 1.0
    for slot in range(tables.slots):
        cycle = tables.cycles[np.uint64(slot)]
        moment = index if cycle.counted else time
        if not cycle.until - cycle.width <= moment < cycle.until:
            _enter(tables, cycle, moment)
        if cycle.active:
            height += cycle.height
            average += cycle.average
            tables.inflation += cycle.sparseness / max(cycle.visits, 1)
    return height, average


@inlined
def spread(tables: Record, height: float, gaussian: bool) -> float:
    """The noise at this height of the cycle, with the tables' own error."""
    tables.height_class = int(clip((height - tables.low) / tables.span * CLASSES, 0.0, CLASSES - 1.0))
    return math.sqrt(tables.inflation) * (1.0 if gaussian else tables.spreads[tables.height_class])


@inlined
def compete(tables: Record, expected: float, per_noise: float, score: float) -> None:
    """Each rival bets on where it differs from the `expected` remainder, less what it always differs by."""
    for slot in range(tables.slots):
        cycle = tables.cycles[slot]
        if not cycle.active and cycle.visits:
            difference = clip((cycle.height - expected) * per_noise, -100.0, 100.0) - cycle.drift
            cycle.drift += difference * max(cycle.pace, 1 / 32)
            rivals.observe(cycle.rival, difference, score)


@inlined
def learn(tables: Record, remainder: float, frozen: bool) -> None:
    """An incident freezes the tables in the set. Rivals learn from it: it may be their cycle."""
    for slot in range(tables.slots):
        cycle = tables.cycles[slot]
        if not cycle.active:
            cycle.visit_total += remainder
            cycle.visit_count += 1
            if cycle.visits:
                error = remainder - cycle.height - cycle.lag
                cycle.errors += error**2
                cycle.flat_errors += (error + cycle.height - cycle.average) ** 2
                cycle.lag += cycle.pace * error
        elif not frozen:
            cycle.visit_total += remainder + cycle.height
            cycle.visit_count += 1


@inlined
def learn_spread(tables: Record, remainder: float) -> None:
    group = tables.height_class
    tables.spread_counts[group] = min(tables.spread_counts[group] + 1, 512.0)
    size = clip(abs(remainder) / math.sqrt(tables.inflation), 1e-4 * tables.span, 8 * tables.spreads[group])
    tables.spreads[group] += (size - tables.spreads[group]) / tables.spread_counts[group]


@inlined
def end_block(tables: Record, values: int) -> None:
    for slot in range(tables.slots):
        cycle = tables.cycles[slot]
        share = values / max(rivals.MEMORY, 2 / cycle.pace)
        rivals.fade(cycle.rival, share)
        cycle.errors *= 1 - share
        cycle.flat_errors *= 1 - share


@occasional
def adopt(tables: Record, chosen: int, noise: float) -> None:
    """Adds a cycle to the set."""
    tables.cycles[chosen].active = True
    forget_rivals(tables)
    tables.low, tables.span = 0.0, noise
    for slot in range(tables.slots):
        cycle = tables.cycles[slot]
        if not cycle.active:
            continue
        low = high = cycle.average
        for place in range(cycle.start, cycle.start + cycle.bins):
            if tables.visits[place]:
                low, high = min(low, tables.heights[place]), max(high, tables.heights[place])
        tables.low += low
        tables.span += high - low
    for group in range(CLASSES):
        tables.spreads[group], tables.spread_counts[group] = noise, 2.0


@occasional
def move(tables: Record, shift: float) -> None:
    """The cycles in the set move by `shift`, and learn their shape quickly again."""
    tables.low += shift
    for group in range(CLASSES):
        tables.spread_counts[group] = min(tables.spread_counts[group], 4.0)
    for slot in range(tables.slots):
        cycle = tables.cycles[slot]
        if cycle.active:
            for place in range(cycle.start, cycle.start + cycle.bins):
                tables.heights[place] += shift
                tables.visits[place] = min(tables.visits[place], 1)
            cycle.visits = min(cycle.visits, 1)
            cycle.visit_total += shift * cycle.visit_count
            cycle.height += shift
            cycle.average += shift
            shift = 0.0
