"""Lists directories, and reads a tree's entries many at a time.

A scan is fields that each end in a NUL and start with a letter, as `listings.ts` describes.
"""
from __future__ import annotations

import errno
import os
import stat

import places
import reading
from calls import Failure, Reply, Request, describe

# Past this, a scan lists no more directories.
ENOUGH_BYTES = 256 << 10
LONGEST_GITIGNORE = 256 << 10
VANISHED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL)
# Beachside's own directories. Release 0.1 kept records and variables in ~/.beachside.
OURS = {os.path.basename(path): path for path in
        (os.fsencode(f"{places.HOME}/.beachside"), os.fsencode(os.path.dirname(places.RECORDS)))}


def is_ours(directory: bytes, name: bytes) -> bool:
    if len(name) == 35 and name.startswith(b".beachside-"):
        return True  # On its way to another name.
    return name in OURS and (
        os.path.realpath(os.path.join(directory, name)) == os.path.realpath(OURS[name]))


def _letter(entry: os.DirEntry[bytes]) -> bytes:
    if entry.is_symlink():
        return b"l"
    return b"d" if entry.is_dir() else b"f" if entry.is_file() else b"o"


def _fields(path: bytes, after: bytes, gitignore: bool, room: int) -> list[bytes]:
    with os.scandir(path) as found:
        # A name that is replaced meanwhile can be listed twice.
        letters = {entry.name: _letter(entry) for entry in found if entry.name > after}
    entries = sorted(letters.items())
    fields = []
    if gitignore and letters.get(b".gitignore") == b"f":
        with open(path + b"/.gitignore", "rb", 0) as file:
            patterns = reading.read_at(file.fileno(), 0, LONGEST_GITIGNORE + 1)
        if len(patterns) > LONGEST_GITIGNORE:
            raise Failure("gitignore")
        fields.append(b"i" + patterns.replace(b"\0", b""))
        room -= len(patterns)
    for name, letter in entries:
        room -= len(name) + 2
        if room < 0:
            return fields + [b"+"]
        if not is_ours(path, name):
            fields.append(letter + name)
    return fields


def _scan(request: Request) -> Reply:
    args = request.args
    root, after = os.fsencode(args["root"]), os.fsencode(args.get("after", ""))
    queue = list(map(os.fsencode, args["directories"]))
    watch = __import__("watching").find(args["watch"]) if "watch" in args else None
    body = bytearray()
    for directory in queue:
        path = os.path.join(root, directory)
        try:
            is_link = directory and os.path.islink(path)
            if watch and not is_link:
                watch.add(directory)
            room = args["room"] - len(body)
            fields = [] if is_link else _fields(path, after, args["gitignore"], room)
        except (OSError, Failure) as error:
            has_vanished = directory and getattr(error, "errno", 0) in VANISHED
            fields = [] if has_vanished else [b"!" + describe(error)["reason"].encode()]
        body += b"\0".join([b"=" + directory, *fields, b""])
        if len(body) > ENOUGH_BYTES:
            break
        after = b""
        # A watch does not list ahead, or it would cover directories that the client excludes.
        if not watch and (directory.count(b"/") + 2 if directory else 1) < args["maxDepth"]:
            queue += [os.path.join(directory, field[1:]) for field in fields if field[:1] == b"d"]
    return Reply(None, body)


def _entry(path: str, most: int) -> tuple[list[object], bytes]:
    found = os.lstat(path)
    if stat.S_ISDIR(found.st_mode):
        return ["directory", found.st_mode & 0o777], b""
    if stat.S_ISLNK(found.st_mode):
        return ["symlink", os.readlink(path)], b""
    if not stat.S_ISREG(found.st_mode):
        return ["gone"], b""
    data = None
    if found.st_size <= most:
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            data = os.read(file, found.st_size + 1)
            after = os.fstat(file)
        finally:
            os.close(file)
        # One that is changing is left to the client, which reads it until it holds still.
        if (after.st_ino, after.st_mtime_ns, len(data)) != (
                found.st_ino, found.st_mtime_ns, found.st_size):
            data = None
    inode = f"{found.st_dev}:{found.st_ino}:{reading.version(found)}" if found.st_nlink > 1 else ""
    size = -1 if data is None else len(data)
    return ["file", found.st_mode & 0o777, found.st_mtime, inode, size], data or b""


def _fetch(request: Request) -> Reply:
    room = most = request.args["room"]
    entries: list[object] = []
    contents = []
    for name in request.args["paths"]:
        path = os.path.join(request.args["root"], name)
        try:
            facts, data = _entry(path, most)
        except OSError as error:
            if error.errno not in VANISHED:
                raise Failure(**describe(error), entry=path)
            facts, data = ["gone"], b""
        room -= len(data) + 100 + 6 * len(str(facts[-1]))
        if room < 0 and entries:
            break
        entries.append(facts)
        contents.append(data)
    return Reply(entries, b"".join(contents))


CALLS = {"scan": _scan, "fetch": _fetch}
