"""The tables that a terminal shows: the live view of `watch`, and the summary that ends a `scan`.

Every cell is a `Text`, so that rich never reads users' text as markup or emoji codes.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from openmonitor.adapters.sinks import text
from openmonitor.adapters.sinks.sparklines import Sparklines
from openmonitor.adapters.status import Status
from openmonitor.batch import Batch
from openmonitor.events import Event
from openmonitor.snapshot import Snapshot
from openmonitor.trace import Trace

BUSY_SECONDS, IDLE_SECONDS = 0.25, 2.0  # between frames
LATEST_EVENTS = 6
SUMMARY_ROWS = 40

STYLES = {
    "warning": "bold red",
    "silent": "bold magenta",
    "extended": "cyan",
    "info": "blue",
    "outlier": "yellow",
    "resolved": "green",
    "ok": "green",
    "learning": "dim",
}


class LiveView:
    """A context manager that keeps the worst streams and the latest events on screen, from its own thread."""

    def __init__(self, status: Callable[[], Status], console: Console | None = None, title: str = "") -> None:
        self._status, self._title = status, title or "openmonitor"
        self._console = console or Console()
        self._live = Live(console=self._console, auto_refresh=False)
        self._sparklines = Sparklines()
        self._events: deque[Event] = deque(maxlen=LATEST_EVENTS)
        self._lock = threading.Lock()
        self._changed, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="terminal", daemon=True)

    def write(self, batch: Batch, trace: Trace) -> None:
        with self._lock:
            self._sparklines.add(batch, trace.values)
        self._changed.set()

    def show(self, events: Iterable[Event]) -> None:
        with self._lock:
            self._events.extend(filter(text.is_news, events))
        self._changed.set()

    def __enter__(self) -> Self:
        self._live.start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._changed.set()
        self._thread.join()
        try:
            self._live.update(self.frame())
        finally:
            self._live.stop()

    def _run(self) -> None:
        while not self._closing.is_set():
            self._changed.clear()
            self._live.update(self.frame(), refresh=True)
            self._closing.wait(BUSY_SECONDS)
            if not self._closing.is_set():
                self._changed.wait(IDLE_SECONDS)

    def frame(self) -> RenderableType:
        """The view as it stands, cut to the terminal's size."""
        status = self._status()
        streams, (width, height) = status.streams, self._console.size
        with self._lock:
            events = list(self._events)
        heading = self._heading(status).wrap(self._console, width)
        free = height - len(heading) - 4  # less the table's head, the line below it and the cursor's
        below = self._latest(events, max(free - len(streams), free // 2))
        room = max(free - len(below), 1)
        shown = text.worst_first(streams, status.silent)[:room].tolist()
        more = f"and {len(streams) - room:,} more, none worse" if len(streams) > room else ""
        return Group(*heading, self._table(status, shown, width), Text(more, "dim"), *below)

    def _heading(self, status: Status) -> Text:
        notes = ["reading history"] * status.replaying
        notes += [text.counted(n, f"{part} failure") for part, n in status.failures.items() if n]
        if rejected := sum(status.rejected.values()):
            notes.append(text.counted(rejected, "bad line"))
        heading = Text.assemble((text.printable(self._title), "bold"), "  ")
        heading.append(text.headline(status.streams, status.silent))
        return heading.append("  " + ", ".join(notes), "yellow") if notes else heading

    def _table(self, status: Status, shown: Sequence[int], width: int) -> Table:
        streams = status.streams
        states = [text.state(streams, i, status.silent) for i in shown]
        columns = {
            "stream": [Text(text.printable(streams.names[i])) for i in shown],
            "recent": [],
            ">value": [Text(text.number(streams.value[i])) for i in shown],
            ">ε": [_epsilon(streams.epsilon[i]) for i in shown],
            "model": [Text(text.printable(streams.models[i])) for i in shown],
            "state": [Text(words, STYLES[kind]) for kind, words in states],
        }
        if width < 80:
            del columns[">value"], columns["model"]
        sizes = {name: max([len(name), *(cell.cell_len for cell in own)]) for name, own in columns.items()}
        # The name, the model and the sparkline share what the other columns and the gaps leave.
        free = width + 2 - sum(2 + size * (name in (">value", ">ε", "state")) for name, size in sizes.items())
        model_width = min(sizes.get("model", 0), max(free * 2 // 5, free - sizes["stream"] - 24))
        name_width = min(sizes["stream"], max(free - model_width - 10, 6))
        spark_width = min(max(free - model_width - name_width, 6), 48)
        for cell in columns.get("model", ()):
            cell.truncate(model_width, overflow="ellipsis")
        for cell in columns["stream"]:
            cell.plain = _shortened(cell.plain, name_width)
        with self._lock:
            self._sparklines.keep_only(streams.names)
            for i, (kind, _) in zip(shown, states, strict=True):
                line = self._sparklines.draw(streams.names[i], spark_width)
                columns["recent"].append(Text(line, "red" if kind == "warning" else "blue"))
        table = _table(*columns)
        for row in zip(*columns.values(), strict=True):
            table.add_row(*row)
        return table

    def _latest(self, events: Sequence[Event], room: int) -> list[Text]:
        """As many of the newest events as fit in `room` lines, each with its whole sentence."""
        lines: list[Text] = []
        for event in reversed(events):
            word = text.label(event)
            line = Text.assemble((text.when(event), "dim"), "  ", (f"{word:8}", STYLES[word]), "  ")
            line.append(_shortened(text.printable(event.stream), self._console.width - 42), "bold")
            line.append(" (history)" * event.replayed, "dim")
            message = Text(text.printable(event.message)).wrap(self._console, max(self._console.width - 2, 9))
            own = [line, *(Text("  ") + part for part in message[:3])]
            if len(lines) + len(own) > room:
                break
            lines[:0] = own
        return lines


def summary(streams: Snapshot, console: Console | None = None) -> None:
    """Prints how each stream ended, worst first, and what the columns mean."""
    console = console or Console()
    shown = text.worst_first(streams, past=True)[:SUMMARY_ROWS].tolist()
    table = _table("stream", ">values", ">warnings", ">outliers", "model", ">ε", "at the end")
    for column in (table.columns[0], table.columns[4]):
        column.no_wrap, column.overflow = False, "fold"
    for i in shown:
        kind, words = text.state(streams, i)
        table.add_row(
            Text(text.printable(streams.names[i])),
            Text(f"{streams.count[i]:,}"),
            Text(f"{streams.warnings[i]:,}", STYLES["warning"] if streams.warnings[i] else "dim"),
            Text(f"{streams.outliers[i]:,}", STYLES["outlier"] if streams.outliers[i] else "dim"),
            Text(text.printable(streams.models[i])),
            _epsilon(streams.epsilon[i]),
            Text(words, STYLES[kind]),
        )
    console.print(Text(text.headline(streams), "bold"))
    if shown:
        console.print(table)
        if len(streams) > len(shown):
            console.print(Text(f"and {len(streams) - len(shown):,} more, none worse; --json lists them all"))
        console.print(Text("\n" + "\n".join(f"{term}: {means}" for term, means in text.TERMS.items()), "dim"))


def _table(*headings: str) -> Table:
    """A heading that starts with ">" is aligned right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(heading.lstrip(">"), justify="right" if heading[0] == ">" else "left", no_wrap=True)
    return table


def _epsilon(value: float) -> Text:
    return Text(f"{value:.2f}", "bold red" if value >= 0.9 else "yellow" if value >= 0.5 else "")


def _shortened(name: str, width: int) -> str:
    """Cuts the middle, since names tend to differ at both ends."""
    if cell_len(name) <= width:
        return name
    tail = max(width, 2) // 2
    return set_cell_size(name, max(width - tail - 1, 0)) + "…" + set_cell_size(name[::-1], tail)[::-1]
