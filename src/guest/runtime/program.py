"""What to execute for a launch: its arguments, its variables and its user."""
from __future__ import annotations

import errno
import os

import places
from calls import Failure, Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

SHELL = "/bin/sh"
SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin"
# Linux refuses a single variable of 128 KiB.
LONGEST_INLINE_SCRIPT = 100_000
SYNTAX = frozenset(";&|()<>{}`\\#")
# Never `exec`ed: the shell has built-ins of these names, and `setsid` would fork and exit if it led
# the session.
NOT_HANDED_OVER = ". .. [ cd command echo false kill printf pwd setsid test time true".split()


class Program:
    """Made in the directory that it will run in."""

    def __init__(self, request: Request) -> None:
        args = request.args
        self.script_file = ""
        # The user, group and groups to change to, if root is to run it as another user.
        self.account: tuple[int, int, list[int]] | None = None
        self.env: dict[str, str] = {**args["inherited"], "PWD": os.getcwd()}
        if "terminal" in args:
            self.env["TERM"] = "xterm-256color"
        self.env.update(args["env"])
        self.argv: list[str] = args.get("argv") or self._shell_for(request)
        if "user" in args:
            import users
            users.switch(self, args)

    def candidates(self) -> list[str]:
        return search(self.argv[0], self.env.get("PATH", os.defpath))

    def execute(self) -> NoReturn:
        """As a shell would. `os.execvpe` imports a module, and runs no script that lacks a #!."""
        if self.account:
            os.setgroups(self.account[2])
            os.setgid(self.account[1])
            os.setuid(self.account[0])
        failure = OSError(errno.ENOENT, "")
        for path in self.candidates():
            try:
                os.execve(path, self.argv, self.env)
            except OSError as error:
                if error.errno == errno.ENOEXEC:
                    os.execve(SHELL, [SHELL, path, *self.argv[1:]], self.env)
                failure = error
        raise failure

    def _shell_for(self, request: Request) -> list[str]:
        """The script is not an argument, or `pkill -f` in it would match its own shell."""
        script = bytes(request.body[:request.args["scriptBytes"]])
        shell = request.args.get("shell") == "bash" and system_program("bash") or SHELL
        if len(script) <= LONGEST_INLINE_SCRIPT:
            self.env["bs_c"] = "unset bs_c;" + self._handed_over(os.fsdecode(script))
            return [shell, "-c", 'eval "$bs_c"']
        if "user" in request.args:
            raise Failure("long")
        self.script_file = store_script(request.id, script)
        return [shell, self.script_file]

    def _handed_over(self, script: str) -> str:
        """A lone program replaces its shell, as under `sh -c`, which `eval` would prevent.

        Otherwise a signal that the program handles would end the shell, and pass for its exit.
        """
        line = script.strip(" \n")
        before, joint, last = line.rpartition(" && ") if line.startswith("cd ") else ("", "", line)
        if not (before + last).isprintable() or not SYNTAX.isdisjoint(before + last):
            return script
        words = last.split(" ")
        at = next((at for at, word in enumerate(words)
                   if "=" not in word or not word.partition("=")[0].isidentifier()), 0)
        name = words[at]
        is_plain = set("'\"").isdisjoint(before + "".join(words[:at + 1])) and "=" not in name
        is_file = "/" in name or name and search(name, self.env.get("PATH", os.defpath))
        if not is_plain or not is_file or name in NOT_HANDED_OVER or "BASH_ENV" in self.env:
            return script
        return before + joint + " ".join([*words[:at], "exec", *words[at:]])


def store_script(name: str, script: bytes) -> str:
    path = places.store(f"{name}.script", [script], places.FLEETING)
    if not path:
        raise Failure("unwritable")
    return path


def search(name: str, path: str) -> list[str]:
    directories = [""] if "/" in name else path.split(":")
    paths = [f"{directory}/{name}" if directory else name for directory in directories]
    return [each for each in paths if os.access(each, os.F_OK)]


def system_program(name: str) -> str | None:
    """Looked for as the provider's shell would, so that no PATH of the user's hides it."""
    return next(iter(search(name, f"{os.environ.get('PATH', '/bin')}:{SYSTEM_PATH}")), None)
