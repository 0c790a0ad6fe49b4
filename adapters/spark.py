"""The engine on Spark: a DataFrame of rows in, a DataFrame of events out.

Spark does the sharding, the scheduling and the recovery. Each key is one stream, and its state is the
bytes of a fleet of that one stream.
"""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Unpack, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.streaming.stateful_processor import StatefulProcessor, StatefulProcessorHandle

from openmonitor.batch import Batch, Floats, Key
from openmonitor.events import Event
from openmonitor.fleet import Fleet, Overrides
from openmonitor.settings import Keywords

_YEARS_1_TO_9999 = -62_135_596_800, 253_402_300_799


def _spark_type(annotation: Any) -> types.DataType:
    known = {bool: types.BooleanType, int: types.LongType, float: types.DoubleType}
    return known.get((*get_args(annotation), annotation)[0], types.StringType)()


_EVENTS = types.StructType([types.StructField(f.name, _spark_type(f.type)) for f in fields(Event)])


def detect(
    rows: DataFrame,
    *,
    stream: str | Column = "stream",
    time: str | Column = "time",
    value: str | Column = "value",
    overrides: Overrides | None = None,
    **settings: Unpack[Keywords],
) -> DataFrame:
    """The events that a `Fleet` with these settings would raise on a streaming or static DataFrame.

    The result has the fields of `Event`, with `time` as a timestamp. A stream's rows are put in time
    order within a micro-batch; a row that comes in a later one is taken then, as its next value.
    """
    watcher = _Watcher(overrides, settings)
    keyed = _columns(rows.select(stream, time, value).toDF("stream", "time", "value")).groupBy("stream")
    if rows.isStreaming:
        events = keyed.transformWithStateInPandas(watcher, _EVENTS, outputMode="append", timeMode="none")
    else:  # no state outlives a static job, and this path spares Spark a Python object for each row
        events = keyed.applyInArrow(lambda table: watcher.backtest(table), _EVENTS)  # Spark counts `self`
    seconds = sql.col("time")
    stamp = sql.timestamp_micros(sql.rint(seconds * 1e6).cast("long"))
    return events.withColumn("time", sql.when(seconds.between(*_YEARS_1_TO_9999), stamp))


def _columns(rows: DataFrame) -> DataFrame:
    """Names, Unix seconds and floats, whatever the session's time zone."""
    _, time_type, value_type = (field.dataType for field in rows.schema)
    if not isinstance(value_type, types.NumericType | types.BooleanType):
        raise TypeError(f"the value column holds {value_type.simpleString()}: cast it to a number")
    match time_type:
        case types.TimestampType():
            seconds = sql.unix_micros("time") / 1e6
        case types.TimestampNTZType():
            seconds = sql.timestamp_diff("microsecond", sql.expr("timestamp_ntz '1970-01-01'"), "time") / 1e6
        case types.DateType():
            seconds = sql.unix_date("time") * 86400.0
        case types.NumericType():
            seconds = sql.col("time").cast("double")
        case _:
            raise TypeError(
                f"the time column holds {time_type.simpleString()}: cast it to a timestamp or to Unix seconds"
            )
    # As bytes, a name that is not valid UTF-8 stops no query, and reaches Python sooner.
    name = sql.coalesce(sql.col("stream").cast("string"), sql.lit("")).cast("binary")
    return rows.select(name.alias("stream"), seconds.alias("time"), sql.col("value").cast("double"))


class _Watcher(StatefulProcessor):
    """What runs on the executors. Making it checks the settings, on the driver."""

    def __init__(self, overrides: Overrides | None, settings: Keywords) -> None:
        self._overrides, self._settings = overrides, settings
        self._blank = Fleet(overrides=overrides, **settings).to_bytes()
        self._tuning = _tuning(Fleet.from_bytes(self._blank))

    def init(self, handle: StatefulProcessorHandle) -> None:
        schema = types.StructType([types.StructField("bytes", types.BinaryType())])
        self._state = handle.getValueState("fleet", schema)

    def handleInputRows(self, key: Any, rows: Iterator[Any], timerValues: Any) -> Iterator[Any]:
        (saved,) = self._state.get() or (self._blank,)
        fleet = Fleet.from_bytes(saved)
        if _tuning(fleet) != self._tuning:  # the query was restarted with other settings
            fleet.retune(overrides=self._overrides, **self._settings)
        times, values = np.concatenate([(chunk["time"].values, chunk["value"].values) for chunk in rows], 1)
        events = _feed(fleet, key[0], times, values)
        self._state.update((fleet.to_bytes(),))
        if events:
            yield pd.DataFrame(_by_field(events), dtype=object)

    def backtest(self, rows: pa.Table) -> pa.Table:
        times, values = rows["time"].to_numpy(), rows["value"].to_numpy()
        events = _feed(Fleet.from_bytes(self._blank), rows["stream"][0].as_py(), times, values)
        return pa.table(_by_field(events), schema=to_arrow_schema(_EVENTS))


def _tuning(fleet: Fleet) -> object:
    return fleet.settings, list(fleet.overrides.items())


def _feed(fleet: Fleet, key: bytes, times: Floats, values: Floats) -> list[Event]:
    name = key.decode(errors="backslashreplace")
    # Rows of equal time keep their order: sorting them by value would put a sawtooth into the stream.
    order = np.argsort(times, kind="stable")
    return fleet.feed(Batch([Key(name)], np.zeros(len(order), np.int32), times[order], values[order])).events


def _by_field(events: list[Event]) -> dict[str, list[Any]]:
    return {name: [getattr(event, name) for event in events] for name in _EVENTS.names}
