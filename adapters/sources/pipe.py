"""Standard input, or a named pipe, until its writer closes it."""

import os
import select
from collections.abc import Iterator
from typing import Any

from openmonitor.adapters.formats import Options, Reader, Unreadable
from openmonitor.adapters.sources.source import CHUNK_BYTES, Chunk, Source, Unusable, parse


class Pipe(Source):
    def __init__(self, path: str, options: Options, prefix: str = "") -> None:
        self._path = path
        self._name = "standard input" if path == "-" else path
        self._reader = Reader(options, self._name, prefix)

    def start(self, position: Any) -> Chunk:
        try:
            self._fd = os.dup(0) if self._path == "-" else os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise Unusable(f"cannot read {self._name}: {error.strerror}") from None
        return Chunk()

    def read(self, wait: float) -> Iterator[Chunk]:
        data = bytearray()  # a pipe gives 64 kB at a time, and larger pieces parse faster
        while len(data) < CHUNK_BYTES and select.select([self._fd], [], [], 0 if data else wait)[0]:
            piece = os.read(self._fd, CHUNK_BYTES)
            data += piece
            if not piece:
                self.finished = True
                break
        if data or self.finished:
            try:
                idle = len(data) < CHUNK_BYTES
                batches, notes = parse(self._reader, bytes(data), idle=idle, final=self.finished)
            except Unreadable as error:
                raise Unusable(f"{self._name}: {error}") from None
            yield Chunk(batches, notes=[f"{self._name}: {note}" for note in notes])

    def close(self) -> Iterator[Chunk]:
        os.close(self._fd)
        yield from ()
