"""Whether something listens on a port."""
from __future__ import annotations

import _socket
import time

import places
from calls import Reply, Request

LISTENING = b"0A"


def wait(request: Request) -> Reply:
    until = time.monotonic() + request.hold
    while not is_listening(request.args["port"]):
        if time.monotonic() >= until:
            return Reply(False)
        time.sleep(0.025)
    return Reply(True)


def is_listening(port: int) -> bool:
    """The kernel's table is asked where there is one, so that the server sees no probe."""
    if not places.IS_LINUX:
        return any(_accepts(*each, port) for each in
                   [(_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1")])
    rows: list[bytes] = []
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        try:
            with open(table, "rb", 0) as file:
                rows += file.read().splitlines()
        except OSError:
            pass
    suffix = b":%04X" % port
    return any(row[1].endswith(suffix) and row[3] == LISTENING for row in map(bytes.split, rows))


def _accepts(family: int, host: str, port: int) -> bool:
    probe = _socket.socket(family)
    try:
        return probe.connect_ex((host, port)) == 0
    finally:
        probe.close()


CALLS = {"wait": wait}
