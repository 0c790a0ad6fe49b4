"""Follows a file or a glob through every kind of rotation, reading each row once and in order."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from openmonitor.adapters.formats import Options, Reader, Unreadable
from openmonitor.adapters.formats.options import NoRows
from openmonitor.adapters.sources.bookmark import ENDLESS, READ_ERRORS, Bookmark, Replaced
from openmonitor.adapters.sources.rotation import Stamp, folder_changed, identify
from openmonitor.adapters.sources.source import CHUNK_BYTES, Chunk, Source, Unusable, parse
from openmonitor.adapters.sources.survey import Survey
from openmonitor.batch import Batch

SURVEY_SECONDS = 1.0  # between looks for files that changed in ways that nothing open shows
SURVEY_SHARE = 0.003  # of the time at most, so that an idle glob of many files stays idle
OPEN_FILES = 32  # those that grew last stay open, and are checked at every poll
LINGER_SECONDS = 600.0  # how long a quiet file stays open once it is rotated away
ENOUGH_LINES = 10  # of history, to be sure that the user must settle a doubt about them

_END_OF_A_ROW = re.compile(rb"[^A-DF-SU-Ya-df-z\n]*(\n|\Z)")  # no letters but those of numbers and times
_HAS_A_NUMBER = re.compile(rb'([^\n]*[,;\t|])? *"?[-+]?\d')


class Tail(Source):
    """All the files of one pattern continue the same streams."""

    polled = True

    def __init__(
        self, pattern: str, options: Options, prefix: str = "", clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._options, self._prefix, self._clock = options, prefix, clock
        self._survey = Survey(pattern)
        self._due = 0.0
        self._folders: dict[str, int] = {}
        self._dialect: Any = None  # the latest, for a file that comes with no header
        self._readers: dict[Bookmark, Reader] = {}
        self._grew: dict[Bookmark, float] = {}  # the open files, in order
        self._refused: dict[Bookmark, float] = {}  # when to try again
        self._saved: dict[Bookmark, dict[str, Any]] = {}
        self._gone: list[dict[str, Any]] = []

    def start(self, position: Any) -> Chunk:
        if position is not None:
            marks, gone = ([Bookmark.load(saved) for saved in position[part]] for part in ("files", "gone"))
            if position["pattern"] == self._survey.pattern:
                self._survey.marks, self._survey.gone, self._dialect = marks, gone, position["dialect"]
                return self._moved()
            self._survey.gone = gone + marks  # files that only moved are still not read twice
        while True:
            with suppress(Replaced, FileNotFoundError):
                self._survey.begin()
                break
        waiting = not any(mark.entry.wanted for mark in self._survey.marks)
        return self._moved(notes=[f"waiting for {self._survey.pattern} to appear"] if waiting else [])

    def read(self, wait: float = 0.0) -> Iterator[Chunk]:
        try:
            behind = self._behind()
            moved = any(folder_changed(folder) != changed for folder, changed in self._folders.items())
            # Until a file has given rows, only a survey can tell that it was truncated and has regrown.
            surveyed = moved or self._clock() >= self._due or (behind and not behind[0][0].rows)
            if surveyed:
                yield from self._look()
                behind = self._behind()
            for mark, stamp in behind:
                if not (mark.rows or surveyed):
                    break
                yield self._advance(mark, stamp)
                if mark.done != stamp and mark not in self._refused:
                    break  # newer files wait their turn
        except (Replaced, FileNotFoundError):
            self._due = 0.0

    def close(self) -> Iterator[Chunk]:
        for mark in self._survey.marks:
            mark.close()
        yield from ()

    def _behind(self) -> list[tuple[Bookmark, Stamp]]:
        """The files with something new. Sizing the newest first means that no row overtakes an older one."""
        behind = []
        for mark in reversed(self._survey.marks):
            stamp = identify(os.fstat(mark.handle.fileno()))[1] if mark.handle else mark.entry.stamp
            if stamp != mark.done and self._refused.get(mark, 0.0) <= self._clock():
                behind.append((mark, stamp))
        return behind[::-1]

    def _look(self) -> Iterator[Chunk]:
        began, survey = time.thread_time(), self._survey
        before = [(mark, mark.entry) for mark in survey.marks]
        folders = {os.path.dirname(path) for path in (survey.pattern, *(m.entry.path for m in self._grew))}
        self._folders = {folder: folder_changed(folder) for folder in folders}
        self._due = self._clock() + SURVEY_SECONDS
        try:
            replaced = survey.update()
        except FileNotFoundError:
            raise
        except OSError as error:
            yield self._chunk(failure=f"cannot follow {survey.pattern}: {error.strerror}")
            return
        self._due = max(self._due, self._clock() + min((time.thread_time() - began) / SURVEY_SHARE, 10.0))
        current = set(survey.marks)
        for mark, grew in list(self._grew.items()):
            if mark.handle is None or (not mark.entry.wanted and self._clock() - grew > LINGER_SECONDS):
                self._rest(mark)
        self._refused = {mark: until for mark, until in self._refused.items() if mark in current}
        for mark in survey.marks[-1:]:  # the one most likely to grow
            if mark.handle is None and mark.entry.wanted and not mark.compressed:
                with suppress(OSError):
                    mark.open()
                    self._grew[mark] = self._clock()
        places = [(mark, mark.entry.inode, mark.entry.path) for mark in survey.marks]
        if places != [(mark, entry.inode, entry.path) for mark, entry in before]:
            lost = "was replaced and no rotated copy was found: reading it from its start"
            yield self._moved(notes=[f"{mark.entry.path} {lost}" for mark in replaced])

    def _advance(self, mark: Bookmark, stamp: Stamp) -> Chunk:
        """Reads the next piece of a file. One that fails stays where it was, for a later try."""
        saved, replayed = mark.save(), mark.offset < mark.history
        size = ENDLESS if mark.compressed else stamp[0]
        end = min(size, mark.history) if replayed else size
        wanted = max(0, min(CHUNK_BYTES, end - mark.offset))
        self._refused.pop(mark, None)
        try:
            data = mark.read(wanted)
            if data and not mark.rows:
                self._survey.confirm(mark)
            ended = len(data) < wanted or mark.offset >= size
            batches, notes = self._parse(mark, data, idle=ended or mark.offset >= end)
            if replayed and (ended or mark.offset >= end) and self._alone(mark):
                _insist(mark, self._options)
        except (Replaced, Unreadable, *READ_ERRORS) as error:
            self._rest(mark)
            vars(mark).update(vars(Bookmark.load(saved)))
            if isinstance(error, Replaced | FileNotFoundError):
                raise
            return self._refuse(mark, error)
        if ended:
            mark.done, mark.history = stamp, min(mark.history, mark.offset)
            mark.entry = mark.entry._replace(stamp=stamp)
        self._saved[mark] = mark.save()
        self._grew.pop(mark, None)
        self._grew[mark] = self._clock()
        if ended and mark.compressed:
            self._rest(mark)
        elif len(self._grew) > OPEN_FILES:
            self._rest(next(iter(self._grew)))
        return self._chunk(batches=[replace(batch, replayed=replayed) for batch in batches], notes=notes)

    def _parse(self, mark: Bookmark, data: bytes, idle: bool) -> tuple[list[Batch], list[str]]:
        if not mark.begun:
            data = self._opening(mark, data)
        if not (data or mark.held):
            return [], []
        reader = self._readers.get(mark)
        fed = mark.held.encode("latin-1") + data
        if reader is None:
            previous = next((each.dialect for each in self._older(mark)[::-1] if each.dialect), self._dialect)
            reader = Reader(self._options, mark.entry.path, self._prefix, mark.dialect, previous)
            self._readers[mark], data = reader, fed
        known = self._dialect is not None
        batches, notes = parse(reader, data, idle=idle)
        mark.begun, mark.dialect = True, reader.state()
        mark.held = fed[len(fed) - reader.pending :].decode("latin-1")
        if any(batches):
            mark.rows, self._dialect = True, mark.dialect
        notes = [note for note in notes if not (known and note == reader.describe())]
        return batches, [f"{mark.entry.path}: {note}" for note in notes]

    def _opening(self, mark: Bookmark, data: bytes) -> bytes:
        """A file's first bytes. It takes over whatever an older file left for it to complete."""
        data = data.lstrip(b"\0")  # the hole left by a writer that kept its offset
        if mark.torn and (rest := _END_OF_A_ROW.match(data)):
            mark.torn, data = not rest[1], data[rest.end() :]
        for older in self._older(mark)[-1:] if data else ():
            if _completes(data, older, same_base=older.entry.base == mark.entry.base):
                mark.held, older.held = older.held, ""
                self._readers.pop(older, None)
                self._saved[older] = older.save()
        return data

    def _older(self, mark: Bookmark) -> list[Bookmark]:
        return [each for each in self._survey.marks[: self._survey.marks.index(mark)] if each.begun]

    def _refuse(self, mark: Bookmark, error: Exception) -> Chunk:
        problem = f"{mark.entry.path}: {getattr(error, 'strerror', None) or error}"
        if mark.history and self._alone(mark):
            raise Unusable(problem)
        mark.done = None
        self._refused[mark] = self._clock() + (60.0 if isinstance(error, Unreadable) else SURVEY_SECONDS)
        return self._chunk(failure=problem)

    def _alone(self, mark: Bookmark) -> bool:
        """Whether nothing has been read yet, and there is nothing to read but this."""
        return self._dialect is None and [each for each in self._survey.marks if each.entry.wanted] == [mark]

    def _rest(self, mark: Bookmark) -> None:
        mark.close()
        self._grew.pop(mark, None)
        self._readers.pop(mark, None)

    def _replaying(self) -> bool:
        return any(mark.offset < mark.history and mark not in self._refused for mark in self._survey.marks)

    def _moved(self, **contents: Any) -> Chunk:
        """A chunk after the list of files has changed."""
        self._saved = {mark: mark.save() for mark in self._survey.marks}
        self._gone = [mark.save() for mark in self._survey.gone]
        return self._chunk(**contents)

    def _chunk(self, **contents: Any) -> Chunk:
        position = {"pattern": self._survey.pattern, "dialect": self._dialect}
        position |= {"files": list(self._saved.values()), "gone": self._gone}
        return Chunk(position=position, replaying=self._replaying(), **contents)


def _completes(data: bytes, older: Bookmark, same_base: bool) -> bool:
    """Whether the start of a file belongs with what the one before it still holds."""
    if not older.held.endswith("\n"):
        return older.copied and same_base
    # Whole lines wait if they are a header with no rows yet, or rows whose dates only later ones explain.
    header, _, rows = older.held.encode("latin-1").partition(b"\n")
    return not older.rows and bool(_HAS_A_NUMBER.match(data) or (rows and data.startswith(header)))


def _insist(mark: Bookmark, options: Options) -> None:
    """Raises what `scan` would of a history that is still not understood, instead of waiting for more."""
    if mark.held.count("\n") >= ENOUGH_LINES:
        with suppress(NoRows):
            Reader(options).feed(mark.held[: mark.held.rfind("\n")].encode("latin-1"), final=True)
