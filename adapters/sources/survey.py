"""Matches bookmarks to the files now on disk, after any number of renames, copies and truncations."""

import os
from contextlib import suppress

from openmonitor.adapters.sources.bookmark import ENDLESS, READ_ERRORS, Bookmark, Replaced, is_start_of
from openmonitor.adapters.sources.rotation import Entry, Inode, listing, oldest_first, relatives

REMEMBERED = 8  # vanished files that would be recognised if they came back, once newer ones have appeared


class Survey:
    """The files of one pattern, oldest first, and those that are gone."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.marks: list[Bookmark] = []
        self.gone: list[Bookmark] = []

    def begin(self) -> None:
        """On a first run, what the pattern matches is history, and what was rotated away is left unread."""
        self.update()
        for mark in self.marks:
            if mark.done == mark.entry.stamp:  # known from an earlier pattern
                continue
            if mark.entry.wanted:
                mark.history = ENDLESS if mark.compressed else mark.entry.stamp[0]
            elif not mark.begun:
                with suppress(Replaced, OSError):
                    mark.skip()

    def update(self) -> list[Bookmark]:
        """Returns the bookmarks whose files were replaced without a trace.

        Raises Replaced or FileNotFoundError, having changed nothing, if files are moving this very moment.
        """
        match = _Match(self.marks, self.gone, self._list())
        vanished = [mark for mark in self.marks if mark not in match.places]
        torn = {
            mark.entry.path for mark in vanished if mark.rows and mark.held and mark.entry.path in match.cut
        }
        new = [
            Bookmark(entry=each, copied=each.rotated and each.base in match.cut, torn=each.path in torn)
            for each in oldest_first(match.strangers)
            if each not in match.copies and (each.wanted or each.rotated)
        ]
        for mark, entry in match.places.items():
            mark.copied |= entry.inode != mark.entry.inode and mark.entry.path in match.cut
            mark.move(entry)
        for mark in match.outran:
            mark.skip()
        for mark in vanished:
            mark.close()
        found = [mark for mark in self.gone + self.marks if mark in match.places]
        gone = [mark for mark in self.gone + vanished if mark.rows and mark not in match.places]
        self.marks = _in_order(found + new, match.at)
        self.gone = gone[-REMEMBERED:] if new else gone
        return [mark for mark in vanished if mark.rows and mark.entry.wanted and mark.entry.path in match.at]

    def _list(self) -> dict[Inode, Entry]:
        known = [mark.entry.path for mark in self.marks]
        entries = listing(self.pattern, known)
        paths = {inode: entry.path for inode, entry in entries.items()}
        missing = [mark.entry for mark in self.marks if not _same_file(mark, entries)]
        if not missing and paths == {mark.entry.inode: mark.entry.path for mark in self.marks}:
            return entries
        # A folder is not listed in one step, so a file being renamed can be missed.
        if paths != {inode: entry.path for inode, entry in listing(self.pattern, known).items()}:
            raise Replaced
        known += [path for entry in missing for path in relatives(entry.path, entry.inode)]
        return listing(self.pattern, known) | entries if missing else entries


class _Match:
    """Finds each bookmark's place, by the strongest evidence first. Changes no bookmark."""

    def __init__(self, marks: list[Bookmark], gone: list[Bookmark], entries: dict[Inode, Entry]) -> None:
        self.at = {entry.path: entry for entry in entries.values()}
        self.places: dict[Bookmark, Entry] = {}
        self.outran: list[Bookmark] = []
        for mark in marks:
            entry = _same_file(mark, entries)
            # Only its inode speaks for a file with no rows, and that may have gone to a copy of another.
            if entry and (mark.rows or entry.stamp[0] == mark.offset or not self._is_copy(entry)):
                self.places[mark] = entry
        taken = set(self.places.values())
        # A compressed file is whole only once its original is gone.
        unfinished = {path + ".gz" for path in self.at}
        self.strangers = oldest_first(
            e for e in entries.values() if e not in taken and e.path not in unfinished
        )
        self.copies = set(filter(self._is_copy, self.strangers))
        # If a rotated file appears beside a path that kept its inode, that path was copied and truncated.
        inodes = {(entry.path, entry.inode) for entry in entries.values() if entry.wanted}
        self.cut = {mark.entry.path for mark in marks if (mark.entry.path, mark.entry.inode) in inodes}

        lost = [mark for mark in marks if mark not in self.places]
        for mark in sorted(lost, key=lambda mark: -mark.offset):
            unlisted = mark.entry.inode not in entries
            if not (self._find_heir(mark) or self._find_short_copy(mark)) and unlisted:
                self._keep_open(mark)
        for mark in gone:
            self._find_heir(mark)
        for mark in marks:
            if mark not in lost and mark.entry.path in self.cut:
                self._yield_to_copy(mark)

    def _find_heir(self, mark: Bookmark) -> bool:
        """Another file that holds all that was read: a copy, a compressed form, or a longer version."""
        base = mark.entry.base
        for entry in sorted(self.strangers, key=lambda each: (each.stamp != mark.done, each.base != base)):
            # With no rows to go by, any file with an equal header would pass.
            telling = mark.rows or (mark.offset > 0 and entry in self._rotated(base)[:1])
            with suppress(PermissionError):
                if mark.untouched(entry) or (telling and mark.continues_in(entry)):
                    return self._claim(mark, entry)
        return False

    def _find_short_copy(self, mark: Bookmark) -> bool:
        """Rows written between a copy and the truncation are in no file, though they may have been read."""
        for entry in [each for each in self.strangers if each.rotated and each.base == mark.entry.base][:1]:
            with suppress(*READ_ERRORS):
                if mark.rows and mark.outran(entry):
                    self.outran.append(mark)
                    return self._claim(mark, entry)
        return False

    def _keep_open(self, mark: Bookmark) -> None:
        """A file that was moved out of sight can still be read, and so can the end of a deleted one."""
        if mark.handle and not mark.compressed:
            found = os.fstat(mark.handle.fileno())
            packed = any(each.path.endswith(".gz") for each in self._rotated(mark.entry.base))
            if found.st_size >= mark.offset if found.st_nlink else found.st_size > mark.offset and not packed:
                self.places[mark] = mark.entry._replace(wanted=False)

    def _yield_to_copy(self, mark: Bookmark) -> None:
        """A truncated file may look unchanged, since files start alike. Its copy has the better claim."""
        for entry in self._rotated(mark.entry.path)[:1]:
            if mark.continues_in(entry):
                self.strangers.append(self.places[mark])
                self._claim(mark, entry)

    def _claim(self, mark: Bookmark, entry: Entry) -> bool:
        self.places[mark] = entry
        self.strangers.remove(entry)
        return True

    def _rotated(self, base: str) -> list[Entry]:
        return [
            each for each in self.strangers if each.rotated and each.base == base and each not in self.copies
        ]

    def _is_copy(self, entry: Entry) -> bool:
        """Whether this is the latest rotated file, and its original has not been truncated yet."""
        if entry.rotated and entry.base in self.at:
            siblings = [each for each in self.at.values() if each.rotated and each.base == entry.base]
            with suppress(PermissionError):
                return entry.rank == max(each.rank for each in siblings) and is_start_of(
                    entry, self.at[entry.base]
                )
        return False


def _same_file(mark: Bookmark, entries: dict[Inode, Entry]) -> Entry | None:
    entry = entries.get(mark.entry.inode)
    if entry is None or entry.path.endswith(".gz") != mark.compressed:
        return None
    try:
        return entry if mark.continues_in(entry) else None
    except PermissionError:
        return entry  # reading it will say so


def _in_order(marks: list[Bookmark], at: dict[str, Entry]) -> list[Bookmark]:
    """Keeps the order of the bases, and sorts each one's files. One that is out of sight keeps its place."""
    bases: dict[str, int] = {}
    ranks: dict[str, tuple[int, int]] = {}
    keys = {}
    for mark in marks:
        base = mark.entry.base
        if at.get(mark.entry.path) == mark.entry:
            ranks[base] = mark.entry.rank
        keys[mark] = bases.setdefault(base, len(bases)), ranks.get(base, (-1, 0))
    return sorted(marks, key=keys.__getitem__)
