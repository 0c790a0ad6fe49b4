"""Writes the report: one HTML page that needs nothing else. Its words are here; report.js draws."""

import base64
import hashlib
import html
import json
from collections import deque
from collections.abc import Iterable, Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from openmonitor.adapters.sinks import text
from openmonitor.adapters.sinks.chart import chart
from openmonitor.adapters.sinks.envelope import MOST_POINTS, Envelope
from openmonitor.batch import Batch
from openmonitor.events import Event
from openmonitor.snapshot import Snapshot
from openmonitor.trace import Trace

if TYPE_CHECKING:
    from openmonitor.fleet import Fleet

CHARTED, LISTED = 200, 2000  # the worst streams get a chart, and the next a row of the table
PAGE_POINTS = 100_000  # shared among the charts
PAGE_EVENTS, STREAM_EVENTS = 4000, 400  # of each severity; the latest are kept


class Report:
    """Takes every batch with its trace, in bounded memory, and then writes the page."""

    def __init__(self, title: str = "") -> None:
        self._title = title or "openmonitor report"
        self._envelope = Envelope()
        self._events: dict[tuple[str, str], deque[Event]] = {}
        self._counts: dict[str, int] = {}

    def write(self, batch: Batch, trace: Trace) -> None:
        self._envelope.add(batch, trace)
        for event in filter(text.is_news, trace.events):
            self._events.setdefault((event.stream, event.severity), deque(maxlen=STREAM_EVENTS)).append(event)
            self._counts[event.stream] = self._counts.get(event.stream, 0) + 1

    def save(self, path: str | PathLike[str], fleet: "Fleet") -> None:
        streams = fleet.snapshot()
        order = [
            i for i in text.worst_first(streams, past=True) if streams.names[i] in self._envelope.rows.slots
        ]
        charted = order[:CHARTED]
        sections = [self._section(fleet, streams, i, len(charted)) for i in charted]
        notes = []
        if len(order) > CHARTED:
            notes.append(f"The worst {CHARTED} streams have charts.")
        if len(order) > LISTED:
            notes.append(f"The worst {LISTED:,} are listed; scan --json lists them all.")
        script, style, page = (_asset(f"report.{kind}") for kind in ("js", "css", "html"))
        page = Template(page).substitute(
            title=_escape(self._title),
            headline=" ".join([text.headline(streams) + ".", *notes]),
            overview="".join(_row(streams, i, linked=n < CHARTED) for n, i in enumerate(order[:LISTED])),
            folded="hidden" * (len(order) < 2),
            sections="\n".join(sections),
            terms="".join(f"<dt>{term}</dt><dd>{means}</dd>" for term, means in text.TERMS.items()),
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        Path(path).write_bytes(page.encode())

    def _section(self, fleet: "Fleet", streams: Snapshot, i: int, sharing: int) -> str:
        name = streams.names[i]
        kept = [list(self._events.get((name, severity), ())) for severity in ("warning", "info")]
        events = [event for own in kept for event in own[-(PAGE_EVENTS // sharing) :]]
        events.sort(key=lambda event: event.index)
        points = self._envelope.points(name, min(PAGE_POINTS // sharing, MOST_POINTS))
        rows = int(self._envelope.rows.counts[self._envelope.rows.slots[name]])
        data = json.dumps(chart(points, rows, events, kept[0]), separators=(",", ":"), allow_nan=False)
        facts = [text.counted(streams.count[i], "value")]
        facts += [f"{streams.missing[i]:,} missing"] * bool(streams.missing[i])
        facts += [text.counted(streams.warnings[i], "warning")] * bool(streams.warnings[i])
        if text.clock(streams.first_time[i]):
            facts.append(f"{text.clock(streams.first_time[i])} to {text.clock(streams.last_time[i])} UTC")
        facts += [f"{tag}={value}" for tag, value in streams.labels[i]]
        return f"""<section id="s{i}">
<header><h2>{_escape(name)}</h2>{_state(streams, i)}<button hidden>Show all</button></header>
<p class="facts">{_escape(" · ".join(facts))}</p>
<canvas tabindex="0" role="img" aria-label="The values, their band and ε"></canvas>
<script type="application/json">{data}</script>
<div class="notes"><div>{_events(events, self._counts.get(name, 0))}</div>
<div><h3>Model at the end</h3><p>{_escape(streams.models[i])}, with ε&nbsp;=&nbsp;{streams.epsilon[i]:.2f}</p>
<h3>Plausibility within the set</h3>{_plausibility(fleet[name].plausibility())}</div></div>
</section>"""


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _escape(words: str) -> str:
    return html.escape(text.printable(words))


def _state(streams: Snapshot, i: int) -> str:
    kind, words = text.state(streams, i)
    return f'<span class="tag {kind}">{words}</span>'


def _row(streams: Snapshot, i: int, linked: bool) -> str:
    name = _escape(streams.names[i])
    counts = (streams.count, streams.warnings, streams.outliers)
    cells = [f'<a href="#s{i}">{name}</a>' if linked else name, *(f"{column[i]:,}" for column in counts)]
    cells += [f"{streams.epsilon[i]:.2f}", _escape(streams.models[i]), _state(streams, i)]
    return "<tr><td>" + "<td>".join(cells) + "\n"


def _events(events: Iterable[Event], total: int) -> str:
    items = [
        f'<li><button>{text.when(event)}</button><span class="tag {text.label(event)}">{text.label(event)}'
        f"</span><span>{_escape(event.message)}</span></li>"
        for event in events
    ]
    if not items:
        return "<h3>Events</h3><p>None: nothing called the model set into doubt.</p>"
    title = text.counted(total, "event") + f", of which the latest {len(items):,}" * (len(items) < total)
    return f"<h3>{title}</h3><ol>{''.join(items)}</ol>"


def _plausibility(shares: Mapping[str, float]) -> str:
    best = sorted(shares.items(), key=lambda item: -item[1])[:5]
    rows = (f'<dt>{_escape(name)}<dd><meter value="{share:.3f}"></meter> {share:.2f}' for name, share in best)
    return f'<dl class="shares">{"".join(rows)}</dl>'
