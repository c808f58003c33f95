"""A process's output, in segments that are dropped oldest first.

`log/<cursor>` holds a header, then both streams from that cursor on.
`log/<cursor>.turns` holds the offsets at which they change from one
stream to the other, beginning with stdout.
"""
from __future__ import annotations

import os
import sys
from bisect import bisect_right

import record

DIRECTORY = "log"
SEGMENT_BYTES = 4 << 20
KEPT_BYTES = 64 << 20
TURNS_PER_PAGE = 4096
STDOUT, STDERR = 0, 1
# Makes `grep -r` take a segment for binary, and not feed on its own output.
HEADER = b"\0"


def segments() -> list[int]:
    try:
        names = os.listdir(DIRECTORY)
    except FileNotFoundError:
        return []
    return sorted(int(name) for name in names if name.isdigit())


def path_of(segment: int) -> str:
    return f"{DIRECTORY}/{segment}"


def bounds() -> tuple[int, int] | None:
    """The oldest cursor and the newest, or None if there is no output."""
    while True:
        found = segments()
        if not found:
            return None
        try:
            size = os.stat(path_of(found[-1])).st_size
            return found[0], found[-1] + max(size - len(HEADER), 0)
        except FileNotFoundError:
            continue


class Page:
    """The output from `cursor` to `stop`, or to the end of its segment."""

    def __init__(self, cursor: int, stop: int) -> None:
        self.cursor = cursor
        self.offset = cursor % SEGMENT_BYTES
        self.position = len(HEADER) + self.offset
        self.path = path_of(cursor - self.offset)
        self.length = min(stop - cursor, SEGMENT_BYTES - self.offset)
        with open(self.path + ".turns", "rb") as file:
            raw = file.read()
        turns = memoryview(raw[:len(raw) // 4 * 4]).cast("I")
        passed = bisect_right(turns, self.offset)
        self.first_stream = passed % 2
        ahead = turns[passed:passed + TURNS_PER_PAGE]
        self._turns = [turn - self.offset for turn in ahead]
        if len(self._turns) == TURNS_PER_PAGE:
            self.length = min(self.length, self._turns[-1])

    def runs(self) -> list[int]:
        """The lengths of the stretches that belong to one stream."""
        ends = [turn for turn in self._turns if turn < self.length]
        ends.append(self.length)
        return [end - start for start, end in zip([0] + ends, ends)]

    def read(self) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(self.position)
            return file.read(self.length)


class Writer:
    def __init__(self) -> None:
        os.makedirs(DIRECTORY, 0o700, exist_ok=True)
        self.start = 0
        self.end = 0
        self._segment = -1
        self._stream = STDOUT
        self._data = self._turns = -1

    def append(self, stream: int, data: bytes) -> int:
        """Gives how many bytes it took. After an OSError, try again."""
        offset = self.end % SEGMENT_BYTES
        if self.end - offset != self._segment:
            self._open(self.end)
        if stream != self._stream:
            # The turn goes first, so no reader sees bytes without it.
            os.write(self._turns, offset.to_bytes(4, sys.byteorder))
            self._stream = stream
        taken = os.write(self._data, data[:SEGMENT_BYTES - offset])
        self.end += taken
        return taken

    def trim(self, unread: int | None, keep: int = KEPT_BYTES) -> bool:
        """Drops what is beyond `keep`. False if `unread` is in the way."""
        while self.end - (self.start + SEGMENT_BYTES) >= keep:
            if unread is not None and unread < self.start + SEGMENT_BYTES:
                return False
            record.remove(path_of(self.start))
            record.remove(path_of(self.start) + ".turns")
            self.start += SEGMENT_BYTES
        return True

    def _open(self, segment: int) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        for descriptor in {self._data, self._turns} - {-1}:
            os.close(descriptor)
        self._data = self._turns = -1
        self._turns = os.open(path_of(segment) + ".turns", flags, 0o600)
        self._data = os.open(path_of(segment), flags, 0o600)
        os.write(self._data, HEADER)
        self._segment = segment
        self._stream = STDOUT
