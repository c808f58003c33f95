"""Finds and ends everything that a command started.

A command is given a number of its own as its limit on file locks, which Linux no longer enforces.
Every descendant inherits it: one that starts a session, clears its variables or is orphaned too.
So they can be found from any process, even after their keeper has been killed.
"""
from __future__ import annotations

import os
import resource
import select
import time

import places
from program import system_program

RLIMIT_LOCKS = 10
ID_BITS = 40
SIGKILL, SIGTERM = 9, 15
SIGCONT = 18 if places.IS_LINUX else 19
# How long a process gets to obey SIGKILL.
KILL_SECONDS = 15
FORKED_WITHOUT_EXEC = 0x40
# The part of a mark that is the same for a whole sandbox.
SANDBOX_MARK = 1 << 22 | places.SALT % (1 << 22)


class Process:
    def __init__(self, pid: int) -> None:
        with open(f"/proc/{pid}/stat", "rb", 0) as stat:
            fields = stat.read().rsplit(b")")[-1].split()
        self.pid = pid
        self.parent, self.session, self.flags = int(fields[1]), int(fields[3]), int(fields[6])
        self.is_busy = fields[0] in (b"R", b"D")
        # A process whose first thread has ended also shows as a zombie.
        self.is_dead = fields[0] in (b"Z", b"X") and int(fields[17]) <= 1
        self.identity = (pid, fields[19])
        # Smaller for an older process.
        self.age = (int(fields[19]), pid)

    def mark(self) -> int:
        try:
            return resource.prlimit(self.pid, RLIMIT_LOCKS)[0]
        except PermissionError:
            with open(f"/proc/{self.pid}/limits", "rb", 0) as limits:
                soft = limits.read().partition(b"Max file locks")[2].split()[0]
            return int(soft) if soft.isdigit() else -1


class Family:
    """The processes of the command with this id, or of all commands if it is None."""

    def __init__(self, name: str | None) -> None:
        self._mark = SANDBOX_MARK << ID_BITS | int(name[:ID_BITS // 4], 16) if name else 0
        # The command's pid, known only to its keeper. Without /proc, only this process group can be
        # found.
        self.leader = 0
        # A child of sudo loses the mark, and is then known by its parent for as long as that lives.
        self._seen: set[tuple[int, bytes]] = set()

    def join(self) -> None:
        _set_mark(self._mark or resource.RLIM_INFINITY)

    def leave(self) -> None:
        _set_mark(resource.RLIM_INFINITY)

    def members(self) -> list[Process]:
        """Oldest first, or a shell might see its child die and carry on."""
        found: dict[int, Process] = {}
        others = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                process = Process(int(pid))
                if process.is_dead:
                    continue
                if self._owns(process):
                    found[process.pid] = process
                else:
                    others.append(process)
            except (OSError, IndexError):
                pass
        for process in sorted(others, key=lambda each: each.age):
            if process.parent in found:
                found[process.pid] = process
        self._seen = {process.identity for process in found.values()}
        return sorted(found.values(), key=lambda each: each.age)

    def signal(self, number: int) -> bool:
        """Signals every member. False if there was none."""
        if not places.IS_LINUX:
            return self.leader > 0 and send(-self.leader, number)
        members = self.members()
        guarded = [str(member.pid) for member in members if not send(member.pid, number)]
        if guarded and number:
            _send_as_root(guarded, number)
        return bool(members)

    def end(self, grace: float) -> bool:
        """SIGTERM, then SIGKILL. False if something is still alive."""
        if not self.signal(SIGTERM):
            return True
        self.signal(SIGCONT)
        return self._outlast(0, grace) or self._outlast(SIGKILL, KILL_SECONDS)

    def is_finishing(self, stdin: int) -> bool:
        """Whether a filter such as `>(sed ...)` is still passing on what the command wrote."""
        return places.IS_LINUX and any(_is_filtering(each, stdin) for each in self.members())

    def _outlast(self, number: int, seconds: float) -> bool:
        """Counts its own pauses and not the clock, which runs on in a suspended sandbox."""
        pause, empty_looks = 0.002, 0
        while seconds > 0:
            # One look can miss a process that forks and exits while the list is being read.
            empty_looks = 0 if self.signal(number) else empty_looks + 1
            if empty_looks == 2:
                return True
            if not empty_looks:
                time.sleep(pause)
                seconds -= pause
                pause = min(pause * 2, 0.05)
        return False

    def _owns(self, process: Process) -> bool:
        if process.identity in self._seen or 0 < self.leader == process.session:
            return True
        mark = process.mark()
        return mark == self._mark if self._mark else mark >> ID_BITS == SANDBOX_MARK


def _set_mark(mark: int) -> None:
    try:
        if places.IS_LINUX:
            resource.setrlimit(RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))
    except (OSError, ValueError):
        pass


def _is_filtering(process: Process, stdin: int) -> bool:
    if process.is_busy and process.flags & FORKED_WITHOUT_EXEC:
        return True  # Too new to tell.
    path = f"/proc/{process.pid}/fd/0"
    try:
        if not os.readlink(path).startswith("pipe:") or os.stat(path).st_ino == stdin:
            return False
        pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    has_input_or_end = bool(poll.poll(0))
    os.close(pipe)
    return has_input_or_end or process.is_busy


def send(pid: int, number: int) -> bool:
    """False if the process is another user's, or if a negative pid names no group."""
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        return pid > 0
    except PermissionError:
        return False
    return True


def _send_as_root(pids: list[str], number: int) -> None:
    argv = ["sudo", "-n", "/bin/sh", "-c", f'kill -{number} "$@"', "sh", *pids]
    try:
        sudo = system_program("sudo") or "sudo"
        os.waitpid(os.posix_spawn(sudo, argv, {"PATH": os.defpath}), 0)
    except OSError:
        pass
