"""The calls about commands, processes and terminals: answered by a job's keeper, or by its record
once the keeper has gone.

A look takes `room`, the most bytes to bring. With `reader` and `cursor` it brings a page of the
log, and with `offset` it brings a command's result from there on.
"""
from __future__ import annotations

import _socket
import os
import time

import claims
import environment
import frames
import helper
import keeper
import log
import places
import results
from calls import Failure, Reply, Request, describe, unwrap
from family import Family
from frames import Frame
from results import Ending

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal

# Keepers that wait for a command, which then starts without a fork of the helper.
MOST_SPARES = 2
_spares: list[_socket.socket] = []


def start(request: Request) -> Reply:
    if request.fingerprint and places.former_claim(request.id):
        return _former(request)
    request.args.update(inherited=environment.current(), umask=environment.umask)
    for _ in range(100):
        try:
            reply = _launch(request)
        except Failure as failure:
            if failure.reason != "taken":
                raise
            reply = None
        # Another request got there first, or the keeper has been killed.
        reply = reply or look(request)
        if reply.value["state"] != "absent":
            return reply
        time.sleep(0.01)
    raise Failure("EAGAIN")


def look(request: Request) -> Reply:
    until = time.monotonic() + request.hold
    while True:
        claim = claims.find(request)
        if not claim and places.former_claim(request.id):
            return _former(request)
        # Ask the keeper even with no claim, as the command may have removed its own record.
        reply = ask_keeper(request.id, request)
        if reply:
            return _with_page(request, reply)
        if not claim:
            return Reply({"state": "absent"})
        if claim.state == "ended":
            return _from_record(request, Ending.parse(claim.rest))
        if claim.state == "done":  # It joined a named process: see named.py.
            request.id, request.fingerprint = claim.outcome().value, None
            return Reply({**look(request).value, "id": request.id})
        if claim.state not in claims.UNDER_WAY:
            return Reply({"state": "barred"}) if claim.state == "barred" else claim.outcome()
        if claim.state == "shell" and claims.shell_lives(claim):
            if time.monotonic() >= until:
                return Reply({"state": "running", "start": 0, "end": 0})
            time.sleep(0.02)
        else:
            _bury(request.id)


def control(request: Request) -> Reply:
    name = request.args["process"]
    reply = ask_keeper(name, request)
    if reply:
        return reply
    if not claims.read(name) and places.former_claim(name):
        return _former(request)

    def after_the_end() -> Reply:
        if not claims.read(name):
            raise Failure("absent")
        if request.args["kind"] == "signal":
            Family(name).signal(getattr(signal, request.args["signal"]))
        elif request.args["kind"] != "closeStdin":
            raise Failure("ended")
        return Reply()

    return claims.once(request, after_the_end)


def stop(request: Request) -> Reply:
    """Ends it and all that it started, or bars it if it has not arrived."""
    if "claim" not in request.args:
        return _stop(request)
    claims.announce(request.args["claim"])
    reply = _stop(request)
    if reply.value["state"] != "running":
        claims.confirm(request.args["claim"])
    return reply


def _stop(request: Request) -> Reply:
    if not claims.read(request.id) and places.former_claim(request.id):
        return _former(request)
    grace = request.args["graceSeconds"]
    request.hold = grace + 20
    if not ask_keeper(request.id, request) and not claims.create(request.id, "- barred"):
        claim = claims.read(request.id)
        if claim and claim.state == "shell":
            claims.create(f"{request.id}.why", "- cancel")
        elif claim and claim.state == "run":
            ask_keeper(request.id, request)  # It has started since the first try.
    # A command that has exited may have left children behind.
    if not Family(request.id).end(grace):
        raise Failure("survivors")
    return look(request)


def stop_all(request: Request) -> Reply:
    if not Family(None).end(request.args["graceSeconds"]):
        raise Failure("survivors")
    return Reply()


def purge(request: Request) -> Reply:
    """Removes the output that was only waiting to be delivered, whichever client it was for."""
    for root in places.ROOTS:
        for file in places.names(root):
            name, _, kind = file.partition(".")
            if f".{kind}" == results.ONCE and name not in request.args["spared"]:
                claim = claims.read(name)
                if not claim or claim.state not in claims.UNDER_WAY:
                    _release(name)
    return Reply()


def prepare(_: Request) -> Reply:
    if not _spares:
        _spares.append(_fork_keeper())
    return Reply()


def _launch(request: Request) -> Reply | None:
    try:
        connection = _spares.pop()
    except IndexError:
        try:
            connection = _fork_keeper()
        except OSError as error:
            # Only with no record does this prove that the command has not run.
            if claims.read(request.id):
                return None
            raise Failure(**describe(error), refused=True) from None
    frame = None
    try:
        keeper.send(connection, Frame(0, request.head, request.body))
        for name in request.args.pop("delivered", []):
            _release(name)
        frame = frames.read(connection.recv_into)
    except (EOFError, OSError):
        return None
    finally:
        if frame and frame.head.get("free") and len(_spares) < MOST_SPARES:
            _spares.append(connection)
        else:
            connection.close()
    return _with_page(request, unwrap(frame))


def _fork_keeper() -> _socket.socket:
    ours, theirs = _socket.socketpair()
    try:
        with helper.loading:
            pid = os.fork()
        if pid == 0:
            try:
                keeper.serve(theirs)
            finally:
                os._exit(0)
    finally:
        theirs.close()
    return ours


def ask_keeper(name: str, request: Request) -> Reply | None:
    """None if there is none, or it went away without answering."""
    connection = places.connect(name)
    if not connection:
        return None
    body = request.body if request.name == "jobs.control" else b""
    try:
        keeper.send(connection, Frame(0, {**request.head, "hold": request.hold}, body))
        frame = frames.read(connection.recv_into)
    except (EOFError, OSError):
        return None
    finally:
        connection.close()
    return unwrap(frame)


def _with_page(request: Request, reply: Reply) -> Reply:
    """The log is read here, so that its keeper stays small."""
    if reply.value.pop("isOnDisk", False) and request.args["room"]:
        page = log.read(log.directory_of(request.id), request.args["cursor"], request.args["room"])
        if page:
            return Reply({**reply.value, "page": page.value}, page.data)
        if reply.value["state"] == "ended":
            time.sleep(0.01)
    return reply


def _from_record(request: Request, ending: Ending) -> Reply:
    args, directory = request.args, log.directory_of(request.id)
    first, last = log.bounds(directory) or (ending.end, ending.end)
    value: dict[str, Any] = {
        "state": "ended", "ending": ending.describe(), "start": first, "end": max(last, ending.end)}
    page = log.read(directory, args["cursor"], args["room"]) if "cursor" in args else None
    if page:
        return Reply({**value, "page": page.value}, page.data)
    if "offset" not in args:
        return Reply(value)
    found = results.load(request.id, args["offset"], args["room"])
    if not found and (ending.cause == "lost" or not ending.has_output):
        found = (0, b"")
    return Reply({**value, "resultBytes": found and found[0]}, found[1] if found else b"")


def _bury(name: str) -> None:
    """Ends a job whose keeper has died, since nothing else would enforce its deadline."""
    guard = places.listen(name)
    if not guard:
        return time.sleep(0.01)
    try:
        claim = claims.read(name)
        if claim and claim.state in claims.UNDER_WAY:
            if not Family(name).end(0.5):
                raise Failure("survivors")
            if not claims.settle(name, claim.fingerprint, str(Ending("lost", 0, "-", 0, False))):
                raise Failure("lost")
    finally:
        places.stop_listening(guard, name)


def _release(name: str) -> None:
    ask_keeper(name, Request(Frame(0, {"name": "jobs.release"})))
    for root in places.ROOTS:
        places.remove(f"{root}/{name}{results.ONCE}")
    places.remove_directory(log.directory_of(name))


def _former(request: Request) -> Reply:
    reply: Reply = helper.load("former").answer(request)
    return reply


CALLS = {"start": start, "look": look, "control": control, "stop": stop, "stopAll": stop_all,
         "purge": purge, "prepare": prepare}
