"""The challenger for a stuck value, judged against the stream's own past runs of equal values."""

import math

from openmonitor.engine.jit import Record, inlined

SHARE = 0.02  # of the prior
BOLDEST = 1.6  # nats a value, reached on a stream that has never repeated itself


@inlined
def observe(ties: Record, change: float, count: int, start: float) -> None:
    if change != 0 or ties.run == 0:
        if ties.runs == 1 or change < ties.step:
            ties.step = change
        if not ties.reported:  # an incident teaches nothing
            ties.longest = max(ties.longest, ties.run)
        ties.runs += 1
        ties.run, ties.wealth, ties.reported = 1, 0.0, False
        return
    ties.run += 1
    if ties.run > ties.longest and ties.runs >= 20 and not ties.reported:
        # Two estimates of how unlikely one more repeat is: from the longest run, and from the mean run.
        by_longest = math.log(ties.runs) / (2 * ties.longest)
        by_mean = -math.log(1 - ties.runs / (count + 1))
        ties.wealth = (ties.wealth + SHARE * start) * math.exp(min(by_longest, by_mean, BOLDEST))


@inlined
def unusual(ties: Record) -> bool:
    """Long enough to be the explanation, whichever challenger crossed first."""
    return bool(ties.wealth > 0 and ties.run >= 4 + 2 * ties.longest)


@inlined
def coarseness(ties: Record, model: Record, count: int) -> float:
    """The step of a sensor that is coarse for what it measures, and so dwells on each reading; else 0."""
    dwells = 3 * ties.runs < count and (model.noise < 0.85 * model.sd or count < 256)
    return 0.0 if not dwells else float(ties.step) if ties.runs > 1 else math.inf if count < 256 else 0.0
