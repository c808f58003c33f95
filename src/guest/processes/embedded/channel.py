"""One request to a supervisor: a line of words, a payload, then a word back.

A socket that takes connections is also the proof that a supervisor lives.
Unlike a process id, it cannot come to mean another process after a restart.
"""
from __future__ import annotations

# `socket` takes longer to import than the rest of a call takes to run.
from _socket import AF_UNIX, SHUT_WR, socket

import record

# Relative, because a socket's address holds only about 100 bytes.
ADDRESS = "socket"


def listen() -> socket:
    record.remove(ADDRESS)
    listener = socket(AF_UNIX)
    listener.bind(ADDRESS)
    listener.listen(128)
    return listener


def ask(words: list[str], payload: bytes = b"") -> str | None:
    """The supervisor's answer, or None if it is gone."""
    connection = socket(AF_UNIX)
    try:
        connection.connect(ADDRESS)
        connection.sendall(" ".join(words).encode() + b"\n" + payload)
        connection.shutdown(SHUT_WR)
        return receive(connection).decode() or None
    except (FileNotFoundError, ConnectionError):
        return None
    finally:
        connection.close()


def is_listening() -> bool:
    connection = socket(AF_UNIX)
    try:
        connection.connect(ADDRESS)
        return True
    except (FileNotFoundError, ConnectionRefusedError):
        return False
    finally:
        connection.close()


def receive(connection: socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))
