"""The state folder: one atomic checkpoint, the one before it, and a lock.

A checkpoint is a line with the format's version, a CRC-32 of all that follows, the length of the
progress, the progress as JSON, and the fleet as its own serialiser writes it.
"""

import fcntl
import json
import os
import re
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from openmonitor.app.messages import Refusal, say
from openmonitor.fleet import Fleet
from openmonitor.state import Damaged, TooNew

VERSION = 1

_CHECKSUM, _LENGTH = struct.Struct("<I"), struct.Struct("<Q")


def encode(progress: dict[str, Any], fleet: bytes) -> Iterator[bytes]:
    text = json.dumps(progress).encode()
    body = _LENGTH.pack(len(text)) + text
    yield b"openmonitor checkpoint %d\n" % VERSION + _CHECKSUM.pack(zlib.crc32(fleet, zlib.crc32(body)))
    yield body
    yield fleet


def decode(data: bytes) -> tuple[dict[str, Any], Fleet]:
    """Raises Damaged or TooNew."""
    header = re.match(rb"openmonitor checkpoint ([1-9]\d{0,5})\n", data)
    if header is None:
        raise Damaged("it does not start as a checkpoint does")
    if int(header[1]) > VERSION:
        raise TooNew(f"its format is {int(header[1])}, and this release reads up to {VERSION}")
    body = memoryview(data)[header.end() + _CHECKSUM.size :]
    if len(body) < _LENGTH.size or _CHECKSUM.unpack_from(data, header.end())[0] != zlib.crc32(body):
        raise Damaged("its checksum is wrong")
    end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
    try:
        progress = json.loads(bytes(body[_LENGTH.size : end]))
    except (ValueError, RecursionError):
        progress = None
    if not isinstance(progress, dict):
        raise Damaged("its progress cannot be read")
    return progress, Fleet.from_bytes(bytes(body[end:]))


class StateFolder:
    """Held by one process, until `close` or the process's end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._latest, self._previous = path / "checkpoint", path / "checkpoint.previous"
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = (path / "lock").open("ab")
        except OSError as error:
            raise Refusal(f"cannot use {path} for --state: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise Refusal(f"{path} is in use by another openmonitor: each needs its own --state") from None

    def load(self) -> tuple[dict[str, Any], Fleet] | None:
        """The latest good checkpoint, or None for a first run."""
        damage = ""
        for path in (self._latest, self._previous):
            try:
                loaded = decode(path.read_bytes())
            except FileNotFoundError:
                continue
            except TooNew as error:
                raise Refusal(f"{path} was written by a newer openmonitor: {error}") from None
            except Damaged as error:
                damage = damage or f"{path} is damaged: {error}"
                continue
            if damage:
                kept = self._latest.rename(self.path / f"checkpoint.damaged-{time.time_ns()}")
                say(f"{damage}. It is kept as {kept.name}; going on from the one before")
            return loaded
        if damage:
            raise Refusal(
                f"{damage}, and there is no good one before it. Move {self.path} away to start anew"
            )
        return None

    def save(self, progress: dict[str, Any], fleet: bytes) -> None:
        """Raises OSError, as on a full disk, with the last good checkpoint left in place."""
        draft = self.path / "checkpoint.new"
        try:
            with draft.open("wb") as file:  # a crash here leaves a draft that is never read
                file.writelines(encode(progress, fleet))
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            with suppress(OSError):
                draft.unlink()
            raise
        with suppress(FileNotFoundError):
            self._latest.replace(self._previous)  # and here, the last good one under its other name
        draft.replace(self._latest)
        folder = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def close(self) -> None:
        self._lock.close()
