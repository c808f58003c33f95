"""The user's program, in a session of its own, on pipes or a terminal."""
from __future__ import annotations

import errno
import fcntl
import os
import termios
from sys import byteorder

import places
from calls import Failure, Request
from family import Family

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

STDOUT, STDERR = 0, 1
SHELL = "/bin/sh"
# Linux refuses a single variable of 128 KiB.
LONGEST_INLINE_SCRIPT = 100_000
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
        self._script_file = ""
        try:
            os.chdir(os.path.join(places.HOME, args.get("cwd", "")))
        except OSError as error:
            raise Failure("cwd", errno=errno.errorcode[error.errno or errno.EIO]) from None
        env = {**args["inherited"], "PWD": os.getcwd()}
        if "terminal" in args:
            env["TERM"] = "xterm-256color"
        env.update(args["env"])
        argv = args.get("argv") or self._shell_for(request, env)
        streams = self._open_terminal(args["terminal"]) if "terminal" in args else self._open_pipes(
            args["stdin"] == "pipe" or len(request.body) > args["scriptBytes"])
        self.stdin_inode = os.fstat(streams[0]).st_ino
        # Closed by the exec. Until then a signal would meet the keeper's handlers.
        has_begun, will_begin = os.pipe()
        self.family.leader = self.pid = os.fork()
        if self.pid == 0:
            self._become(argv, env, streams)
        for descriptor in {*streams, will_begin}:
            os.close(descriptor)
        self._kills_before = _memory_kills()
        os.read(has_begun, 1)
        os.close(has_begun)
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
            packed = b"".join(number.to_bytes(2, byteorder) for number in numbers)
            fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, packed)

    def _shell_for(self, request: Request, env: dict[str, str]) -> list[str]:
        """The script is not an argument, or `pkill -f` in it would match its own shell."""
        script = bytes(request.body[:request.args["scriptBytes"]])
        if len(script) <= LONGEST_INLINE_SCRIPT:
            env["bs_c"] = "unset bs_c;" + os.fsdecode(script)
            return [SHELL, "-c", 'eval "$bs_c"']
        self._script_file = places.store(f"{request.id}.script", [script], places.FLEETING)
        if not self._script_file:
            raise Failure("unwritable")
        return [SHELL, self._script_file]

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

    def _open_pipes(self, has_input: bool) -> list[int]:
        if has_input:
            stdin, self.input = os.pipe()
        else:
            # Not an empty pipe, which some programs would search in place of their files.
            stdin = os.open(os.devnull, os.O_RDONLY)
        (our_stdout, stdout), (our_stderr, stderr) = os.pipe(), os.pipe()
        self.outputs = {our_stdout: STDOUT, our_stderr: STDERR}
        return [stdin, stdout, stderr]

    def _become(self, argv: list[str], env: dict[str, str], streams: list[int]) -> NoReturn:
        code = CANNOT_EXECUTE
        try:
            os.setsid()
            for number, descriptor in enumerate(streams):
                os.dup2(descriptor, number)
            if self.terminal is not None:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            self.family.join()
            _volunteer_for_memory_kills()
            _execute(argv, env)
        except OSError as error:
            is_missing = error.errno in (errno.ENOENT, errno.ENOTDIR)
            code = NOT_FOUND if is_missing else CANNOT_EXECUTE
            why = "not found" if is_missing else error.strerror
            os.write(2, os.fsencode(f"{argv[0]}: {why}\n"))
        finally:
            os._exit(code)


def _execute(argv: list[str], env: dict[str, str]) -> NoReturn:
    """As a shell would. `os.execvpe` imports a module, and runs no script without a #! line."""
    program = argv[0]
    directories = [""] if "/" in program else env.get("PATH", os.defpath).split(":")
    failure = OSError(errno.ENOENT, "")
    for path in [f"{directory}/{program}" if directory else program for directory in directories]:
        try:
            if os.access(path, os.F_OK):
                os.execve(path, argv, env)
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                os.execve(SHELL, [SHELL, path, *argv[1:]], env)
            failure = error
    raise failure


def _volunteer_for_memory_kills() -> None:
    """Only root can make the keeper a less likely victim. Anyone can make its child likelier."""
    try:
        os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"500")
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
