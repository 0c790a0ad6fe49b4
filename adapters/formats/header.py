"""Working out the shape of a table: its separator, its header, and the lines above and below that."""

import re
from collections import Counter
from typing import NamedTuple

from openmonitor.adapters.formats import names
from openmonitor.adapters.formats.arrays import fits
from openmonitor.adapters.formats.cells import records, split
from openmonitor.adapters.formats.lines import Lines
from openmonitor.adapters.formats.numbers import readings
from openmonitor.adapters.formats.options import NoRows, Options, Undecided
from openmonitor.adapters.formats.sample import DATA, ENOUGH, Kind, commonest, kind

SEPARATORS = ("\t", ";", "|", ",", "", " ")  # a tie goes to the earlier
BODY = 50  # lines, from the end of the sample, that show what a row looks like
MAX_TITLE = 1000  # lines above the first row
_UNIT = re.compile(r"|[(\[].*[)\]]|[^\s\d]{1,3}|[°%µ].*|\w+/\w+|deg ?\w|\w*volts?|smp|avg", re.IGNORECASE)


class Shape(NamedTuple):
    separator: str
    header: list[str] | None
    width: int
    end: int  # the number of the line at which another header turns up, or of the one after the sample
    start: int  # the lines before this one are title, header and units


def find_shape(lines: Lines, options: Options, last: bool) -> Shape:
    said = re.fullmatch(r'"?sep=([\t;|,:^~]?)"?[;,]*', lines.text(0), re.IGNORECASE)
    separator = (said[1] or "\t") if said else _find_separator(lines, options)
    lines = _first_table(lines, separator)
    shape = _shape(lines, separator, options)
    if separator == "," and not said and not (shape.header and len(shape.header) > 1):
        return _one_column_or_two(lines, shape, options, last)
    return shape


def _body(lines: Lines, separator: str) -> list[list[str]]:
    grid, skipped = split(lines, separator), lines.skipped(separator)
    wanted = max(5, min(BODY, BODY * 50 * len(lines) // len(grid.cells)))  # fewer rows of a very wide table
    return [grid.row(index) for index in (~skipped).nonzero()[0][-wanted:]]


def _find_separator(lines: Lines, options: Options) -> str:
    """The one that leaves the most digits in cells that read as a number or a time."""

    def digits(separator: str) -> float:
        rows = _body(lines, separator)
        cells = (cell for row in rows for cell in row if kind(cell, options.missing) in DATA)
        return sum(character.isdigit() for cell in cells for character in cell) / max(len(rows), 1)

    def splits_most(separator: str) -> bool:
        rows = [row for row in _body(lines, separator) if any(kind(cell) in DATA for cell in row)]
        return bool(rows) and (not separator or sum(len(row) > 1 for row in rows) * 2 > len(rows))

    scores = {mark: digits(mark) for mark in SEPARATORS if mark.encode() in lines.data and splits_most(mark)}
    if not scores:
        raise NoRows("no line holds a number")
    # Splitting at blanks also frees the numbers in remarks, and the date from a time in an unknown form.
    handicap = {" ": 0.5, "": 0.9}
    return max(scores, key=lambda separator: scores[separator] * handicap.get(separator, 1))


def _first_table(lines: Lines, separator: str) -> Lines:
    """The lines before a second header: one that follows rows, and shares a name or a time with the first."""
    grid = split(lines, separator)
    wordy = ~fits(lines.texts(), r'(^|[\s,;|"])[-+.]?\d[^\pL]*($|[\s,;|"T])')
    rows_before = (~wordy).cumsum()
    seen: dict[tuple[str, ...], tuple[int, set[str]]] = {}
    for index in (wordy & (grid.widths > 1) & ~lines.skipped(separator)).nonzero()[0][:BODY].tolist():
        row = tuple(grid.row(index))
        called = {"time" if names.is_time(cell) else cell for cell in row if kind(cell) is Kind.TEXT}
        if row in seen or len(called) < 2:
            continue
        for rows, earlier in seen.values():
            if rows < rows_before[index] and (called <= earlier or "time" in called & earlier):
                return lines.first(index)
        seen[row] = rows_before[index], called
    return lines


def _shape(lines: Lines, separator: str, options: Options) -> Shape:
    lines = records(lines, separator, final=True)
    body = [row for row in _body(lines, separator) if any(kind(cell) in DATA for cell in row)]
    if not body:
        raise NoRows("no line holds a number")
    width = Counter(map(len, reversed(body))).most_common(1)[0][0]
    columns = zip(*(row for row in body if len(row) == width), strict=True)
    kinds = [commonest([kind(cell, options.missing) for cell in column]) for column in columns]
    grid, skipped = split(lines, separator), lines.skipped(separator)

    def is_row(row: list[str]) -> bool:
        found = [
            (kind(cell, options.missing), want)
            for cell, want in zip(row, kinds, strict=False)
            if want in DATA
        ]
        numbered = len(row) > 1 and row == ["", *map(str, range(len(row) - 1))]  # as pandas heads its columns
        return (
            not numbered
            and not any(row[width:])
            and (len(row) >= width or len(row) > 1)
            and all(got in (want, Kind.EMPTY, Kind.MISSING) for got, want in found)
            and any(got is want for got, want in found)
        )

    best: tuple[tuple[int, ...], int, list[str]] | None = None
    first_row, run = None, 0
    for index in range(min(len(lines), MAX_TITLE)):
        if not skipped[index] and is_row(grid.row(index)):
            first_row, run = index if first_row is None else first_row, run + 1
            if run == (3 if best is None or not best[0][0] else 1):
                break
            continue
        text = lines.text(index)
        header = _as_header(text.lstrip("# "), grid.row(index), separator, kinds, options)
        if header is None:
            continue
        known = sum(map(names.is_known, header)) > 0 and len(text) < 40 * len(header)
        filled = [name for name in header[:width] if name]
        rank = (known, not skipped[index], len(set(filled)), not all(map(_UNIT.fullmatch, header)))
        later_is_better = width == 1 or skipped[index] or (index and skipped[index - 1])
        if (first_row is None or (known and not skipped[index] and (best is None or not best[0][0]))) and (
            best is None or rank > best[0] or (rank == best[0] and later_is_better)
        ):
            best, first_row, run = (rank, index, header), None, 0
    if best is None or (skipped[best[1]] and not best[0][0] and (width == 1 or first_row != best[1] + 1)):
        return Shape(separator, None, width, int(lines.numbers[-1]), first_row or 0)
    start = best[1] + 1
    while start < (first_row or 0) and (skipped[start] or _is_units(grid.row(start), width, options)):
        start += 1
    return Shape(separator, best[2], max(width, len(best[2])), int(lines.numbers[-1]), start)


def _as_header(
    text: str, row: list[str], separator: str, kinds: list[Kind], options: Options
) -> list[str] | None:
    """The names in this line, lined up with the columns, if it can be their header."""
    width = len(kinds)
    commented, row = bool(row) and row[0].startswith("#"), header_cells(row, separator)
    if (
        separator == " "
        and len(row) != width
        and len(wide := re.split(r"\s{2,}|\t", text)) in (width, width - 1)
    ):
        row = wide
    if len(row) == width - 1 > 0:
        stamp = [index for index in range(1, width) if kinds[index - 1] is kinds[index] is Kind.TIME]
        if stamp and separator == " ":  # one name over a date and its time of day
            row.insert(stamp[0], "")
        elif kinds[-1] is Kind.EMPTY:
            row.append("")
        elif (width > 2 or separator == " ") and not commented:  # R and pandas leave the row numbers unnamed
            row.insert(0, "")
    cells = [kind(cell, options.missing) for cell in row]
    if len(row) < width or (len(row) > width and (separator == " " or width == 1)):
        return None
    if row == ["", *map(str, range(width - 1))] and width > 1:
        return row
    over_time = any(names.is_time(name) and want in DATA for name, want in zip(row, kinds, strict=False))
    numbered = any(got in DATA and want in DATA for got, want in zip(cells, kinds, strict=False))
    named = sum(got is Kind.TEXT for got, want in zip(cells, kinds, strict=False) if want in DATA)
    if over_time and not (numbered and any(got is Kind.TIME for got in cells)) and sum(map(bool, row)) > 1:
        return row
    return row if not numbered and named and named * 2 >= sum(want in DATA for want in kinds) else None


def header_cells(row: list[str], separator: str) -> list[str]:
    """Without the mark of a header that is written as a comment."""
    if row[:1] == ["#"] and separator == " ":
        return row[1:]
    if row and row[0].startswith("#") and (rest := row[0].lstrip("# ")):
        return [rest, *row[1:]]
    return list(row)


def _is_units(row: list[str], width: int, options: Options) -> bool:
    ruler = all(re.fullmatch("[-=_:+ ]*", cell) for cell in row)
    if width == 1:
        return (
            bool(_UNIT.fullmatch(row[0]))
            and kind(row[0], options.missing) is Kind.TEXT
            or row[0][:3] == "---"
        )
    return ruler or (len(row) > 1 and not any(kind(cell) in DATA for cell in row))


def _one_column_or_two(lines: Lines, shape: Shape, options: Options, last: bool) -> Shape:
    """`12,5` may be one number or two."""
    texts = [row[0] for row in _body(lines, "") if re.match(r"[-+]?\d", row[0])]
    if not texts or sum(readings(text) != (None, None) for text in texts) < 0.9 * len(texts):
        return shape
    single = _shape(lines, "", options)
    leads = [text.partition(",")[0] for text in texts]
    rising = all(
        a.isdecimal() and b.isdecimal() and int(a) < int(b) for a, b in zip(leads, leads[1:], strict=False)
    )
    if (
        single.header
        or options.decimal == ","
        or any("," not in text or "." in text[: text.find(",")] for text in texts)
    ):
        return shape if len(leads[0]) >= 9 else single
    if len(leads[0]) >= 9 or options.decimal or options.time or options.value or options.stream:
        return shape
    if rising and (last or len(texts) >= ENOUGH):
        return shape
    raise Undecided(f"{texts[0]!r} may be one number or two: give --decimal , for one or --decimal . for two")
