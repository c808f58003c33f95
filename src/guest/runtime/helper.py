"""The resident process that answers calls, each on a thread of its own.

It holds no lasting state: commands belong to their keepers, and records are on disk. So it may be
killed at any time, and the next call starts another.
"""
from __future__ import annotations

import _socket
import os
import select
import sys
import time
from _thread import allocate_lock, start_new_thread

import environment
import frames
import places
from calls import Failure, Reply, Request, answer
from frames import Frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any, Callable
else:
    import _signal as signal

IDLE_SECONDS = 600
# Some providers leave stdin open after a client has gone, so this much silence ends a connection. A
# live client sends more often.
SILENT_SECONDS = 300
FIRST_SWEEP_SECONDS, SWEEP_SECONDS = 2, 3600
# A client keeps less than this outstanding. Past it the helper stops reading.
MOST_HELD_BYTES = 64 << 20

# Held for an import or a fork, so that no keeper inherits a module that is half made.
loading = allocate_lock()
_modules: dict[str, str] = {}
_open_calls: set[Frame] = set()
_last_call = time.monotonic()


class Connection:
    def __init__(self, read_into: Callable[[memoryview], int],
                 write: Callable[[list[bytes]], None]) -> None:
        self._read_into = read_into
        self._write = write
        self._writing = allocate_lock()
        self._unanswered: dict[Frame, int] = {}
        self._answered = allocate_lock()

    def run(self) -> None:
        """Returns when the input has ended and every call has had its reply."""
        try:
            while True:
                frame = frames.read(self._read_into)
                self._unanswered[frame] = len(frame.body)
                if frame.head.get("name") == "ping" or not spawn(self._answer, frame):
                    self._answer(frame)
                del frame
                while sum(list(self._unanswered.values())) > MOST_HELD_BYTES:
                    self._answered.acquire(timeout=0.1)
        except (EOFError, OSError, ValueError, MemoryError):
            pass
        while self._unanswered:
            self._answered.acquire(timeout=0.1)

    def _answer(self, frame: Frame) -> None:
        global _last_call
        _open_calls.add(frame)
        try:
            parts = answer(frame.number, lambda: _dispatch(Request(frame))).parts()
            _open_calls.discard(frame)
            _last_call = time.monotonic()
            with self._writing:
                self._write(parts)
        except OSError:
            pass
        finally:
            _open_calls.discard(frame)
            del self._unanswered[frame]
            try:
                self._answered.release()
            except RuntimeError:
                pass  # Nobody has waited since the last reply.


def spawn(work: Callable[..., object], *arguments: object) -> bool:
    """False when the sandbox has run out of processes, which threads count among."""
    try:
        start_new_thread(work, arguments)
        return True
    except RuntimeError:
        return False


def serve(listener: _socket.socket, modules: dict[str, str]) -> None:
    global _modules
    _modules = modules
    keep_only(listener.fileno())
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    sweep_at = time.monotonic() + FIRST_SWEEP_SECONDS
    while _open_calls or (time.monotonic() < _last_call + IDLE_SECONDS
                          and os.path.exists(places.HOME)):
        if poll.poll(FIRST_SWEEP_SECONDS * 1000):
            entrant = places.accept(listener)
            if not spawn(_admit, entrant):
                _admit(entrant)
            del entrant
        if time.monotonic() > sweep_at:
            sweep_at = time.monotonic() + SWEEP_SECONDS
            spawn(lambda: load("sweep").run())


def load(module: str) -> Any:
    with loading:
        return __import__(module)


def source_of(module: str) -> str:
    return _modules[module]


def keep_only(descriptor: int) -> None:
    """Closes every other descriptor that was inherited through a fork."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(nothing, standard)
    os.closerange(3, descriptor)
    os.closerange(descriptor + 1, max(map(int, os.listdir("/dev/fd"))) + 1)


def _dispatch(request: Request) -> Reply:
    if request.name == "ping":
        return Reply()
    module, _, name = request.name.partition(".")
    if module not in _modules:
        raise Failure("bug", what="no such call")
    try:
        os.chdir(places.HOME)  # A command may have replaced it.
    except OSError:
        pass
    reply: Reply = load(module).CALLS[name](request)
    return reply


def _admit(entrant: _socket.socket) -> None:
    """Serves what `entry.py` brings: frames on its socket, or its stdin and stdout."""
    passed: list[int] = []
    try:
        if not places.is_ours(entrant):
            return
        for _, _, numbers in entrant.recvmsg(1, _socket.CMSG_LEN(8))[1]:
            passed = [int.from_bytes(numbers[at:at + 4], sys.byteorder) for at in (0, 4)]
        length = int.from_bytes(frames.exactly(entrant.recv_into, 4), "big")
        environment.inherit(bytes(frames.exactly(entrant.recv_into, length)))
        source, sink = passed or [entrant.fileno()] * 2
        for descriptor in passed:
            os.set_blocking(descriptor, True)
            os.set_inheritable(descriptor, False)
        poll = select.poll()
        poll.register(source, select.POLLIN)
        Connection(lambda view: os.readv(source, [view]) if poll.poll(SILENT_SECONDS * 1000) else 0,
                   lambda parts: frames.write(lambda views: os.writev(sink, views), parts)).run()
    except (EOFError, OSError):
        pass
    finally:
        for descriptor in passed:
            os.close(descriptor)
        entrant.close()
