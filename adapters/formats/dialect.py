"""A dialect is a format with all that was worked out about it. This finds one, and stores it."""

import re
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from openmonitor.adapters.formats import names
from openmonitor.adapters.formats.arrays import fits, take
from openmonitor.adapters.formats.jsonl import JsonLines, find_json
from openmonitor.adapters.formats.layout import Clock, Layout
from openmonitor.adapters.formats.lines import Lines
from openmonitor.adapters.formats.options import ORDERS, NoRows, Options, Tell, Undecided
from openmonitor.adapters.formats.protocols import GRAPHITE, INFLUX, Graphite, Influx
from openmonitor.adapters.formats.rows import SKIPPED, SOUND
from openmonitor.adapters.formats.sample import Kind, kind
from openmonitor.adapters.formats.table import Table, find_table

Dialect = Table | JsonLines | Graphite | Influx
_FORMATS: dict[str, type[Dialect]] = {
    "table": Table,
    "jsonl": JsonLines,
    "graphite": Graphite,
    "influx": Influx,
}


def find_dialect(lines: Lines, options: Options, last: bool, tell: Tell, previous: Dialect | None) -> Dialect:
    """`previous` is that of the file before a rotation, or of the table above a new header."""
    if lines.skipped().all():
        raise NoRows("there is nothing but blank lines and comments")
    if isinstance(previous, Table) and _goes_on(table := replace(previous, start=0), lines, options):
        return table
    if isinstance(previous, JsonLines) and _goes_on(previous, lines, options):
        return previous
    if isinstance(previous, Table) and (~lines.skipped()).sum() < 2 and not last:
        raise NoRows("the first line may be the rest of a row")
    try:
        return _find(lines, options, last, tell)
    except Undecided:
        if not isinstance(previous, Table | JsonLines):
            raise
    clock = previous.layout.clock
    order = clock.format if clock and clock.format in ORDERS else None
    options = replace(
        options, time_format=options.time_format or order, decimal=options.decimal or previous.layout.decimal
    )
    return _find(lines, options, last, tell)


def _find(lines: Lines, options: Options, last: bool, tell: Tell) -> Dialect:
    texts = take(lines.texts(), ~lines.skipped())
    if fits(texts, r'^\{\s*("|$)').mean() >= 0.5 or texts[0].as_py() in ("{", "["):
        return find_json(lines, options, last, tell)
    texts = take(texts, fits(texts, "[0-9=]") | (np.arange(len(texts)) == len(texts) - 1))
    if (influx := fits(texts, INFLUX)).mean() >= 0.5 and not _starts_with_data(
        take(texts, influx)[0].as_py()
    ):
        return Influx()
    if (graphite := fits(texts, GRAPHITE)).mean() >= 0.5:
        example = take(texts, graphite)[-1].as_py()
        top = lines.text(int(np.argmin(lines.skipped()))).split()
        headed = len(top) == len(example.split()) and all(kind(word) is Kind.TEXT for word in top)
        stamped = fits(texts, r"\s\S+\s+([0-9]{9,}(\.[0-9]*)?|-1|N)$").mean() >= 0.5
        if not _starts_with_data(example) and not (headed and (not stamped or any(map(names.is_known, top)))):
            if graphite.sum() < 3 and not (stamped or last or "." in example.split()[0]):
                raise NoRows("the lines so far may be a title")
            return Graphite()
    return find_table(lines, options, last, tell)


def _starts_with_data(text: str) -> bool:
    return kind(text.replace(",", " ").split()[0]) in (Kind.NUMBER, Kind.TIME)


def _goes_on(dialect: Table | JsonLines, lines: Lines, options: Options) -> bool:
    """Whether the first line fits, as a row or a header, or is the rest of a row that was cut in two."""
    rows = dialect.read(lines.first(100), options)
    filled = np.flatnonzero(~rows.lines.skipped())
    if not len(filled):
        return False
    if isinstance(dialect, Table) and (found := dialect.next_header(rows)) and found[0] <= filled[0]:
        return found[1] is not None
    fitting = np.isin(rows.faults[filled], (SOUND, SKIPPED))
    is_cut = re.search(r'(^|[\s,;|"])[-+.\d]+"?$|}$', lines.text(filled[0])) is not None
    return bool(fitting[0] or (is_cut and fitting.mean() >= 0.5))


def to_state(dialect: Dialect) -> dict[str, Any]:
    name = next(name for name, format in _FORMATS.items() if isinstance(dialect, format))
    return {"format": name, **asdict(dialect)}


def from_state(state: dict[str, Any]) -> Dialect:
    fields = {name: value for name, value in state.items() if name != "format"}
    if layout := fields.get("layout"):
        fields["layout"] = Layout(**layout | {"clock": layout["clock"] and Clock(**layout["clock"])})
    return _FORMATS[state["format"]](**fields)
