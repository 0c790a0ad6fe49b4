"""Tables: CSV with any separator, aligned columns, and bare numbers, which are a table of one column."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from openmonitor.adapters.formats import names
from openmonitor.adapters.formats.arrays import Ints, fits, take
from openmonitor.adapters.formats.cells import Grid, split
from openmonitor.adapters.formats.header import find_shape, header_cells
from openmonitor.adapters.formats.layout import Layout
from openmonitor.adapters.formats.lines import Lines
from openmonitor.adapters.formats.options import NoRows, Options, Tell
from openmonitor.adapters.formats.roles import find_layout
from openmonitor.adapters.formats.rows import FIELDS, QUOTED, SKIPPED, SOUND, TIME, Rows, blame, no_faults
from openmonitor.adapters.formats.sample import DATA, Column, Kind, Sample, kind
from openmonitor.adapters.formats.separators import MAX_COLUMNS

_CALLED = {
    ",": "CSV",
    ";": "CSV with semicolons",
    "\t": "tab-separated values",
    " ": "aligned columns",
    "": "numbers",
}
_TOTAL = r"(?i)^((grand |sub)?totals?|sum|average|mean):?$"  # no time is there to reject such a row
REMEMBERED = 20  # lines of title, header and units, which a logger writes again when it restarts


@dataclass(frozen=True, kw_only=True)
class Table:
    """`since` and `start` are the numbers of the table's first line and of the first after its header.

    `heading` has the last lines before that.
    """

    separator: str
    header: list[str]
    layout: Layout
    since: int
    start: int
    heading: list[str]

    def describe(self) -> str:
        called = _CALLED.get(self.separator, f"CSV with {self.separator!r}")
        comma = " and decimal commas" if self.layout.decimal == "," else ""
        return f"{called}{comma}, {self.layout.describe()}"

    def read(self, lines: Lines, options: Options) -> Rows:
        grid = split(lines, self.separator)
        place = {name: index for index, name in enumerate(self.header)}
        columns = self.layout.value_columns(self.header, options)
        faults = no_faults(lines.skipped(self.separator))
        faults[: np.searchsorted(lines.numbers, self.start)] = SKIPPED
        self._check_widths(grid, faults, place)
        if self.separator and not self.layout.clock and self.header[0] not in self.layout.keys:
            blame(faults, fits(grid.column(0), _TOTAL), TIME)
        sound = np.flatnonzero(faults == SOUND)
        cells = grid.block(sound, np.array([place[name] for name in columns], int))
        line = sound if len(columns) == 1 else np.repeat(sound, len(columns))
        found = columns, line, np.tile(np.arange(len(columns), dtype=np.int32), len(sound)), cells
        keys = self.layout.key_columns(self.header, options)
        rows = self.layout.rows(lines, faults, keys, lambda name: grid.column(place[name]), found, options)
        for index in np.flatnonzero((faults != SOUND) & (faults != SKIPPED)).tolist():
            text = lines.text(index)
            if text[:QUOTED] in self.heading or (
                self._may_be_header(text) and self._names_in(grid.row(index)) == self.header
            ):
                faults[index] = SKIPPED
        return rows

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.casefold(): name for name in sorted({*self.layout.known, *self.header})}

    def _may_be_header(self, text: str) -> bool:
        """A quick sieve: it has a known name, or that of a time."""
        cells = (cell.strip('#" ') for cell in text.split(self.separator or "\n", 64)[:64])
        return any(
            cell.casefold() in self._spellings or (cell[:1] > "9" and names.is_time(cell)) for cell in cells
        )

    def _names_in(self, row: list[str]) -> list[str]:
        """The line as a header, with known names in their known letter case."""
        return _column_names(
            [self._spellings.get(cell.casefold(), cell) for cell in header_cells(row, self.separator)]
        )

    def next_header(self, rows: Rows) -> tuple[int, "Table | None"] | None:
        """Where another header turns up in these rows, and the table below it if the layout holds."""
        lines, layout = rows.lines, self.layout
        if not rows.faults.any():
            return None
        doubtful = (rows.faults != SOUND) & (lines.numbers[:-1] >= self.start)
        grid = split(lines, self.separator)
        needed = {*layout.time_columns, *layout.keys}
        for index in np.flatnonzero(doubtful & (grid.widths > 1) & (grid.widths <= MAX_COLUMNS)).tolist():
            if not self._may_be_header(lines.text(index)):
                continue
            row = grid.row(index)
            if any(kind(cell) in DATA for cell in row) or (header := self._names_in(row)) == self.header:
                continue
            named = {name for name in header if not names.is_unnamed(name)}
            if needed <= set(header) and not named.isdisjoint(layout.values):
                return index, replace(self, header=header, start=int(lines.numbers[index + 1]))
            unrelated = rows.faults[index] != SKIPPED and len(named) > 1 and any(map(names.is_time, named))
            if unrelated and lines.numbers[index] > self.since:
                return index, None
        return None

    def is_like_header(self, lines: Lines) -> bool:
        """Whether the first line is as wide as the header, and names a time in the same column."""
        row = split(lines.first(1), self.separator).row(0)
        pairs = zip(row, self.header, strict=False)
        return len(row) == len(self.header) and any(
            names.is_time(a) and b in self.layout.time_columns for a, b in pairs
        )

    def _check_widths(self, grid: Grid, faults: Ints, place: dict[str, int]) -> None:
        """A line may lack the cells after the last one that is read, and may have empty ones to spare."""
        layout = self.layout
        needed = [
            place[name] for name in (*layout.time_columns, *layout.keys, *layout.values) if name in place
        ]
        least = len(self.header) if self.separator == " " else max(needed, default=0) + 1
        blame(faults, grid.widths < least, FIELDS)
        long = np.flatnonzero(grid.widths > len(self.header))
        if len(long):
            blame(faults, long[grid.filled_after(long, len(self.header))], FIELDS)


def find_table(lines: Lines, options: Options, last: bool, tell: Tell) -> Table:
    end = lines.numbers[-1]
    lines, separator, header, width, start = find_shape(lines, options, last)
    last = last or bool(lines.numbers[-1] < end)
    grid = split(lines, separator)
    body = ~lines.skipped(separator) & (np.arange(len(lines)) >= start)
    usual = Counter(grid.widths[body].tolist()).most_common(1)
    if not usual:
        raise NoRows("there are no rows below the header")
    body &= grid.widths >= min(usual[0][0], width)
    called = _column_names(header or [""] * width)
    columns = [
        Column(name, take(grid.column(index), body), options.missing) for index, name in enumerate(called)
    ]
    sample = Sample(columns, options, last, headed=header is not None, semicolons=separator == ";")
    kinds = {column.kind for column in columns} if header is None and len(sample) < 3 and not last else set()
    if Kind.TEXT in kinds and Kind.TIME not in kinds:
        raise NoRows("the lines so far may be a title")
    layout = find_layout(sample, tell)
    heading = [lines.text(index)[:QUOTED] for index in range(max(0, start - REMEMBERED), start)]
    return Table(
        separator=separator,
        header=called,
        layout=layout,
        since=int(lines.numbers[0]),
        start=int(lines.numbers[start]),
        heading=heading,
    )


def _column_names(row: list[str]) -> list[str]:
    """Each is there, and differs from the others."""
    seen: Counter[str] = Counter()
    called = []
    for index, cell in enumerate(row):
        name = names.tidy(cell) or f"column {index + 1}"
        seen[name] += 1
        while seen[name] > 1:
            name = f"{name} ({seen[name]})"
            seen[name] += 1
        called.append(name)
    return called
