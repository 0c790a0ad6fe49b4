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
    return np.dtype(list(fields.items()), align=True)


CLOCK = layout(
    stamp=f8,  # the last time as given
    gap=f8,  # the usual seconds between values; 0 until known
    now=f8,  # seconds since the start, without wild jumps; steps if there are no times
    before=f8,  # `now` at the previous value
    stamps=i8,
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
    rival_gain=f8,  # its log evidence over the order in force, by Schwarz's criterion
    first_lag=f8,  # its coefficient's posterior under the set's highest order
    first_lag_sd=f8,
    centre=f8,  # subtracted from z before anything is summed
    intercept=f8,  # about the centre; residuals are ranked about this one
    bias=f8,  # what least squares would add to it
    mean=f8,
    sd=f8,
    noise=f8,  # the residuals' standard deviation
    scale=f8,  # the histogram's unit
    dither=f8,
    lower=f8,  # the 99% band, in that unit
    upper=f8,
    size=f8,  # the mean absolute residual
    count=i8,  # values seen
    summed=i8,  # of them, how many are in `sums`
    due=i8,  # the count at which the next block is learned
    refit=i8,  # and at which the coefficients are next solved
    order=i4,  # the highest in the model set
    used=i4,  # the order in force
    rival_order=i4,
    depth=i4,  # how many lags `sums` covers
    gaussian=flag,  # the noise is the user's N(0, sigma²)
    watched=i8,  # values since z last changed its meaning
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
    adopted=f8,  # the count when it last joined the model set
    since=f8,  # and the values since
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
    count=i8,  # the stream's count and clock at the latest change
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
    previous=i8,  # the index of the last value that was not missing
    profile=i4,  # which configuration it follows
    cycled=flag,  # its tables are in use
    seasonal=flag,  # the model set has a cycle
    volatile=flag,  # it has clustered volatility
    restless=flag,  # it has any move within the past range
    clock=CLOCK,
    counter=COUNTER,
    ties=TIES,
    prior=f8,  # that trouble starts at this value
    held=f8,  # epsilon stays at least this while an alert is open
    rivalry=f8,  # the evidence of all rival forecasts
    unsettled=i8,  # the count at which the model last failed to fit
    volatility=f8,  # the recent mean absolute residual
    sizes=f8,  # their sum in this block
    last=f8,  # the last y, what was expected of it, and what is still to be learned from it
    last_expected=f8,
    remainder=f8,
    deseasoned=f8,
    learned_at=f8,
    unlearned=flag,
    run=i4,  # outliers in a row
    last_forecast=f8,
    troubled=flag,  # it has been restless
    base=f8,
    spread=f8,
    order_rival=RIVAL,
    volatility_rival=RIVAL,
    line=LINE,
    evidence=EVIDENCE,
    views=VIEW,
    model=MODEL,
    head=i8,
    ring=(f8, RING),
    incident=INCIDENT,
    kept=MODEL,  # the model from before the incident
    lacking=i4,  # what the model set is missing and may not add: the cause plus 1
    lacking_since=i8,
    paper=PAPER,
    scatter=SCATTER,  # an incident freezes it
    warnings=i4,
    infos=i4,
    extensions=i4,
    outliers=i4,
)

CYCLE = layout(
    rival=RIVAL,
    period=f8,
    frequency=f8,
    anchor=f8,
    sparseness=f8,  # bins a value, up to 1
    height=f8,  # the table at the current bin
    average=f8,  # of the table
    drift=f8,  # the recent mean of what this rival would add
    visit_total=f8,
    visit_count=f8,
    errors=f8,  # squared, of the table and of its average
    flat_errors=f8,
    start=i4,
    bins=i4,
    bin=i4,
    filled=i4,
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
