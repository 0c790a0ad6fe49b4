"""JSON Lines: an object a line. Nested fields are named by their path, such as `disk.used`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from openmonitor.adapters.formats import names
from openmonitor.adapters.formats.arrays import Ints, Strings, slices, strings, take
from openmonitor.adapters.formats.layout import ABSENT, Layout
from openmonitor.adapters.formats.lines import BLANKS, Lines
from openmonitor.adapters.formats.options import NoRows, Options, Tell
from openmonitor.adapters.formats.roles import find_layout
from openmonitor.adapters.formats.rows import SKIPPED, SOUND, SYNTAX, Rows
from openmonitor.adapters.formats.sample import Column, Sample

MAX_DEPTH = 16  # anything deeper is passed over
SAMPLED_FIELDS = 500  # the rest are treated as if they came later
Fields = dict[str, tuple[Ints, Strings]]  # the lines that have a field, and its text in each


@dataclass(frozen=True, slots=True)
class JsonLines:
    layout: Layout

    def describe(self) -> str:
        return f"JSON Lines, {self.layout.describe()}"

    def read(self, lines: Lines, options: Options) -> Rows:
        fields, faults = _parse(lines)
        order = {name: index for index, name in enumerate(self.layout.values)}
        columns = self.layout.value_columns(fields, options)
        columns.sort(key=lambda name: order.get(name, len(order)))
        line = np.concatenate([np.empty(0, int), *(fields[name][0] for name in columns)])
        column = np.repeat(np.arange(len(columns)), [len(fields[name][0]) for name in columns])
        cells = pa.concat_arrays([strings([]), *(fields[name][1] for name in columns)])
        by_line = np.argsort(line, kind="stable")
        found = columns, line[by_line], column[by_line], take(cells, by_line)
        keys = self.layout.key_columns(fields, options)

        def column_of(name: str) -> Strings:
            return _column(fields, name, len(lines), ABSENT if name in keys else "")

        return self.layout.rows(lines, faults, keys, column_of, found, options)


def find_json(lines: Lines, options: Options, last: bool, tell: Tell) -> JsonLines:
    fields, faults = _parse(lines)
    if not fields:
        raise NoRows("no line is a whole JSON object with fields; `jq -c .` puts each on one line")
    common = set(sorted(fields, key=lambda name: -len(fields[name][0]))[:SAMPLED_FIELDS])
    columns = [
        Column(name, take(_column(fields, name, len(lines)), faults == SOUND), options.missing)
        for name in fields
        if name in common
    ]
    return JsonLines(find_layout(Sample(columns, options, last), tell))


def _column(fields: Fields, name: str, count: int, absent: str = "") -> Strings:
    line, cells = fields.get(name, (np.empty(0, int), strings([])))
    places = np.full(count, len(line))
    places[line] = np.arange(len(line))
    return take(pa.concat_arrays([cells, strings([absent])]), places)


def _parse(lines: Lines) -> tuple[Fields, Ints]:
    texts = lines.data.split(b"\n")[:-1]
    faults = np.zeros(len(texts), int)
    try:
        records = list(map(orjson.loads, texts))
    except orjson.JSONDecodeError:
        records = list(map(_lenient, texts))
    if set(map(type, records)) != {dict}:
        faults[[type(record) is not dict for record in records]] = SYNTAX
        faults[lines.skipped()] = SKIPPED
        records = [record if type(record) is dict else {} for record in records]
    fields: Fields = {}
    for name, line, cells in _leaves(records, np.arange(len(records)), "", MAX_DEPTH):
        if name in fields:  # as both `a.b` and `b` within `a`
            line, cells = np.r_[fields[name][0], line], pa.concat_arrays([fields[name][1], cells])
        fields[name] = line, cells
    return fields, faults


def _lenient(text: bytes) -> Any:
    """Python writes NaN and Infinity, which JSON does not have."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            return json.loads(
                text.decode().strip(BLANKS + ","), parse_constant=lambda _: None, parse_int=_whole
            )
        except (ValueError, RecursionError):
            return None


def _whole(text: str) -> float:
    """As orjson reads it."""
    return int(text) if len(text) < 21 and -(2**63) <= int(text) < 2**64 else float(text)


def _leaves(
    records: list[dict[str, Any]], line: Ints, path: str, depth: int
) -> Iterator[tuple[str, Ints, Strings]]:
    for key, where, values in _by_key(records):
        name, kinds, at = (
            path + names.tidy(key.encode(errors="backslashreplace").decode()),
            set(map(type, values)),
            line[where],
        )
        if kinds & {dict, list}:
            nested = np.array([type(value) in (dict, list) for value in values])
            inner = [
                v if type(v) is dict else {str(i): item for i, item in enumerate(v)}
                for v in values
                if type(v) in (dict, list)
            ]
            if depth:
                yield from _leaves(inner, at[nested], f"{name}.", depth - 1)
            values, at = [value for value in values if type(value) not in (dict, list)], at[~nested]
        if values:
            yield name or "value", at, _text(values, kinds)


def _by_key(records: list[dict[str, Any]]) -> Iterator[tuple[str, Ints, list[Any]]]:
    """Each key, the records that have it, and its values in them."""
    keys = list(chain.from_iterable(records))
    values = list(chain.from_iterable(map(dict.values, records)))
    first = list(records[0]) if records else []
    if keys == first * len(records):  # no record has a key twice, so all have the same
        for index, key in enumerate(first):
            yield key, np.arange(len(records)), values[index :: len(first)]
        return
    places = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    codes = np.fromiter(map(places.__getitem__, keys), int, len(keys))
    owner = np.repeat(np.arange(len(records)), np.fromiter(map(len, records), int))
    groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    for key, group in zip(places, groups, strict=True):
        yield key, owner[group], [values[index] for index in group.tolist()]


def _text(values: list[Any], kinds: set[type]) -> Strings:
    """Values go on as text, so that they are read just as a table's cells are."""
    if str not in kinds:
        data = orjson.dumps(values)
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(","))
        return pc.ascii_trim(slices(data, np.r_[ends, len(data)]), "[,]")
    if len(kinds) > 1:
        values = [value if type(value) is str else orjson.dumps(value).decode() for value in values]
    return pc.ascii_trim(strings(values), BLANKS)
