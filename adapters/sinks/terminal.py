"""The tables that a terminal shows: the live view of `watch`, and the summary that ends a `scan`.

Every cell is a `Text`, so that rich never reads users' text as markup or emoji codes.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence, Set
from typing import Self

from rich.cells import cell_len, set_cell_size
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from openmonitor.adapters.sinks import text
from openmonitor.adapters.sinks.sparklines import Sparklines
from openmonitor.adapters.status import Status
from openmonitor.batch import Batch
from openmonitor.events import Event
from openmonitor.snapshot import Snapshot
from openmonitor.trace import Trace

FRAME_SECONDS = 0.25
LATEST_EVENTS = 6
SUMMARY_ROWS = 40
GAP = 2  # between columns

Columns = dict[str, list[Text]]  # by heading; one that starts with ">" is aligned right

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
        self._names: set[str] = set()
        self._changes = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="terminal", daemon=True)

    def write(self, batch: Batch, trace: Trace) -> None:
        with self._lock:
            self._sparklines.add(batch, trace.values)
            self._changes += 1

    def show(self, events: Iterable[Event]) -> None:
        with self._lock:
            self._events.extend(filter(text.is_news, events))
            self._changes += 1

    def __enter__(self) -> Self:
        self._live.start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        try:
            self._live.update(self.frame())
        finally:
            self._live.stop()

    def _run(self) -> None:
        """Draws only when something has changed, so that an idle `watch` stays idle."""
        streams, drawn = None, None
        while not self._closing.is_set():
            status = self._status()
            rest = self._changes, self._console.size, status.silent, _troubles(status)
            if status.streams is not streams or rest != drawn:
                streams, drawn = status.streams, rest
                self._live.update(self.frame(), refresh=True)
            self._closing.wait(FRAME_SECONDS)

    def frame(self) -> RenderableType:
        """The view as it stands, cut to the terminal's size."""
        status = self._status()
        streams, (width, height) = status.streams, self._console.size
        names = set(streams.names)
        with self._lock:
            events = list(self._events)
            # Only what has left the status: a stream that is not in it may just be newer than it.
            self._sparklines.forget(self._names - names)
            self._names = names
        heading = self._heading(status).wrap(self._console, width)
        free = height - len(heading) - 4  # less the table's head, the line below it and the cursor's
        below = self._latest(events, max(free - len(streams), free // 2))
        room = max(free - len(below), 1)
        shown = text.worst_first(streams, status.silent)[:room].tolist()
        more = f"and {len(streams) - room:,} more, none worse" if len(streams) > room else ""
        return Group(*heading, *self._table(status, shown, width), Text(more, "dim"), *below)

    def _heading(self, status: Status) -> Text:
        title, totals = text.printable(self._title), text.headline(status.streams, status.silent)
        return Text("  ").join([Text(title, "bold"), Text(totals), Text(_troubles(status), "yellow")])

    def _table(self, status: Status, shown: Sequence[int], width: int) -> list[Text]:
        streams = status.streams
        columns = {
            "stream": [Text(text.printable(streams.names[i])) for i in shown],
            "recent": [],
            ">value": [Text(text.number(streams.value[i])) for i in shown],
            **_standing(streams, shown, "state", status.silent),
        }
        if width < 80:
            del columns[">value"], columns["model"]
        sizes = _sizes(columns)
        # The name, the model and the sparkline share what the other columns and the gaps leave.
        free = width - _width(sizes) + sum(sizes.get(name, 0) for name in ("stream", "recent", "model"))
        if "model" in sizes:
            sizes["model"] = min(sizes["model"], max(free // 3, free - sizes["stream"] - 24))
            free -= sizes["model"]
        sizes["stream"] = min(sizes["stream"], max(free - 12, 6))
        sizes["recent"] = min(max(free - sizes["stream"], 6), 48)
        for cell in columns["stream"]:
            cell.plain = _shortened(cell.plain, sizes["stream"])
        with self._lock:
            for i in shown:
                line = self._sparklines.draw(streams.names[i], sizes["recent"])
                columns["recent"].append(Text(line, "red" if streams.alerting[i] else "blue"))
        return _head(sizes) + [_line(cells, sizes) for cells in zip(*columns.values(), strict=True)]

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
    columns = {
        "stream": [Text(text.printable(streams.names[i])) for i in shown],
        ">values": [Text(f"{streams.count[i]:,}") for i in shown],
        ">warnings": [_count(streams.warnings[i], "warning") for i in shown],
        ">outliers": [_count(streams.outliers[i], "outlier") for i in shown],
        **_standing(streams, shown, "at the end"),
    }
    console.print(Text(text.headline(streams), "bold"))
    if not shown:
        return
    models: list[Text] = []
    if _width(_sizes(columns)) > console.width:  # each model takes a line of its own, and so may a long name
        models = [Text(f"  model: {model}", "dim") for model in columns.pop("model")]
    sizes = _sizes(columns)
    sizes["stream"] = max(sizes["stream"] - max(_width(sizes) - console.width, 0), len("stream"))
    lines = _head(sizes)
    for n, (name, *cells) in enumerate(zip(*columns.values(), strict=True)):
        apart = name.cell_len > sizes["stream"]
        lines += [name] * apart + [_line([Text() if apart else name, *cells], sizes), *models[n : n + 1]]
    if len(streams) > len(shown):
        lines.append(Text(f"and {len(streams) - len(shown):,} more, none worse; --json lists them all"))
    lines += [Text(), *(Text(f"{term}: {means}", "dim") for term, means in text.TERMS.items())]
    console.print(Group(*lines))


def _troubles(status: Status) -> str:
    notes = ["reading history"] * status.replaying
    notes += [text.counted(n, f"{part} failure") for part, n in status.failures.items() if n]
    if rejected := sum(status.rejected.values()):
        notes.append(text.counted(rejected, "bad line"))
    return ", ".join(notes)


def _standing(
    streams: Snapshot, shown: Sequence[int], heading: str, silent: Set[str] = frozenset()
) -> Columns:
    states = (text.state(streams, i, silent) for i in shown)
    return {
        ">ε": [_epsilon(streams.epsilon[i]) for i in shown],
        "model": [Text(text.printable(streams.models[i])) for i in shown],
        heading: [Text(words, STYLES[kind]) for kind, words in states],
    }


def _sizes(columns: Columns) -> dict[str, int]:
    return {name: max([len(name.lstrip(">")), *(c.cell_len for c in own)]) for name, own in columns.items()}


def _width(sizes: dict[str, int]) -> int:
    return sum(sizes.values()) + GAP * (len(sizes) - 1)


def _head(sizes: dict[str, int]) -> list[Text]:
    headings = [Text(heading.lstrip(">"), "bold") for heading in sizes]
    return [_line(headings, sizes), Text("─" * _width(sizes), "dim", no_wrap=True, overflow="crop")]


def _line(cells: Iterable[Text], sizes: dict[str, int]) -> Text:
    line = Text(no_wrap=True, overflow="crop")
    for cell, (heading, size) in zip(cells, sizes.items(), strict=True):
        cell.truncate(size, overflow="ellipsis")
        cell.align("right" if heading[0] == ">" else "left", size)
        line.append(cell).append(" " * GAP)
    line.rstrip()
    return line


def _count(count: int, label: str) -> Text:
    return Text(f"{count:,}", STYLES[label] if count else "dim")


def _epsilon(value: float) -> Text:
    return Text(f"{value:.2f}", "bold red" if value >= 0.9 else "yellow" if value >= 0.5 else "")


def _shortened(name: str, width: int) -> str:
    """Cuts the middle, since names tend to differ at both ends."""
    if cell_len(name) <= width:
        return name
    tail = max(width, 2) // 2
    return set_cell_size(name, max(width - tail - 1, 0)) + "…" + set_cell_size(name[::-1], tail)[::-1]
