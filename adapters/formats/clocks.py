"""Finding a sample's time: its columns and their format."""

import re
from dataclasses import replace

import numpy as np

from openmonitor.adapters.formats import names
from openmonitor.adapters.formats.arrays import Strings, fits, take
from openmonitor.adapters.formats.layout import Clock
from openmonitor.adapters.formats.numbers import plain_numbers
from openmonitor.adapters.formats.options import ORDERS, Options, Undecided, Unreadable
from openmonitor.adapters.formats.sample import Column, Kind, Sample
from openmonitor.adapters.formats.times import DAY, EPOCH, EVIDENT, MONTHS, times
from openmonitor.batch import Floats

YEARS = 1500, 2200
COMPACT_DATES = 15000101, 22001231
SERIALS = 36526, 54789  # a spreadsheet's numbers for the days of 2000 to 2049
COMPACT = {6: "%Y%m", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by length
PATTERNS = ("%Y%m%dT%H%M%S%z", "%Y%m%dT%H%M%S", "%Y%m%d_%H%M%S", "%Y%m%d %H%M%S")
_PART_RANGES = (YEARS, (1, 12), (1, 31), (0, 24), (0, 59), (0, 60))
_TIME_OF_DAY = r"^\d\d?:\d"
UNEVEN = 5  # times the usual step: a jump that betrays the wrong order of day and month


def find_clock(sample: Sample, free: list[Column]) -> Clock | None:
    """`free` are the columns that no flag has given another part."""
    options = sample.options
    if options.time == ("none",):
        return None
    columns = sample.pick("--time", options.time) or _choose(sample, free)
    if not columns:
        if options.time_format:
            raise Unreadable("--time-format is given, but no column looks like a time: name it with --time")
        return None
    clock, columns = _clock(columns, options)
    named, cells = clock.columns, [column.cells for column in columns]
    unread = np.isnan(clock.read(cells, options.timezone))
    if unread.mean() > 0.5:
        sample.doubt(f"how to read the times in {' + '.join(named)!r}: give --time-format")
        example = take(clock.text(cells), unread)[0].as_py()[:80]
        zoned = re.search(r":\d\d.* [A-Z]{3,4}\b", example) and not options.time_format
        raise Unreadable(
            f"cannot read {example!r} in {' + '.join(named)!r} as a time: "
            + ("name its zone with --timezone, " if zoned else "")
            + "give its pattern with --time-format, or name other columns with --time"
        )
    return clock


def _clock(columns: list[Column], options: Options) -> tuple[Clock, list[Column]]:
    """Also returns the columns in the clock's order."""
    format, by_name = options.time_format, _parts(columns)
    if len(by_name) == len(columns) and not format:
        columns = by_name
        format = "ymd" if len(columns) > 2 and columns[0].within(0, 99) else None
    named, cells = [column.name for column in columns], [column.cells for column in columns]
    if format and "%" in format:
        return Clock(named, format), columns
    if len(columns) == 1 and columns[0].kind is Kind.NUMBER:
        return Clock(named, format or _number_format(columns[0])), columns
    if len(columns) == 2 and names.says(named[1], names.DAY_OF_YEAR):
        return Clock(named, "%Y %j"), columns
    dated = 1 if columns[0].kind is Kind.TIME or columns[0].within(*COMPACT_DATES) else 3
    clock = Clock(named, EVIDENT, dated if len(columns) > dated and columns[dated].whole else None)
    return replace(clock, format=format or _text_format(clock.text(cells), named, options.timezone)), columns


def repeats_time(column: Column, seconds: Floats) -> bool:
    """Whether it is the same time again: as a decimal year, as Unix time, or one part of it."""
    if column.kind is not Kind.NUMBER or not len(seconds):
        return False
    if names.is_time(column.name) and _ordered(column.numbers) and column.varies:
        return True
    if len(column.numbers) != len(seconds):
        return False
    time = seconds.astype(int).astype("M8[s]")
    for pattern, unit, above in zip(names.PARTS, "YMDhms", (None, *"YMDhm"), strict=True):
        if names.says(column.name, pattern):
            part = time.astype(f"M8[{unit}]") - (
                time.astype(f"M8[{above}]") if above else np.datetime64("0000")
            )
            if np.array_equal(column.numbers, part.astype(int) + (unit in "MD")):
                return True
    if names.says(column.name, f"{names.DAY_OF_YEAR}|week|quarter|day of week|weekday|dow"):
        return column.whole
    close = {"year": 32 * DAY, EPOCH: 15 * 3600}  # a monthly mean is dated mid-month; zones differ
    return (names.hints_at_time(column.name) or column.varies) and any(
        (np.abs(times(column.cells, format) - seconds) < gap).all() and _ordered(column.numbers)
        for format, gap in close.items()
        if column.within(*YEARS if format == "year" else (1e8, 1e19))
    )


def _choose(sample: Sample, free: list[Column]) -> list[Column]:
    stamps = [column for column in free if column.kind is Kind.TIME]
    of_day = [column for column in stamps if fits(column.cells, _TIME_OF_DAY).mean() > 0.5]
    dated = [column for column in stamps if all(column is not other for other in of_day)]
    for group in (dated, of_day):
        group.sort(key=lambda column: not names.is_time(column.name))
    dated += [c for c in free if names.is_time(c.name) and c.whole and c.within(*COMPACT_DATES)]
    numeric = [column for column in free if _counts_time(column, sample)]
    numeric.sort(key=lambda column: not _is_epoch(column))
    if dated and (names.is_time(dated[0].name) or not numeric or not _is_epoch(numeric[0])):
        if fits(dated[0].cells, ":").mean() > 0.5:
            return dated[:1]
        if of_day and _completes(dated[0], of_day[0], sample):
            halves = [column for column in free if fits(column.cells, "(?i)^[ap]m$").mean() > 0.5]
            return [dated[0], of_day[0], *halves[:1]]
        if hours := _parts(free, first=3):
            return dated[:1] + hours
        finer = [
            column for column in dated if fits(column.cells, ":").mean() > 0.5 and names.is_time(column.name)
        ]
        return (finer or [column for column in numeric if _is_epoch(column)] or dated)[:1]
    if numeric and _is_epoch(numeric[0]):
        return numeric[:1]
    parts = _parts(free) if sample.headed else _unnamed_parts(free, sample)
    if len(parts) > 1:
        return parts + of_day[:1] * (len(parts) == 3)
    unread = [c for c in free if c.kind is Kind.TEXT and names.is_time(c.name) and fits(c.cells, r"\d").any()]
    return (parts or unread or of_day or numeric)[:1]


def _completes(date: Column, of_day: Column, sample: Sample) -> bool:
    """Whether a time of day belongs to the date, unlike a duration or the hour of sunrise."""
    if names.is_time(of_day.name) or names.is_unnamed(of_day.name):
        return True
    sample.doubt(f"whether {of_day.name!r} is part of the time: give --time")
    return len(date.cells.unique()) * 2 <= len(sample)


def _counts_time(column: Column, sample: Sample) -> bool:
    """Whether a column of numbers is a time. `T` may be a temperature, and `time` a duration."""
    if column.kind is not Kind.NUMBER or column.units[0] or len(sample.columns) == 1:
        return False
    first = column is sample.columns[0]
    if sample.headed and not (first or names.hints_at_time(column.name)):
        return False
    if _is_epoch(column):
        return names.hints_at_time(column.name) or ((first or not sample.headed) and _ordered(column.numbers))
    if not names.is_time(column.name):
        steps = np.diff(column.numbers)
        even = len(steps) > 2 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.02)
        return first and not sample.headed and even and steps[0] != 1
    if not first and len(column.numbers) < 3:
        return False
    return _ordered(column.numbers) and (first or column.varies)


def _is_epoch(column: Column) -> bool:
    return any(column.within(6e8 * scale, 4e9 * scale) for scale in (1, 1e3, 1e6, 1e9))


def _ordered(values: Floats) -> bool:
    steps = np.sign(np.diff(values))
    return bool(abs(steps.sum()) >= 0.6 * np.abs(steps).sum())


def _is_month(column: Column) -> bool:
    return column.kind is Kind.TEXT and all(text[:3].lower() in MONTHS for text in column.examples)


def _parts(free: list[Column], first: int = 0) -> list[Column]:
    """The columns named year, month, day and so on, from the `first` of these and as far as they go."""
    parts: dict[str, Column] = {}
    for place, limits in list(enumerate(((0, 9999), *_PART_RANGES[1:])))[first:]:
        found = [c for c in free if c.name not in parts and names.says(c.name, names.PARTS[place])]
        found = [c for c in found if _is_month(c) or (c.within(*limits) and (c.whole or place in (0, 5)))]
        if not found:
            break
        parts[found[0].name] = found[0]
    days = [column for column in free if names.says(column.name, names.DAY_OF_YEAR) and column.whole]
    return [*parts.values(), *days[:1] * (len(parts) == 1 and not first)]


def _unnamed_parts(free: list[Column], sample: Sample) -> list[Column]:
    """A leading year, then each further part for as long as the time repeats without it."""
    parts: list[Column] = []
    stamp = np.zeros(len(sample))
    for column, limits in zip(free[:-1], _PART_RANGES, strict=False):
        if not column.within(*limits) or (parts and not column.whole):
            break
        stamp = stamp * 100 + plain_numbers(column.cells)[0]
        if not _ordered(stamp[~np.isnan(stamp)]):
            break
        sample.doubt("whether the first columns are a date: give --time")
        parts.append(column)
        if len(np.unique(stamp)) > 0.9 * len(stamp):
            break
    return parts


def _number_format(column: Column) -> str:
    words = names.words(column.name).split()
    units = [names.UNIT_WORDS[word] for word in words if word in names.UNIT_WORDS]
    length = min(len(column.examples[0]), 20)
    if names.says(column.name, names.PARTS[0]) or (column.within(*YEARS) and not units):
        return "year"
    if column.whole and not units and column.within(1.9 * 10 ** (length - 1), 2.1 * 10 ** (length - 1)):
        format = EVIDENT if length == 8 else COMPACT.get(length)
        if format and not np.isnan(times(column.cells[:1000], format)).mean() > 0.1:
            return format
    if _is_epoch(column) or units:
        return EPOCH if _is_epoch(column) else units[0]
    if column.within(*SERIALS) and "elapsed" not in words:
        if {"date", "datetime", "datum"} & set(words):
            return "excel"
        raise Unreadable(
            f"{column.examples[0]} in {column.name!r} may be a spreadsheet's date or a count of seconds: "
            "give --time-format excel or --time-format s"
        )
    return EPOCH if column.within(1e11, 1e19) else "s"


def _text_format(cells: Strings, named: list[str], zone: str | None) -> str:
    """The one order of day, month and year that reads the most dates, or that does so without jumps."""
    if "PDH-CSV" in named[0] or "PDH-TSV" in named[0]:  # Windows perfmon, in every locale
        return "mdy"
    cells = cells.unique()
    evident = times(cells, EVIDENT, zone)
    if np.isnan(evident).mean() <= 0.5 and not fits(cells, r"^\d\d\W[[:alpha:]]{3}\W\d\d\b").any():
        return EVIDENT
    read = {order: times(cells, order, zone) for order in ORDERS}
    counts = {order: int((~np.isnan(seconds)).sum()) for order, seconds in read.items()}
    if not max(counts.values()):
        return next((form for form in PATTERNS if not np.isnan(times(cells[:9], form)).all()), EVIDENT)
    orders = [order for order in ORDERS if counts[order] == max(counts.values())]
    example = take(cells, ~np.isnan(read[orders[0]]))[0].as_py()
    if "dmy" in orders and re.match(r"\d+(\.\d+\.|\W[a-zA-Z])", example):  # no country writes these otherwise
        return "dmy"
    steps = {order: np.diff(np.unique(read[order][~np.isnan(read[order])])) for order in orders}
    if min(map(len, steps.values())) > 1:
        least = min(step.max() for step in steps.values())
        orders = [o for o in orders if steps[o].max() <= UNEVEN * max(least, np.median(steps[o]))]
    if len(orders) > 1:
        raise Undecided(
            f"cannot tell the order of day, month and year in {example!r} of {' + '.join(named)!r}: "
            f"give {' or '.join(f'--time-format {order}' for order in orders)}"
        )
    return orders[0]
