"""`scan` and a TCP feed in each format, beside a Python loop that parses each line and feeds ADWINs.

Both sides run in this process with their imports done, and may use both cores.
"""

import io
import json
import socket
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from river.drift import ADWIN

from benchmarks.harness import race, race_table
from openmonitor.app import cli
from openmonitor.app.config import configure
from openmonitor.app.watch import Watch

SIZES = (200_000, 2_000_000)
WIDTH = 10
Detectors = defaultdict[str, ADWIN]


def numbers(lines: Iterable[str], detectors: Detectors) -> None:
    detector = detectors["value"]
    for line in lines:
        detector.update(float(line))
        if detector.drift_detected:
            print("drift")


def long_csv(lines: Iterable[str], detectors: Detectors, when: Callable[[str], object] = float) -> None:
    for line in lines:
        stamp, name, value = line.split(",")
        moment, detector = when(stamp), detectors[name]
        detector.update(float(value))
        if detector.drift_detected:
            print(moment, name)


def iso_csv(lines: Iterable[str], detectors: Detectors) -> None:
    long_csv(lines, detectors, datetime.fromisoformat)


def wide_csv(lines: Iterable[str], detectors: Detectors) -> None:
    columns = [detectors[f"c{column}"] for column in range(WIDTH)]
    for line in lines:
        stamp, *values = line.split(",")
        moment = datetime.fromisoformat(stamp)
        for detector, value in zip(columns, values, strict=True):
            detector.update(float(value))
            if detector.drift_detected:
                print(moment)


def jsonl(lines: Iterable[str], detectors: Detectors) -> None:
    for line in lines:
        record = json.loads(line)
        moment, detector = datetime.fromisoformat(record["time"]), detectors[record["stream"]]
        detector.update(record["value"])
        if detector.drift_detected:
            print(moment, record["stream"])


def graphite(lines: Iterable[str], detectors: Detectors) -> None:
    for line in lines:
        name, value, stamp = line.split()
        moment, detector = float(stamp), detectors[name]
        detector.update(float(value))
        if detector.drift_detected:
            print(moment, name)


def influx(lines: Iterable[str], detectors: Detectors) -> None:
    for line in lines:
        series, fields, stamp = line.split()
        moment = int(stamp)
        for field in fields.split(","):
            name, value = field.split("=")
            detector = detectors[f"{series} {name}"]
            detector.update(float(value))
            if detector.drift_detected:
                print(moment, series)


class Case(NamedTuple):
    name: str
    header: str
    line: str  # a template
    peer: Callable[[Iterable[str], Detectors], None]
    target: float
    streams: int = 100


WIDE = "time," + ",".join(f"c{column}" for column in range(WIDTH)) + "\n"
CASES = [
    Case("bare numbers", "", "{values}", numbers, 1.5),
    Case("CSV, ISO times", "time,stream,value\n", "{iso},host{stream},{values}", iso_csv, 2),
    Case("CSV, 5,000 streams", "time,stream,value\n", "{iso},host{stream},{values}", iso_csv, 2, 5000),
    Case("CSV, Unix times", "time,stream,value\n", "{unix},host{stream},{values}", long_csv, 2),
    Case(f"CSV, {WIDTH} columns", WIDE, "{iso},{values}", wide_csv, 2),
    Case("JSON Lines", "", '{{"time": "{iso}", "stream": "host{stream}", "value": {values}}}', jsonl, 1.5),
    Case("Graphite", "", "plant.host{stream}.load {values} {unix}", graphite, 1.5),
    Case("Influx", "", "cpu,host=host{stream} load={values} {unix}000000000", influx, 1.5),
]


def text(case: Case, count: int) -> str:
    """Noise, a value a minute in each stream."""
    width, streams = WIDTH if case.header == WIDE else 1, case.streams if "{stream}" in case.line else 1
    rows = np.random.default_rng(0).normal(20, 1, (count // width, width)).round(3).tolist()
    lines = [case.header]
    for index, row in enumerate(rows):
        unix = 1_700_000_000 + 60 * (index // streams)
        iso = f"{datetime.fromtimestamp(unix, UTC):%Y-%m-%dT%H:%M:%SZ}" if "{iso}" in case.line else ""
        values = ",".join(map(str, row))
        lines.append(case.line.format(iso=iso, unix=unix, stream=index % streams, values=values) + "\n")
    return "".join(lines)


def run_peer(case: Case, file: io.TextIOBase) -> None:
    with file, redirect_stdout(io.StringIO()):
        if case.header:
            next(file)
        case.peer(file, defaultdict(ADWIN))


def scan(path: Path, count: int) -> None:
    with redirect_stdout(output := io.StringIO()):
        cli.main(["scan", "--json", str(path)])
    assert sum(json.loads(line).get("count", 0) for line in output.getvalue().splitlines()) == count


def send(port: int, data: bytes) -> None:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(data)


def peer_over_tcp(case: Case, data: bytes) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        sender = threading.Thread(target=send, args=(server.getsockname()[1], data))
        sender.start()
        with server.accept()[0] as connection:
            run_peer(case, connection.makefile())
        sender.join()


def watch(data: bytes, threads: ThreadPoolExecutor) -> None:
    """From the start of the listener until the last line is learned. It then stops in the background."""
    lines, learned, stack = data.count(b"\n"), threading.Event(), ExitStack()

    def stopped() -> bool:
        if running.service.tally.lines.total() >= lines:
            learned.set()
        return learned.is_set()

    with redirect_stdout(io.StringIO()):
        running = Watch(configure(cli.parse(["watch", "--json", "tcp://:0"])), stack)
        [listener] = running.sources.values()
        threads.submit(running.run, stopped).add_done_callback(lambda _: (learned.set(), stack.close()))
        send(listener.address[1], data)
        learned.wait()
    assert running.service.tally.lines.total() == lines
    assert not running.service.tally.rejected


def compare(case: Case, count: int, path: Path) -> None:
    path.write_bytes(data := text(case, count).encode())
    with redirect_stderr(io.StringIO()), ThreadPoolExecutor() as threads:
        doors = {
            "`scan`": (lambda: scan(path, count), lambda: run_peer(case, path.open())),
            "TCP": (lambda: watch(data, threads), lambda: peer_over_tcp(case, data)),
        }
        for door, (ours, peer) in doors.items():
            race(f"{door}, {case.name}", ours, peer, items=count, target=case.target, rounds=3)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count in SIZES:
            race_table(f"Reading and learning {count:,} values, a value", "A loop over ADWINs")
            for case in CASES:
                compare(case, count, Path(folder, "input"))


if __name__ == "__main__":
    main()
