"""Stays with one command at a time, and owns its pipes, its deadline and its record.

It is a fork of the helper in a session of its own, so that it outlives the helper and its client.
Any helper can reach it on the socket named for the command's id, with the frames that clients use.
"""
from __future__ import annotations

import _socket
import gc
import os
import select
import time

import claims
import codec
import frames
import helper
import places
from calls import Failure, Reply, Request, answer, describe
from frames import Frame
from job import Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal

TICK_SECONDS = 0.25
# A step of the clock longer than this was a suspension.
LONGEST_STEP_SECONDS = 1
# A live command's first output waits this long for the exit, which then needs no second trip.
GATHER_SECONDS = 0.004
# How long output that the disk had no room for is held for its reader.
HOLDING_SECONDS = 600
# After more output than this, a keeper has grown and is not used again.
REUSABLE_BYTES = 256 << 10
SURVIVED = "HUP INT QUIT TERM PIPE XFSZ TSTP TTIN TTOU USR1 USR2 CHLD".split()


def serve(first: _socket.socket) -> None:
    os.setsid()
    helper.keep_only(first.fileno())
    # Collecting objects inherited from the helper would close descriptor numbers that are reused
    # here.
    gc.freeze()
    bell, ring = os.pipe()
    os.set_blocking(ring, False)
    signal.set_wakeup_fd(ring)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for name in SURVIVED:
        # A handler, unlike an ignored signal, is not inherited by the command.
        signal.signal(getattr(signal, f"SIG{name}"), lambda *_: None)
    while _keep(Request(frames.read(first.recv_into, 4 * frames.MOST_BYTES)), first, bell):
        pass


def _keep(request: Request, first: _socket.socket, bell: int) -> bool:
    """Runs one command. Returns whether this process can be reused for another."""
    listener = places.listen(request.id)
    try:
        if not listener or not claims.take(request):
            raise Failure("taken")
        job = _begin(request)
    except Exception as error:
        if listener:
            places.stop_listening(listener, request.id)
        send(first, Frame(0, {"error": describe(error)}))
        return False
    request.body = b""
    return Keeper(job, listener, first, bell).run(request)


def _begin(request: Request) -> Job:
    try:
        os.umask(request.args["umask"])
        return Job(request)
    except Exception as error:
        # A keyed call leaves its key free for another try. Any other refusal is recorded, so that a
        # replay cannot run the command.
        failure: dict[str, Any] = {**describe(error), "refused": True}
        if request.fingerprint and request.sender:
            claims.drop(request.id)
        else:
            claims.settle(request.id, request.fingerprint, f"failed {codec.encode(failure)}")
        raise Failure(**failure) from None


def send(connection: _socket.socket, frame: Frame) -> None:
    frames.write(connection.sendmsg, frame.parts())


class Waiting:
    def __init__(self, request: Request, now: float) -> None:
        self.request = request
        self.until = now + request.hold


class Keeper:
    def __init__(self, job: Job, listener: _socket.socket, first: _socket.socket,
                 bell: int) -> None:
        self._job = job
        self._listener: _socket.socket | None = listener
        self._first = first
        self._bell = bell
        self._callers: dict[_socket.socket, Waiting | None] = {}
        self._is_free = False
        self._leave_at = float("inf")

    def run(self, request: Request) -> bool:
        job = self._job
        self._admit(self._first, request)
        before = time.monotonic()
        while self._listener or job.child.outputs:
            poll = select.poll()
            seconds = min(job.watch(poll), TICK_SECONDS)
            poll.register(self._bell, select.POLLIN)
            for source in filter(None, [self._listener, *self._callers]):
                poll.register(source, select.POLLIN)
            for waiting in filter(None, self._callers.values()):
                seconds = min(seconds, max(waiting.until - job.age, 0))
            ready = {descriptor for descriptor, _ in poll.poll(seconds * 1000)}
            if self._bell in ready:
                os.read(self._bell, 512)
            now = time.monotonic()
            job.advance(ready, min(now - before, LONGEST_STEP_SECONDS))
            before = now
            self._hear(ready)
            self._answer_all()
            if job.ending and self._listener:
                self._leave(self._listener)
        job.close()
        return self._is_free

    def _leave(self, listener: _socket.socket) -> None:
        """Stops listening, unless output is held in memory. Later calls read the record."""
        job = self._job
        self._leave_at = min(self._leave_at, job.age + HOLDING_SECONDS)
        if job.holds_output and job.age < self._leave_at:
            return
        places.stop_listening(listener, job.id)
        self._listener = None
        for caller in list(self._callers):
            self._dismiss(caller)

    def _hear(self, ready: set[int]) -> None:
        for caller in [each for each in self._callers if each.fileno() in ready]:
            try:
                self._admit(caller, Request(frames.read(caller.recv_into)))
            except (EOFError, OSError, ValueError):
                self._dismiss(caller)
        if self._listener and self._listener.fileno() in ready:
            caller = places.accept(self._listener)
            caller.settimeout(10)
            self._callers[caller] = None
            if not places.is_ours(caller):
                self._dismiss(caller)

    def _admit(self, caller: _socket.socket, request: Request) -> None:
        job, args = self._job, request.args
        if job.log and "reader" in args:
            job.log.attach(args["reader"], args.get("cursor"))
        if request.name == "jobs.stop":
            job.stop("cancel", args["graceSeconds"])
        if request.name == "jobs.release":
            job.holds_output = False
        self._callers[caller] = Waiting(request, job.age)

    def _dismiss(self, caller: _socket.socket) -> None:
        del self._callers[caller]
        if not (self._is_free and caller is self._first):
            caller.close()

    def _answer_all(self) -> None:
        for caller, waiting in list(self._callers.items()):
            if not waiting or not self._is_due(waiting):
                continue
            request = waiting.request
            frame = answer(0, lambda: self._reply(request))
            if caller is self._first and self._can_be_reused():
                frame.head["free"] = self._is_free = True
            try:
                send(caller, frame)
            except OSError:
                pass
            self._dismiss(caller)

    def _is_due(self, waiting: Waiting) -> bool:
        job, args = self._job, waiting.request.args
        if waiting.request.name == "jobs.control":
            has_news = args["kind"] != "write" or not job.feeder.is_full
        else:
            has_news = job.log is not None and job.log.end > args.get("cursor", job.log.end)
            if has_news and job.capture:
                waiting.until, has_news = min(waiting.until, job.age + GATHER_SECONDS), False
        is_over = job.ending is not None or job.age >= waiting.until
        return has_news or is_over or self._has_other_input(waiting.request)

    def _has_other_input(self, request: Request) -> bool:
        """A caller can get here with no claim to check: before it is made, or once it is gone."""
        is_about_the_job = request.name in ("jobs.start", "jobs.look")
        return is_about_the_job and request.fingerprint not in (None, self._job.fingerprint)

    def _can_be_reused(self) -> bool:
        job = self._job
        capture = job.capture
        is_small = capture is not None and capture.written + len(capture.report) <= REUSABLE_BYTES
        return is_small and job.ending is not None and not (job.child.outputs or job.holds_output)

    def _reply(self, request: Request) -> Reply:
        job, args = self._job, request.args
        if self._has_other_input(request):
            raise Failure("conflict")
        if request.name == "jobs.control":
            if args["kind"] == "write" and job.feeder.is_full and not claims.find(request):
                raise Failure("full")
            return claims.once(request, lambda: self._control(request))
        value: dict[str, Any] = {"state": "running", "start": 0, "end": 0}
        if job.ending:
            value.update(state="ended", ending=job.ending.describe())
        else:
            value.update(pid=job.child.pid, matches=args.get("spec") in (None, job.spec))
        if job.child.status is None and not job.feeder.is_closed:
            value["orders"] = f"/proc/{os.getpid()}/fd/{job.feeder.descriptor}"
        body = b""
        if job.log:
            value.update(start=job.log.start, end=job.log.end)
            if args.get("cursor", job.log.tail_start) < job.log.tail_start:
                return Reply({**value, "isOnDisk": True})
            if "cursor" in args and args["room"]:
                page = job.log.read_tail(args["cursor"], args["room"])
                value["page"], body = page.value, page.data
                if args["cursor"] + len(body) < job.log.end:
                    return Reply(value, body)
        if job.ending and job.capture and "offset" in args:
            whole = b"".join(job.capture.parts())
            value["resultBytes"] = len(whole)
            body += whole[args["offset"]:args["offset"] + args["room"] - len(body)]
        return Reply(value, body)

    def _control(self, request: Request) -> Reply:
        job, args = self._job, request.args
        if args["kind"] == "signal":
            job.child.family.signal(getattr(signal, args["signal"]))
        elif args["kind"] == "closeStdin":
            job.feeder.close()
        elif job.child.status is not None:
            raise Failure("ended")
        elif args["kind"] == "resize":
            job.child.resize(args["size"])
        elif job.feeder.is_closed:
            raise Failure("closed")
        else:
            job.feeder.add(request.body)
        job.feeder.deliver()
        return Reply()
