import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic

import pytest


class Receiver(ThreadingHTTPServer):
    """Takes JSON posts on loopback. `answer(body)` gives a status and headers, or None to hang up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/s3cret"
        self.answer = lambda body: (200, {})
        self.requests, self.accepted = [], []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.at = monotonic()
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        if answer := self.server.answer(self.body):
            if answer[0] == 200:
                self.server.accepted.append(self.body)
            self.send_response(answer[0])
            for header in answer[1].items():
                self.send_header(*header)
            self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
