"""The variables that every command starts with. The sandbox's own never affect the runtime."""
from __future__ import annotations

import os

import places

# `prefixEnv` in env.ts adds it.
PREFIX = "BEACHSIDE_ENV_"
# The runtime has its own values for these, so python.sh saved the real ones.
SAVED_AS = {"LC_CTYPE": "bs_ctype", "GLIBC_TUNABLES": "bs_tunables"}

umask = 0o022
_inherited: dict[str, str] = {}
_file = ""
_loaded: tuple[object, dict[str, str]] = (None, {})


def inherit(introduction: bytes) -> None:
    """Takes what the provider's shell has now, which follows edits to a login profile."""
    global umask, _inherited, _file
    number, _, text = introduction.partition(b"\0")
    umask = int(number)
    os.umask(umask)
    given = _parse(text)
    for name, saved in SAVED_AS.items():
        given.pop(name, None)
        if given.get(saved):
            given[name] = given[saved]
    _file = given.get("bs_env_file", "")
    own = {name[len(PREFIX):]: value for name, value in given.items() if name.startswith(PREFIX)}
    _inherited = {name: value for name, value in given.items()
                  if not name.startswith(("bs_", PREFIX)) and name not in ("OLDPWD", "_")}
    _inherited.update(own)


def current() -> dict[str, str]:
    global _loaded
    inherited, path = _inherited, os.path.join(places.HOME, _file)
    if not os.path.isfile(path):
        return inherited
    stat = os.stat(path)
    version = (stat.st_ino, stat.st_mtime_ns, stat.st_size, inherited)
    if _loaded[0] != version:
        _loaded = (version, _load(path, inherited) or inherited)
    return _loaded[1]


def _load(path: str, inherited: dict[str, str]) -> dict[str, str]:
    """The file is shell source, so a shell reads it."""
    ours, theirs = os.pipe()
    try:
        try:
            argv = ["sh", "-c", '. "$0" >/dev/null; exec /usr/bin/env -0', path]
            os.posix_spawn("/bin/sh", argv, inherited,
                           file_actions=[(os.POSIX_SPAWN_DUP2, theirs, 1)])
        finally:
            os.close(theirs)
        loaded = _parse(b"".join(iter(lambda: os.read(ours, 1 << 16), b"")))
    finally:
        os.close(ours)
    loaded.pop("_", None)
    return loaded


def _parse(text: bytes) -> dict[str, str]:
    pairs = (os.fsdecode(pair).partition("=") for pair in text.split(b"\0") if pair)
    return {name: value for name, _, value in pairs}
