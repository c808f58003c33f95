"""Describes an entry, and reads a file piece by piece."""
from __future__ import annotations

import os
import stat

import leases
import places
from calls import Failure, Reply, Request

TYPES = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}
READER_IDLE_SECONDS = 60
LINKED_START_BYTES = 4096


class OpenFile(leases.Leased):
    """Keeps a reader on the same file, even if another file takes its name."""

    unread = 0
    link = ""

    def expose(self) -> list[str]:
        """Makes a link for the provider's download. Unlike a descriptor, it is never reused."""
        link = f"{places.SCRATCH}/open-{os.urandom(12).hex()}"
        try:
            if not self.link and places.IS_LINUX:
                places.prepare(places.SCRATCH)
                os.symlink(f"/proc/{os.getpid()}/fd/{self.descriptor}", link)
                self.link = link
        except OSError:
            pass
        return [self.link] if self.link else []

    def __del__(self) -> None:
        if self.link and self._owner == os.getpid():
            places.remove(self.link)
        super().__del__()


def open_regular(path: str, flags: int = 0) -> tuple[int, os.stat_result]:
    # Looks first, because opening a device can act on it.
    _require_regular(os.stat(path))
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | flags)
    try:
        return descriptor, _require_regular(os.fstat(descriptor))
    except Failure:
        os.close(descriptor)
        raise


def _require_regular(found: os.stat_result) -> os.stat_result:
    if not stat.S_ISREG(found.st_mode):
        raise Failure("EISDIR" if stat.S_ISDIR(found.st_mode) else "ENOTSUP")
    return found


def version(found: os.stat_result) -> str:
    return f"{found.st_size}:{found.st_mtime_ns}"


def read_at(descriptor: int, offset: int, length: int) -> bytes:
    """Shorter only at the end of the file. Those in /proc come a page at a time."""
    data = os.pread(descriptor, length, offset)
    while data and len(data) < length:
        more = os.pread(descriptor, length - len(data), offset + len(data))
        if not more:
            break
        data += more
    return data


def _stat(request: Request) -> Reply:
    try:
        found = os.stat(request.args["path"], follow_symlinks=request.args["followSymlinks"])
    except (FileNotFoundError, NotADirectoryError):
        return Reply(None)
    kind = TYPES.get(stat.S_IFMT(found.st_mode), "other")
    return Reply([kind, found.st_size, stat.S_IMODE(found.st_mode), found.st_mtime_ns // 10**6])


def _piece(request: Request) -> Reply:
    args = request.args
    reader, offset, length = args["reader"], args["offset"], args["length"]
    file = leases.find(reader, OpenFile) or OpenFile(open_regular(args["path"])[0])
    before = os.fstat(file.descriptor)
    inode = str(before.st_ino)
    if args.get("inode", inode) != inode:
        raise Failure("ESTALE")
    wanted = min(args.get("end", before.st_size), before.st_size) - offset
    if length < wanted <= args.get("allUpTo", 0):
        length = wanted
    data = read_at(file.descriptor, offset, length)
    after = os.fstat(file.descriptor)
    at_end = len(data) < length or offset + length == after.st_size
    if "inode" in args:
        file.unread -= len(data)
    else:
        file.unread = wanted - len(data)
    has_more = file.unread > 0 and not at_end
    if "inode" not in args and has_more:
        leases.grant(reader, file, READER_IDLE_SECONDS)
    elif file.unread <= 0:
        leases.end(reader)
    link = file.expose() if has_more and args.get("wantsLink") else []
    if link:
        # The rest goes faster by the link.
        file.unread += len(data[LINKED_START_BYTES:])
        data = data[:LINKED_START_BYTES]
    seen = version(before) if version(after) == version(before) else None
    return Reply([before.st_size, inode, seen, at_end, *link], data)


def _fetched(request: Request) -> Reply:
    """Counts a piece that was downloaded through the link, and gives the file's version since."""
    file = leases.find(request.args["reader"], OpenFile)
    if not file:
        return Reply(None)
    file.unread -= request.args["length"]
    if file.unread <= 0:
        leases.end(request.args["reader"])
    return Reply(version(os.fstat(file.descriptor)))


CALLS = {"stat": _stat, "piece": _piece, "fetched": _fetched}
