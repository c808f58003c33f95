"""Finds processes by name, and lists them. Each has a file `ID.about` beside its claim."""
from __future__ import annotations

import time

import claims
import codec
import helper
import jobs
import places
from calls import Failure, Reply, Request
from frames import Frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ABOUT = ".about"
MOST_LISTED = 1000
TURN_SECONDS = 30


def start(request: Request) -> Reply:
    """Starts a process. If one of that name is running, the claim points to it instead."""
    about = request.args["about"]
    if about.get("session"):
        helper.load("sessions").prepare(request)
    if "name" not in about:
        return _start(request)
    turn = f"name-{about['key']}"
    for _ in range(TURN_SECONDS * 100):
        guard = places.listen(turn)
        if guard:
            try:
                return _ensure(request)
            finally:
                places.stop_listening(guard, turn)
        time.sleep(0.01)
    raise Failure("running")


def list_all(request: Request) -> Reply:
    found = [about for about in _all() if about["kind"] == "process" and "session" not in about]
    listed = []
    for about in found[-MOST_LISTED:]:
        report = _look(about["id"])
        if report["state"] in ("running", "ended"):
            listed.append({**about, "report": report})
    # In the body, because a single request's reply has less room than this may need.
    text = codec.encode(listed).encode()
    while len(text) > request.args["room"]:
        del listed[:len(listed) // 8 + 1]
        text = codec.encode(listed).encode()
    return Reply(None, text)


def _ensure(request: Request) -> Reply:
    key = request.args["about"]["key"]
    if not claims.find(request):
        for about in [each for each in _all() if each.get("key") == key][-1:]:
            report = _look(about["id"], request.args.get("spec"))
            if report["state"] == "running":
                joined = f"done {codec.encode(about['id'])}"
                refused = 'failed {"reason":"name-taken"}'
                claims.take(request, joined if report["matches"] else refused)
                return jobs.look(request)
    return _start(request)


def _start(request: Request) -> Reply:
    if claims.read(request.id):
        return jobs.start(request)
    # Stored before the start, so that every process can be listed. For a named process `at` always
    # increases, even if the clock goes back.
    about = {**request.args["about"], "id": request.id, "at": time.time()}
    if "name" in about:
        about["at"] = max([about["at"], *(each["at"] + 0.001 for each in _all())])
    places.store(request.id + ABOUT, [codec.encode(about).encode()], places.ROOTS)
    if places.RECORDS_ARE_EXPOSED or "name" in about:
        places.store(request.id + ABOUT, [codec.encode(about).encode()], places.FLEETING)
    return jobs.start(request)


def _look(name: str, spec: str | None = None) -> dict[str, Any]:
    try:
        head = {"name": "jobs.look", "id": name, "args": {"spec": spec}}
        report: dict[str, Any] = jobs.look(Request(Frame(0, head))).value
        return report
    except Failure:
        return {"state": "refused"}


def _all() -> list[dict[str, Any]]:
    """Oldest first."""
    found = {}
    for root in places.ROOTS:
        for file in places.names(root):
            try:
                if file.endswith(ABOUT):
                    with open(f"{root}/{file}", "rb", 0) as about:
                        found[file] = codec.decode(about.read().decode())
            except (OSError, ValueError):
                pass
    return sorted(found.values(), key=lambda about: float(about["at"]))


CALLS = {"start": start, "list": list_all}
