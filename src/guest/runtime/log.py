"""A process's output, in segments that are dropped oldest first.

`<cursor>` holds a NUL, then both streams from that cursor on. `<cursor>.turns` holds the offsets at
which they change from one stream to the other, beginning with stdout. The NUL makes `grep -r` take
a segment for binary, and not feed on its own output.
"""
from __future__ import annotations

import os
import sys
import time

import places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SEGMENT_BYTES = 4 << 20
KEPT_BYTES = 64 << 20
# Output that is not on disk: a live command's until there is this much, or when the disk is full.
TAIL_BYTES = 1 << 20
TURNS_PER_PAGE = 4096
ATTACHED_SECONDS = 30
# A placeholder reader, which keeps the output until the client that started the process attaches.
STARTER, STARTER_SECONDS = "", 5


class Page:
    """`runs` are the lengths of its stretches, which alternate between the streams."""

    def __init__(self, cursor: int, stream: int, runs: list[int], data: bytes) -> None:
        self.value: dict[str, Any] = {"cursor": cursor, "stream": stream, "runs": runs}
        self.data = data


def directory_of(name: str) -> str:
    return f"{places.RECORDS}/{name}.log"


def segments(directory: str) -> list[int]:
    return sorted(int(name) for name in places.names(directory) if name.isdigit())


def bounds(directory: str) -> tuple[int, int] | None:
    """The oldest cursor on disk and the newest, or None if there is no output."""
    found = segments(directory)
    try:
        return found[0], found[-1] + max(os.stat(f"{directory}/{found[-1]}").st_size - 1, 0)
    except (OSError, IndexError):
        return None


def read(directory: str, cursor: int, room: int) -> Page | None:
    """From the cursor, or the first output after it that is still there."""
    found = segments(directory)
    for segment in [each for each in found if each <= cursor][-1:] + [
            each for each in found if each > cursor]:
        offset = max(cursor - segment, 0)
        try:
            with open(f"{directory}/{segment}", "rb", 0) as file:
                size = os.fstat(file.fileno()).st_size - 1
                data = os.pread(file.fileno(), max(min(room, size - offset), 0), 1 + offset)
            with open(f"{directory}/{segment}.turns", "rb", 0) as file:
                raw = file.read()
        except OSError:
            continue
        if data:
            turns = memoryview(raw[:len(raw) // 4 * 4]).cast("I")
            ahead = [turn - offset for turn in turns if turn > offset]
            ends = [*(turn for turn in ahead if turn < len(data)), len(data)][:TURNS_PER_PAGE]
            runs = [end - start for start, end in zip([0, *ends], ends)]
            return Page(segment + offset, (len(turns) - len(ahead)) % 2, runs, data[:ends[-1]])
    return None


class Writer:
    def __init__(self, name: str, is_lazy: bool) -> None:
        self.end = self.tail_start = 0
        self._directory = directory_of(name)
        self._is_lazy = is_lazy
        self._tail: list[tuple[int, bytearray]] = []
        self._segments: list[int] = []
        self._files: list[int] = []
        self._stream = self._stored = 0
        self._readers = {STARTER: (0, time.monotonic() + STARTER_SECONDS)}

    @property
    def start(self) -> int:
        return self._segments[0] if self._segments else self.tail_start

    @property
    def has_readers(self) -> bool:
        return self._unread() is not None

    def attach(self, reader: str, cursor: int | None) -> None:
        self._readers.pop(STARTER, None)
        self._readers.pop(reader, None)
        if cursor is not None:
            self._readers[reader] = (cursor, time.monotonic() + ATTACHED_SECONDS)

    def add(self, stream: int, data: bytes) -> None:
        self.end += len(data)
        if not self._tail and not self._is_lazy:
            data = self._store(stream, data)
        if self._tail and self._tail[-1][0] == stream:
            self._tail[-1][1].extend(data)
        elif data:
            self._tail.append((stream, bytearray(data)))

    def has_room(self) -> bool:
        """Makes room if it can. False if a reader, or a full disk with no reader, is in the way."""
        if self.end - self.tail_start >= TAIL_BYTES or not self._is_lazy:
            self.flush()
        unread = self._unread()
        if self.end - self.tail_start >= TAIL_BYTES:
            self._trim(unread, 0)
            while unread is not None and self._tail and self.tail_start < unread:
                self._drop_from_tail(unread - self.tail_start)
            return self.end - self.tail_start < TAIL_BYTES
        return self._trim(unread, KEPT_BYTES)

    def flush(self) -> bool:
        """Whether all of it is now on disk."""
        self._is_lazy = False
        while self._tail:
            stream, data = self._tail[0]
            rest = self._store(stream, bytes(data))
            if rest:
                self._tail[0] = (stream, bytearray(rest))
                return False
            del self._tail[0]
        return True

    def read_tail(self, cursor: int, room: int) -> Page:
        skipped = cursor - self.tail_start
        pieces: list[bytes] = []
        first = 0
        for stream, data in self._tail:
            piece = data[skipped:skipped + room] if skipped < len(data) else b""
            skipped = max(skipped - len(data), 0)
            if piece and len(pieces) < TURNS_PER_PAGE:
                first = first if pieces else stream
                pieces.append(piece)
                room -= len(piece)
        return Page(cursor, first, [len(piece) for piece in pieces], b"".join(pieces))

    def close(self) -> None:
        while self._files:
            os.close(self._files.pop())

    def _store(self, stream: int, data: bytes) -> bytes:
        """Gives what the disk had no room for."""
        try:
            while data:
                if not self._files or self._stored != self.tail_start or self._is_segment_full():
                    self._begin_segment()
                offset = self._stored - self._segments[-1]
                if stream != self._stream:
                    # The turn goes first, so that no reader sees bytes without it.
                    os.write(self._files[0], offset.to_bytes(4, sys.byteorder))
                    self._stream = stream
                taken = os.write(self._files[1], data[:SEGMENT_BYTES - offset])
                self._stored = self.tail_start = self._stored + taken
                data = data[taken:]
        except OSError:
            pass
        return data

    def _is_segment_full(self) -> bool:
        """A segment that a command has deleted also counts as full."""
        is_full = self._stored - self._segments[-1] >= SEGMENT_BYTES
        return is_full or os.fstat(self._files[1]).st_nlink == 0

    def _begin_segment(self) -> None:
        self.close()
        path = f"{self._directory}/{self.tail_start}"
        try:
            if not os.access(self._directory, os.W_OK | os.X_OK):
                places.prepare(places.RECORDS)
                os.makedirs(self._directory, 0o700, exist_ok=True)
                os.chmod(self._directory, 0o700)
            for name in (f"{path}.turns", path):
                self._files.append(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
            os.write(self._files[1], b"\0")
        except OSError:
            self.close()
            self._remove(self.tail_start)
            raise
        self._segments.append(self.tail_start)
        self._stream, self._stored = 0, self.tail_start

    def _drop_from_tail(self, count: int) -> None:
        data = self._tail[0][1]
        self.tail_start += min(count, len(data))
        del data[:count]
        if not data:
            del self._tail[0]

    def _trim(self, unread: int | None, keep: int) -> bool:
        while len(self._segments) > 1 and self.end - self._segments[1] >= keep:
            if unread is not None and unread < self._segments[1]:
                return False
            self._remove(self._segments.pop(0))
        return True

    def _remove(self, segment: int) -> None:
        places.remove(f"{self._directory}/{segment}")
        places.remove(f"{self._directory}/{segment}.turns")

    def _unread(self) -> int | None:
        now = time.monotonic()
        self._readers = {name: lease for name, lease in self._readers.items() if lease[1] > now}
        return min((cursor for cursor, _ in self._readers.values()), default=None)
