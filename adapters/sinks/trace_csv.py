"""Writes the numbers behind a scan, one CSV row a value."""

from os import PathLike
from typing import Self

import numpy as np
import pyarrow as pa
from pyarrow import csv

from openmonitor.adapters.sinks.rows import Rows
from openmonitor.adapters.sinks.text import printable
from openmonitor.batch import Batch, Floats
from openmonitor.trace import Trace

COLUMNS = ("stream", "index", "time", "value", "expected", "lower", "upper", "epsilon", "surprise")
_YEAR_1, _YEAR_10000 = -62135596800, 253402300800


class TraceWriter:
    """A context manager. What is not known is an empty cell, and times are UTC."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._file = open(path, "wb")  # noqa: SIM115
        self._file.write(",".join(COLUMNS).encode() + b"\n")
        self._rows = Rows()

    def write(self, batch: Batch, trace: Trace) -> None:
        if not len(batch):
            return
        names = pa.array([_cell(key.name) for key in batch.keys]).take(batch.codes)
        numbers = (trace.values, trace.expected, trace.lower, trace.upper, trace.epsilon, trace.surprise)
        columns = [names, self._rows.place(batch)[1], _times(batch.times)]
        columns += [pa.array(column, mask=~np.isfinite(column)) for column in numbers]
        csv.write_csv(pa.table(columns, COLUMNS), self._file, csv.WriteOptions(include_header=False))

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _cell(name: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads."""
    name = printable(name)
    return "'" + name if name.lstrip().startswith(("=", "+", "-", "@", "'")) else name


def _times(seconds: Floats) -> pa.Array:
    known = (seconds >= _YEAR_1) & (seconds < _YEAR_10000)
    micro = np.rint(np.where(known, seconds, 0) * 1e6).astype(np.int64)
    return pa.array(micro, pa.timestamp("us"), mask=~known)
