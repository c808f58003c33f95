"""The user's program, in a session of its own, on pipes or a terminal."""
from __future__ import annotations

import errno
import fcntl
import os
import sys
import termios

import places
from calls import Failure, Request
from family import Family
from program import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from sessions import Run

# REPORT carries an interpreter cell's value, displays and error.
STDOUT, STDERR, REPORT = 0, 1, 2
# Makes backspace erase a whole character. `termios` names it from 3.13 on.
IUTF8 = 0x4000
NOT_FOUND, CANNOT_EXECUTE = 127, 126


class Child:
    """Raises only if nothing was started."""

    def __init__(self, request: Request) -> None:
        args = request.args
        self.family = Family(request.id)
        self.terminal: int | None = None
        self.input: int | None = None
        self.outputs: dict[int, int] = {}
        self.status: int | None = None
        try:
            os.chdir(os.path.join(places.HOME, args.get("cwd", "")))
        except OSError as error:
            raise Failure("cwd", errno=errno.errorcode[error.errno or errno.EIO]) from None
        work: Program | Run
        work = __import__("sessions").Run(request) if "session" in args else Program(request)
        self._script_file = work.script_file
        if "terminal" in args:
            streams = self._open_terminal(args["terminal"])
        else:
            has_input = args["stdin"] == "pipe" or len(request.body) > args["scriptBytes"]
            streams = self._open_pipes(has_input, REPORT if "session" in args else STDERR)
            # Lets the other user open /dev/stderr. This is safe, as nobody else can reach the pipe.
            if "user" in args and places.IS_LINUX:
                for pipe in streams[0 if has_input else 1:]:
                    os.fchmod(pipe, 0o666)
        self.stdin_inode = os.fstat(streams[0]).st_ino
        self.family.leader = self.pid = self._spawn(work, streams) or self._fork(work, streams)
        for descriptor in set(streams):
            os.close(descriptor)
        _volunteer_for_memory_kills(self.pid)
        self._kills_before = _memory_kills()
        os.chdir("/")

    def reap(self) -> None:
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if pid:
            self.status = status
            if self._script_file:
                places.remove(self._script_file)

    def met_memory_limit(self) -> bool:
        return _memory_kills() > self._kills_before

    def resize(self, size: dict[str, int]) -> None:
        if self.terminal is not None:
            numbers = (size["rows"], size["columns"], 0, 0)
            packed = b"".join(number.to_bytes(2, sys.byteorder) for number in numbers)
            fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, packed)

    def _open_terminal(self, size: dict[str, int]) -> list[int]:
        self.terminal, theirs = os.openpty()
        self.terminal_name = os.ttyname(theirs)
        modes = termios.tcgetattr(theirs)
        modes[0] |= IUTF8
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
        self.resize(size)
        self.input = os.dup(self.terminal)
        self.outputs = {os.dup(self.terminal): STDOUT}
        return [theirs] * 3

    def _open_pipes(self, has_input: bool, last_stream: int) -> list[int]:
        if has_input:
            stdin, self.input = os.pipe()
        else:
            # Not an empty pipe, which some programs would search in place of their files.
            stdin = os.open(os.devnull, os.O_RDONLY)
        pipes = [os.pipe() for _ in range(last_stream + 1)]
        self.outputs = {ours: stream for stream, (ours, _) in enumerate(pipes)}
        return [stdin, *(theirs for _, theirs in pipes)]

    def _spawn(self, work: Program | Run, streams: list[int]) -> int:
        """Starts the program without a fork. Returns 0 if `_fork` must be used instead."""
        if not isinstance(work, Program) or work.account or self.terminal is not None:
            return 0
        actions = [(os.POSIX_SPAWN_DUP2, each, number) for number, each in enumerate(streams)]
        try:
            self.family.join()
            return os.posix_spawn(work.candidates()[0], work.argv, work.env,
                                  file_actions=actions, setsid=True)
        except (OSError, IndexError, NotImplementedError):
            return 0
        finally:
            self.family.leave()

    def _fork(self, work: Program | Run, streams: list[int]) -> int:
        # Closed once the child is ready. Until then a signal would meet the keeper's handlers.
        has_begun, will_begin = os.pipe()
        pid = os.fork()
        if pid == 0:
            self._become(work, streams)
        os.close(will_begin)
        os.read(has_begun, 1)
        os.close(has_begun)
        return pid

    def _become(self, work: Program | Run, streams: list[int]) -> NoReturn:
        code = CANNOT_EXECUTE
        try:
            os.setsid()
            for number, descriptor in enumerate(streams):
                os.dup2(descriptor, number)
            if self.terminal is not None:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            self.family.join()
            if isinstance(work, Program):
                work.execute()
            work.listen()
            os.closerange(len(streams), max(map(int, os.listdir("/dev/fd"))) + 1)
            code = work.stand_in()
        except OSError as error:
            is_missing = error.errno in (errno.ENOENT, errno.ENOTDIR)
            code = NOT_FOUND if is_missing else CANNOT_EXECUTE
            name = work.argv[0] if isinstance(work, Program) else "run"
            os.write(2, os.fsencode(f"{name}: {'not found' if is_missing else error.strerror}\n"))
        finally:
            os._exit(code)


def _volunteer_for_memory_kills(pid: int) -> None:
    """Makes the OOM killer prefer the child. Protecting the keeper instead would need root."""
    try:
        with open(f"/proc/{pid}/oom_score_adj", "wb", 0) as score:
            score.write(b"500")
    except OSError:
        pass


def _memory_kills() -> int:
    for path in ("/sys/fs/cgroup/memory.events", "/proc/vmstat"):
        try:
            with open(path, "rb", 0) as counters:
                return int(counters.read().partition(b"\noom_kill ")[2].split()[0])
        except (OSError, IndexError):
            pass
    return 0
