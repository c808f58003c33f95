"""Brings a change its contents: in its own frame, by the provider's upload, or piece by piece."""
from __future__ import annotations

import os
import time
from _thread import allocate_lock

import drafts
import leases
import places
from calls import Failure, Reply, Request
from drafts import Destination, Draft

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

PARCEL_IDLE_SECONDS = 120

_expecting = allocate_lock()


class Parcel:
    """A scratch file that the provider uploads while its call waits. Removed with its lease."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.has_failed = False
        self._owner = os.getpid()

    def __del__(self) -> None:
        if self._owner == os.getpid():
            places.remove(self.path)


def _expect(path: str) -> Parcel:
    with _expecting:
        return leases.find(path, Parcel) or leases.grant(path, Parcel(path), PARCEL_IDLE_SECONDS)


def with_body(request: Request, is_settled: Callable[[], object],
              use: Callable[[Callable[[int, int], None]], Reply]) -> Reply:
    """Gives `use` a function that puts the call's bytes in a file, at an offset."""
    if "parcel" not in request.args:
        return use(lambda file, offset: drafts.write_at(file, offset, request.body))
    path, size = request.args["parcel"]
    began = time.monotonic()
    parcel = None
    while not is_settled():
        try:
            parcel = parcel or leases.Leased(os.open(path, os.O_RDONLY | os.O_NOFOLLOW))
            if os.fstat(parcel.descriptor).st_size == size:
                break
        except FileNotFoundError:
            pass
        waited = time.monotonic() - began
        if _expect(path).has_failed or waited >= request.hold:
            if not is_settled():
                return Reply("late")
        time.sleep(min(0.001 + waited / 100, 0.05))

    def pour(file: int, offset: int) -> None:
        if not parcel or drafts.copy_into(file, offset, parcel.descriptor, size) < size:
            raise Failure("EIO")

    try:
        return use(pour)
    finally:
        leases.end(path)
        places.remove(path)


def new_draft(change: dict[str, Any]) -> Draft:
    """On the destination's filesystem, so that it need not be copied again."""
    if change["kind"] == "write":
        directory = Destination(change["path"], change["overwrite"], change["parents"]).nearest
    else:
        directory = drafts.nearest_directory(os.path.join(places.HOME, change["path"]))
    if not drafts.is_on_mount(change["path"], change["mounts"]):
        return Draft(directory)
    if change.get("isStream", True) or not change["overwrite"] or "mode" in change:
        raise Failure("mount")
    places.prepare(places.SCRATCH)
    return Draft(places.SCRATCH)


def gathered(name: str, size: int) -> Draft:
    draft = leases.find(name, Draft)
    leases.end(name)
    if not draft or os.fstat(draft.descriptor).st_size != size:
        raise Failure("abandoned")
    return draft


def _open(request: Request) -> Reply:
    upload = request.args["upload"]
    leases.grant(upload["id"], new_draft(request.args), upload["idleSeconds"])
    return Reply()


def _piece(request: Request) -> Reply:
    name, offset = request.args["id"], request.args["offset"]
    draft = leases.find(name, Draft)
    if not draft:
        raise Failure("abandoned")
    if not request.body and "parcel" not in request.args:
        return Reply()
    file, received = draft.descriptor, draft.received

    def write(pour: Callable[[int, int], None]) -> Reply:
        if offset not in received:
            pour(file, offset)
            received.add(offset)
        return Reply()

    return with_body(request, lambda: offset in received, write)


def _refuse_parcel(request: Request) -> Reply:
    """Removes what a failed upload left, and says whether that failed for want of room."""
    path, size = request.args["parcel"]
    _expect(path).has_failed = True
    places.remove(path)
    disk = os.statvfs(os.path.dirname(path))
    return Reply(disk.f_bavail * disk.f_frsize < size)


CALLS = {"open": _open, "piece": _piece, "refuse": _refuse_parcel}
