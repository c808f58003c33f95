"""Work runs once because only one arrival can create its claim. `once.sh` makes the same ones.

A claim is a symbolic link named for the work's id. A link is made whole or not at all, and a short
one takes no room on the disk. It is made in two roots, so that removing one forgets nothing. Its
text is a fingerprint or "-", a state, and what that state needs:

    run            the owner listens on a socket named for the id, for as long as it lives
    shell PID T    the owner is a shell, started at time T
    done JSON      a change's value
    failed JSON    a change's failure, or why a command was not started
    ended ...      how a command ended: see results.py
    barred         the work never ran, and now cannot

A keyed id is shared by every call with that key. Barring one of them leaves the key free, so it
makes a link named for the id and that call's `sender`.
"""
from __future__ import annotations

import os
import select
import time

import codec
import places
from calls import Failure, Reply, Request, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

COPIES = 2
UNDER_WAY = ("run", "shell")


class Claim:
    def __init__(self, text: str) -> None:
        self.fingerprint, self.state, self.rest = (text.split(" ", 2) + ["", ""])[:3]

    def outcome(self) -> Reply:
        if self.state == "done":
            return Reply(codec.decode(self.rest))
        if self.state == "failed":
            raise Failure(**codec.decode(self.rest))
        raise Failure("running" if self.state in UNDER_WAY else self.state)


def read(name: str) -> Claim | None:
    found = None
    for root in places.ROOTS:
        text = _read_link(root, name)
        if text:
            found = Claim(text)
            if found.state not in UNDER_WAY:
                break
    return found


def find(request: Request) -> Claim | None:
    """The claim that decides this request. One made with other input is a conflict."""
    claim = read(request.id) or _bar_on_sender(request)
    if claim and claim.state != "barred" and request.fingerprint not in (None, claim.fingerprint):
        raise Failure("conflict")
    return claim


def take(request: Request, state: str = "run") -> bool:
    if not create(request.id, f"{request.fingerprint or '-'} {state}"):
        return False
    # `take` creates and then checks for a bar, and `_bar` does the reverse, so in a race at least
    # one sees the other.
    if _bar_on_sender(request):
        drop(request.id)
        return False
    return True


def create(name: str, text: str) -> bool:
    """False if the name is taken in any root."""
    if read(name):
        return False
    made: list[str] = []
    for root in places.ROOTS:
        if len(made) == COPIES:
            break
        try:
            _link(root, name, text)
            made.append(root)
        except FileExistsError:
            for ours in made:
                places.remove(f"{ours}/{name}")
            return False
        except OSError:
            pass
    if not made:
        raise Failure("unwritable")
    return True


def settle(name: str, fingerprint: str | None, state: str) -> bool:
    """Replaces a claim's state. False if that could not be done in any root."""
    draft, made = f"{name}.{os.getpid()}.{time.monotonic_ns()}", 0
    for root in places.ROOTS:
        try:
            if made < COPIES:
                _link(root, draft, f"{fingerprint or '-'} {state}")
                os.rename(f"{root}/{draft}", f"{root}/{name}")
                made += 1
        except OSError:
            pass
    return made > 0


def drop(name: str) -> None:
    for root in places.ROOTS:
        places.remove(f"{root}/{name}")


def once(request: Request, work: Callable[[], Reply]) -> Reply:
    """Makes a change, unless it has been made or barred. A repeat gets the same value."""
    while True:
        listener = places.listen(request.id)
        if listener:
            try:
                if take(request):
                    return _record(request, work)
            finally:
                places.stop_listening(listener, request.id)
        claim = wait(request)
        if claim:
            return claim.outcome()
        time.sleep(0.01)


def announce(name: str) -> None:
    """For work that is harmless twice: it runs at every arrival, unless barred before the first.

    The claim's value is false until `confirm`.
    """
    try:
        create(name, "- done false")
    except Failure:
        pass  # A full disk must not keep a process from being stopped.
    claim = read(name)
    if claim and claim.state == "barred":
        raise Failure("barred")


def confirm(name: str) -> None:
    settle(name, None, "done true")


def wait(request: Request) -> Claim | None:
    """Waits for a change that is under way. If its owner has gone, its state is "lost"."""
    until = time.monotonic() + request.hold
    while True:
        claim = find(request)
        if not claim or claim.state not in UNDER_WAY:
            return claim
        left = until - time.monotonic()
        if not _outwait_owner(request.id, claim, max(left, 0)):
            # It may have finished since the first look.
            claim = find(request)
            return Claim("- lost") if claim and claim.state in UNDER_WAY else claim
        if left <= 0:
            return claim


def shell_lives(claim: Claim) -> bool:
    pid, started = claim.rest.split()
    try:
        if started == "-":
            os.kill(int(pid), 0)
            return True
        with open(f"/proc/{pid}/stat", "rb", 0) as stat:
            fields = stat.read().rsplit(b")")[-1].split()
        return fields[0] != b"Z" and fields[19:20] == [started.encode()]
    except OSError:
        return False


def _outwait_owner(name: str, claim: Claim, seconds: float) -> bool:
    """False if the owner was already gone."""
    if claim.state == "shell":
        time.sleep(min(seconds, 0.02))
        return shell_lives(claim)
    owner = places.connect(name)
    if owner:
        poll = select.poll()
        poll.register(owner, select.POLLIN)
        poll.poll(seconds * 1000)
        owner.close()
    return owner is not None


def _record(request: Request, work: Callable[[], Reply]) -> Reply:
    try:
        reply = work()
    except Exception as error:
        settle(request.id, request.fingerprint, f"failed {codec.encode(describe(error))}")
        raise
    settle(request.id, request.fingerprint, f"done {codec.encode(reply.value)}")
    return reply


def _bar_on_sender(request: Request) -> Claim | None:
    return read(f"{request.id}-{request.sender}") if request.sender else None


def _read_link(root: str, name: str) -> str | None:
    for _ in range(2):
        try:
            return os.readlink(f"{root}/{name}")
        except PermissionError:
            try:
                places.prepare(root)
            except OSError:
                break
        except OSError:
            break
    return None


def _link(root: str, name: str, text: str) -> None:
    try:
        os.symlink(text, f"{root}/{name}")
    except (FileNotFoundError, PermissionError):
        try:
            places.prepare(root)
        except OSError:
            pass  # The link then fails too, and not as a name that is taken.
        os.symlink(text, f"{root}/{name}")


def _observe(request: Request) -> Reply:
    claim = wait(request)
    if not claim:
        return Reply({"state": "absent"})
    if claim.state == "failed":
        return Reply({"state": "failed", "failure": codec.decode(claim.rest)})
    if claim.state == "done":
        return Reply({"state": "done", "value": codec.decode(claim.rest)})
    return Reply({"state": "running" if claim.state in UNDER_WAY else claim.state})


def _bar(request: Request) -> Reply:
    if places.former_claim(request.id):
        return Reply(False)
    create(f"{request.id}-{request.sender}" if request.sender else request.id, "- barred")
    claim = read(request.id)
    return Reply(not claim or claim.state == "barred")


CALLS = {"observe": _observe, "bar": _bar}
