"""A file is filled with no name and then given one.

So it is never seen half written, no command can disturb it, and it leaves nothing behind however
its writer ends.
"""
from __future__ import annotations

import os
import stat

import leases
import places
from calls import Failure

STEP_BYTES = 1 << 20


def temporary_name(directory: str) -> str:
    return f"{directory}/.beachside-{os.urandom(12).hex()}"


def _create(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)


def write_at(descriptor: int, offset: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.pwrite(descriptor, rest, offset + len(data) - len(rest)):]


def copy_into(descriptor: int, offset: int, source: int, length: int) -> int:
    """Copies the start of `source`: `length` bytes, or all there is. Gives the count."""
    done = 0
    while done < length:
        data = os.pread(source, min(STEP_BYTES, length - done), done)
        if not data:
            break
        write_at(descriptor, offset + done, data)
        done += len(data)
    return done


def keep_owner(path: int | str, old: os.stat_result) -> None:
    """As far as this user may. Otherwise a write by root would take a file from its user."""
    for owner in (old.st_uid, -1):
        try:
            return os.chown(path, owner, old.st_gid)
        except OSError:
            pass


class Draft(leases.Leased):
    def __init__(self, directory: str) -> None:
        try:
            descriptor = os.open(directory, os.O_RDWR | os.O_TMPFILE, 0o600)
        except (AttributeError, OSError):
            # Without O_TMPFILE, create and unlink a file. `_name` then has to copy it.
            name = temporary_name(directory)
            descriptor = _create(name)
            os.unlink(name)
        super().__init__(descriptor)
        # The offsets of the pieces that have been written.
        self.received: set[int] = set()

    def publish(self, path: str, overwrite: bool, mode: int, old: os.stat_result | None) -> None:
        name = temporary_name(os.path.dirname(path))
        try:
            self._name(name)
            if old:
                keep_owner(name, old)
            os.chmod(name, mode)
            if overwrite:
                os.rename(name, path)
            else:
                # Unlike a rename, a link fails if the name has been taken since it was checked.
                os.link(name, path)
        finally:
            places.remove(name)

    def pour(self, descriptor: int) -> None:
        try:
            copy_into(descriptor, 0, self.descriptor, os.fstat(self.descriptor).st_size)
        finally:
            os.close(descriptor)

    def _name(self, name: str) -> None:
        try:
            # Python follows the link in /proc only when it is given a directory, which goes unused.
            os.link(f"/proc/self/fd/{self.descriptor}", name, src_dir_fd=self.descriptor)
        except OSError:
            self.pour(_create(name))


def nearest_directory(path: str) -> str:
    """The directory itself, or the deepest one above it that exists."""
    while True:
        try:
            if stat.S_ISDIR(os.stat(path).st_mode):
                return path
            raise Failure("ENOTDIR")
        except FileNotFoundError:
            if os.path.lexists(path):
                raise
            path = os.path.dirname(path)


def is_on_mount(path: str, mounts: list[str]) -> bool:
    return any(f"{os.path.realpath(path)}/".startswith(f"{top.rstrip('/')}/") for top in mounts)


class Destination:
    """Where a file is to be written. Making one raises if the write is bound to fail."""

    def __init__(self, path: str, overwrite: bool, parents: bool = False) -> None:
        if os.path.basename(path) in ("", ".", "..") or os.path.isdir(path):
            raise Failure("EISDIR")
        path = os.path.join(places.HOME, path)
        if not overwrite and os.path.lexists(path):
            raise Failure("EEXIST")
        try:
            self.old: os.stat_result | None = os.stat(path)
        except FileNotFoundError:
            self.old = None
        if self.old and not stat.S_ISREG(self.old.st_mode):
            raise Failure("ENOTSUP")
        if self.old and not os.access(path, os.W_OK):
            raise Failure("EROFS" if os.statvfs(path).f_flag & os.ST_RDONLY else "EACCES")
        self.path = os.path.realpath(path) if os.path.islink(path) else path
        self.overwrite = overwrite
        self.parent = os.path.dirname(self.path)
        self.nearest = nearest_directory(self.parent)
        if self.nearest != self.parent and not parents:
            raise Failure("ENOENT")

    def publish(self, draft: Draft, mode: int | None, default_mode: int = 0o644) -> None:
        if mode is None:
            mode = stat.S_IMODE(self.old.st_mode) if self.old else default_mode
        draft.publish(self.path, self.overwrite, mode, self.old)
