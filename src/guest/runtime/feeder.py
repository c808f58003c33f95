"""Queues input for a process, so that one that does not read blocks no one."""
from __future__ import annotations

import os
import select
import termios

from child import Child

QUEUED_BYTES = 4 << 20
# A terminal that is editing a line drops what goes past 4,095 bytes.
LINE_BYTES = 4000


class Feeder:
    def __init__(self, child: Child) -> None:
        self.descriptor = child.input
        self.is_closed = child.input is None
        # True while input is held back until the terminal is read, so `deliver` must be called
        # again soon.
        self.is_pacing = False
        self._child = child
        self._queue = bytearray()
        self._column = 0
        if self.descriptor is not None:
            os.set_blocking(self.descriptor, False)

    @property
    def is_full(self) -> bool:
        return len(self._queue) >= QUEUED_BYTES and not self.is_closed

    @property
    def has_input(self) -> bool:
        return bool(self._queue)

    def add(self, data: bytes) -> None:
        self._queue += data

    def close(self) -> None:
        """What is queued is still delivered."""
        self.is_closed = True

    def abandon(self) -> None:
        self._queue.clear()
        self.is_closed = True
        self.deliver()

    def deliver(self) -> None:
        """Writes what the process has room for."""
        if self.descriptor is None:
            return
        self.is_pacing = False
        try:
            while self._queue and not self.is_pacing:
                if self._child.terminal is None:
                    del self._queue[:os.write(self.descriptor, self._queue)]
                else:
                    self._type(self.descriptor)
        except BlockingIOError:
            pass
        except (OSError, termios.error):
            self._queue.clear()
            self.is_closed = True
        if self.is_closed and not self._queue:
            os.close(self.descriptor)
            self.descriptor = None

    def _type(self, terminal: int) -> None:
        """Never leaves more of one line unread than the terminal can hold."""
        if self._column >= LINE_BYTES and self._queue[0] not in b"\r\n":
            modes = termios.tcgetattr(terminal)
            if modes[3] & termios.ICANON:
                # After a character, end-of-file passes the line so far to its reader and no more.
                self._queue[1:1] = modes[6][termios.VEOF]
                self._column = -2
            elif self._is_unread():
                self.is_pacing = True
                return
            else:
                self._column = 0
        piece = self._queue[:max(LINE_BYTES - max(self._column, 0), 1)]
        written = piece[:os.write(terminal, piece)]
        line_start = max(written.rfind(b"\n"), written.rfind(b"\r")) + 1
        self._column = len(written) - line_start + (0 if line_start else self._column)
        del self._queue[:len(written)]

    def _is_unread(self) -> bool:
        theirs = os.open(self._child.terminal_name, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        poll = select.poll()
        poll.register(theirs, select.POLLIN)
        try:
            return bool(poll.poll(0))
        finally:
            os.close(theirs)
