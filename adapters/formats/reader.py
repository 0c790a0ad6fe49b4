"""Bytes to batches."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, BinaryIO

import numpy as np

from openmonitor.adapters.formats.options import Options
from openmonitor.batch import Batch, Key, Reject


def _time(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        time = datetime.fromisoformat(text)
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


class Reader:
    def __init__(self, options: Options, source: str = "", prefix: str = "", state: Any = None) -> None:
        self.source, self.prefix, self.held = source, prefix, b""
        self.header, self.line = (state["header"], state["line"]) if state else (None, 0)

    @property
    def pending(self) -> int:
        return len(self.held)

    def state(self) -> dict[str, Any]:
        return {"header": self.header, "line": self.line}

    def describe(self) -> str | None:
        return self.header and f"CSV with {', '.join(self.header)}"

    def feed(self, data: bytes, idle: bool = False, final: bool = False) -> list[Batch]:
        *lines, self.held = (self.held + data + b"\n" * final).split(b"\n")
        keys: dict[str, int] = {}
        rows, rejects = [], []
        for line in lines:
            self.line += 1
            cells = line.decode(errors="replace").strip().split(",")
            if cells == [""]:
                continue
            if self.header is None:
                self.header = cells if cells[-1][:1].isalpha() else ["value"]
                if self.header is cells:
                    continue
            try:
                row = dict(zip(self.header, cells, strict=True))
                time = _time(row.pop(self.header[0])) if len(row) > 1 else np.nan
                stream = row.pop("stream", None)
                for name, value in [(n, float(v or "nan")) for n, v in row.items()]:
                    name = "/".join(filter(None, (self.prefix, stream or name)))
                    rows.append((keys.setdefault(name, len(keys)), time, value))
            except ValueError:
                rejects.append(Reject("value", self.line, ",".join(cells)))
        if not lines:
            return []
        codes, times, values = np.array(rows, float).reshape(-1, 3).T.copy()
        names = [Key(name) for name in keys]
        return [Batch(names, codes.astype(np.int32), times, values, self.source, None, False, len(lines), rejects)]


class read_file:
    def __init__(self, file: BinaryIO, options: Options, source: str = "", prefix: str = "") -> None:
        self.file, self.reader = file, Reader(options, source, prefix)
        self.describe = self.reader.describe

    def __iter__(self) -> Iterator[Batch]:
        yield from self.reader.feed(self.file.read(), final=True)
