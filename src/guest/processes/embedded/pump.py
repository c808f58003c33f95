"""Copies a process's output to its log, no faster than its readers allow."""
from __future__ import annotations

import os
import select
import time
from threading import Condition

import log

ATTACHED_SECONDS = 30
# Stands in for whoever started the process, until they come to read.
STARTER, STARTER_SECONDS = "", 5
READ_BYTES = 1 << 16
# The most that a pipe can hold when its writer exits.
PIPE_BYTES = 1 << 20


class Pump:
    """Hold `changed` around `attach` and `finish`."""

    def __init__(self, outputs: dict[int, int], changed: Condition) -> None:
        self.log = log.Writer()
        # Bytes after the end of the log that could not be stored.
        self.lost = 0
        self._outputs = dict(outputs)
        self._changed = changed
        self._readers = {STARTER: (0, time.monotonic() + STARTER_SECONDS)}
        self._finishing = False
        self._bell, self._ring = os.pipe()

    def attach(self, reader: str, cursor: int | None) -> None:
        self._readers.pop(STARTER, None)
        self._readers.pop(reader, None)
        if cursor is not None:
            until = time.monotonic() + ATTACHED_SECONDS
            self._readers[reader] = (cursor, until)
        self._changed.notify_all()

    def finish(self) -> None:
        """Makes `run` return, without waiting for any reader."""
        self._finishing = True
        os.write(self._ring, b".")
        self._changed.notify_all()

    def run(self) -> None:
        while not self._finishing:
            for output in _readable([*self._outputs, self._bell], None):
                if output != self._bell:
                    self._copy(output)
        # Background children may hold the pipes open, so the end of the
        # output is what the pipes hold now.
        for output in list(self._outputs):
            left = PIPE_BYTES
            while (left > 0 and output in self._outputs
                   and _readable([output], 0)):
                left -= self._copy(output)

    def discard(self) -> None:
        """Reads on, because a closed pipe would kill background children."""
        while self._outputs:
            for output in _readable(list(self._outputs), None):
                self._read(output)

    def _read(self, output: int) -> bytes:
        try:
            data = os.read(output, READ_BYTES)
        except OSError:  # How a terminal reports its end.
            data = b""
        if not data:
            del self._outputs[output]
        return data

    def _copy(self, output: int) -> int:
        stream = self._outputs[output]
        data = rest = self._read(output)
        with self._changed:
            while rest:
                rest = rest[self._append(stream, rest):]
            self._changed.notify_all()
            while not self.log.trim(self._unread()) and not self._finishing:
                self._changed.wait(1)
        return len(data)

    def _append(self, stream: int, data: bytes) -> int:
        if not self.lost:
            try:
                return self.log.append(stream, data)
            except FileNotFoundError:
                pass  # Its record was removed, but it may run on.
            except OSError:
                if self._make_room():
                    return 0
        self.lost += len(data)
        return len(data)

    def _make_room(self) -> bool:
        """A full disk slows the writer, but must not hide its exit."""
        start = self.log.start
        self.log.trim(self._unread(), keep=1)
        if self.log.start > start:
            return True
        if self._finishing:
            return False
        self._changed.wait(1)
        return True

    def _unread(self) -> int | None:
        now = time.monotonic()
        self._readers = {reader: lease for reader, lease
                         in self._readers.items() if lease[1] > now}
        return min((cursor for cursor, _ in self._readers.values()),
                   default=None)


def _readable(descriptors: list[int], seconds: float | None) -> list[int]:
    return select.select(descriptors, [], [], seconds)[0]
