"""Lets Python call the parts of the engine that read a fit."""

from openmonitor.batch import Floats
from openmonitor.engine import autoregression, fitting, paper, ranks
from openmonitor.engine.jit import Record, kernel, reader_of
from openmonitor.engine.records import DESK, STREAM

_desk, _stream = map(reader_of, (DESK, STREAM))


@kernel
def factorise(address: int, anytime: bool, factor: Floats) -> None:
    """Brings the first stream's sums up to date, so it must be a copy, and factorises them."""
    desk = _desk(address, 0)
    stream: Record = _stream(desk.streams, 0)
    if anytime:
        fitting.catch_up(stream, desk)
    else:
        paper.catch_up(stream, desk)
    autoregression.factorise(stream.model, factor)


@kernel
def residual_quantiles(address: int, shares: Floats) -> None:
    """Replaces each share by that quantile of the first stream's residuals, about their mean."""
    model = _stream(_desk(address, 0).streams, 0).model
    for place in range(len(shares)):
        shares[place] = model.scale * ranks.quantile(model.ranks, shares[place]) - model.bias
