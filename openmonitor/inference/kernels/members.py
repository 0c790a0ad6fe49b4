"""An ensemble's step: score each of the user's models on one value, and weigh "none of them".

Under the default rule each model has its own evidence against it, and the set has the least of those. So
if any one model is right, the chance of ever doubting the set is bounded as it is for a monitor.
"""

import math
from typing import Any

import numpy as np

from openmonitor.batch import Floats
from openmonitor.engine import bets, paper, ranks
from openmonitor.engine.compiled import LARGEST
from openmonitor.engine.jit import Record, clip, inlined, kernel, occasional
from openmonitor.engine.records import (
    ANYTIME,
    CELLS,
    EVIDENCE,
    LANES,
    LEVEL,
    MISFIT,
    RANKS,
    f8,
    flag,
    i4,
    i8,
    layout,
)

BATCHES = 32  # of squared residuals; when all are full, neighbours merge
FIRST = 7  # residuals other than 0 that set the histogram's unit
TILTS = np.array([0.15, -0.15, 0.4, -0.4, 0.8, -0.8])  # the bets on a residual's sign
TILT_SHARE = (
    (1 - bets.SHARE) / 2 / len(TILTS)
)  # each has this for an error from the start, and again for later
HINT = 0.03  # evidence from the signs above which their leaning has begun
MEMORY = 512.0  # values in the recent mean residual
CEILING = 100.0  # times the evidence that raises an alert: more would only delay its end

MEMBER = layout(
    log_prior=f8,
    squares=f8,  # of its residuals
    batches=(f8, BATCHES),
    recent_total=f8,
    recent_squares=f8,
    firsts=(f8, FIRST),
    nonzero=i4,
    scale=f8,  # the histogram's unit; 0 until known
    ranks=RANKS,
    last=f8,  # the last residual's normal score
    evidence=EVIDENCE,
    tilts=(f8, len(TILTS)),
    level_until=i8,  # the last index at which the signs gave no hint of leaning
    against=f8,  # all the evidence against it
    tilted=flag,  # most of which is from the signs
)

GROUP = layout(
    index=i8,
    count=i8,
    batch=i8,  # the one being filled, how many values it has, and log₂ of how many it takes
    filled=i8,
    merges=i8,
    epsilon=f8,
    surprise=f8,
    leader=i8,  # the most plausible model
    alerting=flag,
    cause=i4,
    onset=i8,
)


def gaussian_evidence(squares: Any, count: int, sigma: float) -> Any:
    """Its log, up to a common term. An unknown sigma has a flat prior on its log."""
    return -squares / sigma / sigma / 2 if sigma else -count / 2 * np.log(squares + 1e-300)


log_evidence = inlined(gaussian_evidence)


@occasional
def _calibrate(member: Record, residual: float) -> None:
    """The unit is the median size of the first few residuals, which no glitch among them can spoil."""
    member.firsts[member.nonzero] = residual
    member.nonzero += 1
    if member.nonzero == FIRST:
        member.scale = math.inf
        for one in range(FIRST):
            smaller, size = 0, abs(member.firsts[one])
            for other in range(FIRST):
                smaller += abs(member.firsts[other]) <= size
            member.scale = min(member.scale, 1.5 * size) if smaller > FIRST // 2 else member.scale
        for one in range(FIRST):
            ranks.add(member.ranks, ranks.cell_of(ranks.position(member.firsts[one] / member.scale)))


@inlined
def _place(member: Record, residual: float) -> float:
    return ranks.position(residual / member.scale if residual else 0.0)


@inlined
def _bet_on_sign(member: Record, residual: float, start: float, ceiling: float) -> float:
    """Ranks cannot see an error that was always there. Signs can, but they also see skewed noise about a
    right mean, so they count only as far as the mean residual bears them out."""
    sign, total = (residual > 0) - (residual < 0), 0.0
    for lane in range(len(TILTS)):
        wealth = (member.tilts[lane] + TILT_SHARE * start) * (1 + TILTS[lane] * sign) * math.exp(-bets.TOLL)
        member.tilts[lane] = min(wealth, ceiling)
        total += member.tilts[lane]
    if total < 1:
        return total
    return float(
        min(total, 1 + math.exp(member.recent_total**2 / (2 * member.recent_squares + 1e-300)) / 100)
    )


@inlined
def _challenge(member: Record, config: Record, residual: float, count: int, index: int) -> None:
    start, ceiling, ranked = bets.prior(count), CEILING * config.limit, 0.0
    if member.scale or not residual:
        cell = ranks.cell_of(_place(member, residual))
        row = bets.row_of(ranks.rank(member.ranks, cell, ranks.uniforms(count)[0]))
        ranked = bets.bet(member.evidence, row, member.last, start, 1)
        member.last = bets.SCORES[row]
        if ranked > ceiling:
            for lane in range(LANES):
                share = min(1.0, ceiling / (member.evidence.wealth[lane] + 1e-30))
                member.evidence.wealth[lane] *= share
                member.evidence.aged[lane] *= share
        if not config.sigma and ranked < config.limit:  # a misfit must not become the model's own noise
            ranks.add(member.ranks, cell)
    else:
        _calibrate(member, residual)
    signed = _bet_on_sign(member, residual, start + (count == 1), ceiling)
    member.level_until = index if signed < HINT else member.level_until
    member.against, member.tilted = ranked + signed, signed > ranked


@inlined
def _score(member: Record, residual: float, batch: int) -> None:
    member.squares += residual * residual
    member.batches[batch] += residual * residual
    if member.scale:
        size, keep = clip(residual / member.scale, -10.0, 10.0), 1 - 1 / MEMORY
        member.recent_total = keep * member.recent_total + size
        member.recent_squares = keep * keep * member.recent_squares + size * size


@occasional
def _end_batch(group: Record, members: Any) -> None:
    group.batch, group.filled = group.batch + 1, 0
    if group.batch == BATCHES:
        group.batch, group.merges = BATCHES // 2, group.merges + 1
        for model in range(len(members)):
            batches = members[model].batches
            for place in range(BATCHES):
                batches[place] = batches[2 * place] + batches[2 * place + 1] if place < group.batch else 0.0


@inlined
def _contamination(members: Any, config: Record, count: int) -> float:
    """Equation 15, with the prior's mean of the likelihood ratios."""
    least, known = math.inf, 0.0
    for model in range(len(members)):
        least = min(least, members[model].squares)
    for model in range(len(members)):
        known += math.exp(
            members[model].log_prior + log_evidence(members[model].squares - least, count, config.sigma)
        )
    return paper.contamination(
        config, paper.log_excess(config, least / config.sigma / config.sigma, count), known
    )


@occasional
def _diagnose(group: Record, member: Record, config: Record) -> None:
    group.cause, group.onset = MISFIT, group.index - 1
    if config.rule == ANYTIME:
        cause, _, age = bets.leader(member.evidence)
        group.cause = LEVEL if member.tilted else cause
        group.onset = member.level_until if member.tilted else max(group.index - 1 - int(age + 0.5), 0)


@occasional
def _step(group: Record, members: Any, config: Record, value: float, predictions: Any, row: int) -> None:
    group.count += 1
    best, against = -math.inf, math.inf
    for model in range(len(members)):
        member = members[model]
        residual = clip(value - predictions[row, model], -LARGEST, LARGEST)
        _score(member, residual, group.batch)
        _challenge(member, config, residual, group.count, group.index)
        against = min(against, member.against)
        weight = member.log_prior + log_evidence(member.squares, group.count, config.sigma)
        if weight > best:
            best, group.leader = weight, model
    group.filled += 1
    if group.filled >> group.merges:
        _end_batch(group, members)
    if config.rule == ANYTIME:
        group.epsilon = against / (against + config.odds)
    elif group.count > 1:
        group.epsilon = _contamination(members, config, group.count)


@kernel
def run(
    groups: Any, members: Any, configs: Any, start: int, values: Floats, predictions: Floats, out: Floats
) -> int:
    """Steps rows from `start` until they end or an alert begins or ends; returns the next row.

    `out` gets a trace's columns, from the most plausible model before each value.
    """
    group, config = groups[0], configs[0]
    for row in range(start, len(values)):
        group.index += 1
        present = math.isfinite(values[row])
        for model in range(len(members)):
            present &= math.isfinite(predictions[row, model])
        out[1, row], out[2, row], out[3, row], out[4, row] = 0.0, math.nan, math.nan, math.nan
        if present:
            leader, expected = members[group.leader], predictions[row, group.leader]
            out[2, row], group.surprise = expected, 0.0
            if leader.scale:
                out[1, row] = group.surprise = ranks.surprise(
                    leader.ranks, _place(leader, values[row] - expected)
                )
                few = leader.ranks.upto[CELLS - 1] < 200  # too few residuals to show their own tails
                reach = paper.BAND + 12 / leader.ranks.upto[CELLS - 1] if few else -math.inf
                out[3, row] = expected + leader.scale * min(ranks.quantile(leader.ranks, 0.005), -reach)
                out[4, row] = expected + leader.scale * max(ranks.quantile(leader.ranks, 0.995), reach)
            _step(group, members, config, values[row], predictions, row)
        out[0, row] = group.epsilon
        if group.epsilon < config.threshold / 2 if group.alerting else group.epsilon >= config.threshold:
            group.alerting = not group.alerting
            if group.alerting:
                _diagnose(group, members[group.leader], config)
            return row + 1
    return len(values)


@kernel
def begin(members: Any, sigma: float) -> None:
    """With a known sigma, a rank is the residual's own Gaussian probability."""
    for model in range(len(members)):
        members[model].scale = sigma
        ranks.assume_gaussian(members[model].ranks)
