"""TCP connections to the guest's own ports. Bytes go by offset, so a repeated call does no harm."""
from __future__ import annotations

import _socket
import os
import select
from _thread import allocate_lock

import leases
from calls import Failure, Reply, Request

IDLE_SECONDS = 300
CONNECT_SECONDS = 10
# After this long, unsent bytes stay in the tunnel and the call returns, so that it does not delay
# other calls.
BRIEF_HOLD_SECONDS = 0.05


class Tunnel(leases.Leased):
    def __init__(self, port: int) -> None:
        super().__init__(_connect(port))
        self.lock = allocate_lock()
        self.taken = 0
        self.unsent = memoryview(b"")
        # The last bytes received are kept, since their reply may have been lost.
        self.received = 0
        self.last = b""

    def flush(self) -> bool:
        try:
            while self.unsent:
                self.unsent = self.unsent[os.write(self.descriptor, self.unsent):]
        except BlockingIOError:
            pass
        return not self.unsent

    def read(self, most: int) -> bytes | None:
        """None if nothing has come, and empty at the end."""
        parts: list[bytes] = []
        try:
            while most and parts[-1:] != [b""]:
                parts.append(os.read(self.descriptor, most))
                most -= len(parts[-1])
        except OSError as error:
            if not parts and not isinstance(error, BlockingIOError):
                raise
        return b"".join(parts) if parts else None

    def end_input(self) -> None:
        peer = _socket.socket(fileno=self.descriptor)
        try:
            peer.shutdown(_socket.SHUT_WR)
        finally:
            peer.detach()


def _connect(port: int) -> int:
    """A server on "localhost" may have taken either address."""
    for family, host in ((_socket.AF_INET, b"127.0.0.1"), (_socket.AF_INET6, b"::1")):
        try:
            peer = _socket.socket(family)
            peer.settimeout(CONNECT_SECONDS)
            peer.connect((host, port))
        except OSError:
            continue
        peer.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        peer.setblocking(False)
        return peer.detach()
    raise Failure("ECONNREFUSED")


def _find(request: Request) -> Tunnel:
    tunnel = leases.find(request.args["id"], Tunnel)
    if not tunnel:
        raise Failure("ECONNRESET")
    return tunnel


def _open(request: Request) -> Reply:
    if not leases.find(request.args["id"], Tunnel):
        leases.grant(request.args["id"], Tunnel(request.args["port"]), IDLE_SECONDS)
    return Reply()


def _send(request: Request) -> Reply:
    """Says whether the server has taken everything. Until it has, only an empty body may follow."""
    tunnel = _find(request)
    with tunnel.lock:
        if request.body and request.args["offset"] == tunnel.taken:
            tunnel.unsent = memoryview(request.body)
            tunnel.taken += len(request.body)
    hold = min(request.hold, BRIEF_HOLD_SECONDS) if request.body else request.hold
    for _ in leases.readiness(tunnel.descriptor, hold, select.POLLOUT):
        with _find(request).lock:
            if tunnel.flush():
                if request.args["ends"]:
                    tunnel.end_input()
                return Reply(True)
    return Reply(False)


def _receive(request: Request) -> Reply:
    """Says whether the server has ended its output."""
    tunnel, offset = _find(request), request.args["offset"]
    for _ in leases.readiness(tunnel.descriptor, request.hold):
        with _find(request).lock:
            if offset != tunnel.received:
                return Reply(False, tunnel.last)
            data = tunnel.read(request.args["most"])
            tunnel.last = data or b""
            if data is not None:
                tunnel.received += len(data)
                return Reply(not data, data)
    return Reply(False)


CALLS = {"open": _open, "send": _send, "receive": _receive}
