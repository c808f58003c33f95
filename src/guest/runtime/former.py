"""Reads and controls the processes that Beachside 0.1 started, each with a supervisor of its own.

Their records are in ~/.beachside/SANDBOX/claims/ID:

    claim     the supervisor's pid, a fingerprint or "barred", and "exec" for a plain command
    result    the exit code, whether it timed out, and the log's last cursor
    log/      as log.py reads it
    socket    takes a line of words and a payload, and gives a word back
"""
from __future__ import annotations

import _socket
import os

import claims
import log
import places
from calls import Failure, Reply, Request
from results import Capture

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def answer(request: Request) -> Reply:
    args = request.args
    directory = os.path.dirname(places.former_claim(args.get("process", request.id)) or "")
    _, fingerprint, kind = (_words(f"{directory}/claim") + ["", "", ""])[:3]
    if kind in ("exec", "refused"):
        raise Failure("former")  # former/index.ts reads these, since they needed no Python.
    if request.name == "jobs.control":
        return claims.once(request, lambda: _control(directory, request))
    if "formerFingerprints" in args and fingerprint not in ["barred", *args["formerFingerprints"]]:
        raise Failure("conflict")
    if request.name == "jobs.stop":
        for name, seconds in (("SIGTERM", args["graceSeconds"]), ("SIGKILL", 15)):
            _ask(directory, f"signal 0 {name} {name}")
            _ask(directory, f"status {seconds}")
    elif "reader" in args:
        verb = "read" if args["room"] else "attach"
        _ask(directory, f"{verb} {request.hold} {args['reader']} {args.get('cursor', '')}")
    else:
        _ask(directory, f"status {request.hold}")
    return _report(directory, args)


def _report(directory: str, args: dict[str, Any]) -> Reply:
    # In this order, because the result is saved before the socket closes.
    is_alive = _ask(directory, "status 0") is not None
    code, timed_out, end = map(int, _words(f"{directory}/result")[:3] or ["-1", "0", "0"])
    first, last = log.bounds(f"{directory}/log") or (end, end)
    value: dict[str, Any] = {"state": "running", "start": first, "end": max(last, end)}
    if code >= 0 or not is_alive:
        cause = "lost" if code < 0 else "timeout" if timed_out else "exit"
        value.update(state="ended", ending={"cause": cause, "code": max(code, 0), "signal": "-"})
    page = log.read(f"{directory}/log", args["cursor"], args["room"]) if "cursor" in args else None
    if page:
        return Reply({**value, "page": page.value}, page.data)
    if "offset" not in args or value["state"] == "running":
        return Reply(value)
    if first == end > 0:
        return Reply({**value, "resultBytes": None})
    whole = _result(f"{directory}/log", args)
    part = whole[args["offset"]:args["offset"] + args["room"]]
    return Reply({**value, "resultBytes": len(whole)}, part)


def _result(directory: str, args: dict[str, Any]) -> bytes:
    """A command with `onOutput` ran as a process, and kept only its log."""
    capture = Capture(**args.get("capture", {"limit": 1 << 20, "keep": "start"}))
    page = log.read(directory, 0, log.SEGMENT_BYTES)
    while page:
        offset = 0
        for turn, length in enumerate(page.value["runs"]):
            capture.add((page.value["stream"] + turn) % 2, page.data[offset:offset + length])
            offset += length
        page = log.read(directory, page.value["cursor"] + offset, log.SEGMENT_BYTES)
    return b"".join(capture.parts())


def _control(directory: str, request: Request) -> Reply:
    args, size = request.args, request.args.get("size", {})
    verb, words = {
        "write": ("write", len(request.body)),
        "closeStdin": ("close", ""),
        "signal": ("signal", args.get("signal")),
        "resize": ("resize", f"{size.get('columns')} {size.get('rows')}"),
    }[args["kind"]]
    said: str | None = "full"
    while said == "full":
        said = _ask(directory, f"{verb} 10 {request.id} {words}", request.body)
    if said == "done" or verb in ("signal", "close"):
        return Reply()
    raise Failure(said or "ended")


def _ask(directory: str, line: str, payload: bytes = b"") -> str | None:
    """None if the supervisor is gone."""
    connection = _socket.socket(_socket.AF_UNIX)
    handle = os.open(directory, os.O_RDONLY)
    try:
        # A socket's address holds only about 100 bytes.
        connection.connect(f"/proc/self/fd/{handle}/socket" if places.IS_LINUX
                           else os.path.relpath(f"{directory}/socket"))
        connection.sendall(f"{line}\n".encode() + payload)
        connection.shutdown(_socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(64), b"")).decode() or None
    except OSError:
        return None
    finally:
        os.close(handle)
        connection.close()


def _words(path: str) -> list[str]:
    try:
        with open(path, "rb", 0) as file:
            return file.read().decode().split()
    except FileNotFoundError:
        return []
