"""Claims a process's record, so that it starts once, and starts it.

A claim is the supervisor's pid, the fingerprint, and `keep` or `discard`.
"""
from __future__ import annotations

import errno
import fcntl
import os
from _socket import socketpair

import channel
import record
from launch import Launch

BARRED = "barred"


class Gate:
    """Lets one caller at a time look at the claim and act on it."""

    def __enter__(self) -> None:
        self._descriptor = os.open(".", os.O_RDONLY)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


def start(claim: list[str], cwd: bytes, payload: bytes | None,
          umask: int) -> str:
    """Call it inside the gate. Gives the answer for the client."""
    if record.load(record.CLAIM) is None:
        if not os.path.isdir(cwd):
            return "ENOTDIR" if os.path.exists(cwd) else "ENOENT"
        if not os.access(cwd, os.X_OK):
            return "EACCES"
        if payload is None:
            return "incomplete"
        try:
            _launch(Launch(payload, cwd, umask), claim)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
                return "unwritable"
            raise
    holder = record.load(record.CLAIM) or []
    return "done" if holder[1:2] in ([claim[0]], [BARRED]) else "conflict"


def bar(code: int) -> bool:
    """Makes a start that has yet to arrive look as if it had been killed."""
    with Gate():
        if record.load(record.CLAIM) is not None:
            return False
        record.Ending(code, False, 0, []).save()
        return record.create(record.CLAIM, ["0", BARRED])


def _launch(launch: Launch, claim: list[str]) -> None:
    record.reserve_ending()
    # Listening comes first: a claim with no listener is a lost process.
    listener = channel.listen().detach()
    ours, theirs = (end.detach() for end in socketpair())
    pid = os.fork()
    if pid == 0:
        try:
            os.close(ours)
            _become_supervisor(launch, listener, theirs)
        finally:
            os._exit(0)
    os.close(listener)
    os.close(theirs)
    os.read(ours, 1)
    if record.create(record.CLAIM, [str(pid), *claim]):
        os.write(ours, b"!")
    os.close(ours)


def _become_supervisor(launch: Launch, listener: int, parent: int) -> None:
    """Leaves the caller's session, says so, and waits to hear of the claim."""
    os.setsid()
    os.write(parent, b"!")
    if not os.read(parent, 1):
        return
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)
    os.closerange(3, listener)
    os.closerange(listener + 1, 1024)
    from supervisor import supervise
    supervise(launch, listener)
