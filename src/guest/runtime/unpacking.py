"""Unpacks the records of transfers/local/pack.ts in a hidden directory, and then moves them.

So a conflict or a full disk changes nothing. Every entry is new there, and its parent is a
directory made here, so none is written through a link.
"""
from __future__ import annotations

import os
import stat

import codec
import drafts
import leases
import places
from calls import Failure
from changes import DIRECTORY, Change, remove_tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


def unpack(change: Change) -> None:
    archive = change.contents()
    root = os.path.join(places.HOME, change.path)
    staging = drafts.temporary_name(drafts.nearest_directory(root))
    os.mkdir(staging, 0o700)
    try:
        os.lseek(archive.descriptor, 0, os.SEEK_SET)
        with open(archive.descriptor, "rb", drafts.STEP_BYTES, closefd=False) as records:
            entries = _extract(records, leases.Leased(os.open(staging, DIRECTORY)), change)
        _merge(entries, staging, root, change)
    finally:
        has_begun = change.has_begun
        remove_tree(staging, change)
        change.has_begun = has_begun


def _extract(records: BinaryIO, staging: leases.Leased, change: Change) -> dict[str, int | None]:
    """Gives the entries, parents first. A directory has the mode that it is to get."""
    entries: dict[str, int | None] = {}
    top = staging.descriptor
    for line in records:
        kind, path, *facts = codec.decode(line[:-1].decode())
        change.entry = os.path.join(change.path, path)
        parent, slash, name = path.rpartition("/")
        if name in ("", ".", "..") or (slash and entries.get(parent) is None):
            raise Failure("EPERM")
        if path in entries:
            os.unlink(path, dir_fd=top)
        entries[path] = facts[0] if kind == "directory" else None
        if kind == "directory":
            os.mkdir(path, 0o700, dir_fd=top)
        elif kind == "symlink":
            os.symlink(facts[0], path, dir_fd=top)
        else:
            mode, modified, size = facts
            file = os.open(path, NEW_FILE, 0o600, dir_fd=top)
            try:
                for offset in range(0, size, drafts.STEP_BYTES):
                    piece = records.read(min(drafts.STEP_BYTES, size - offset))
                    drafts.write_at(file, offset, piece)
                os.chmod(file, mode)
                os.utime(file, (modified, modified))
            finally:
                os.close(file)
    return entries


def _merge(entries: dict[str, int | None], staging: str, root: str, change: Change) -> None:
    # The directories that exist already, with their modes, and what is to be moved into them.
    merged = {"": 0o700}
    moves: list[tuple[str, os.stat_result | None]] = []
    for path, mode in entries.items():
        if path.rpartition("/")[0] not in merged:
            continue
        change.entry = os.path.join(change.path, path)
        try:
            found = os.lstat(f"{root}/{path}")
        except FileNotFoundError:
            moves.append((path, None))
            continue
        if not stat.S_ISDIR(found.st_mode) and change.args["overwrite"]:
            moves.append((path, found))
        elif stat.S_ISDIR(found.st_mode) and mode is not None:
            merged[path] = stat.S_IMODE(found.st_mode)
        else:
            raise Failure("EISDIR" if stat.S_ISDIR(found.st_mode) else "EEXIST")

    change.make_directories(root)
    opened: set[str] = set()
    try:
        for path, old in moves:
            parent = path.rpartition("/")[0]
            change.entry = os.path.join(change.path, path)
            # An earlier upload of the same tree may have left the directory read-only.
            if ~merged[parent] & 0o700 and parent not in opened:
                os.chmod(f"{root}/{parent}", merged[parent] | 0o700)
                opened.add(parent)
            if old and entries[path] is not None:
                os.unlink(f"{root}/{path}")
                change.has_begun = True
            elif old and not os.path.islink(f"{staging}/{path}"):
                drafts.keep_owner(f"{staging}/{path}", old)
            os.rename(f"{staging}/{path}", f"{root}/{path}")
            change.has_begun = True
        # Last and deepest first, because a mode may forbid entering or moving the directory.
        for path, mode in reversed(list(entries.items())):
            if mode is not None and path not in merged:
                os.chmod(f"{root}/{path}", mode)
    finally:
        for parent in opened:
            os.chmod(f"{root}/{parent}", merged[parent])
