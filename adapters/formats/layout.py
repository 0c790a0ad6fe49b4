"""Which columns of a table or fields of a record hold the time, the stream and the values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import nan

import numpy as np

from openmonitor.adapters.formats import names
from openmonitor.adapters.formats.arrays import Ints, Strings, join, lengths, strings, take
from openmonitor.adapters.formats.lines import Lines
from openmonitor.adapters.formats.numbers import numbers
from openmonitor.adapters.formats.options import Options, matches
from openmonitor.adapters.formats.rows import TIME, VALUE, Rows, blame
from openmonitor.adapters.formats.times import times
from openmonitor.batch import Floats, Key

_JOINT = "\x1f"  # between the key cells of a line


@dataclass(frozen=True, slots=True)
class Clock:
    """The columns that hold the time, and its format. From `hour` on, if given, they are hour, minute and second."""

    columns: list[str]
    format: str
    hour: int | None = None

    def text(self, cells: list[Strings]) -> Strings:
        if self.hour is None:
            return join(cells, " ")
        on_the_hour = [strings(["00"])[0]] * (len(cells) == self.hour + 1)
        return join([*cells[: self.hour], join([*cells[self.hour :], *on_the_hour], ":")], " ")

    def read(self, cells: list[Strings], zone: str | None) -> Floats:
        seconds = times(self.text(cells), self.format, zone)
        seconds[lengths(cells[0]) == 0] = nan
        return seconds


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """A column that is in none of the lists gives a value wherever it holds a number."""

    clock: Clock | None
    keys: list[str]
    values: list[str]
    others: list[str]
    decimal: str | None
    units: dict[str, str] = field(default_factory=dict)
    gaps: dict[str, list[float]] = field(default_factory=dict)
    real: dict[str, list[float]] = field(default_factory=dict)

    @property
    def time_columns(self) -> list[str]:
        return self.clock.columns if self.clock else []

    @property
    def known(self) -> set[str]:
        return {*self.time_columns, *self.keys, *self.values, *self.others}

    def describe(self) -> str:
        keys = f", streams named by {' + '.join(self.keys)}" if self.keys else ""
        if self.clock is None:
            return f"no time column{keys}"
        form = {"evident": "", "epoch": " (Unix time)"}.get(self.clock.format, f" ({self.clock.format})")
        return f"time from {' + '.join(self.clock.columns)}{form}{keys}"

    def value_columns(self, present: list[str], options: Options) -> list[str]:
        """Ones that the sample did not have go by their names."""
        known, values = self.known, set(self.values)
        new = [name for name in present if name not in known and options.wants(name)]
        new = [name for name in new if not (names.is_time(name) or names.is_id(name) or names.is_prose(name))]
        old = [name for name in present if name in values and not matches(options.ignore, name)]
        return old + new

    def rows(
        self,
        lines: Lines,
        faults: Ints,
        column_of: Callable[[str], Strings],
        found: tuple[list[str], Ints, Ints, Strings],
        options: Options,
    ) -> Rows:
        """`found` is the value columns, then the line, the column and the text of each of their cells."""
        columns, line, column, cells = found
        seconds = np.full(len(lines), nan)
        if self.clock:
            seconds = self.clock.read([column_of(name) for name in self.clock.columns], options.timezone)
            blame(faults, np.isnan(seconds), TIME)
        values, bad = numbers(cells, self.decimal, options.missing)
        for unit in {self.units[name] for name in columns if name in self.units}:
            again = bad & np.array([self.units.get(name) == unit for name in columns])[column]
            values[again], bad[again] = numbers(take(cells, again), self.decimal, options.missing, unit)
        expected = np.isin(columns, self.values)
        if bad.any():
            blame(faults, line[bad & expected[column]], VALUE)
        rows = Rows(
            lines=lines,
            faults=faults,
            times=seconds,
            series=join([column_of(name) for name in self.keys], _JOINT) if self.keys else None,
            line=line,
            column=column,
            values=values,
            columns=columns,
            key=partial(self._key, self.values[0] if len(self.values) == 1 else None),
            gaps=self.gaps,
            real=self.real,
        )
        rows.keep(~bad if expected.all() else ~bad & (expected[column] | ~np.isnan(values)))
        return rows

    def _key(self, only: str | None, series: str, column: str) -> Key:
        series = names.tidy(series)
        cells = series.split(_JOINT)
        path = series.rstrip(_JOINT).replace(_JOINT, "/")
        alone = "value" if column == only and names.is_unnamed(column) else column
        name = alone if not path else path if column == only else f"{path}/{column}"
        return Key(name, tuple(pair for pair in zip(self.keys, cells, strict=False) if pair[1]))
