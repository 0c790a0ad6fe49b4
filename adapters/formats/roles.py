"""Working out a layout from a sample: which columns name streams, which hold values, and which neither."""

import re

import numpy as np

from openmonitor.adapters.formats import names, sentinels
from openmonitor.adapters.formats.arrays import Ints, distinct, fits, lengths
from openmonitor.adapters.formats.clocks import find_clock, repeats_time
from openmonitor.adapters.formats.layout import Layout
from openmonitor.adapters.formats.numbers import BOOLEAN, decimal_mark, numbers
from openmonitor.adapters.formats.options import Tell, Undecided, Unreadable
from openmonitor.adapters.formats.sample import Column, Kind, Sample, listed
from openmonitor.adapters.formats.times import WEEKDAY
from openmonitor.batch import Floats


def find_layout(sample: Sample, tell: Tell) -> Layout:
    options = sample.options
    named = {
        flag: [column.name for column in sample.pick(flag, patterns, required=flag != "--ignore")]
        for flag, patterns in (
            ("--stream", options.stream),
            ("--value", options.value),
            ("--ignore", options.ignore),
        )
    }
    taken = {name for group in named.values() for name in group}
    clock = find_clock(sample, [column for column in sample.columns if column.name not in taken])
    seconds = None
    if clock:
        cells = {column.name: column.cells for column in sample.columns}
        seconds = clock.read([cells[name] for name in clock.columns], options.timezone)
        sample, seconds = sample.only(~np.isnan(seconds)), seconds[~np.isnan(seconds)]
    spoken_for = {*(clock.columns if clock else ()), *named["--stream"], *named["--ignore"]}
    free = [column for column in sample.columns if column.name not in spoken_for | taken]
    free = [column for column in free if seconds is None or not repeats_time(column, seconds)]
    keys = named["--stream"] or _find_keys(sample, free, seconds, tell)
    free = [column for column in free if column.name not in keys]
    if options.value:
        values = [c for c in sample.columns if c.name in named["--value"] and c.name not in spoken_for]
    else:
        values = _find_values(sample, free, tell)
    if all(column.kind is Kind.EMPTY for column in values):
        raise Undecided(
            f"no column of numbers to watch among {listed([column.name for column in sample.columns])}"
            + ": name one with --value" * (not options.value)
        )
    for column in values:
        if column.kind in (Kind.TEXT, Kind.TIME) and column.units[0] != BOOLEAN:
            sample.doubt(f"whether {column.name!r} holds numbers")
            raise Unreadable(f"--value {column.name!r} holds no numbers, but {column.examples[0][:80]!r}")
    decimal = options.decimal or decimal_mark(
        {column.name: column.cells for column in values}, sample.semicolons, tell
    )
    verdicts = {
        column.name: sentinels.verdicts(numbers(column.cells, decimal, options.missing, column.units[0])[0])
        for column in values
    }
    expected = [column.name for column in values]
    settled = {*expected, *keys, *(clock.columns if clock else ())}
    open_ended = {column.name for column in free if column.kind is Kind.EMPTY}
    return Layout(
        clock=clock,
        keys=keys,
        values=expected,
        others=[column.name for column in sample.columns if column.name not in settled | open_ended],
        decimal=decimal,
        units={column.name: column.units[0] for column in values if column.units[0]},
        gaps={name: gaps for name, (gaps, _) in verdicts.items() if gaps},
        real={name: real for name, (_, real) in verdicts.items() if real},
    )


def _find_values(sample: Sample, free: list[Column], tell: Tell) -> list[Column]:
    values = []
    for column in free:
        if column.kind is Kind.NUMBER and len(set(column.units) - {""}) > 1:
            tell(
                f"{column.name!r} is not read, since its cells have several units: {listed(column.units)}",
                "units",
            )
        elif column.kind is Kind.NUMBER or (column.kind is Kind.MISSING and not names.is_prose(column.name)):
            values.append(column)
        elif column.kind is Kind.EMPTY and not (names.is_prose(column.name) or names.is_unnamed(column.name)):
            sample.doubt(f"what {column.name!r} holds: give --value or --ignore")
    for column in values[:]:
        if len(values) > 1 and (names.is_id(column.name) or _counts_rows(column, sample)):
            values.remove(column)
    return values


def _counts_rows(column: Column, sample: Sample) -> bool:
    named = names.is_counter(column.name)
    if not column.whole or not (named or column is sample.columns[0]):
        return False
    steps = np.diff(column.numbers)
    if not len(steps) or max((steps == 1).mean(), (steps == -1).mean()) >= 0.8:
        if not named or names.is_unnamed(column.name):
            sample.doubt(f"whether {column.name!r} only numbers the rows: give --value or --ignore")
        return named or len(steps) >= 2
    return named and len(steps) >= 10 and bool((steps >= 0).all() and steps.mean() < 3 and steps.any())


def _find_keys(sample: Sample, free: list[Column], seconds: Floats | None, tell: Tell) -> list[str]:
    """Keys go by their name, or by telling apart rows that share a time."""
    numeric = [column for column in free if column.kind is Kind.NUMBER]
    long_form = any(names.is_value(column.name) for column in numeric) or len(numeric) == 1
    groups = None if seconds is None else np.unique(seconds, return_inverse=True)[1]
    keys = []
    for column in sorted(free, key=lambda column: not names.is_key(column.name)):
        name, named = column.name, names.is_key(column.name)
        if names.is_prose(name) and not named:
            continue
        if not (column.kind is Kind.TEXT or (column.whole and len(numeric) > 1)):
            continue
        texts, codes = distinct(column.cells)
        if column.kind is Kind.NUMBER:
            is_key = (named and names.is_id(name)) or _tells_apart(groups, codes, strictly=not named)
            if not is_key and (named or (names.is_id(name) and not _counts_rows(column, sample))):
                sample.doubt(f"whether {name!r} names streams: give --stream or --value")
                is_key = names.is_id(name) and "id" in names.words(name) and len(texts) <= len(codes) / 3
        elif not (is_key := named) and _may_name(column):
            sample.doubt(f"whether {name!r} names streams: give --stream or --ignore")
            repeats = len(texts) <= len(codes) / 2 or len(texts) == 1
            generic = any(names.is_value(other.name) for other in numeric)
            alternates = (codes[1:] != codes[:-1]).sum() >= (0.4 if long_form else 0.9) * len(codes)
            is_key = _tells_apart(groups, codes, strictly=not repeats) or (
                repeats and not keys and (generic or alternates or len(texts) == 1)
            )
            if not is_key and repeats and len(texts) > 1 and not keys:
                tell(f"{name!r} is not read; if it names streams, give --stream {name!r}", "text")
        if is_key:
            keys.append(name)
            numeric = [other for other in numeric if other is not column]
            groups = None if groups is None else _split(groups, codes)
    return [column.name for column in free if column.name in keys]


def _may_name(column: Column) -> bool:
    """Not a column that is mostly empty, nor one of truth values, weekdays or sentences."""
    return bool(
        (lengths(column.cells) > 0).mean() > 0.5
        and column.units[0] != BOOLEAN
        and not all(
            re.fullmatch(f"{WEEKDAY}|yes|no|on|off|ok|[ap]m", text.lower()) for text in column.examples
        )
        and fits(column.cells, r"\S+( \S+){4}").mean() < 0.5
    )


def _split(groups: Ints, codes: Ints) -> Ints:
    return np.unique(groups * (int(codes.max()) + 1) + codes, return_inverse=True)[1]


def _tells_apart(groups: Ints | None, codes: Ints, strictly: bool) -> bool:
    """`strictly`: it must also have about as few distinct cells as a time has rows, which no reading has."""
    if groups is None:
        return False
    before, after = int(groups.max()) + 1, int(_split(groups, codes).max()) + 1
    if not strictly:
        return after >= 1.2 * before
    return (
        after >= max(1.5 * before, 0.98 * len(codes))
        and codes.max() < np.bincount(groups).max() * 1.2
        and before > 2
    )
