"""Stays with one process from its start until the last of its children ends.

One lock, `changed`, guards all state, and every change is announced on it.
"""
from __future__ import annotations

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from socket import socket
from threading import Condition, Thread

import channel
import log
import record
import sweep
from child import Child
from feeder import Feeder
from launch import Launch
from pump import Pump

REMEMBERED_CONTROLS = 65_536
CONTROLS_IN_RECORD = 256
CANNOT_EXECUTE = 126


def supervise(launch: Launch, listener: int) -> None:
    # A handler, unlike an ignored signal, is not inherited. So the child
    # starts with the defaults, and a stray `pkill python` loses no result.
    for name in ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGTSTP"):
        signal.signal(signal.Signals[name], lambda *_: None)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        child = Child(launch)
    except OSError as error:
        writer = log.Writer()
        message = f"Cannot start the process: {error.strerror}\n"
        writer.append(log.STDOUT if launch.size else log.STDERR,
                      message.encode())
        record.Ending(CANNOT_EXECUTE, False, writer.end, []).save()
        return
    Supervisor(child, launch).run(socket(fileno=listener))


class Supervisor:
    def __init__(self, child: Child, launch: Launch) -> None:
        self._child = child
        self._deadline = launch.deadline
        self._changed = Condition()
        self._pump = Pump(child.outputs, self._changed)
        self._feeder = Feeder(child.input, self._changed)
        self._applied: dict[str, None] = {}
        self._exited = self._recorded = self._timed_out = False
        with self._changed:
            self._feeder.add(launch.stdin)
            if not launch.keeps_stdin_open:
                self._feeder.close()

    def run(self, listener: socket) -> None:
        pump = _spawn(self._pump.run)
        _spawn(self._feeder.run)
        _spawn(lambda: self._serve(listener))
        if self._deadline is not None:
            _spawn(self._enforce_deadline)
        sweeper = _spawn(sweep.run)
        code = self._child.wait()
        with self._changed:
            self._exited = True
            self._feeder.close()
            self._pump.finish()
        pump.join()
        self._record(code)
        self._pump.discard()
        # Children that outlive it can still be signalled.
        while self._child.signal(0):
            time.sleep(2)
        sweeper.join()
        record.remove(channel.ADDRESS)

    def _record(self, code: int) -> None:
        controls = list(self._applied)[-CONTROLS_IN_RECORD:]
        end = self._pump.log.end + self._pump.lost
        # Without a record it shows as lost, once this supervisor has left.
        with suppress(OSError):
            record.Ending(code, self._timed_out, end, controls).save()
        with self._changed:
            self._recorded = True
            self._changed.notify_all()

    def _enforce_deadline(self) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._exited,
                                          self._deadline):
                self._timed_out = True
                self._child.signal(signal.SIGKILL)

    def _serve(self, listener: socket) -> None:
        while True:
            connection, _ = listener.accept()
            _spawn(partial(self._answer, connection))

    def _answer(self, connection: socket) -> None:
        try:
            line, found, payload = channel.receive(connection).partition(b"\n")
            if found:
                with self._changed:
                    answer = self._handle(line.decode().split(), payload)
                connection.sendall(answer.encode())
        except ConnectionError:
            pass
        finally:
            connection.close()

    def _handle(self, words: list[str], payload: bytes) -> str:
        verb, seconds, *rest = words
        hold = float(seconds)
        if verb == "status":
            self._changed.wait_for(lambda: self._recorded, hold)
        elif verb == "attach":
            self._pump.attach(rest[0], int(rest[1]) if rest[1:] else None)
        elif verb == "read":
            cursor = int(rest[1])
            self._pump.attach(rest[0], cursor)
            self._changed.wait_for(
                lambda: self._recorded or self._pump.log.end > cursor, hold)
        else:
            return self._control(verb, hold, rest[0], rest[1:], payload)
        return "done"

    def _control(self, verb: str, hold: float, identity: str,
                 arguments: list[str], payload: bytes) -> str:
        """Applies a control once, however often it arrives."""
        if verb == "write":
            self._changed.wait_for(
                lambda: identity in self._applied or not self._feeder.is_full,
                hold)
        if identity in self._applied:
            return "done"
        if verb == "signal":
            self._child.signal(signal.Signals[arguments[0]])
        elif verb == "close":
            self._feeder.close()
        elif self._exited:
            return "ended"
        elif verb == "resize":
            self._child.resize(int(arguments[0]), int(arguments[1]))
        elif self._feeder.is_closed:
            return "closed"
        elif self._feeder.is_full:
            return "full"
        elif len(payload) != int(arguments[0]):
            return "incomplete"
        else:
            self._feeder.add(payload)
        self._applied[identity] = None
        if len(self._applied) > REMEMBERED_CONTROLS:
            del self._applied[next(iter(self._applied))]
        return "done"


def _spawn(work: Callable[[], None]) -> Thread:
    thread = Thread(target=work, daemon=True)
    thread.start()
    return thread
