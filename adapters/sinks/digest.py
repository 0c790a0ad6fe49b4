"""What a webhook posts: events with ids, worst first, under a text that chat services show as it is."""

import hashlib
import html
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from openmonitor.adapters.sinks.text import counted, label, printable
from openmonitor.events import Event

Entry = dict[str, Any]

TEXT_CHARACTERS = 3500  # Slack splits a message of more than 4,000, which would break the fence
LINE_CHARACTERS = 400

_RANKS = {"warning": 0, "silent": 1, "resolved": 2, "extended": 3, "outlier": 4}
_NOUNS = {"silent": "silence", "resolved": "resolution", "extended": "extension"}


def entry(event: Event) -> Entry:
    """An event as it is queued and posted. One that is raised again after a crash has the same id."""
    identity = json.dumps([event.stream, event.kind, event.cause, event.index, event.time, event.value])
    return {"id": hashlib.sha256(identity.encode()).hexdigest()[:24], "label": label(event)} | event.to_dict()


def worst_first(entries: Sequence[Entry]) -> list[Entry]:
    """Streams that are still in trouble lead, by ε. The events of one stream stay in their order."""
    standing: dict[str, tuple[int, float]] = {}
    for item in entries:
        stream, rank = item["stream"], (_RANKS[item["label"]], -item["epsilon"])
        standing[stream] = rank if item["severity"] == "warning" else min(rank, standing.get(stream, rank))
    return sorted(entries, key=lambda item: (standing[item["stream"]], item["stream"]))


def body(entries: Sequence[Entry]) -> bytes:
    payload = {"version": 1, "text": _text(entries), "unfurl_links": False, "events": entries}
    return json.dumps(payload).encode()


def _text(entries: Sequence[Entry]) -> str:
    counts = Counter(item["label"] for item in entries)
    title = ", ".join(counted(counts[word], _NOUNS.get(word, word)) for word in _RANKS if counts[word])
    lines, room = [], TEXT_CHARACTERS
    for item in entries:
        line = _inert(f"{item['label'].upper()} {item['stream'][:120]}: {item['message']}")
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
    more = f"\nand {len(entries) - len(lines):,} more" if len(lines) < len(entries) else ""
    return "\n".join([f"openmonitor: {title}", "```", *lines, "```"]) + more


def _inert(line: str) -> str:
    """Inside a code fence Markdown is off. That leaves the fence itself, Slack's <...>, and mentions."""
    line = printable(line)[:LINE_CHARACTERS].replace("`", "'")
    return html.escape(re.sub(r"(?i)@(?=all|channel|here|everyone)", "@\u200b", line), quote=False)
