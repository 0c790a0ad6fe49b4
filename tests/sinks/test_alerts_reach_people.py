"""The shipped examples, with the real `watch`, Prometheus and Alertmanager, all on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import pytest

from tests.sinks.made import until

EXAMPLES = Path(__file__).parents[2] / "examples"
OPENMONITOR = [sys.executable, "-m", "openmonitor"]


def test_promtool_passes_the_config_and_the_rules_cases(program):
    for arguments in (["check", "config", "prometheus.yml"], ["test", "rules", "rules_test.yml"]):
        run = subprocess.run(
            [program("promtool"), *arguments], cwd=EXAMPLES / "prometheus", capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr


class Plant:
    """Appends to the tailed file: noise about 20, a minute apart, with the stream's team as a tag."""

    def __init__(self, path):
        self.path, self.rng, self.rows = path, np.random.default_rng(8), {}

    def add(self, stream, *stretches):
        values = np.concatenate([self.rng.normal(20 + shift, 1, n) for n, shift in stretches])
        self.write(stream, values)

    def write(self, stream, values):
        start = self.rows.get(stream, 0)
        self.rows[stream] = start + len(values)
        with self.path.open("a") as file:
            times = (1_700_000_000 + 60 * (start + i) for i in range(len(values)))
            lines = (
                f"{stream},team=plant value={v:.3f} {t}000000000\n"
                for t, v in zip(times, values, strict=True)
            )
            file.write("".join(lines))


@pytest.fixture
def stack(program, receiver, tmp_path):
    """Starts the three programs from the example files, with other ports and shorter waits."""
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        watch, prometheus, alertmanager = (f"127.0.0.1:{each.getsockname()[1]}" for each in listeners)
    edits = {
        "prometheus.yml": {"15s": "250ms", "127.0.0.1:9464": watch, "127.0.0.1:9093": alertmanager},
        "alertmanager.yml": {"10s": "0s", "1m": "250ms", "http://127.0.0.1:5001/": receiver.url},
        "rules.yml": {"< 300": "< 3"},
    }
    for name, changes in edits.items():
        content = (EXAMPLES / "prometheus" / name).read_text()
        for old, new in changes.items():
            assert old in content
            content = content.replace(old, new)
        (tmp_path / name).write_text(content)

    plant = Plant(tmp_path / "plant.lp")
    plant.add("pump", (600, 0))
    plant.add("brief", (600, 0))
    plant.add("mended", (600, 0), (40, 50), (300, 0))
    plant.add("broken", (600, 0), (40, 50))
    commands = [
        [program("prometheus"), f"--web.listen-address={prometheus}", "--rules.alert.resend-delay=250ms"],
        [
            program("prometheus-alertmanager"),
            f"--web.listen-address={alertmanager}",
            "--cluster.listen-address=",
        ],
        [
            *OPENMONITOR,
            "watch",
            "plant.lp",
            "--metrics",
            watch,
            "--state",
            "state",
            "--webhook",
            receiver.url,
        ],
    ]
    commands[0] += ["--config.file=prometheus.yml", "--storage.tsdb.path=series"]
    commands[1] += ["--config.file=alertmanager.yml", "--storage.path=silences"]
    with ExitStack() as running:
        for command in commands:
            running.callback(running.enter_context(subprocess.Popen(command, cwd=tmp_path)).kill)
        yield plant, f"http://{prometheus}/api/v1/query_range"


def series(api, query):
    """What a query gives over the last minute. Prometheus answers a wrong one with an HTTP error."""
    now = time.time()
    with urlopen(f"{api}?{urlencode({'query': query, 'start': now - 60, 'end': now, 'step': 0.1})}") as reply:
        return json.load(reply)["data"]["result"]


def dashboard_queries():
    dashboard = json.loads((EXAMPLES / "grafana" / "dashboard.json").read_text("utf-8"))
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())]
    for variable in dashboard["templating"]["list"][1:]:
        selector, label = variable["query"].removeprefix("label_values(").removesuffix(")").rsplit(", ", 1)
        queries.append(f'count by ({label}) ({selector} and on ({label}) {{{label}!=""}})')
    for name, value in {"$instance": ".*", "$stream": "pump.*", "$__rate_interval": "1m"}.items():
        queries = [query.replace(name, value) for query in queries]
    return queries


def test_a_shift_in_a_tailed_file_reaches_a_receiver_and_resolves(stack, receiver):
    plant, api = stack

    def notified():
        alerts = [alert for post in receiver.accepted for alert in post.get("alerts", ())]
        assert all(alert["labels"]["team"] == "plant" for alert in alerts)
        return {(a["labels"]["alertname"], a["labels"]["stream"].split("/")[0], a["status"]) for a in alerts}

    def hooked():
        events = [event for post in receiver.accepted for event in post.get("events", ())]
        return {(event["stream"].split("/")[0], event["kind"]) for event in events}

    # Of the history, only the incident that is still open is news. A first run also has to compile.
    assert until(notified, 120) == {("StreamChanged", "broken", "firing")}
    assert until(hooked) == {("broken", "alert")}

    plant.add("pump", (40, 50))
    plant.add("brief", (40, 50), (300, 0))  # over before any scrape could see it open
    plant.write("swing", swinging(3000))
    with plant.path.open("a") as file:
        file.write("not a line of any format\n")
    firing = {("StreamChanged", "pump"), ("StreamChanged", "brief"), ("ExtendModelSet", "swing")}
    until(lambda: notified() >= {(*alert, "firing") for alert in firing})

    for query in dashboard_queries():
        until(partial(series, api, query))  # a rate needs two scrapes
    assert not series(api, 'openmonitor_alerting{stream=~"brief.*"} > 0')

    until(lambda: ("StreamChanged", "brief", "resolved") in notified())
    assert ("StreamChanged", "pump", "resolved") not in notified()
    plant.add("pump", (300, 0))
    until(lambda: ("StreamChanged", "pump", "resolved") in notified())
    until(lambda: hooked() >= {("pump", "alert"), ("pump", "resolved")})
    assert ("StreamChanged", "broken", "resolved") not in notified()
    assert "mended" not in {stream for _, stream, _ in notified()} | {stream for stream, _ in hooked()}


def swinging(n):
    """A second-order autoregression, which no first-order model explains."""
    values = np.random.default_rng(2).normal(size=n)
    for i in range(2, n):
        values[i] += 0.5 * values[i - 1] - 0.8 * values[i - 2]
    return values
