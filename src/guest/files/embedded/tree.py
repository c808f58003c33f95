"""Packs a directory as a tar archive, and unpacks one without writing outside the target."""

import errno
import os
import shutil
import stat
import tarfile
from typing import Dict, Set

from common import Progress, failure, names_in, serve


def pack(root: str, archive: str) -> None:
    pending = names_in(root)[::-1]
    with tarfile.open(archive, "w", format=tarfile.PAX_FORMAT) as tar:
        while pending:
            name = pending.pop()
            path = os.path.join(root, name)
            entry = tar.gettarinfo(path, name)
            # Sockets, FIFOs and devices mean nothing on another machine.
            if entry is None or entry.isdev() or path == archive:
                continue
            entry.mtime = int(entry.mtime)
            if entry.isreg():
                with open(path, "rb") as contents:
                    tar.addfile(entry, contents)
            else:
                tar.addfile(entry)
            if entry.isdir():
                pending += [f"{name}/{child}" for child in names_in(path)[::-1]]


def relative(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts:
        raise failure(errno.EPERM)
    return "/".join(parts)


def survey(tar: tarfile.TarFile, root: str, overwrite: bool) -> Dict[str, tarfile.TarInfo]:
    """The entries by path, parents first. Raises unless all of them may be written."""
    entries: Dict[str, tarfile.TarInfo] = {}
    merged: Set[str] = {""}
    for entry in tar:
        name = relative(entry.name)
        if name == "" or entry.isdev():
            continue
        # Each parent is a directory from the archive, so that no entry is written through a link.
        parent = os.path.dirname(name)
        if name in entries or (parent and not (parent in entries and entries[parent].isdir())):
            raise failure(errno.EPERM)
        if entry.islnk() and not entries.get(relative(entry.linkname), entry).isreg():
            raise failure(errno.EPERM)
        entries[name] = entry
        path = os.path.join(root, name)
        if parent not in merged or not os.path.lexists(path):
            continue
        if stat.S_ISDIR(os.lstat(path).st_mode):
            if not entry.isdir():
                raise failure(errno.EISDIR)
            merged.add(name)
        elif not overwrite:
            raise failure(errno.EEXIST)
    return entries


def place(tar: tarfile.TarFile, entry: tarfile.TarInfo, root: str, path: str) -> None:
    temporary = os.path.join(os.path.dirname(path), ".beachside-" + os.urandom(12).hex())
    try:
        if entry.issym():
            os.symlink(entry.linkname, temporary)
        elif entry.islnk():
            os.link(os.path.join(root, relative(entry.linkname)), temporary)
        else:
            contents = tar.extractfile(entry)
            assert contents is not None
            with open(temporary, "xb") as file:
                os.chmod(temporary, entry.mode & 0o777)
                shutil.copyfileobj(contents, file)
            os.utime(temporary, (entry.mtime, entry.mtime))
        os.rename(temporary, path)
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)


def unpack(root: str, archive: str, overwrite: str) -> None:
    if os.path.lexists(root) and not os.path.isdir(root):
        raise failure(errno.ENOTDIR)
    with tarfile.open(archive, "r:") as tar:
        entries = survey(tar, root, overwrite == "true")
        os.makedirs(root, exist_ok=True)
        made = []
        for name, entry in entries.items():
            path = os.path.join(root, name)
            if not entry.isdir():
                place(tar, entry, root, path)
            elif os.path.islink(path) or not os.path.isdir(path):
                if os.path.lexists(path):
                    os.unlink(path)
                    Progress.begun = True
                os.mkdir(path, 0o700)
                made.append((path, entry.mode & 0o777))
            Progress.begun = True
        # Last and deepest first, because a mode may forbid entering the directory.
        for path, mode in reversed(made):
            os.chmod(path, mode)


serve({"pack": pack, "unpack": unpack})
