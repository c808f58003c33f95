"""One command, process or terminal, from its start until its ending is recorded."""
from __future__ import annotations

import fcntl
import os
import select
from _thread import start_new_thread

import claims
import log
import results
from calls import Request
from child import REPORT, Child
from family import Family
from feeder import Feeder
from results import Capture, Ending

DEADLINE_GRACE_SECONDS = 2
# How long a filter may go on writing after the command has exited.
FINISHING_SECONDS = 2
READ_BYTES = 1 << 16
# What a busy pipe is widened to, and so the most that one can hold when its writer exits.
PIPE_BYTES, F_SETPIPE_SZ = 1 << 20, 1031
KILLED = 128 + 9
MOST_REPORT_BYTES = 16 << 20
# Longer than `GIVE_UP_SECONDS` in sessions.py, so that a run can end its session first.
RUN_GRACE_SECONDS = 15


class Job:
    def __init__(self, request: Request) -> None:
        args = request.args
        self.id, self.fingerprint = request.id, request.fingerprint
        self.child = Child(request)
        self.feeder = Feeder(self.child)
        self.feeder.add(request.body[args["scriptBytes"]:])
        if args["stdin"] != "pipe":
            self.feeder.close()
        self.capture = Capture(**args["capture"]) if "capture" in args else None
        has_log = not self.capture or "reader" in args
        self.log = log.Writer(self.id, is_lazy=self.capture is not None) if has_log else None
        self.ending: Ending | None = None
        # The disk had no room, so only this process has some of the output.
        self.holds_output = False
        # The seconds for which it has run, leaving out those for which the sandbox was suspended.
        self.age = 0.0
        self._deadline: float = args.get("deadlineSeconds", float("inf"))
        self._is_kept: bool = not args.get("discardsOutput")
        self._is_run = "session" in args
        # What a run starts descends from its shell or interpreter.
        self._writers = Family(args["session"]["id"]) if self._is_run else self.child.family
        self._stops_when_full = bool(args.get("stopsWhenFull"))
        # A hash of its command and variables. It stays in memory, as on disk it would help to guess
        # them.
        self.spec: str | None = args.get("spec")
        self._read_sizes = dict.fromkeys(self.child.outputs, READ_BYTES)
        self._is_stalled = self._is_stopping = False
        self._cause = "exit"
        self._finishing_left: float = FINISHING_SECONDS
        self._saved = (0.0, 0)

    def watch(self, poll: select.poll) -> float:
        """Registers what it waits for, and gives how long it can wait."""
        self._is_stalled = not self.ending and self.log is not None and not self.log.has_room()
        if not self._is_stalled:
            for output in self.child.outputs:
                poll.register(output, select.POLLIN)
        self.feeder.deliver()
        if self.feeder.is_pacing:
            return 0.002
        if self.feeder.descriptor is not None and self.feeder.has_input:
            poll.register(self.feeder.descriptor, select.POLLOUT)
        if self.ending or self._is_stopping and self.child.status is None:
            return 1
        return 0.005 if self.child.status is not None else max(self._deadline - self.age, 0.002)

    def advance(self, ready: set[int], seconds: float) -> None:
        self.age += seconds
        for output in ready.intersection(self.child.outputs):
            self._copy(output)
        if self.ending:
            return
        if self.child.status is None:
            self.child.reap()
        if self.child.status is None:
            if self.age >= self._deadline:
                self.stop("timeout", DEADLINE_GRACE_SECONDS)
            elif self._stops_when_full and self.capture and self.capture.is_truncated:
                self.stop("flood", DEADLINE_GRACE_SECONDS)
            self._save_progress()
        elif not self._is_stopping and not self._awaits_filters(seconds):
            self._finish(self.child.status)

    def stop(self, cause: str, grace: float) -> None:
        """On a thread, because the command may have output to write before it goes."""
        def end() -> None:
            try:
                self.child.family.end(RUN_GRACE_SECONDS if self._is_run else grace)
            finally:
                self._is_stopping = False

        if self._cause == "exit" and self.child.status is None:
            self._cause, self._is_stopping = cause, True
            try:
                start_new_thread(end, ())
            except RuntimeError:
                end()

    def close(self) -> None:
        if self.log:
            self.log.close()
        if self.child.terminal is not None:
            os.close(self.child.terminal)

    def _copy(self, output: int) -> int:
        try:
            data = os.read(output, self._read_sizes[output])
        except BlockingIOError:
            return 0
        except OSError:  # How a terminal reports its end.
            data = b""
        stream = self.child.outputs[output]
        if not data:
            del self.child.outputs[output]
            os.close(output)
        elif stream == REPORT:
            if self.capture and len(self.capture.report) < MOST_REPORT_BYTES:
                self.capture.report += data
        elif not self.ending:  # Later output is read all the same, or its writer would be killed.
            if self.capture:
                self.capture.add(stream, data)
            if self.log:
                self.log.add(stream, data)
            if len(data) == READ_BYTES == self._read_sizes[output]:
                self._widen(output)
        return len(data)

    def _widen(self, output: int) -> None:
        self._read_sizes[output] = PIPE_BYTES
        try:
            fcntl.fcntl(output, F_SETPIPE_SZ, PIPE_BYTES)
        except OSError:
            pass

    def _awaits_filters(self, seconds: float) -> bool:
        if not self._is_stalled:
            self._finishing_left -= seconds
            self._drain(1)
        may_wait = self.child.outputs and self.child.terminal is None and self._finishing_left > 0
        return bool(may_wait) and self._writers.is_finishing(self.child.stdin_inode)

    def _drain(self, most: int) -> None:
        """Background children may hold the pipes open, so this reads only what they hold now."""
        for output in list(self.child.outputs):
            left = most
            poll = select.poll()
            poll.register(output, select.POLLIN)
            while left > 0 and output in self.child.outputs and poll.poll(0):
                left -= self._copy(output) or left

    def _save_progress(self) -> None:
        """So that a command that a stop cuts short still shows what it wrote."""
        at, written = self._saved
        capture = self.capture
        if capture and capture.written > written and self.age > at + 0.2 + capture.size / 2e6:
            self._saved = (self.age, capture.written)
            results.store(self.id, capture, self._is_kept)

    def _finish(self, status: int) -> None:
        self._drain(PIPE_BYTES)
        self.feeder.abandon()
        number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
        code = 128 + number if number else os.WEXITSTATUS(status)
        if self._cause == "exit" and code == KILLED and self.child.met_memory_limit():
            self._cause = "memory"
        capture = self.capture
        has_output = capture is not None and capture.written + len(capture.report) > 0
        if capture and has_output:
            self.holds_output = not results.store(self.id, capture, self._is_kept)
        # The log is needed on disk only if there is no complete result for a reader to fall back
        # on.
        if self.log and (not capture or capture.is_truncated):
            self.holds_output |= not self.log.flush()
            self.log.has_room()
        end = self.log.end if self.log else 0
        self.ending = Ending(self._cause, code, _name_of(number), end, has_output)
        claims.settle(self.id, self.fingerprint, str(self.ending))


def _name_of(signal: int) -> str:
    if not signal:
        return "-"
    names = [name[3:] for name, value in vars(__import__("_signal")).items()
             if value == signal and name.startswith("SIG") and "_" not in name]
    return min(names, default=str(signal))
