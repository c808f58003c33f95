"""Runs a program as another user: directly if we are root, and otherwise through sudo."""
from __future__ import annotations

import os
import pwd

import places
from calls import Failure
from program import SHELL, Program, system_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def switch(program: Program, args: dict[str, Any]) -> None:
    name = args["user"]
    try:
        user = pwd.getpwuid(int(name)) if name.isdigit() else pwd.getpwnam(name)
    except KeyError:
        raise Failure("no-user") from None
    if user.pw_uid == places.UID:
        return
    program.env.update({"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name,
                        **args["env"]})
    if places.UID == 0:
        program.account = (user.pw_uid, user.pw_gid, os.getgrouplist(user.pw_name, user.pw_gid))
    else:
        _through_sudo(program, user.pw_name)


def _through_sudo(program: Program, name: str) -> None:
    """sudo rewrites variables, and logs arguments. So the variables travel whole in one of them."""
    sudo = [system_program("sudo") or "", "-n", "-E", "-u", name, "--", SHELL, "-c"]
    if not sudo[0] or os.waitpid(os.posix_spawn(sudo[0], [*sudo, ":"], {"bs_e": ""}), 0)[1]:
        raise Failure("no-sudo")
    quoted = [f"{key}={value}".replace("'", "'\\''") for key, value in program.env.items()
              if key.isidentifier() and key.isascii()]
    program.env = {"bs_e": "unset bs_e; export '" + "' '".join(quoted) + "'"}
    program.argv = [*sudo, 'eval "$bs_e"; exec "$@"', "sh", *program.argv]
