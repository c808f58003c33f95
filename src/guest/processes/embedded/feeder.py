"""Queues input for a process, so that one that does not read blocks no one."""
from __future__ import annotations

import os
from collections import deque
from threading import Condition

QUEUED_BYTES = 4 << 20


class Feeder:
    """Hold `changed` around every use but `run`."""

    def __init__(self, descriptor: int, changed: Condition) -> None:
        self.is_closed = False
        self._descriptor = descriptor
        self._changed = changed
        self._queue: deque[bytes] = deque()
        self._queued = 0

    @property
    def is_full(self) -> bool:
        return self._queued >= QUEUED_BYTES and not self.is_closed

    def add(self, data: bytes) -> None:
        self._queue.append(data)
        self._queued += len(data)
        self._changed.notify_all()

    def close(self) -> None:
        """What is queued is still delivered."""
        self.is_closed = True
        self._changed.notify_all()

    def run(self) -> None:
        try:
            while self._deliver():
                pass
        except OSError:
            with self._changed:
                self._queue.clear()
                self.close()
        os.close(self._descriptor)

    def _deliver(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self.is_closed)
            if not self._queue:
                return False
            data = self._queue.popleft()
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._descriptor, rest):]
        with self._changed:
            self._queued -= len(data)
            self._changed.notify_all()
        return True
