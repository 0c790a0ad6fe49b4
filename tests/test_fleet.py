import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from openmonitor import Fleet, Monitor
from tests.naive import between, eventful, noise


def interleaved(count, seed=0):
    streams = {f"s{place}": eventful(seed=place) for place in range(count)}
    names = np.random.default_rng(seed).permutation(np.repeat(list(streams), 3000))
    values, times = np.empty((2, len(names)))
    for name, columns in streams.items():
        values[names == name], times[names == name] = columns
    return streams, names, values, times


@pytest.mark.parametrize("count", [3, 140])
def test_each_stream_goes_as_its_own_monitor_would(count):
    streams, names, values, times = interleaved(count)
    trace = Fleet().update_many(names, values, times)
    assert trace.event_rows == sorted(trace.event_rows)
    for name, columns in streams.items():
        alone = Monitor().update_many(*columns)
        events = [event for event in trace.events if event.stream == name]
        assert [
            replace(e, stream="", message=e.message.replace(name, "the stream")) for e in events
        ] == alone.events
        np.testing.assert_array_equal(trace.expected[names == name], alone.expected)


def test_one_by_one_and_saved_halfway_equals_all_at_once(tmp_path):
    _, names, values, times = interleaved(3)
    fleet, rows = Fleet(threshold=0.95), list(zip(names, values, times, strict=True))
    events = [event for row in rows[:4300] for event in fleet.update(*row)]
    fleet.save(tmp_path / "fleet")
    assert [path.name for path in tmp_path.iterdir()] == ["fleet"]
    loaded = pickle.loads(pickle.dumps(Fleet.load(tmp_path / "fleet")))
    assert loaded["s0"].alert == fleet["s0"].alert is not None
    events += loaded.update_many(names[4300:], values[4300:], times[4300:]).events
    assert events == Fleet(threshold=0.95).update_many(names, values, times).events


@pytest.mark.parametrize(
    "column",
    [
        list,
        tuple,
        np.array,
        pd.Series,
        pd.Index,
        pl.Series,
        pa.array,
        lambda names: pl.Series(names, dtype=pl.Categorical),
    ],
)
def test_names_come_in_any_kind_of_column(column):
    fleet = Fleet()
    fleet.update_many(column(["b", "é", "b"]), [1, 2, 3])
    assert [(name, fleet[name].count) for name in fleet] == [("b", 2), ("é", 1)]


def test_an_unused_category_is_no_stream_and_a_number_is_its_digits():
    fleet = Fleet()
    fleet.update_many(pd.Series(pd.Categorical(["b"], ["a", "b"])), [1])
    fleet.update_many([7, "7"], [1, 2])
    assert (list(fleet), fleet[7].count, 7 in fleet) == (["b", "7"], 2, True)


@pytest.mark.parametrize("names", [["a", None], ["a", 1.5], pa.array(["a", None]), ["a"], "ab"])
def test_bad_names_are_refused_and_change_nothing(names):
    fleet = Fleet()
    with pytest.raises((TypeError, ValueError), match="name"):
        fleet.update_many(names, [1, 2])
    assert len(fleet) == 0


def test_a_view_follows_its_stream_as_the_fleet_grows():
    fleet = Fleet()
    fleet.update("first", 1.0, 0.0)
    view = fleet["first"]
    fleet.update_many([str(place) for place in range(500)] + ["first"], np.ones(501))
    assert view.count == 2


def test_a_removed_stream_leaves_nothing_for_the_next():
    fleet, (values, times) = Fleet(), eventful()
    fleet.update_many(["old"] * 1420, values[:1420], times[:1420])
    fleet.remove("old")
    assert fleet.update_many(["new"] * 3000, values, times).events == (
        Fleet().update_many(["new"] * 3000, values, times).events
    )
    assert list(fleet) == ["new"]


def test_overrides_apply_by_pattern_and_only_reporting_may_be_retuned():
    fleet = Fleet(overrides={"up/*": {"direction": "up"}})
    falling = (noise(1000) - 4 * between(1000, 900)).repeat(2)
    fleet.update_many(["up/a", "b"] * 1000, falling)
    fleet = Fleet.from_bytes(fleet.to_bytes())
    assert fleet.overrides == {"up/*": {"direction": "up"}}
    assert (fleet["up/a"].alerting, fleet["b"].alerting) == (False, True)
    with pytest.raises(ValueError, match="order is 2"):
        fleet.retune(overrides={"b": {"order": 2}})
    fleet.retune(threshold=0.99)
    assert [(e.stream, e.severity) for _ in range(20) for e in fleet.update("up/a", -4 + noise(1, _)[0])] == [
        ("up/a", "warning")
    ]


def test_a_snapshot_agrees_with_the_streams():
    _, names, values, times = interleaved(3)
    fleet = Fleet()
    fleet.update_many(names[:4300], values[:4300], times[:4300])
    fleet.update("empty", None)
    snapshot = fleet.snapshot()
    for field, read in [
        ("models", "model"),
        ("epsilon", "epsilon"),
        ("alerting", "alerting"),
        ("missing", "missing"),
    ]:
        assert list(getattr(snapshot, field)) == [getattr(fleet[name], read) for name in snapshot.names]
    means = [np.nanmean(values[:4300][names[:4300] == name]) for name in snapshot.names[:3]]
    assert snapshot.mean == pytest.approx([*means, np.nan], nan_ok=True)


def test_threads_may_share_a_fleet():
    fleet = Fleet()

    def work(thread):
        for step in range(200):
            fleet.update_many([f"{thread}/{step}", "shared"] * 50, noise(100))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (len(fleet), fleet["shared"].count) == (801, 40_000)
