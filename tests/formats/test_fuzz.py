"""Any input gives rows, rejects or `Unreadable`, and the same however it is chunked."""

import json
import math
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openmonitor.adapters.formats import Unreadable
from tests.formats.reading import as_bytes, scan, watch
from tests.formats.test_reader import INPUTS
from tests.formats.test_tables import SAME

pytestmark = pytest.mark.filterwarnings("error")
fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 30)))

NAMES = "time date year month day hour doy t id host value note a b é"
NUMBERS = "² ٣ 0 1 2 13 -1 1.5 1,5 1,234 1e308 1e999 -9999 5% NA true 9999999999999999999999"
TIMES = "2024 45352 1700000000 20240301 01/02/03 0001-01-01 9999-12-31 24:00 2024-03-01T10:00:00Z PM CET Jan"
MARKS = 'x=1 x="a" m,a=b a.b;c=d sep=; # " "" \\ { } [ ] \0 \x1f \ufeff \u2028'
WORDS = " ".join([NAMES, NUMBERS, TIMES, MARKS]).split(" ")
JOINTS = [",", ";", "\t", " ", "|", "", "\n", "\r", "\r\n"]
cells = st.sampled_from([*WORDS, ""])
soup = st.lists(st.sampled_from(WORDS) | st.sampled_from(JOINTS), max_size=30).map("".join)
records = st.recursive(
    cells | st.floats() | st.integers() | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(cells, inner, max_size=3),
    max_leaves=5,
)
jsonl = st.lists(st.dictionaries(cells, records, max_size=3).map(json.dumps), max_size=5).map("\n".join)
flags = st.just({}) | st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(
            ("time", "value", "stream", "ignore", "missing"),
            st.lists(st.sampled_from(["1", "2", "3", "*", "time"]), max_size=2).map(tuple),
        ),
        "time_format": st.sampled_from(["dmy", "ms", "h", "year", "excel", "%Y-%m-%d"]),
        "timezone": st.just("Europe/Berlin"),
        "decimal": st.sampled_from(".,"),
    },
)


@st.composite
def tables(draw):
    """A header, and rows in which each column draws on a few cells."""
    columns = draw(st.lists(st.lists(cells, min_size=1, max_size=2), min_size=1, max_size=5))
    rows = [[draw(cells) for _ in columns]]
    rows += [[draw(st.sampled_from(column)) for column in columns] for _ in range(draw(st.integers(1, 5)))]
    return "\n".join(map(draw(st.sampled_from(JOINTS[:4])).join, rows))


@st.composite
def damaged(draw):
    data = as_bytes(draw(st.sampled_from([*INPUTS.values(), *SAME.values()])))
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.integers(0, len(data)))
        data = (
            data[:place]
            + as_bytes(draw(soup | st.binary(max_size=4)))
            + data[place + draw(st.integers(0, 30)) :]
        )
    return data


def outcome(read, *args, **options):
    try:
        result = read(*args, **options)
    except Unreadable as error:
        return str(error)
    assert all(
        name and not math.isinf(time or 0) and not math.isinf(value or 0) for name, time, value in result.rows
    )
    return result


@pytest.mark.parametrize("inputs", [st.binary(max_size=60), soup, tables(), jsonl, damaged()], ids=range(5))
@fuzz
@given(data=st.data(), options=flags)
def test_any_input(inputs, data, options):
    whole = as_bytes(data.draw(inputs))
    place = data.draw(st.integers(0, len(whole)))
    outcome(scan, whole, **options)
    assert outcome(watch, [whole[:place], whole[place:]], restart=True, **options) == outcome(
        watch, [whole], **options
    )


@pytest.mark.parametrize("name", INPUTS)
@settings(fuzz, max_examples=fuzz.max_examples // 6)
@given(data=st.data())
def test_any_lines_after_the_dialect_is_settled(name, data):
    lines = INPUTS[name].splitlines(keepends=True)
    tail = data.draw(st.lists(st.sampled_from(lines) | (soup | jsonl | tables()).map(as_bytes), max_size=6))
    whole, place = b"".join(tail), data.draw(st.integers(0, 200))
    split = outcome(watch, [INPUTS[name], whole[:place], whole[place:]], idle=True, restart=True)
    joined = outcome(watch, [INPUTS[name], whole], idle=True)
    settled = watch([INPUTS[name]]).rows
    for result in (split, joined):
        assert isinstance(result, str) or result.rows[: len(settled)] == settled
    if not any(map(names_a_time, whole.splitlines())):
        assert split == joined


@pytest.mark.parametrize(
    "text", [f"time,v\n{'7' * 400},1\n2,1\n3,1\n", "1e308,1\n-1e308,1\n1e308,1\n-1e308,1\n"]
)
def test_huge_numbers_in_the_first_column(text):
    assert scan(text.replace(",", ";")).rows[-1][2] == 1


def names_a_time(line):
    """Such a line may head a new table, whose sample then depends on the pauses."""
    return any(word in line for word in (b"t", b"year"))
