"""Where the events of a `watch` go. No failure of one output stops another, or the monitoring."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from openmonitor.adapters.sinks import jsonl, text
from openmonitor.adapters.sources.sockets import host_and_port
from openmonitor.adapters.status import Status
from openmonitor.app.config import Config
from openmonitor.app.messages import Refusal, Tally, say
from openmonitor.batch import Batch
from openmonitor.events import Event
from openmonitor.trace import Trace

if TYPE_CHECKING:
    from openmonitor.adapters.sinks.webhook import Webhook


class Outputs:
    def __init__(self, config: Config, saved: dict[str, Any], tally: Tally) -> None:
        self._config, self._saved, self._tally = config, saved, tally
        self._print = jsonl.write_lines if config.json else text.write_lines
        self._draw: Callable[[Batch, Trace], None] | None = None
        self._notified: list[Callable[[Sequence[Event]], None]] = []
        self.file: jsonl.EventsFile | None = None
        self.webhook: Webhook | None = None
        self.unread = False  # standard output was closed by its reader
        self.warned = False

    def open(self, status: Callable[[], Status], stack: ExitStack) -> None:
        config = self._config
        if config.notify and not config.webhook:
            raise Refusal("--notify says what --webhook posts, and no webhook is given")
        if config.events:
            self.file = jsonl.EventsFile(config.events, self._saved.get("events"))
        if config.metrics:
            from openmonitor.adapters.sinks.prometheus import MetricsServer

            try:
                host, port = host_and_port(config.metrics)
                self.metrics = MetricsServer(host, port, status)
            except (OSError, ValueError) as error:
                raise Refusal(f"--metrics {config.metrics}: {getattr(error, 'strerror', error)}") from None
            stack.callback(self.metrics.close)
            self._notified.append(self.metrics.send)
            say(f"metrics at http://{f'[{host}]' if ':' in host else host}:{self.metrics.port}/metrics")
        if config.webhook:
            from openmonitor.adapters.sinks.webhook import Webhook

            try:
                self.webhook = Webhook(config.webhook, config.notify, self._saved.get("webhook", ()))
            except ValueError as error:
                raise Refusal(str(error)) from None
            self._notified.append(self.webhook.send)
        if sys.stdout.isatty() and not config.json:
            from openmonitor.adapters.sinks.terminal import LiveView

            view = stack.enter_context(LiveView(status))
            self._print, self._draw = view.show, view.write

    def draw(self, batch: Batch, trace: Trace) -> None:
        if self._draw:
            self._draw(batch, trace)

    def publish(self, events: Sequence[Event]) -> None:
        """With no events, only tries again what the disk had no room for."""
        if self.file:
            try:
                self.file.write(events)
            except OSError as error:
                self._tally.fail("events", f"cannot write {self._config.events} yet: {error.strerror}")
        if events:
            self.notify(events)
            try:
                self._print(events)
            except BrokenPipeError:
                self.unread = True
            except OSError as error:
                self._tally.fail("events", f"cannot write to standard output: {error.strerror}")

    def notify(self, events: Sequence[Event]) -> None:
        self.warned |= any(event.severity == "warning" and not event.replayed for event in events)
        for send in self._notified:
            send(events)

    def save(self) -> dict[str, Any]:
        """What was saved for an output that this run lacks is kept for a later one."""
        saved = dict(self._saved)
        if self.file:
            saved["events"] = self.file.save()
        if self.webhook:
            saved["webhook"] = self.webhook.pending()
        return saved
