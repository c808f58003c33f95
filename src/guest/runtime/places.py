"""Where the runtime keeps things. `once.sh` names the same directories."""
from __future__ import annotations

import _socket
import os
import sys

import frames

IS_LINUX = sys.platform == "linux"
UID = os.getuid()
HOME = os.getcwd()
SANDBOX = os.environ["bs_sandbox"]
# Tells this sandbox's sockets and processes from those of others that share its kernel.
SALT = int(os.environ["bs_salt"])

_DEFAULT = (f"/var/tmp/.beachside-records-{UID}" if os.access("/var/tmp", os.W_OK)
            else ".local/state/beachside")
# Survives a stop.
RECORDS = os.path.join(HOME, os.environ["bs_records"] or _DEFAULT, SANDBOX)
SCRATCH = f"{os.environ.get('TMPDIR') or '/tmp'}/.beachside-{UID}/{SANDBOX}"
# In memory, for when the disk is full.
SPARE = f"/dev/shm/.beachside-{UID}/{SANDBOX}"
RECORDS_ARE_EXPOSED = RECORDS.startswith(HOME.rstrip("/") + "/")


def prepare(root: str) -> None:
    """Makes a root, or puts it back as it was after a command removed it or changed its mode."""
    parent = os.path.dirname(root)
    os.makedirs(parent, 0o700, exist_ok=True)
    if _is_foreign(root):
        raise PermissionError(13, "another user's directory")
    os.chmod(parent, 0o700)
    os.makedirs(root, 0o700, exist_ok=True)
    os.chmod(root, 0o700)
    if root == RECORDS and RECORDS_ARE_EXPOSED:
        with open(f"{parent}/.gitignore", "wb", 0) as ignore:
            ignore.write(b"*\n")


def _is_foreign(root: str) -> bool:
    try:
        return os.lstat(os.path.dirname(root)).st_uid not in (UID, 0)
    except OSError:
        return False


ROOTS = [root for root in (RECORDS, SCRATCH, SPARE) if not _is_foreign(root)]
# The order in which they are tried for what need not survive a stop.
FLEETING = [root for root in (SCRATCH, SPARE, RECORDS) if root in ROOTS]


def store(name: str, parts: list[bytes], roots: list[str]) -> str:
    """Writes a file whole, in the first root that has room. Gives its path, or "" if none has."""
    for root in roots:
        draft = f"{root}/{name}.draft"
        try:
            if not os.access(root, os.W_OK | os.X_OK):
                prepare(root)
            file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            try:
                frames.write(lambda views: os.writev(file, views), parts)
            finally:
                os.close(file)
            os.rename(draft, f"{root}/{name}")
            return f"{root}/{name}"
        except OSError:
            remove(draft)
            remove(f"{root}/{name}")
    return ""


def former_claim(name: str) -> str | None:
    """See former.py."""
    path = f"{HOME}/.beachside/{SANDBOX}/claims/{name}/claim"
    return path if os.access(path, os.F_OK) else None


def names(directory: str) -> list[str]:
    try:
        return os.listdir(directory)
    except OSError:
        return []


def remove_directory(path: str) -> None:
    """One of ours, which holds only files."""
    for name in names(path):
        remove(f"{path}/{name}")
    try:
        os.rmdir(path)
    except OSError:
        pass


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        pass


def _address(name: str) -> str:
    """On Linux it is not a file, so that it needs no disk and cannot be deleted."""
    name = f"beachside-{UID}-{SALT}-{name}"
    return f"\0{name}" if IS_LINUX else f"/tmp/.{name}"


def listen(name: str) -> _socket.socket | None:
    """None if another process has the name."""
    listener = _socket.socket(_socket.AF_UNIX)
    try:
        listener.bind(_address(name))
    except OSError:
        listener.close()
        return None
    listener.listen(1024)
    return listener


def stop_listening(listener: _socket.socket, name: str) -> None:
    if not IS_LINUX:
        remove(_address(name))
    listener.close()


def connect(name: str) -> _socket.socket | None:
    connection = _socket.socket(_socket.AF_UNIX)
    if connection.connect_ex(_address(name)) == 0 and is_ours(connection):
        return connection
    connection.close()
    return None


def accept(listener: _socket.socket) -> _socket.socket:
    return _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]


def is_ours(connection: _socket.socket) -> bool:
    """A socket that is not a file has no mode to keep other users out."""
    if not IS_LINUX:
        return True
    peer = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(peer[4:8], sys.byteorder) == UID
