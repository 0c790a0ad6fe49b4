"""A PromQL query as a source. History, polling and catching up are all one walk along a grid of times."""

import base64
import http.client
import json
import math
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import numpy as np

from openmonitor.adapters.sources.source import Chunk, Source, Unusable, refusal
from openmonitor.batch import Batch, Key

MAX_POINTS = 11_000  # a series, in one reply: the server's limit
PAGE_SAMPLES = 200_000  # aimed for in one reply, over all series
MAX_REPLY_BYTES = 64 << 20
SETTLE_SECONDS = 15.0  # a sample is stamped when its scrape begins, and stored up to 10 s later
TIMEOUT_SECONDS = 130.0  # past the server's own two minutes, so that it can say why

_USER = re.compile(r"(?<=://)[^/@\s]*@")
_TOKEN = re.compile(r"(?i)([?&][\w-]*(?:token|key|secret|password|auth|sig)[\w-]*=)[^&\s]+")


class _Failure(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Endpoint:
    """`http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]?query=EXPRESSION`. A password alone is a bearer token."""

    def __init__(self, url: str) -> None:
        address, *query = re.split(r"[?&]query=", url, maxsplit=1)
        try:
            parts = urlsplit(address)
            valid = bool(parts.hostname) and parts.port != 0 and "@" not in parts.path + parts.fragment
        except ValueError:
            valid = False
        if not (valid and query and query[0].strip()) or re.search(r"[^!-~]", parts.path + parts.query):
            raise Unusable(
                "a Prometheus source must look like 'http://HOST:9090?query=EXPRESSION', "
                "with any / ? or # in a password percent-encoded"
            )
        self.query = query[0]
        path = re.sub(r"/api/v1/query(_range)?$", "", parts.path.rstrip("/"))
        self.server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self._parameters = parse_qsl(parts.query)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        basic = base64.b64encode(f"{user}:{password}".encode()).decode()
        self._authorization = f"Basic {basic}" if user else password and f"Bearer {password}"
        if not self._authorization.isprintable() or not self._authorization.isascii():
            raise Unusable(f"the token for {self.server} holds characters that no token has")
        self._secrets = [password or user, basic, *(value for _, value in self._parameters)]

    def range(self, start: float, end: float, step: float) -> dict[str, Any]:
        """The server's answer to a range query."""
        asked = {"query": self.query, "start": f"{start:.3f}", "end": f"{end:.3f}", "step": f"{step:.3f}"}
        url = f"{self.server}/api/v1/query_range?{urlencode(dict(self._parameters) | asked)}"
        request = urllib.request.Request(url)
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            try:
                response = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                status, body = response.status, response.read(MAX_REPLY_BYTES)
        except (OSError, http.client.HTTPException) as error:
            raise _Failure(self.hide(str(getattr(error, "reason", error)))) from None
        if len(body) == MAX_REPLY_BYTES:
            raise _Failure(f"a reply of more than {MAX_REPLY_BYTES >> 20} MB", 413)
        try:
            reply: dict[str, Any] = json.loads(body)
            if reply["status"] == "success":
                return reply
            problem = str(reply["error"])
        except (ValueError, KeyError, TypeError):
            problem = "not a Prometheus reply" if status == 200 else http.client.responses.get(status, "")
        raise _Failure(self.hide(f"{problem} (HTTP {status})"), status)

    def hide(self, text: str) -> str:
        """The text without our secrets, should a server or a library repeat them."""
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "***")
        return without_secrets(text)


def without_secrets(text: str) -> str:
    """Drops the passwords and tokens of any URL in a text, such as the label of a probed target."""
    return _TOKEN.sub(r"\1***", _USER.sub("", text)) if "://" in text else text


class Promql(Source):
    def __init__(
        self,
        endpoint: Endpoint,
        history: float,
        step: float,
        prefix: str = "",
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._endpoint, self._history, self._step = endpoint, history, round(step, 3)
        self._prefix, self._clock = prefix and prefix + "/", clock
        self._points = 8  # of the next page; it grows or shrinks to suit the number of series
        self._most = MAX_POINTS
        self._next = self._live = 0.0  # the next time to ask for, and the last that is history
        self._retry = self._pause = 0.0
        self._answered = self._found = False

    def start(self, position: Any) -> Chunk:
        now = self._latest()
        first = now - self._history // self._step * self._step
        self._next, self._live = (position["next"], position["live"]) if position else (first, now)
        self._next = round(self._next / self._step) * self._step
        return self._chunk()

    def read(self, wait: float) -> Iterator[Chunk]:
        replayed = self._replaying()
        last = min(self._latest(), self._live) if replayed else self._latest()
        points = min(self._points, math.floor((last - self._next) / self._step + 0.5) + 1)
        if points < 1 or self._clock() < self._retry:
            time.sleep(wait)
            return
        server, end = self._endpoint.server, self._next + (points - 1) * self._step
        try:
            reply = self._endpoint.range(self._next, end, self._step)
            batches = self._batches(reply, replayed)
        except _Failure as failure:
            yield from self._failed(failure, points)
            return
        samples = len(batches[0])
        self._points = max(1, min(self._most, 4 * self._points, points * PAGE_SAMPLES // max(samples, 1)))
        self._next, self._pause, self._answered = end + self._step, 0.0, True
        notes = [self._endpoint.hide(f"{server}: {warning}") for warning in reply.get("warnings") or ()]
        if not self._found and (samples or not self._replaying()):
            self._found = True
            notes.append(f"{server}: {len(batches[0].keys)} series, every {self._step:g} s")
        yield self._chunk(batches=batches, notes=notes)

    def _failed(self, failure: _Failure, points: int) -> Iterator[Chunk]:
        too_much = failure.status in (413, 504) or re.search(
            "too many samples|timed out|maximum resolution|exceeds the limit", str(failure)
        )
        if too_much and points > 1:
            self._points = self._most = points // 2
        elif not self._answered and failure.status in (200, 400, 401, 403, 404):
            raise Unusable(f"{self._endpoint.server}: {failure}")
        elif failure.status == 422 and points > 1:  # find the step that cannot be evaluated
            self._points = points // 2
        else:
            if failure.status == 422:  # asking again would give the same, and hold up all that follows
                self._next += self._step
            else:
                self._pause = min(max(1.0, 2 * self._pause), 60.0)
                self._retry = self._clock() + self._pause
            yield self._chunk(failure=f"{self._endpoint.server}: {failure}")

    def _batches(self, reply: dict[str, Any], replayed: bool) -> list[Batch]:
        try:
            result = reply["data"]["result"] or []
            series = [each for each in result if each.get("values")]
            named = [self._key(each["metric"]) for each in series]
            pairs = np.array([pair for each in series for pair in each["values"]], float).reshape(-1, 2)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise _Failure("not the reply to a range query", 200) from None
        codes = np.repeat(np.arange(len(series), dtype=np.int32), [len(each["values"]) for each in series])
        order = np.argsort(pairs[:, 0], kind="stable")
        server = self._endpoint.server
        times, values = pairs[order, 0], pairs[order, 1]
        batches = [
            Batch(named, codes[order], times, values, source=server, replayed=replayed, lines=len(order))
        ]
        if any("histograms" in each for each in result):
            batches.append(refusal(server, "value", "a native histogram: query its histogram_quantile()"))
        return batches

    def _key(self, metric: dict[str, str]) -> Key:
        labels = tuple(sorted((k, without_secrets(v)) for k, v in metric.items() if k != "__name__"))
        spelled = ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels)
        name = metric.get("__name__", "") + (spelled and f"{{{spelled}}}")
        return Key(self._prefix + (name or without_secrets(self._endpoint.query)), labels)

    def _latest(self) -> float:
        return (self._clock() - min(SETTLE_SECONDS, self._step)) // self._step * self._step

    def _replaying(self) -> bool:
        return bool(self._next < self._live + self._step / 2)

    def _chunk(self, **contents: Any) -> Chunk:
        return Chunk(
            position={"next": self._next, "live": self._live}, replaying=self._replaying(), **contents
        )
