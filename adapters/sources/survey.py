"""Matches bookmarks to the files now on disk, after any number of renames, copies and truncations."""

import os
from contextlib import suppress

from openmonitor.adapters.sources.bookmark import ENDLESS, READ_ERRORS, Bookmark, Replaced, is_start_of
from openmonitor.adapters.sources.rotation import Entry, Inode, listing, oldest_first, relatives

REMEMBERED = 8  # vanished files that would be recognised if they came back, once newer ones have appeared


class Survey:
    """The files of one pattern, oldest first."""

    def __init__(self, pattern: str, marks: list[Bookmark], gone: list[Bookmark]) -> None:
        self.pattern = pattern
        self.marks = marks
        self.gone = gone

    def begin(self) -> None:
        """On a first run, what the pattern matches is history, and what was rotated away is left unread."""
        self.update()
        for mark in self.marks:
            if mark.entry.wanted:
                mark.history = ENDLESS if mark.compressed else mark.entry.stamp[0]
            elif not mark.begun:
                with suppress(Replaced, OSError):
                    mark.skip()

    def update(self) -> list[Bookmark]:
        """Returns the bookmarks whose files were replaced without a trace.

        Raises Replaced, having changed nothing, if files are moving this very moment.
        """
        entries = self._list()
        kept = {mark: entry for mark in self.marks if (entry := _same_file(mark, entries))}
        lost = [mark for mark in self.marks if mark not in kept]
        taken = {entry.inode for entry in kept.values()}
        strangers = [entry for entry in entries.values() if entry.inode not in taken]
        at = {entry.path: entry for entry in entries.values()}
        # A compressed file is whole only once its original is gone.
        strangers = [each for each in strangers if not (each.path.endswith(".gz") and each.path[:-3] in at)]
        strangers = oldest_first(strangers)
        copies = {each for each in strangers if _is_copy(each, at, kept)}
        # A path that kept its inode while a rotated file appeared was copied and truncated.
        cut = {mark.entry.path for mark in self.marks if _in_place(mark, at)}

        # Such a path may still look unchanged, since files start alike. Its oldest copy has the first claim.
        for mark in [mark for mark, entry in kept.items() if entry.path in cut]:
            rotated = [each for each in strangers if each.base == mark.entry.path and each not in copies]
            if rotated and mark.continues_in(rotated[0]):
                strangers[strangers.index(rotated[0])] = kept[mark]
                kept[mark] = rotated[0]
        outran = []
        for mark in sorted(lost, key=lambda mark: -mark.offset) + self.gone:
            heir = _heir(mark, [each for each in strangers if mark.rows or each not in copies])
            if heir is None and mark in lost and mark.rows:
                rotated = [each for each in strangers if each.rotated and each.base == mark.entry.base]
                heir = next((each for each in rotated[:1] if _outran(mark, each)), None)
                outran += [mark] if heir else []
            if heir:
                kept[mark] = heir
                strangers.remove(heir)

        vanished = [mark for mark in lost if mark not in kept]
        replaced = [mark for mark in vanished if mark.rows and mark.entry.wanted and mark.entry.path in at]
        torn = {mark.entry.path for mark in vanished if mark.held and mark.entry.path in cut}
        new = [
            Bookmark(entry=each, copied=each.rotated and each.base in cut, torn=each.path in torn)
            for each in oldest_first(strangers)
            if each not in copies and (each.wanted or each.rotated)
        ]
        for mark, entry in kept.items():
            mark.copied |= entry.inode != mark.entry.inode and mark.entry.path in cut
            mark.move(entry)
        for mark in outran:
            mark.skip()
        for mark in vanished:
            mark.close()
        order = [mark for mark in self.gone + self.marks if mark in kept] + new
        bases = {base: i for i, base in enumerate(dict.fromkeys(mark.entry.base for mark in order))}
        self.marks = sorted(order, key=lambda mark: (bases[mark.entry.base], mark.entry.rank))
        gone = [mark for mark in self.gone + vanished if mark.rows and mark not in kept]
        self.gone = gone[-REMEMBERED:] if new else gone
        return replaced

    def _list(self) -> dict[Inode, Entry]:
        known = [mark.entry.path for mark in self.marks]
        entries = listing(self.pattern, known)
        places = {inode: entry.path for inode, entry in entries.items()}
        missing = [mark.entry for mark in self.marks if not _same_file(mark, entries, unlisted=False)]
        if not missing and places == {mark.entry.inode: mark.entry.path for mark in self.marks}:
            return entries
        # A folder is not listed in one step, so a file being renamed can be missed.
        if places != {inode: entry.path for inode, entry in listing(self.pattern, known).items()}:
            raise Replaced
        known += [path for entry in missing for path in relatives(entry.path, entry.inode)]
        return listing(self.pattern, known) | entries if missing else entries


def _same_file(mark: Bookmark, entries: dict[Inode, Entry], unlisted: bool = True) -> Entry | None:
    entry = entries.get(mark.entry.inode)
    if entry:
        try:
            return entry if mark.continues_in(entry) else None
        except PermissionError:
            return entry  # reading it will say so
    if unlisted and mark.handle and not mark.compressed:  # moved out of sight or deleted, but still open
        found = os.fstat(mark.handle.fileno())
        if found.st_size > mark.offset or (found.st_size == mark.offset and found.st_nlink):
            return mark.entry._replace(wanted=False)
    return None


def _in_place(mark: Bookmark, at: dict[str, Entry]) -> bool:
    entry = at.get(mark.entry.path)
    return entry is not None and entry.wanted and entry.inode == mark.entry.inode


def _is_copy(entry: Entry, at: dict[str, Entry], kept: dict[Bookmark, Entry]) -> bool:
    """Whether a rotated file only repeats one that is still being read."""
    if not entry.rotated:
        return False
    if entry.path.endswith(".gz"):  # of a file that is deleted, but open and not yet read to its end
        return any(each.base == entry.base and at.get(each.path) != each for each in kept.values())
    with suppress(PermissionError):
        return entry.base in at and is_start_of(entry, at[entry.base])
    return False


def _heir(mark: Bookmark, strangers: list[Entry]) -> Entry | None:
    """The file that a bookmark goes on in: likeliest under its own name, or a rotated form of it."""
    path, base = mark.entry.path, mark.entry.base
    for entry in sorted(strangers, key=lambda each: (each.stamp != mark.done, each.base != base)):
        untouched = entry.stamp == mark.done and (mark.compressed or entry.path == path)
        # With no rows to go by, any file with an equal header would pass.
        telling = mark.rows or (mark.offset > 0 and entry.rotated)
        with suppress(PermissionError):
            if untouched or (telling and mark.continues_in(entry)):
                return entry
    return None


def _outran(mark: Bookmark, entry: Entry) -> bool:
    try:
        return mark.outran(entry)
    except READ_ERRORS:
        return False
