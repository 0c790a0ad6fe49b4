"""Serves an Ensemble's ε and plausibilities to Prometheus.

    python examples/ensemble_exporter.py [--port 9465] [--pause 0.05]

Two models predict a simulated pump's pressure from its speed. After a while the pump wears, and neither fits.
Alert on `openmonitor_ensemble_alerting == 1`.
"""

import argparse
import threading
import time

import numpy as np
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from openmonitor import Ensemble

WORN_FROM = 400


class Exporter:
    """Scrapes come from another thread, so they and the updates take turns."""

    def __init__(self, name: str, models: Ensemble) -> None:
        self.name, self.models, self.lock = name, models, threading.Lock()

    def update(self, value, predictions):
        with self.lock:
            return self.models.update(value, predictions)

    def collect(self):
        with self.lock:
            models, shares = self.models, self.models.plausibility()
            totals = [
                (GaugeMetricFamily, "epsilon", "The weight on none of the models.", models.epsilon),
                (GaugeMetricFamily, "alerting", "1 while the model set must be extended.", models.alerting),
                (CounterMetricFamily, "observations", "Values scored.", models.count),
            ]
        for kind, name, meaning, value in totals:
            family = kind(f"openmonitor_ensemble_{name}", meaning, labels=["ensemble"])
            family.add_metric([self.name], value)
            yield family
        family = GaugeMetricFamily(
            "openmonitor_ensemble_plausibility",
            "A model's share, if one is right.",
            labels=["ensemble", "model"],
        )
        for model, share in shares.items():
            family.add_metric([self.name, model], share)
        yield family


def serve(port: int):
    exporter, registry = Exporter("pump", Ensemble(["affinity law", "linear"])), CollectorRegistry()
    registry.register(exporter)
    server, _ = start_http_server(port, addr="127.0.0.1", registry=registry)
    return exporter, server


def run_pump(exporter: Exporter, steps: int, pause: float) -> None:
    rng = np.random.default_rng(0)
    for step in range(steps):
        speed = rng.uniform(0.6, 1.0)
        pressure = (5.0 if step < WORN_FROM else 4.7) * speed**2 + rng.normal(0, 0.1)
        for event in exporter.update(pressure, {"affinity law": 5 * speed**2, "linear": 4.2 * speed}):
            print(f"{event.index}: {event.message}", flush=True)
        time.sleep(pause)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, default=9465)
    parser.add_argument("--pause", type=float, default=0.05, help="seconds between values")
    parser.add_argument("--steps", type=int, default=10_000)
    options = parser.parse_args()
    exporter, server = serve(options.port)
    print(f"metrics at http://127.0.0.1:{server.server_port}/metrics", flush=True)
    run_pump(exporter, options.steps, options.pause)
