"""Against a real Prometheus on loopback, which asks for a password and holds four hours of made-up series."""

import json
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from openmonitor.adapters.sources import promql
from openmonitor.adapters.sources.promql import Endpoint, Promql
from openmonitor.adapters.sources.source import Unusable
from openmonitor.app.cli import main
from tests.sources.rig import Clock, rows

SECONDS = 14_400
FIRST = int(time.time()) // 7200 * 7200 - SECONDS - 7200
PASSWORD = "s3cret%2Fpw"
HASH = "$2b$04$S0F8QNswRmliytD1FQo8iO7ji6xInA0EfX0C1DaT6ZcYLRN7jDqwy"
PROBED = "https://me:s3cret@site.example/?api_key=s3cret&page=1"


@pytest.fixture(scope="module")
def server(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    samples = [f'ticks{{host="a"}} {i} {FIRST + i}' for i in range(SECONDS)]
    samples += [f'many{{n="{n}"}} {i} {FIRST + i}' for n in range(40) for i in range(0, 1200, 100)]
    samples += [f'probe{{instance="{PROBED}"}} 1 {FIRST}', "# EOF\n"]
    (folder / "samples").write_text("\n".join(samples))
    backfill = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", "samples", "data"]
    subprocess.run(backfill, cwd=folder, check=True, capture_output=True)
    (folder / "empty.yml").touch()
    (folder / "web.yml").write_text(f"basic_auth_users:\n  me: {HASH}\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = {"config.file": "empty.yml", "web.config.file": "web.yml", "web.listen-address": address}
    flags |= {"storage.tsdb.path": "data", "query.max-samples": 20_000}
    command = [program("prometheus"), *(f"--{name}={value}" for name, value in flags.items())]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        url = f"http://me:{PASSWORD}@{address}"
        try:
            for _ in range(600):
                with suppress(Exception):
                    Endpoint(f"{url}?query=1").range(FIRST, FIRST, 1)
                    break
                time.sleep(0.05)
            yield url
        finally:
            process.kill()


def start(url, clock, history, position=None):
    source = Promql(Endpoint(url), history, step=1, clock=clock)
    source.start(position)
    return source


def drain(source):
    chunks = []
    while (new := list(source.read(0))) or (new := [chunk for _ in range(12) for chunk in source.read(0)]):
        chunks += new
    return chunks


def test_history_is_paged_then_polled_and_a_restart_fills_its_gap(server):
    url, clock = f"{server}?query=ticks", Clock(FIRST + 14_001)
    source = start(url, clock, history=14_000)
    history = drain(source)
    assert max(len(chunk.batches[0]) for chunk in history) <= promql.MAX_POINTS
    assert all(chunk.batches[0].replayed for chunk in history)
    assert [chunk.replaying for chunk in history[-2:]] == [True, False]
    clock.now += 3
    live = drain(source)
    clock.now += 100
    live += drain(start(url, clock, 14_000, json.loads(json.dumps(live[-1].position))))
    assert not any(chunk.batches[0].replayed for chunk in live)
    assert rows(history + live) == [('ticks{host="a"}', i) for i in range(14_104)]
    assert live[-1].batches[0].keys[0].labels == (("host", "a"),)
    assert live[-1].batches[0].times[-1] == FIRST + 14_103


def test_the_servers_limit_of_points_is_the_one_we_keep_under(server):
    endpoint = Endpoint(f"{server}?query=ticks")
    assert endpoint.range(FIRST, FIRST + promql.MAX_POINTS - 1, 1)["status"] == "success"
    with pytest.raises(Exception, match="11,000 points"):
        endpoint.range(FIRST, FIRST + promql.MAX_POINTS + 1, 1)


def test_a_page_with_too_many_samples_is_split(server):
    chunks = drain(start(f"{server}?query=many", Clock(FIRST + 1200), history=9000))
    assert not any(chunk.failure for chunk in chunks)
    assert len(rows(chunks)) == 40 * 1200


def test_a_query_is_taken_as_typed_and_names_a_series_with_no_labels(server):
    query = 'sum(ticks{host=~"a|b&c"}) %20 + 0.5'
    assert rows(drain(start(f"{server}/?query={query}", Clock(FIRST + 22), 0))) == [(query, 1.5)]


def test_not_a_number_is_missing_and_no_series_is_said(server):
    assert np.isnan(rows(drain(start(f"{server}?query=ticks * NaN", Clock(FIRST + 9), 0)))[0][1])
    assert "0 series" in drain(start(f"{server}?query=absent_metric", Clock(FIRST + 9), 5))[-1].notes[0]


def test_a_step_that_cannot_be_evaluated_holds_up_no_other(server):
    query = "ticks + on() (ticks or (many and on() ticks == 5))"
    chunks = drain(start(f"{server}?query={query}", Clock(FIRST + 10), history=9))
    assert [value for _, value in rows(chunks)] == [2 * i for i in range(10) if i != 5]
    assert sum("HTTP 422" in chunk.failure for chunk in chunks) == 1


def test_secrets_reach_no_name_label_note_or_position(server):
    chunks = drain(start(f"{server}?token=s3cret&query=probe", Clock(FIRST + 5), history=2))
    assert "site.example" in repr(chunks)
    assert "s3cret" not in repr(chunks)


@pytest.mark.parametrize(
    ("edit", "message"),
    [(("ticks", "rate(ticks"), "parse error"), (("me:", "you:"), "401"), (("?", "/wrong?"), "404")],
)
def test_a_wrong_call_ends_the_command_without_showing_the_password(server, capsys, tmp_path, edit, message):
    assert main(["watch", f"{server}?query=ticks".replace(*edit), "--state", str(tmp_path)]) == 2
    said = capsys.readouterr().err
    assert message in said
    assert b"s3cret" not in said.encode() + (tmp_path / "checkpoint").read_bytes()


@pytest.mark.parametrize("url", ["http://me:s3cret@127.0.0.1", "http://me:s3cret/x@127.0.0.1?query=up"])
def test_a_malformed_url_is_refused_without_being_repeated(url):
    with pytest.raises(Unusable, match="must look like") as refusal:
        Endpoint(url)
    assert "s3cret" not in str(refusal.value)


def test_a_failing_server_is_retried_with_back_off_and_gets_a_token_that_no_redirect_does():
    asked = []

    class Failing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["Authorization"])
            self.send_response(503 if self.path == "/moved" else 302)
            self.send_header("Location", "/moved")
            self.end_headers()
            self.wfile.write(b'{"status": "error", "error": "no luck for s3cret"}')

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Failing) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        clock, chunks = Clock(), []
        source = start(f"http://:s3cret@127.0.0.1:{mock.server_port}?query=up", clock, history=5)
        for _ in range(8):
            chunks += source.read(0)
            clock.now += 1
        mock.shutdown()
    assert asked == ["Bearer s3cret", None] * 4
    assert all("no luck for *** (HTTP 503)" in chunk.failure for chunk in chunks)
    assert chunks[0].position == chunks[-1].position
