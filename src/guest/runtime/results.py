"""What is kept of a command that has ended: how it ended, in its claim, and its output, in a file.

The file is a header, stdout, stderr and any report. The header is a NUL, which makes `grep` take
the file for binary, and a line of the streams' sizes, whether anything was left out, and the
report's size.
"""
from __future__ import annotations

import os

import places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# For output that is removed once it has been delivered, and before a snapshot.
ONCE, KEPT = ".once", ".out"


class Ending:
    """`cause` is exit, timeout, cancel, flood, memory or lost. `signal` is a name or "-"."""

    def __init__(self, cause: str, code: int, signal: str, end: int, has_output: bool) -> None:
        self.cause = cause
        self.code = code
        self.signal = signal
        # The last cursor of the log.
        self.end = end
        self.has_output = has_output

    @staticmethod
    def parse(text: str) -> Ending:
        cause, code, signal, end, has_output = text.split()
        return Ending(cause, int(code), signal, int(end), has_output == "1")

    def __str__(self) -> str:
        return f"ended {self.cause} {self.code} {self.signal} {self.end} {self.has_output:d}"

    def describe(self) -> dict[str, Any]:
        return {"cause": self.cause, "code": self.code, "signal": self.signal}


class Capture:
    """Keeps one end of the output. Each stream has half of the limit, and what the other leaves."""

    def __init__(self, limit: int, keep: str) -> None:
        self.written = 0
        self._limit = limit
        self._keeps_start = keep == "start"
        self._streams = (bytearray(), bytearray())
        # An interpreter cell's value, displays and error, as JSON.
        self.report = bytearray()

    @property
    def is_truncated(self) -> bool:
        return self.written > self._limit

    @property
    def size(self) -> int:
        return min(self.written, self._limit)

    def add(self, stream: int, data: bytes) -> None:
        self.written += len(data)
        kept = self._streams[stream]
        if self._keeps_start:
            kept += data[:self._limit - len(kept)]
        else:
            kept += data
            del kept[:max(len(kept) - self._limit, 0)]

    def parts(self) -> list[bytes]:
        out, err = map(len, self._streams)
        if self.is_truncated:
            err = min(err, self._limit - min(out, (self._limit + 1) // 2))
            out = self._limit - err
        views = [memoryview(kept)[0 if self._keeps_start else len(kept) - size:][:size]
                 for kept, size in zip(self._streams, (out, err))]
        header = b"\0%d %d %d %d\n" % (out, err, self.is_truncated, len(self.report))
        return [header, *views, self.report]


def store(name: str, capture: Capture, is_kept: bool) -> bool:
    if not is_kept:
        return bool(places.store(name + ONCE, capture.parts(), places.FLEETING))
    if places.RECORDS_ARE_EXPOSED:
        places.store(name + KEPT, capture.parts(), [places.SCRATCH])
    return bool(places.store(name + KEPT, capture.parts(), places.ROOTS))


def load(name: str, offset: int, length: int) -> tuple[int, bytes] | None:
    """The file's size, and part of it. A copy outside the home is less likely to be edited."""
    for path in [f"{root}/{name}{kind}" for root in places.FLEETING for kind in (ONCE, KEPT)]:
        try:
            with open(path, "rb", 0) as file:
                size = os.fstat(file.fileno()).st_size
                return size, os.pread(file.fileno(), max(min(length, size - offset), 0), offset)
        except OSError:
            pass
    return None
