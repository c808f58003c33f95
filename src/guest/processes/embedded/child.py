"""The user's program, in a session of its own, on pipes or a terminal."""
from __future__ import annotations

import fcntl
import os
import struct
import subprocess
import termios

import log
from launch import Launch

SHELL = b"/bin/sh"
# Linux refuses a single argument of 128 KiB.
LONGEST_INLINE_SCRIPT = 100_000
# Makes backspace erase a whole character. `termios` names it from 3.13 on.
IUTF8 = 0x4000


class Child:
    def __init__(self, launch: Launch) -> None:
        self._terminal: int | None = None
        if launch.size:
            self._terminal, theirs = os.openpty()
            modes = termios.tcgetattr(theirs)
            modes[0] |= IUTF8
            termios.tcsetattr(theirs, termios.TCSANOW, modes)
            self.resize(*launch.size)
            stdin = stdout = stderr = theirs
            self.input = os.dup(self._terminal)
            self.outputs = {self._terminal: log.STDOUT}
        else:
            stdin, self.input = os.pipe()
            our_stdout, stdout = os.pipe()
            our_stderr, stderr = os.pipe()
            self.outputs = {our_stdout: log.STDOUT, our_stderr: log.STDERR}

        def spawn(argv: list[bytes]) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                argv, cwd=launch.cwd, env=launch.env,
                stdin=stdin, stdout=stdout, stderr=stderr,
                start_new_session=True, preexec_fn=lambda: _prepare(launch))

        argv = _argv(launch)
        try:
            self._process = spawn(argv)
        except OSError:
            # A shell runs a script that has no #! line, and otherwise
            # gives the usual message and exit code.
            self._process = spawn([SHELL, b"-c", b'exec "$@"', b"sh", *argv])
        for descriptor in {stdin, stdout, stderr}:
            os.close(descriptor)

    def wait(self) -> int:
        code = self._process.wait()
        return code if code >= 0 else 128 - code

    def resize(self, columns: int, rows: int) -> None:
        if self._terminal is not None:
            size = struct.pack("HHHH", rows, columns, 0, 0)
            fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, size)

    def signal(self, number: int) -> bool:
        """Whether any group of the session was there to receive it."""
        # Its own group first, or it might see its children die and exit 0.
        groups = sorted(self._groups(),
                        key=lambda group: group != self._process.pid)
        return any([_signal(group, number) for group in groups])

    def _groups(self) -> set[int]:
        """Job control and `timeout` move children to groups of their own."""
        session = self._process.pid
        if not os.path.exists("/proc/self/stat"):
            return {session}
        groups = set()
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                if os.getsid(int(pid)) != session:
                    continue
                with open(f"/proc/{pid}/stat", "rb") as file:
                    state, _, group = file.read().rsplit(b")")[-1].split()[:3]
            except (OSError, ValueError):
                continue
            # An image without an init never reaps orphans.
            if state != b"Z" or self._process.returncode is None:
                groups.add(int(group))
        return groups


def _signal(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
        return True
    except (ProcessLookupError, PermissionError):
        return False


def _prepare(launch: Launch) -> None:
    os.umask(launch.umask)
    if launch.size:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _argv(launch: Launch) -> list[bytes]:
    if launch.script is None:
        return launch.argv
    if len(launch.script) <= LONGEST_INLINE_SCRIPT:
        return [SHELL, b"-c", b"--", launch.script]
    with open("script", "wb") as file:
        file.write(launch.script)
    return [SHELL, os.path.abspath(b"script")]
