"""What a client keeps open in the helper between calls, freed if the client falls silent."""
from __future__ import annotations

import os
import select
import time
from _thread import allocate_lock

import helper
from calls import Reply, Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator, TypeVar
    Kind = TypeVar("Kind")

_held: dict[str, tuple[object, float, float]] = {}
_sweeping = allocate_lock()


class Leased:
    """A descriptor that closes with its last reference, so never under a call that is using it."""

    _owner = 0

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._owner = os.getpid()

    def __del__(self) -> None:
        # A keeper is a fork that has closed this descriptor, and may have reused its number.
        if self._owner == os.getpid():
            os.close(self.descriptor)


def grant(name: str, thing: Kind, idle_seconds: float) -> Kind:
    """Stores `thing` under the name, unless the name is taken. Returns what is stored."""
    held = _held.setdefault(name, (thing, idle_seconds, time.monotonic() + idle_seconds))[0]
    if _sweeping.acquire(False) and not helper.spawn(_sweep):
        _sweeping.release()
    return held  # type: ignore[return-value]


def find(name: str, kind: type[Kind]) -> Kind | None:
    """Also renews its lease."""
    thing, idle_seconds, _ = _held.get(name, (None, 0, 0))
    if not isinstance(thing, kind):
        return None
    _held[name] = (thing, idle_seconds, time.monotonic() + idle_seconds)
    return thing


def end(name: str) -> None:
    _held.pop(name, None)


def readiness(descriptor: int, seconds: float, event: int = select.POLLIN) -> Iterator[None]:
    """Yields at once, and then whenever the descriptor may be ready, until the time is up.

    It also yields a few times a second, since a repeat of the same call may have taken what came.
    """
    until = time.monotonic() + seconds
    poll = select.poll()
    poll.register(descriptor, event)
    yield
    while time.monotonic() < until:
        poll.poll(max(0, min(until - time.monotonic(), 0.5)) * 1000)
        yield


def _end(request: Request) -> Reply:
    end(request.args["id"])
    return Reply()


def _sweep() -> None:
    while True:
        time.sleep(1)
        for name in [name for name, lease in list(_held.items()) if lease[2] < time.monotonic()]:
            end(name)


CALLS = {"end": _end}
