"""The layout of all that the engine keeps. Every field starts at zero.

A value y is split as y = base + spread * z. The base is the trend and the cycles in the model set, and
is 0 with a spread of 1 until there are any. The autoregression, the ranks and the ranges all work on z.
"""

from typing import Any

import numpy as np

LAGS = 8
RING = 64  # recent values kept, from which a young model is fitted
WRAP = RING - 1
TERMS = LAGS + 2  # a row of the regression: 1, the lags, the value
CELLS = 96  # of the histogram of residuals
LANES = 32  # challengers that bet on every value
VIEWS = 6  # of the stream, each with a past range
SLOTS = 4  # cycles that one stream can try
BINS = 1120  # shared by those cycles
CLASSES = 8  # heights of a cycle, each with its own noise
QUANTILES = 256  # degrees of freedom below which the χ² quantile is looked up
NOTES = 16

LEVEL, VARIANCE, DYNAMICS, STUCK, ORDER, SEASON, TREND, VOLATILITY, MISFIT = range(9)
ALERT, RESOLVED, OUTLIER = range(3)
EXTENDED, RECOVERED, RELEARNED = range(3)
ANYTIME, CHI2, CHI2_SMOOTH = range(3)

f4, f8, i4, i8, u1, flag = "<f4", "<f8", "<i4", "<i8", "u1", "?"


def layout(**fields: Any) -> np.dtype[np.void]:
    """A large record is padded to whole cache lines."""
    dtype = np.dtype(list(fields.items()), align=True)
    spare = -dtype.itemsize % 64 if dtype.itemsize > 2048 else 0
    return np.dtype([*fields.items(), ("spare", u1, spare)], align=True) if spare else dtype


def offset_of(dtype: Any, name: str) -> int:
    return int(dtype.fields[name][1])


CLOCK = layout(
    stamp=f8,  # the last time as given
    gap=f8,  # the usual seconds between values; 0 until known
    now=f8,  # seconds since the start, without wild jumps; steps if there are no times
    before=f8,  # `now` at the previous value
    stamps=i8,
    doubted=flag,  # the last time given was ignored
)

COUNTER = layout(
    floor=f8,  # where the current climb began
    at=f8,  # the clock at the last value
    rise=f8,
    rises=i4,
    turns=i4,  # how often the rises turned from growing to shrinking, or back
    dips=i4,  # weight of recent falls too small to be restarts
    ruled_out=flag,
    active=flag,
)

RANKS = layout(upto=("<u2", CELLS))  # residuals in this cell and all below

EVIDENCE = layout(
    wealth=(f4, LANES),
    aged=(f4, LANES),  # wealth times the mean age of the trouble that earned it
)

MODEL = layout(
    ranks=RANKS,
    phi=(f8, LAGS),
    rival=(f8, LAGS),  # how the best higher order's coefficients differ, per unit of their effect
    centre=f8,  # subtracted from z before anything is summed
    intercept=f8,  # about the centre; residuals are ranked about this one
    bias=f8,  # what least squares would add to it
    mean=f8,
    sd=f8,
    noise=f8,  # the residuals' standard deviation
    size=f8,  # their mean size
    scale=f8,  # the histogram's unit
    lower=f4,  # the 99% band, in that unit
    upper=f4,
    dither=f4,
    lopsided=f4,  # from 0 to 1; the ranks of such residuals feel any error in the coefficients
    per_sd=f8,  # reciprocals, which spare each step a division
    per_row=f4,
    rival_gain=f4,  # the rival order's log evidence over the one in force, by Schwarz's criterion
    first_lag=f4,  # the first coefficient's posterior under the set's highest order
    first_lag_sd=f4,
    count=i8,  # values seen
    summed=i8,  # of them, how many are in `sums`
    due=i8,  # the count at which the next block is learned
    refit=i8,  # and at which the coefficients are next solved
    watched=i8,  # values since z last changed its meaning
    order=i4,  # the highest in the model set
    used=i4,  # the order in force
    rival_order=i4,
    depth=i4,  # how many lags `sums` covers
    gaussian=flag,  # the noise is the user's N(0, sigma²)
    sums=(f8, TERMS * (TERMS + 1) // 2),  # the rows' products: a lower triangle, row by row
)

VIEW = layout(
    now=(f8, VIEWS),
    least=(f8, VIEWS),  # the extremes of this block
    most=(f8, VIEWS),
    floor=(f8, VIEWS),  # the past range with its margin
    ceiling=(f8, VIEWS),
    wealth=f8,  # of the challenger that bets on a view outside its range
    since=i8,
    low=(f8, VIEWS),  # the past range
    high=(f8, VIEWS),
    lowest=(f8, VIEWS),  # extremes seen in one block only
    highest=(f8, VIEWS),
    begun=i8,  # the count at which y's ranges began
    spikes=i4,  # outliers reported in this block
)

TIES = layout(run=i8, longest=i8, runs=i8, step=f8, wealth=f8, reported=flag)

RIVAL = layout(score=f8, information=f8)

LINE = layout(
    rival=RIVAL,
    count=f8,
    time=f8,  # means, then sums of products about them
    value=f8,
    time_squares=f8,
    products=f8,
    value_squares=f8,
    slope=f8,
    seen=f8,  # values, none of them faded
    adopted=f8,  # how many there were when it last joined the model set
    block_count=f8,
    block_time=f8,
    block_value=f8,
    active=flag,
)

INCIDENT = layout(
    open=flag,
    warned=flag,
    restless=flag,  # before it
    cause=i4,
    onset=i8,
    count=i8,  # the stream's count and clock at the latest change or recovery
    at=f8,
    total=f8,  # the sum of the cause's statistic since the onset, and over how many values
    values=f8,
    doubtful_total=f8,  # the same since it last looked changed
    doubtful_values=f8,
    recovery=f8,
    beyond=i8,  # values outside the past range
)

PAPER = layout(squares=f8, products=f8, last=f8)

SCATTER = layout(
    count=i8,  # the model's count and rows at the end of the last batch; 0 before there is a start
    rows=f4,
    unit=f4,  # the estimate's variance, were each value's influence of variance 1
    weight=f4,  # what `moves` would then come to, and the sum of the squares of its parts
    weight_squares=f4,
    partial=(f4, LAGS),  # the partial autocorrelations at the end of the last batch
    moves=(f4, LAGS * (LAGS + 1) // 2),  # the products of their moves: a lower triangle, row by row
)

STREAM = layout(
    # These two come first, so that their vectors start on a cache line.
    evidence=EVIDENCE,
    model=MODEL,
    # What is reported.
    epsilon=f8,
    surprise=f8,
    expected=f8,
    lower=f8,
    upper=f8,
    value=f8,
    total=f8,  # of the values, less the first
    first=f8,
    first_time=f8,
    last_time=f8,
    index=i8,
    count=i8,
    warnings=i4,
    infos=i4,
    extensions=i4,
    outliers=i4,
    profile=i4,  # which configuration it follows
    # What the model set has, beside the model's lags and the line.
    lacking=i4,  # what it is missing and may not add: the cause plus 1
    seasonal=flag,
    volatile=flag,
    restless=flag,  # any move within the past range
    troubled=flag,  # it has been restless
    cycled=flag,  # its tables are in use
    # The last value.
    unlearned=flag,  # the trend and the cycles have yet to learn its remainder
    remainder=f8,
    deseasoned=f8,
    learned_at=f8,
    previous=i8,  # its index
    last=f8,  # its y, and what was expected as y and as z
    last_expected=f8,
    last_forecast=f8,
    base=f8,
    spread=f8,
    run=i4,  # outliers in a row
    stay=i4,  # the last of them that are about as far out as the first, on its side
    leap=f8,  # how far that was
    volatility=f8,  # the recent mean size of the residuals
    sizes=f8,  # their sum in this block
    # The evidence, beside the bets on each value.
    prior=f8,  # that trouble starts at this value
    held=f8,  # epsilon stays at least this while an alert is open
    rivalry=f8,  # of all rival forecasts
    order_rival=RIVAL,
    volatility_rival=RIVAL,
    ties=TIES,
    views=VIEW,
    line=LINE,
    clock=CLOCK,
    counter=COUNTER,
    head=i8,  # how many values the ring has been given
    ring=(f8, RING),
    incident=INCIDENT,
    # What few steps touch.
    kept=MODEL,  # the model from before the incident
    scatter=SCATTER,  # an incident freezes it
    paper=PAPER,
    lacking_since=i8,
    unsettled=i8,  # the count at which the model last failed to fit
)

CYCLE = layout(
    rival=RIVAL,
    period=f8,
    width=f8,  # of a bin
    until=f8,  # when the current one ends
    anchor=f8,
    sparseness=f8,  # bins a value, up to 1
    height=f8,  # the table at the current bin
    average=f8,  # of the table
    drift=f8,  # the recent mean of what this rival would add
    lag=f8,  # and of how far the table is behind a moving level
    pace=f8,  # periods a value
    visit_total=f8,
    visit_count=f8,
    errors=f8,  # squared, of the table and of its average
    flat_errors=f8,
    start=i4,
    bins=i4,
    bin=i4,
    visits=i4,  # to the current bin
    filled=i4,  # bins that have had one
    counted=flag,  # the period is in observations
    active=flag,
)

TABLES = layout(
    slots=i4,
    height_class=i4,
    gap=f8,  # the sampling that the slots were chosen for
    low=f8,  # the span of the cycles in the set
    span=f8,
    inflation=f8,  # of the noise, by the tables' own errors
    cycles=(CYCLE, SLOTS),
    spreads=(f8, CLASSES),
    spread_counts=(f8, CLASSES),
    visits=(u1, BINS),
    heights=(f8, BINS),
)

CONFIG = layout(
    rule=i4,
    order=i4,
    extend=flag,
    odds=f8,  # p0 / (1 - p0)
    threshold=f8,
    limit=f8,  # the evidence at which epsilon reaches the threshold
    sigma=f8,  # 0 if unknown
    season_count=f8,
    season_seconds=f8,
    relearn_count=f8,
    relearn_seconds=f8,
    direction=f8,  # 1, -1, or 0 for both
    min_change=f8,
    min_share=f8,
    normal_quantile=f8,
    chi2_quantiles=(f8, QUANTILES),
)

NOTE = layout(  # an event, before it is put into words
    row=i8,
    index=i8,
    onset=i8,
    kind=i4,
    cause=i4,
    outcome=i4,
    order=i4,  # of the model that failed
    warning=flag,
    extension=flag,  # it is about the model set, not about a change
    rate=flag,  # the figures are a counter's rates
    relative=flag,  # and are measured from a trend or a cycle
    epsilon=f8,
    plausibility=f8,
    before=f8,
    after=f8,
    gap=f8,
)

DESK = layout(  # what one thread needs to step any stream
    streams=i8,  # the addresses of the three arrays
    tables=i8,
    configs=i8,
    slot=i8,
    row=i8,
    written=i8,
    notes=(NOTE, NOTES),
    recent=(f8, RING),
    factor=(f8, (TERMS, TERMS)),
)
