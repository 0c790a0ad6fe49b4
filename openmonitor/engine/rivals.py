"""The evidence for a rival forecast: more lags, a trend, a cycle, clustered volatility.

A rival says how far it differs from the model set's forecast. If the set is right, that difference is
unrelated to the residual's normal score. The evidence is the bet exp(λ·score - λ²·information / 2),
averaged over how much of the difference, λ, to believe.
"""

import math

from openmonitor.engine import bets
from openmonitor.engine.jit import Record, inlined

MEMORY = 1024.0  # values over which evidence fades, so that a rival that comes true late is still heard
DOUBT = 4.0  # information before a rival's score counts in full
CEILING = 28.0  # nats; epsilon is 1 to ten places


@inlined
def observe(rival: Record, difference: float, score: float) -> None:
    rival.score += difference * score
    rival.information += difference * difference


@inlined
def evidence(rival: Record, count: int, tolled: float = MEMORY / 2) -> float:
    """After its youth a rival pays the toll on up to `tolled` values, so that a trifle never adds up."""
    weight = DOUBT + rival.information
    if rival.score <= 0 or rival.score**2 < 4 * weight:
        return 0.0  # far below any threshold, and not worth an exponential
    nats = rival.score**2 / (2 * weight) - bets.TOLL * min(max(count - MEMORY / 2, 0.0), tolled)
    still_to_come = bets.prior(count) / bets.prior(0)
    return still_to_come * math.sqrt(DOUBT / weight) * math.exp(min(nats, CEILING))


@inlined
def fade(rival: Record, share: float) -> None:
    """Forgets this share of the past, and keeps the score's variance equal to the information."""
    rival.score *= 1 - share
    rival.information *= (1 - share) ** 2


@inlined
def clear(rival: Record) -> None:
    rival.score = rival.information = 0.0
