"""Replaces text in a file, and keeps every other byte."""
from __future__ import annotations

import os
from _thread import allocate_lock

import drafts
import leases
import reading
from calls import Failure
from changes import Change

MOST_BYTES = 64 << 20
ATTEMPTS = 5

# Edits run one at a time, so that none overwrites another.
_editing = allocate_lock()


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _edited(old: bytes, find: bytes, replace: bytes, everywhere: bool) -> bytes:
    """People and models write "\\n" whatever the file has, so it also stands for "\\r\\n"."""
    crlf_lines = old.count(b"\r\n")
    if crlf_lines and (crlf_lines == old.count(b"\n") or find not in old):
        find, replace = _with_crlf(find), _with_crlf(replace)
    first, count = old.find(find), old.count(find)
    if first < 0:
        raise Failure("no-match")
    # `count` misses matches that overlap.
    if not everywhere and old.find(find, first + 1) >= 0:
        raise Failure("several-matches")
    if len(old) + count * (len(replace) - len(find)) > MOST_BYTES:
        raise Failure("too-large")
    return old.replace(find, replace)


def _identity(found: os.stat_result) -> tuple[int, str]:
    return found.st_ino, reading.version(found)


def edit(change: Change) -> None:
    change.refuse_mount()
    split = change.args["findBytes"]
    find, replace = bytes(change.body[:split]), bytes(change.body[split:])
    with _editing:
        for _ in range(ATTEMPTS):
            descriptor, before = reading.open_regular(change.path)
            file = leases.Leased(descriptor)
            if before.st_size > MOST_BYTES:
                raise Failure("too-large")
            destination = drafts.Destination(change.path, True)
            old = reading.read_at(file.descriptor, 0, before.st_size)
            draft = drafts.Draft(destination.parent)
            drafts.write_at(draft.descriptor, 0, _edited(old, find, replace, change.args["all"]))
            if _identity(os.stat(change.path)) == _identity(before):
                return destination.publish(draft, None)
    raise Failure("unsteady")
