"""Changes under a directory, by inotify. A scan adds each directory just before it lists it."""
from __future__ import annotations

import errno
import os
import sys
from _thread import allocate_lock

import leases
import listing
from calls import Failure, Reply, Request

MODIFY, ATTRIB, MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x2, 0x4, 0x40, 0x80, 0x100, 0x200
DELETE_SELF, MOVE_SELF, OVERFLOW, IGNORED = 0x400, 0x800, 0x4000, 0x8000
ONLY_DIRECTORY, EXCLUDE_UNLINKED, IS_DIRECTORY = 0x1000000, 0x4000000, 0x40000000
WANTED = (MODIFY | ATTRIB | MOVED_FROM | MOVED_TO | CREATE | DELETE | DELETE_SELF | MOVE_SELF
          | ONLY_DIRECTORY | EXCLUDE_UNLINKED)
IDLE_SECONDS = 600


class Watch(leases.Leased):
    def __init__(self, root: bytes) -> None:
        try:
            import ctypes

            self._libc = ctypes.CDLL(None, use_errno=True)
            descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        except (ImportError, AttributeError, OSError):
            raise Failure("no-inotify")
        self._errno = ctypes.get_errno
        if descriptor < 0:
            raise Failure("no-inotify" if self._errno() == errno.ENOSYS else "watches")
        super().__init__(descriptor)
        self._root = root
        self._directories: dict[int, bytes] = {}
        self.lock = allocate_lock()
        # The last batch is kept, since its reply may have been lost.
        self.number = 0
        self.batch: list[tuple[str, str]] = []

    def add(self, directory: bytes) -> None:
        with self.lock:
            path = os.path.join(self._root, directory)
            number = self._libc.inotify_add_watch(self.descriptor, path, WANTED)
            if number < 0:
                failure = self._errno()
                raise Failure("watches") if failure == errno.ENOSPC else OSError(failure, "")
            self._directories[number] = directory

    def take(self) -> list[tuple[str, str]]:
        try:
            data = os.read(self.descriptor, 1 << 16)
        except BlockingIOError:
            return []
        events, at = [], 0
        while at < len(data):
            number, mask, _, size = (
                int.from_bytes(data[field:field + 4], sys.byteorder, signed=True)
                for field in range(at, at + 16, 4))
            event = self._event(number, mask, data[at + 16:at + 16 + size].rstrip(b"\0"))
            at += 16 + size
            if event:
                events.append((event[0], os.fsdecode(event[1])))
        return events

    def _event(self, number: int, mask: int, name: bytes) -> tuple[str, bytes] | None:
        directory = self._directories.get(number)
        if mask & OVERFLOW:
            return "overflow", b""
        if mask & IGNORED:
            self._directories.pop(number, None)
        if directory is None or listing.is_ours(os.path.join(self._root, directory), name):
            return None
        if not name:
            is_over = not directory and mask & (DELETE_SELF | MOVE_SELF | IGNORED)
            return ("removed", b"") if is_over else None
        path = os.path.join(directory, name)
        if mask & (CREATE | MOVED_TO):
            return "directory" if mask & IS_DIRECTORY else "entry", path
        if mask & MOVED_FROM and mask & IS_DIRECTORY:
            for moved, under in list(self._directories.items()):
                if (under + b"/").startswith(path + b"/"):
                    self._libc.inotify_rm_watch(self.descriptor, moved)
                    del self._directories[moved]
        if mask & (DELETE | MOVED_FROM):
            return "removed", path
        return None if mask & IS_DIRECTORY else ("modified", path)


def find(name: str) -> Watch:
    watch = leases.find(name, Watch)
    if not watch:
        raise Failure("unwatched")
    return watch


def _open(request: Request) -> Reply:
    leases.grant(request.args["id"], Watch(os.fsencode(request.args["root"])), IDLE_SECONDS)
    return Reply()


def _next(request: Request) -> Reply:
    name, wanted = request.args["id"], request.args["number"]
    for _ in leases.readiness(find(name).descriptor, request.hold):
        watch = find(name)
        with watch.lock:
            batch = watch.take() if watch.number == wanted - 1 else []
            if batch:
                watch.number, watch.batch = wanted, batch
            if watch.number == wanted:
                return Reply(watch.batch)
    return Reply([])


CALLS = {"open": _open, "next": _next}
