"""Changes to files. Each is made once, and says whether a failure left part of it behind."""
from __future__ import annotations

import errno
import os
import stat

import claims
import drafts
import leases
import reading
import uploads
from calls import Failure, Reply, Request, describe
from drafts import Destination, Draft

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

AT_FDCWD = -100
RENAME_NOREPLACE = 1
DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Change:
    def __init__(self, request: Request, pour: Callable[[int, int], None]) -> None:
        self.args = request.args
        self.path: str = request.args["path"]
        self.body = request.body
        self._pour = pour
        self.has_begun = False
        # The path being worked on. In a tree, it is deeper than the path that the caller named.
        self.entry = self.path

    def make(self) -> Reply:
        try:
            KINDS[self.args["kind"]](self)
        except (OSError, Failure) as error:
            # A claim's text has to fit in a link.
            raise Failure(**describe(error), partial=self.has_begun, entry=self.entry[-500:])
        return Reply()

    def contents(self) -> Draft:
        if "upload" in self.args:
            return uploads.gathered(self.args["upload"]["id"], self.args["size"])
        draft = uploads.new_draft(self.args)
        self._pour(draft.descriptor, 0)
        return draft

    def make_directories(self, path: str) -> None:
        missing = []
        while path and not os.path.lexists(path):
            missing.append(path)
            path = os.path.dirname(path)
        for directory in reversed(missing):
            try:
                os.mkdir(directory)
                self.has_begun = True
            except FileExistsError:
                pass

    def refuse_mount(self) -> None:
        if drafts.is_on_mount(self.path, self.args["mounts"]):
            raise Failure("mount")


def _write(change: Change) -> None:
    args = change.args
    draft = change.contents()
    destination = Destination(change.path, args["overwrite"], args["parents"])
    change.make_directories(destination.parent)
    if not drafts.is_on_mount(change.path, args["mounts"]):
        return destination.publish(draft, args.get("mode"))
    in_place = os.open(destination.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    change.has_begun = True
    draft.pour(in_place)


def _copy(change: Change) -> None:
    change.refuse_mount()
    descriptor, original = reading.open_regular(change.args["source"])
    source = leases.Leased(descriptor)
    destination = Destination(change.path, change.args["overwrite"])
    draft = Draft(destination.parent)
    # Files in /proc report no size.
    drafts.copy_into(draft.descriptor, 0, source.descriptor, original.st_size or 1 << 40)
    destination.publish(draft, None, original.st_mode & 0o777)


def _make_directory(change: Change) -> None:
    if change.args["recursive"]:
        change.make_directories(change.path)
        if os.path.isdir(change.path):
            return
    os.mkdir(change.path)


def _remove(change: Change) -> None:
    # With a final slash, a link would stand for its target.
    path = change.path.rstrip("/")
    if os.path.basename(path) in ("", ".", ".."):
        raise Failure("EINVAL")
    try:
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
        elif change.args["recursive"]:
            remove_tree(path, change)
        else:
            os.rmdir(path)
    except (FileNotFoundError, NotADirectoryError):
        if os.path.lexists(path):
            raise


def remove_tree(root: str, change: Change) -> None:
    """Holds one directory open at a time, so that no depth runs out of stack or descriptors."""
    here: leases.Leased | None = None
    # For each level: its name, its inode, and the directories in it that are still to go.
    trail: list[tuple[str, int, list[str]]] = [("", 0, [root])]
    try:
        while len(trail) > 1 or trail[0][2]:
            parent = here.descriptor if here else None
            if trail[-1][2]:
                name = trail[-1][2].pop()
                trail.append((name, 0, []))
                here = _enter(name, parent, change)
                inode = os.fstat(here.descriptor).st_ino
                trail[-1] = (name, inode, _clear(here.descriptor, change))
                continue
            here = leases.Leased(os.open("..", DIRECTORY, dir_fd=parent)) if trail[2:] else None
            if here and os.fstat(here.descriptor).st_ino != trail[-2][1]:
                raise Failure("EBUSY")  # It was moved, and the way up now leads elsewhere.
            os.rmdir(trail[-1][0], dir_fd=here.descriptor if here else None)
            change.has_begun = True
            trail.pop()
    except OSError:
        change.entry = "/".join([name for name, _, _ in trail[1:]])
        raise


def _enter(name: str, parent: int | None, change: Change) -> leases.Leased:
    """Opens up a read-only directory of this user's, such as those in Go's module cache."""
    found = os.lstat(name, dir_fd=parent)
    if stat.S_ISDIR(found.st_mode) and ~found.st_mode & 0o700 and found.st_uid == os.getuid():
        os.chmod(name, found.st_mode | 0o700, dir_fd=parent)
        change.has_begun = True
    return leases.Leased(os.open(name, DIRECTORY, dir_fd=parent))


def _clear(directory: int, change: Change) -> list[str]:
    """Removes all but the directories, and gives their names."""
    directories = []
    for entry in list(os.scandir(directory)):
        try:
            if entry.is_dir(follow_symlinks=False):
                directories.append(entry.name)
            else:
                os.unlink(entry.name, dir_fd=directory)
                change.has_begun = True
        except FileNotFoundError:
            pass
    return directories


def _rename_exclusively(source: str, destination: str) -> bool:
    """False where the C library or the filesystem has no such rename."""
    try:
        import ctypes

        rename = ctypes.CDLL(None, use_errno=True).renameat2
    except (ImportError, AttributeError, OSError):
        return False
    old, new = os.fsencode(source), os.fsencode(destination)
    if rename(AT_FDCWD, old, AT_FDCWD, new, RENAME_NOREPLACE) == 0:
        return True
    if ctypes.get_errno() in (errno.EINVAL, errno.ENOSYS):
        return False
    raise OSError(ctypes.get_errno(), "")


def _move(change: Change) -> None:
    change.refuse_mount()
    source, destination = change.args["source"], change.path
    if change.args["overwrite"]:
        os.rename(source, destination)
    elif _rename_exclusively(source, destination):
        return
    elif stat.S_ISDIR(os.lstat(source).st_mode):
        # Making the directory reserves the name, and a rename may replace an empty one.
        os.mkdir(destination)
        try:
            os.rename(source, destination)
        except OSError:
            os.rmdir(destination)
            raise
    else:
        os.link(source, destination, follow_symlinks=False)
        try:
            os.unlink(source)
        except OSError:
            os.unlink(destination)
            raise


KINDS: dict[str, Callable[[Change], object]] = {
    "write": _write, "copy": _copy, "mkdir": _make_directory, "remove": _remove, "move": _move,
    "edit": lambda change: __import__("editing").edit(change),
    "unpack": lambda change: __import__("unpacking").unpack(change),
}


def _make(request: Request) -> Reply:
    return uploads.with_body(request, lambda: claims.read(request.id),
                             lambda pour: claims.once(request, Change(request, pour).make))


CALLS = {"make": _make}
