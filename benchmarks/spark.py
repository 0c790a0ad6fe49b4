"""`detect` on Spark, beside a job that reads the same rows and does nothing with the same state.

python -m benchmarks.spark
"""

import importlib.util
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet

from benchmarks.harness import best_seconds, readable, row, table
from openmonitor import Fleet

CASES = {2000: [1, 10], 200: [1000]}  # streams, and rows of each in a micro-batch
HISTORY = 300  # rows that each stream has learned before the clock starts
ROUNDS = 5
CORES = 2


def make_rows(streams: int, steps: int, start: int) -> pa.Table:
    """A value a minute from each stream."""
    return pa.table(
        {
            "stream": np.tile([f"host{n}/cpu" for n in range(streams)], steps),
            "time": pa.array(
                np.repeat(start + np.arange(steps), streams) * 60_000_000, pa.timestamp("us", "UTC")
            ),
            "value": np.random.default_rng(start).normal(40, 1, streams * steps),
        }
    )


def learned_state(seed: int = 0) -> bytes:
    fleet, rows = Fleet(), make_rows(1, HISTORY, seed)
    fleet.update_many(rows["stream"], rows["value"], rows["time"])
    return fleet.to_bytes()


def do_nothing(rows, schema):
    """Takes in each key's rows, reads its state and writes it back."""
    from pyspark.sql import functions, types
    from pyspark.sql.streaming.stateful_processor import StatefulProcessor

    states = [learned_state(seed) for seed in range(32)]  # unlike, so that they compress as real ones do

    class Idle(StatefulProcessor):
        def init(self, handle):
            self.state = handle.getValueState("state", types.StructType().add("bytes", "binary"))

        def handleInputRows(self, key, rows, timerValues):
            list(rows)
            self.state.update(self.state.get() or (states[hash(key) % len(states)],))
            return iter(())

    # Seconds, as `detect` sends: Spark is slower to hand timestamps to Python.
    keyed = rows.withColumn("time", functions.unix_micros("time") / 1e6).groupBy("stream")
    return keyed.transformWithStateInPandas(Idle(), schema, outputMode="append", timeMode="none")


def streaming(spark, folder: Path, streams: int, sizes: list[int]) -> None:
    from examples.on_spark import SCHEMA
    from openmonitor.adapters.spark import detect

    def start(name, job):
        (folder / name).mkdir(parents=True)
        writer = job(spark.readStream.schema(SCHEMA).parquet(str(folder / name))).writeStream.format("noop")
        return writer.option("checkpointLocation", str(folder / f"{name}.checkpoint")).start()

    def seconds(name, rows):
        parquet.write_table(rows, folder / "draft")
        began = time.perf_counter()
        (folder / "draft").rename(folder / name / f"{began}.parquet")
        queries[name].processAllAvailable()
        return time.perf_counter() - began

    schema = detect(spark.createDataFrame([], SCHEMA)).schema
    queries = {
        "ours": start("ours", detect),
        "idle": start("idle", lambda r: do_nothing(r, schema)),
    }
    for name in queries:
        seconds(name, make_rows(streams, HISTORY, 0))
    learned = HISTORY
    for steps in sizes:
        batches = [make_rows(streams, steps, learned + steps * n) for n in range(ROUNDS)]
        learned += steps * ROUNDS
        ours, idle = np.min([[seconds(name, rows) for name in queries] for rows in batches], axis=0)
        version = queries["ours"].lastProgress.batchId + 1
        logs = (folder / "ours.checkpoint").rglob(f"{version}.changelog")
        row(
            f"{streams:,} × {steps:,}",
            readable(ours),
            readable(idle),
            f"{idle / ours:.0%}",
            f"{streams * steps / ours:,.0f}",
            readable(CORES * ours / streams),
            f"{sum(log.stat().st_size for log in logs) / streams / 1000:.1f} kB",
        )
    for query in queries.values():
        query.stop()


def static(spark, folder: Path, streams: int = 500, steps: int = 10_000) -> None:
    from openmonitor.adapters.spark import detect

    rows = make_rows(streams, steps, 0)
    parquet.write_table(rows, folder / "history.parquet", row_group_size=500_000)
    frame = spark.read.parquet(str(folder / "history.parquet"))

    def one_process():
        read = parquet.read_table(folder / "history.parquet")
        Fleet().update_many(read["stream"], read["value"], read["time"])

    idle = frame.groupBy("stream").applyInArrow(lambda group: group.select(["value"])[:0], "value double")
    runs = [job.write.format("noop").mode("overwrite").save for job in (detect(frame), idle)]
    table(
        "Spark, a static DataFrame: rows a second", "Case", "detect", "Doing nothing", "One Fleet, no Spark"
    )
    rates = [f"{len(rows) / seconds:,.0f}" for seconds in best_seconds(*runs, one_process, rounds=3)]
    row(f"{streams:,} streams × {steps:,} rows", *rates)


def main() -> None:
    if not (importlib.util.find_spec("pyspark") and shutil.which("java")):
        print("\nSpark is not measured: it needs Java and pip install '.[spark]'")
        return
    from examples.on_spark import local_session

    with local_session(f"local[{CORES}]") as spark, tempfile.TemporaryDirectory() as scratch:
        table(
            f"Spark, one micro-batch on {CORES} cores (a state is {len(learned_state()) / 1000:.1f} kB)",
            *(
                "Streams × rows",
                "detect",
                "Doing nothing",
                "Share of its throughput (target 80%)",
                "Rows a second",
            ),
            *("Core time a stream", "Checkpoint a stream"),
        )
        for streams, sizes in CASES.items():
            streaming(spark, Path(scratch, str(streams)), streams, sizes)
        static(spark, Path(scratch))


if __name__ == "__main__":
    main()
