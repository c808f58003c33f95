"""The helper's port, for providers that pass a WebSocket through to the guest.

Anyone in the sandbox can connect to it, and on a public sandbox anyone at all. So the first frame
must hold a token whose hash a client has brought through the provider's own API.
"""
from __future__ import annotations

import _socket
from _thread import allocate_lock
from binascii import b2a_base64

import frames
import places
from calls import Reply, Request
from frames import Frame
from helper import Connection, spawn

try:
    from _sha1 import sha1  # type: ignore[import]
except ImportError:  # `hashlib` loads OpenSSL, which costs 3 MiB.
    from hashlib import sha1

ACCEPT_KEY = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
CONTINUATION, BINARY, PING, PONG = 0, 2, 9, 10
# Limits on connections that have not yet shown a token.
MOST_STRANGERS, STRANGER_SECONDS, STRANGER_BYTES = 64, 30, 16384
MOST_TOKENS = 4096
# A client sees nothing of a message until it has all of it, and must not take that for silence.
MESSAGE_BYTES = 256 << 10

_opening = allocate_lock()
_port = 0
_hashes: dict[str, None] = {}
_strangers: dict[_socket.socket, None] = {}


class Stream:
    """The bytes of a WebSocket's binary messages, whatever their boundaries."""

    def __init__(self, peer: _socket.socket) -> None:
        self._peer = peer
        self._sending = allocate_lock()
        self._left = 0
        self._mask = b""

    def shake_hands(self) -> None:
        request = b""
        while b"\r\n\r\n" not in request:
            # A client sends nothing more until it has the answer.
            more = self._peer.recv(STRANGER_BYTES)
            request += more
            if not more or len(request) > STRANGER_BYTES:
                raise EOFError
        for name, _, key in (line.partition(b":") for line in request.split(b"\r\n")):
            if name.lower() == b"sec-websocket-key":
                proof = b2a_base64(sha1(key.strip() + ACCEPT_KEY).digest(), newline=False)
                return self._peer.sendall(
                    b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                    b"Connection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n" % proof)
        self._peer.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
        raise EOFError

    def read_into(self, view: memoryview) -> int:
        while not self._left:
            self._begin_message()
        count = self._peer.recv_into(view[:self._left])
        self._left -= count
        self._unmask(view[:count])
        return count

    def write(self, parts: list[bytes]) -> None:
        head, body = map(memoryview, parts)
        self._send(BINARY, head, body[:MESSAGE_BYTES])
        for start in range(MESSAGE_BYTES, len(body), MESSAGE_BYTES):
            self._send(BINARY, body[start:start + MESSAGE_BYTES])

    def _send(self, opcode: int, *parts: bytes) -> None:
        size = sum(map(len, parts))
        length = (bytes([size]) if size < 126
                  else b"\x7e" + size.to_bytes(2, "big") if size < 1 << 16
                  else b"\x7f" + size.to_bytes(8, "big"))
        with self._sending:
            frames.write(self._peer.sendmsg, [bytes([0x80 | opcode]) + length, *parts])

    def _begin_message(self) -> None:
        first, second = self._take(2)
        opcode, size = first & 0x0F, second & 0x7F
        if size >= 126:
            size = int.from_bytes(self._take(2 if size == 126 else 8), "big")
        self._mask = self._take(4) if second & 0x80 else b""
        if opcode in (CONTINUATION, BINARY):
            self._left = size
        elif opcode in (PING, PONG) and size < 126:
            payload = self._take(size)
            self._unmask(memoryview(payload))
            if opcode == PING:
                self._send(PONG, payload)
        else:
            raise EOFError

    def _unmask(self, view: memoryview) -> None:
        mask, count = self._mask, len(view)
        if any(mask):
            key = int.from_bytes((mask * (count // 4 + 1))[:count], "little")
            view[:] = (int.from_bytes(view, "little") ^ key).to_bytes(count, "little")
            self._mask = mask[count % 4:] + mask[:count % 4]

    def _take(self, count: int) -> bytearray:
        return frames.exactly(self._peer.recv_into, count)


def _serve(peer: _socket.socket) -> None:
    try:
        peer.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        peer.settimeout(STRANGER_SECONDS)
        stream = Stream(peer)
        stream.shake_hands()
        hello = frames.read(stream.read_into, STRANGER_BYTES)
        if sha1(hello.body).hexdigest() in _hashes:
            _strangers.pop(peer, None)
            peer.settimeout(None)
            stream.write(Frame(hello.number, {"value": None}).parts())
            Connection(stream.read_into, stream.write).run()
    except (EOFError, OSError, ValueError):
        pass
    finally:
        _strangers.pop(peer, None)
        peer.close()


def _accept(listener: _socket.socket) -> None:
    while True:
        try:
            peer = places.accept(listener)
            _strangers[peer] = None
            if not spawn(_serve, peer):
                del _strangers[peer]
                peer.close()
            # The oldest gives way, so that silent strangers cannot keep a client out.
            for oldest in list(_strangers)[:-MOST_STRANGERS]:
                _strangers.pop(oldest, None)
                oldest.shutdown(_socket.SHUT_RDWR)
        except OSError:
            pass


def _listen(request: Request) -> Reply:
    global _port
    with _opening:
        _hashes.pop(request.args["hash"], None)
        _hashes[request.args["hash"]] = None
        if len(_hashes) > MOST_TOKENS:
            del _hashes[next(iter(_hashes))]
        if not _port:
            listener = _socket.socket(_socket.AF_INET)
            listener.bind(("127.0.0.1", 0))
            listener.listen(128)
            if not spawn(_accept, listener):
                raise BlockingIOError(11, "no thread")
            _port = listener.getsockname()[1]
    return Reply(_port)


CALLS = {"listen": _listen}
