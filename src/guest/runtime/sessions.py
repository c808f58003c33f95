"""Shells and interpreters. Each is a process that takes orders on its stdin.

A run is a command like any other, with a claim, a keeper and a deadline. Its child is a stand-in
that lends the session its own pipes, through /proc, and exits as the run did.
"""
from __future__ import annotations

import os
import select
import time

import environment
import helper
import jobs
import places
from calls import Failure, Request
from family import SIGKILL, SIGTERM, Family, Process, send
from frames import Frame
from program import search, store_script, system_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

# After a run is told to stop: when what it started is killed, and when the session itself is.
KILL_SECONDS, GIVE_UP_SECONDS = 2, 10
TICK_SECONDS = 0.05
NOT_RUN = 126
# Drops the working directory from sys.path, where a `token.py` would shadow Python's own.
START_KERNEL = 'import os, sys; sys.path[:] = filter(None, sys.path); exec(os.environ.pop("bs_k"))'

# Interactive, because only then does bash live through an error in an expansion and go back to its
# top level on SIGINT. A run is sourced before `&&`, where `set -e` cannot make bash exit. The ERR
# trap does its work instead, so `trap` is wrapped to keep a user's handler from replacing ours.
# A RETURN trap is set one return later, or the wrapper's own would fire it.
SHELL_SET_UP = rb'''set +H +o history; unset HISTFILE; PS1= PS2= PROMPT_COMMAND=; set -E
bs_abort() { [ -z "${bs_busy-}" ] || { bs_busy=; builtin kill -INT $$; }; }
bs_note() { bs_status=$1; return "$1"; }
bs_fail() { case $BASHPID:$- in
  $$:*e*) bs_code=$bs_status; builtin set +e; bs_abort ;; *e*) builtin exit "$bs_status" ;; esac; }
bs_arm() { builtin trap 'bs_note "$?" && :; '"${bs_err-}"$'\nbs_fail' ERR; }
bs_begin() { bs_busy=1 bs_code= bs_err=; bs_arm; }
bs_end() { builtin set +eux -E; bs_busy=; builtin echo "${bs_code:-$1}" >"$2"; }
trap bs_abort URG; trap 'exit 143' TERM
trap() { builtin trap "$@" || return; [ "${1-}" != -- ] || shift; local bs_on
  case $#:${1-} in 0:* | *:-?*) return 0 ;; 1:*) builtin set -- - "$1" ;; esac
  for bs_on in "${@:2}"; do case ${bs_on^^} in ERR) bs_err=${1#-}; bs_arm ;; esac; done
  for bs_on in "${@:2}"; do case ${bs_on^^} in
    RETURN) builtin trap "$(builtin printf 'builtin trap -- %q RETURN' "$1")" RETURN ;; esac; done
}
'''


def prepare(request: Request) -> None:
    """Turns the start of a session into the start of its program."""
    args = request.args
    if not places.IS_LINUX:
        raise Failure("no-session", needs="Linux")
    if args["about"]["session"] == "shell":
        bash = system_program("bash")
        if not bash:
            raise Failure("no-session", needs="bash")
        args["argv"] = [bash, "--noprofile", "--norc", "--noediting", "-i"]
        request.body = SHELL_SET_UP
        return
    env = {**environment.current(), **args["env"]}
    name = args["argv"][0]
    asked = os.path.join(places.HOME, name) if "/" in name else name
    python = next(iter(search(asked, env.get("PATH", ""))), None) or system_program(asked)
    if not python or not os.access(python, os.X_OK) or os.path.isdir(python):
        raise Failure("no-python")
    args["argv"] = [python, "-u", "-c", START_KERNEL]
    args["env"] = {**args["env"], "bs_k": helper.source_of("kernel")}


class Run:
    """Made by the run's keeper. Raises if the session has gone."""

    def __init__(self, request: Request) -> None:
        self._id = request.args["session"]["id"]
        self._is_shell = request.args["session"]["kind"] == "shell"
        report = jobs.ask_keeper(self._id, _look_at(self._id))
        if not report or "orders" not in report.value:
            raise Failure("gone")
        self._pid: int = report.value["pid"]
        self._orders: str = report.value["orders"]
        self._is_stopping = False
        code = bytes(request.body)
        # In braces it is one command, so that an error of any kind ends all of it.
        self.script_file = store_script(
            request.id, b"{ bs_begin; %s\n}" % code if self._is_shell else code)

    def listen(self) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(SIGTERM, lambda *_: setattr(self, "_is_stopping", True))

    def stand_in(self) -> int:
        """Gives the run's exit code."""
        turn = None
        while not turn:
            if self._is_stopping:
                return 128 + SIGTERM
            turn = places.listen(f"turn-{self._id}")
            time.sleep(0 if turn else 0.005)
        answer, to_answer = os.pipe()
        ours = f"/proc/{os.getpid()}/fd"
        ending = f'bs_end "$?" {ours}/{to_answer}\n' if self._is_shell else ""
        order = f"{ours} {to_answer} {self.script_file}\n"
        if self._is_shell:
            script = self.script_file.replace("'", "'\\''")
            order = f". '{script}' </dev/null >{ours}/1 2>{ours}/2 && :\n"
        try:
            orders = os.open(self._orders, os.O_WRONLY | os.O_NONBLOCK)
            session = Process(self._pid).identity
            os.write(orders, os.fsencode(order + ending))
        except (OSError, IndexError):
            os.write(2, b"This did not run: the shell or interpreter ended before its turn.\n")
            return NOT_RUN
        try:
            return self._wait(answer, orders, ending, session)
        except (OSError, IndexError):
            return self._exit_code()

    def _wait(self, answer: int, orders: int, ending: str, session: object) -> int:
        poll = select.poll()
        poll.register(answer, select.POLLIN)
        family, began = Family(self._id), Process(os.getpid()).age
        told: set[int] = set()
        ticks, code = 0, None
        while code is None or (self._is_stopping and self._started(family, began)):
            if self._is_stopping:
                if code is None and ticks % int(1 / TICK_SECONDS) == 0:
                    send(self._pid, signal.SIGURG)
                    os.write(orders, ending.encode() if ticks else b"")
                for pid in self._started(family, began):
                    if ticks * TICK_SECONDS >= KILL_SECONDS or pid not in told:
                        send(pid, SIGKILL if pid in told else SIGTERM)
                        told.add(pid)
                ticks += 1
                if ticks * TICK_SECONDS >= GIVE_UP_SECONDS:
                    family.signal(SIGKILL)
                    return 128 + SIGKILL
            if poll.poll(TICK_SECONDS * 1000):
                code = int(os.read(answer, 64).split()[0])
            now = Process(self._pid)
            if code is None and (now.is_dead or now.identity != session):
                return self._exit_code()
        return code

    def _started(self, family: Family, began: tuple[int, int]) -> list[int]:
        """What this run started: all that is newer than it, but for the children of older work."""
        spared: set[int] = set()
        members = [each for each in family.members() if each.pid != self._pid]
        for member in members:
            if member.age < began or member.parent in spared:
                spared.add(member.pid)
        return [member.pid for member in members if member.pid not in spared]

    def _exit_code(self) -> int:
        request = _look_at(self._id)
        request.hold = GIVE_UP_SECONDS
        return int(jobs.look(request).value.get("ending", {}).get("code", 1))


def _look_at(name: str) -> Request:
    return Request(Frame(0, {"name": "jobs.look", "id": name, "args": {}}))
