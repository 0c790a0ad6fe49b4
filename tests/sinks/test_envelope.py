from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmonitor.adapters.sinks import envelope
from openmonitor.adapters.sinks.chart import chart
from tests.sinks.made import event, traced

ROWS = st.lists(st.tuples(st.sampled_from("abc"), st.floats(-9, 9) | st.just(np.nan)), max_size=40)


@given(st.lists(ROWS, max_size=8), st.integers(1, 16))
def test_each_point_is_the_extremes_of_its_rows_however_they_were_batched(batches, most):
    with mock.patch.multiple(envelope, LOOSE_ROWS=5, MOST_POINTS=16, FEWEST_POINTS=16):
        shrunk = envelope.Envelope()
        for rows in batches:
            shrunk.add(*traced([name for name, _ in rows], [value for _, value in rows]))
        for name in shrunk.rows.slots:
            values = [value for rows in batches for stream, value in rows if stream == name]
            width = next(2**n for n in range(20) if len(values) <= most * 2**n)
            runs = [values[start : start + width] for start in range(0, len(values), width)]
            known = [[value for value in run if not np.isnan(value)] or [np.nan] for run in runs]
            points = shrunk.points(name, most)
            np.testing.assert_equal(points.row, np.arange(len(runs)) * width)
            np.testing.assert_equal(points.low, [min(run) for run in known])
            np.testing.assert_equal(points.high, [max(run) for run in known])
            np.testing.assert_equal(points.upper, points.high + 1)


def test_rows_around_a_warning_are_kept_one_by_one():
    shrunk = envelope.Envelope()
    shrunk.add(*traced("a", np.arange(100_000), events=[event("a", index=54_321)]))
    points = shrunk.points("a", 100)
    single = points.row[points.low == points.high]
    assert single.tolist() == list(range(54_321 - envelope.PINNED_ROWS, 54_322 + envelope.PINNED_ROWS))


def charted(values, times=None, events=()):
    shrunk = envelope.Envelope()
    shrunk.add(*traced("a", values, times))
    return chart(shrunk.points("a", 1000), len(values), events, events)


@pytest.mark.parametrize(
    ("odd", "timed"),
    [
        ({}, True),
        ({50: 3}, True),
        ({0: np.nan}, True),
        ({99: 4e9}, False),
        ({5: 4e9}, False),
        ({0: -4e9}, False),
    ],
)
def test_the_axis_is_time_unless_the_clock_would_ruin_it(odd, timed):
    drawn = charted(np.arange(100), [odd.get(i, 60.0 * i) for i in range(100)])
    assert drawn["timed"] == timed
    assert drawn["x"] == sorted(drawn["x"])
    assert drawn["x"][70] == (4200 if timed else 70)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1e-3), (0, 1e-200), (0, 1e200)])
def test_rounding_keeps_the_noise_beside_a_huge_spike(offset, unit):
    values = offset + unit * np.append(np.random.default_rng(1).normal(size=99), 1e9)
    np.testing.assert_allclose(charted(values)["low"], values, rtol=1e-15, atol=unit / 50)


def test_rounding_keeps_whole_numbers_whole():
    assert charted([0, 1_234_567] * 2)["low"] == [0, 1_234_567] * 2


def test_incidents_run_from_onset_to_their_end_or_the_streams():
    events = [
        event(index=12, onset=10),
        event(kind="resolved", index=30, onset=10),
        event(index=82, onset=80),
    ]
    assert charted(np.arange(100), events=events)["incidents"] == [[10, 30], [80, 99]]
    events.insert(1, event(index=22, onset=20))
    assert charted(np.arange(100), events=events)["incidents"] == [[10, 30], [80, 99]]
