"""Delivers events to a URL at least once, from a thread of its own. The URL is a secret: never log it."""

import base64
import logging
import ssl
import threading
import urllib.request
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from openmonitor.adapters.sinks import digest
from openmonitor.adapters.sinks.digest import Entry
from openmonitor.adapters.sinks.text import counted, label
from openmonitor.events import Event

_LABELS = {"extensions": "extended", "outliers": "outlier"}
NOTIFY = tuple(_LABELS)

QUEUE_EVENTS = 50_000  # a warning and its end for every stream at the default cap, and some to spare
GATHER_SECONDS = 5.0  # between posts: a burst's stragglers make one digest. Slack takes one post a second
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1.0, 60.0
TIMEOUT_SECONDS = 10.0
FLUSH_SECONDS = 3.0
MODEST_POST = 500  # events; a receiver may hang up on more, instead of answering 413
BAD_BODY = (400, 413, 422)
REFUSALS = 5  # of one event posted alone, before it stops holding up the rest

log = logging.getLogger(__name__)


class _Failure(NamedTuple):
    reason: str
    fewest: int = QUEUE_EVENTS  # how small a post is worth trying; 1 if the fault is in what was posted
    wait: float = 0.0


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow one with a GET that has no body, and report success."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Webhook:
    """Posts warnings, silences and their ends; `notify` adds to them from `NOTIFY`.

    `pending` takes back what `pending()` gave before a restart.
    """

    def __init__(self, url: str, notify: Iterable[str] = (), pending: Iterable[Entry] = ()) -> None:
        self._url, self._headers = _address(url)
        try:
            self._wanted = {_LABELS[word] for word in notify}
        except KeyError as error:
            raise ValueError(f"notify takes {' and '.join(NOTIFY)}, not {error}") from None
        self._queue = {item["id"]: item for item in pending}  # oldest first; what is being posted stays in it
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._overflowing = False
        self.failures = 0  # posts that failed, and events given up
        self._thread = threading.Thread(target=self._run, name="webhook", daemon=True)
        self._thread.start()

    def send(self, events: Iterable[Event]) -> None:
        """Queues the live events that are wanted, and returns at once."""
        entries = [
            digest.entry(event)
            for event in events
            if not event.replayed and (event.severity == "warning" or label(event) in self._wanted)
        ]
        if entries:
            with self._changed:
                self._queue.update((item["id"], item) for item in entries)
                if len(self._queue) > QUEUE_EVENTS:
                    self._make_room()
                self._changed.notify()

    def pending(self) -> list[Entry]:
        """What has not been acknowledged yet, ready for JSON."""
        with self._changed:
            return list(self._queue.values())

    def close(self) -> None:
        """Tries briefly to deliver what is left. What then remains is in `pending()`."""
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join(FLUSH_SECONDS)
        if left := len(self.pending()):
            log.warning("webhook: %s not delivered yet", counted(left, "event"))

    def _make_room(self) -> None:
        """Gives up the oldest, `info` before warnings, and enough of them that this is seldom done."""
        excess = len(self._queue) - QUEUE_EVENTS + QUEUE_EVENTS // 50
        expendable = sorted(self._queue.values(), key=lambda item: item["severity"] == "warning")
        for item in islice(expendable, excess):
            del self._queue[item["id"]]
        self.failures += excess
        if not self._overflowing:
            log.error("webhook: %s are waiting, so the oldest are given up", counted(QUEUE_EVENTS, "event"))
        self._overflowing = True

    def _run(self) -> None:
        limit, retries, refusals = QUEUE_EVENTS, 0, 0
        while waiting := self._wait_for_events():
            last_try = self._closing.is_set()
            entries = digest.worst_first(waiting)[:limit]
            failure = self._post(entries)
            if failure is None:
                if retries:
                    log.warning("webhook: delivering again")
                self._remove(entries)
                retries = refusals = 0
                finished = len(entries) == len(waiting)
                limit = QUEUE_EVENTS if finished else max(limit, min(2 * limit, MODEST_POST))
                self._closing.wait(GATHER_SECONDS if finished else FIRST_RETRY_SECONDS)
                continue
            with self._changed:
                self.failures += 1
            if last_try:
                return
            if retries % 60 == 0:
                log.warning("webhook: %s; will keep trying", failure.reason)
            splitting = len(entries) > failure.fewest
            if splitting:
                limit = max(len(entries) // 2, failure.fewest)
            refusals += len(entries) == failure.fewest == 1
            if refusals >= REFUSALS:
                log.error("webhook: gave up event %s: %s", entries[0]["id"], failure.reason)
                self._remove(entries)
                refusals = 0
            # A smaller post is a new one, and need not wait long.
            doublings = 0 if splitting else min(retries, 20)
            retries += 1
            self._closing.wait(max(min(FIRST_RETRY_SECONDS * 2**doublings, LAST_RETRY_SECONDS), failure.wait))

    def _wait_for_events(self) -> list[Entry]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing.is_set())
            return list(self._queue.values())

    def _remove(self, entries: Iterable[Entry]) -> None:
        with self._changed:
            self._overflowing = False
            for item in entries:
                self._queue.pop(item["id"], None)

    def _post(self, entries: list[Entry]) -> _Failure | None:
        """An error's own text may quote the URL, so a failure is told by its status or its kind."""
        try:
            request = urllib.request.Request(self._url, digest.body(entries), self._headers)
            urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            after = error.headers.get("Retry-After", "")
            wait = min(float(after), 3600) if after.isdecimal() else 0
            fewest = 1 if error.code in BAD_BODY else QUEUE_EVENTS
            return _Failure(f"the receiver answered {error.code}", fewest, wait)
        except Exception as error:  # whatever it is, the thread must live to try again
            cause = error.reason if isinstance(error, URLError) else error
            plain = isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and cause.strerror
            cut_off = isinstance(
                cause, BrokenPipeError | ConnectionResetError | TimeoutError | ssl.SSLEOFError
            )
            return _Failure(plain or type(cause).__name__, MODEST_POST if cut_off else QUEUE_EVENTS)
        return None


def _address(url: str) -> tuple[str, dict[str, str]]:
    """The URL without its user and password, and the headers that carry them."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("the webhook must be an http:// or https:// URL with a host")
    headers = {"Content-Type": "application/json", "User-Agent": "openmonitor"}
    if parts.username is not None:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    path, query = (quote(part, safe="%/:@!$&'()*+,;=?[]") for part in (parts.path, parts.query))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query=query).geturl(), headers
