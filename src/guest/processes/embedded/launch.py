"""What to run, as decoded from the payload that `launch.ts` writes."""
from __future__ import annotations

import os


class Launch:
    def __init__(self, payload: bytes, cwd: bytes, umask: int) -> None:
        count, _, rest = payload.partition(b"\0")
        *fields, self.stdin = rest.split(b"\0", int(count))
        size, deadline, stdin, kind, variables, *words = fields
        split = int(variables)
        self.umask = umask
        self.cwd = cwd
        self.size = [int(number) for number in size.split()]
        self.deadline = float(deadline) if deadline else None
        self.keeps_stdin_open = stdin == b"pipe"
        self.argv = words[split:]
        self.script = self.argv[0] if kind == b"shell" else None
        self.env = _inherited()
        self.env[b"PWD"] = os.path.realpath(cwd)
        if self.size:
            self.env[b"TERM"] = b"xterm-256color"
        for variable in words[:split]:
            name, _, value = variable.partition(b"=")
            self.env[name] = value


def _inherited() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE for itself, so the shell saved the real one."""
    env = dict(os.environb)
    env.pop(b"LC_CTYPE", None)
    original = env.pop(b"BEACHSIDE_LC_CTYPE", b"")
    if original:
        env[b"LC_CTYPE"] = original
    return env
