from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmonitor.adapters.formats import Options, Unreadable
from openmonitor.adapters.formats.arrays import strings
from openmonitor.adapters.formats.times import EVIDENT, times
from tests.formats.reading import at, read, scan

MOMENTS = [datetime(2024, 3, 30, 0, 5, tzinfo=UTC) + timedelta(hours=12 * step) for step in range(6)]
SECONDS = [moment.timestamp() for moment in MOMENTS]


def table(header, stamps):
    return f"{header};v\n" + "".join(f"{stamp};{index * 7 % 5}.5\n" for index, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("time", "%Y-%m-%dT%H:%M:%SZ"),
        ("when", "%Y-%m-%d %H:%M"),
        ("time", "%Y-%m-%d %H:%M:%S,%f"),
        ("time", "%Y-%m-%d %H:%M:%S +0000 UTC"),
        ("time", "%Y/%m/%d %H:%M:%S"),
        ("Zeit", "%d.%m.%Y %H:%M"),
        ("Zeit", "%d.%m.%y %H:%M"),
        ("time", "%d/%m/%Y %H:%M"),
        ("time", "%m/%d/%Y %I:%M:%S %p"),
        ("time", "%m/%d/%y, %I:%M\u202f%p"),
        ("time", "%d %b %Y %H:%M"),
        ("time", "%d-%b-%y %H:%M"),
        ("time", "%B %d, %Y %I:%M%p"),
        ("time", "%a, %d %b %Y %H:%M:%S GMT"),
        ("time", "%a %b %d %H:%M:%S UTC %Y"),
        ("time", "[%d/%b/%Y:%H:%M:%S +0000]"),
        ("time", "%Y年%m月%d日 %H:%M"),
        ("time", "%Y%m%d%H%M"),
        ("time", "%Y%m%d%H%M%S"),
        ("time", "%Y%m%dT%H%M%SZ"),
        ("Date;Time", "%d/%m/%Y;%H:%M:%S"),
        ("Time;Date", "%H:%M;%Y%m%d"),
        ("Date;Time;AM/PM", "%m/%d/%Y;%I:%M;%p"),
        ("year;month;day;hour;minute", "%Y;%m;%d;%H;%M"),
        ("Min;Hour;Day;Month;Year", "%M;%H;%d;%b;%Y"),
        ("#YY;MM;DD;hh;mm", "%y;%m;%d;%H;%M"),
        ("year;month;day;time", "%Y;%m;%d;%H:%M"),
        ("date;hour;minute", "%Y-%m-%d;%H;%M"),
        ("time;year;month;hour;weekday", "%Y-%m-%d %H:%M;%Y;%m;%H;%w"),
    ],
)
def test_spellings(header, pattern):
    result = read(table(header, [moment.strftime(pattern) for moment in MOMENTS]))
    assert (result.times, list(result.values), result.rejects) == (SECONDS, ["v"], [])


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("header", ["timestamp", "Zeitpunkt"])
def test_unix_time(header, scale):
    assert read(table(header, [int(second) * scale for second in SECONDS])).times == SECONDS


@pytest.mark.parametrize(
    ("header", "stamps", "expected"),
    [
        ("time", [1880, 1881], ["1880-01-01", "1881-01-01"]),
        ("Year", [850, 851], ["0850-01-01", "0851-01-01"]),
        ("date", [2023.5, 2024.5], ["2023-07-02T12:00", "2024-07-02"]),
        ("month", ["1880-01", "1880-02"], ["1880-01-01", "1880-02-01"]),
        ("month", ["Jan 2020", "Feb 2020"], ["2020-01-01", "2020-02-01"]),
        ("Zeit [s]", ["0,500", "1,250"], ["1970-01-01T00:00:00.5", "1970-01-01T00:00:01.25"]),
        ("week", ["2020-W01", "2020-W02"], ["2019-12-30", "2020-01-06"]),
        ("date;sunrise", ["2020-01-01;08:10", "2020-01-02;08:09"], ["2020-01-01", "2020-01-02"]),
        ("quarter", ["2020-Q1", "2020-Q2"], ["2020-01-01", "2020-04-01"]),
        ("date", [202001, 202002], ["2020-01-01", "2020-02-01"]),
        ("date", [20200131, 20200201], ["2020-01-31", "2020-02-01"]),
        ("date", [45352, 45352.5], ["2024-03-01", "2024-03-01T12:00"]),
        ("year;doy", ["2024;60", "2024;61"], ["2024-02-29", "2024-03-01"]),
        ("year;month", ["1958;12", "1959;1"], ["1958-12-01", "1959-01-01"]),
        ("Time (ms)", [0, 500], ["1970-01-01", "1970-01-01T00:00:00.5"]),
        ("t", [0, 1, 2], ["1970-01-01", "1970-01-01T00:00:01", "1970-01-01T00:00:02"]),
        ("time", ["1/30/2024 23:00", "1/31/2024"], ["2024-01-30T23:00", "2024-01-31"]),
        ("time", ["01/03/2024 23:58", "01/03/2024 23:59", "02/03/2024 00:00", "02/03/2024 00:01"],
         ["2024-03-01T23:58", "2024-03-01T23:59", "2024-03-02", "2024-03-02T00:01"]),
    ],
)  # fmt: skip
def test_other_clocks(header, stamps, expected):
    assert read(table(header, stamps)).times == [at(text) for text in expected]


@pytest.mark.parametrize(
    ("stamps", "format", "first"),
    [
        (["01/02/2024", "01/03/2024"], "dmy", "2024-02-01"),
        (["01/02/2024", "01/03/2024"], "%m/%d/%Y", "2024-01-02"),
        (["24/03/15 10:00", "24/03/15 11:00"], "ymd", "2024-03-15T10:00"),
        ([45352, 45353], "excel", "2024-03-01"),
        (["day 61 of 2024", "day 62 of 2024"], "day %j of %Y", "2024-03-01"),
    ],
)
def test_what_cannot_be_told_is_refused_and_the_flag_settles_it(stamps, format, first):
    with pytest.raises(Unreadable, match="--time-format"):
        scan(table("time", stamps))
    assert read(table("time", stamps), time_format=format).times[0] == at(first)


def test_the_order_may_show_only_far_down():
    stamps = [datetime(2024, 3, 1, 20) + timedelta(seconds=2 * step) for step in range(8000)]
    result = scan(table("time", [stamp.strftime("%d/%m/%Y %H:%M:%S") for stamp in stamps]))
    assert result.times == [at(stamp.isoformat()) for stamp in stamps]


def test_time_columns_are_named_in_the_order_of_the_format():
    text = "a;b;c;v\n3;1;2024;5\n3;2;2024;6\n"
    assert read(text, time=("c", "a", "b")).times == [at("2024-03-01"), at("2024-03-02")]
    assert read(text, time=("a", "b", "c"), time_format="dmy").times == [at("2024-01-03"), at("2024-02-03")]


def test_a_date_over_unnamed_columns():
    rows = [(1958 + month // 12, month % 12 + 1) for month in range(2, 20)]
    text = "# date  ppm\n" + "".join(f" {y}  {m:2}  {y + (m - 0.5) / 12:.4f}  {300 + m}.5\n" for y, m in rows)
    result = read(text)
    assert result.rows == [("value", at(f"{y}-{m:02}-01"), 300.5 + m) for y, m in rows]


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%d.%m.%Y %H:%M %Z", "%Y-%m-%dT%H:%M%z"]
)
def test_a_zone_across_the_start_of_summer_time(pattern):
    stamps = [moment.astimezone(ZoneInfo("Europe/Berlin")).strftime(pattern) for moment in MOMENTS]
    assert read(table("time", stamps), timezone="Europe/Berlin").times == SECONDS


def test_an_abbreviation_needs_its_zone():
    with pytest.raises(Unreadable, match="--timezone"):
        scan(table("time", ["2024-03-01 10:00 CST", "2024-03-01 11:00 CST"]))


@pytest.mark.parametrize(
    "bad", [{"timezone": "Mars/Base"}, {"time_format": "YYYY"}, {"time_format": "%Q"}, {"encoding": "hex"}]
)
def test_a_bad_flag_is_named(bad):
    with pytest.raises(ValueError, match=f"--{next(iter(bad)).replace('_', '-')}"):
        Options(**bad)


@given(
    st.datetimes(datetime(1000, 1, 1), datetime(9000, 1, 1)),
    st.none() | st.integers(-14 * 60, 14 * 60),
    st.sampled_from(["hours", "minutes", "seconds", "milliseconds", "microseconds"]),
)
def test_iso_times_are_pythons_whatever_their_neighbours(moment, offset, precision):
    zone = None if offset is None else timezone(timedelta(minutes=offset))
    text = moment.replace(tzinfo=zone).isoformat(timespec=precision)
    expected = datetime.fromisoformat(text).replace(tzinfo=zone or UTC).timestamp()
    alone, beside_a_bad_one = times(strings([text]), EVIDENT)[0], times(strings([text, "?"]), EVIDENT)[0]
    assert alone == beside_a_bad_one == pytest.approx(expected, abs=1e-4)


@given(
    st.from_regex(
        r"2024-[01]\d-[0-3]\d([T ][0-2]\d(:?[0-6]\d){0,2}(\.\d{0,10})?(Z|[-+][0-2]\d(:?[0-6]\d)?)?)?",
        fullmatch=True,
    )
)
def test_near_misses_of_iso_do_not_depend_on_their_neighbours(text):
    np.testing.assert_equal(times(strings([text]), EVIDENT)[0], times(strings([text, "?"]), EVIDENT)[0])
