"""What each request and each stdio channel runs: it finds the helper, or starts it.

It is the only Python that travels every time, so it is small and imports nothing of ours.
The helper's code comes on stdin and is never stored, so no command can damage it.
"""
from __future__ import annotations

import _socket
import os
import sys
import time
import zlib
from binascii import a2b_base64, b2a_base64

IS_LINUX = sys.platform == "linux"


def main(mode: str, version: str, salt: str, *rest: str) -> None:
    rename()
    name = f"beachside-{os.getuid()}-{salt}-{version}-{zlib.crc32(os.getcwdb()):x}"
    address = f"\0{name}" if IS_LINUX else f"/tmp/.{name}"
    if mode == "stdio":
        join(address, rest[0])
    else:
        relay(address, rest)


def rename() -> None:
    """Takes "python" out of the process list, so that `pkill python` spares what forks from it."""
    try:
        with open("/proc/self/comm", "wb", 0) as name:
            name.write(b"beachside")
        with open("/proc/self/stat", "rb", 0) as stat:
            start, end = map(int, stat.read().rsplit(b")")[-1].split()[45:47])
        with open("/proc/self/mem", "r+b", 0) as memory:
            memory.seek(start)
            memory.write(b"beachside".ljust(end - start, b"\0"))
    except (OSError, ValueError):
        pass


def join(address: str, greeting: str) -> None:
    """Passes stdin and stdout to the helper, and waits until the helper closes them."""
    code = take(int.from_bytes(take(4), "big"))
    os.write(1, f"\n{greeting} ready\n".encode())
    helper = reach(address, code)
    assert helper
    descriptors = (0).to_bytes(4, sys.byteorder) + (1).to_bytes(4, sys.byteorder)
    helper.sendmsg([b"s"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    helper.sendall(introduction())
    os.dup2(helper.fileno(), 0)
    # Waits as a shell, which takes a fiftieth of Python's memory.
    os.execve("/bin/sh", ["sh", "-c", "read _", "beachside"], {"PATH": ""})


def relay(address: str, uploads: tuple[str, ...]) -> None:
    """Passes frames to the helper, and prints its replies as an attachment."""
    code, frames = map(a2b_base64, sys.stdin.buffer.read().split(b":"))
    os.write(1, b"frames\n")
    helper = reach(address, code)
    if not helper:
        return
    helper.sendall(b"r" + introduction() + frames)
    for path in uploads:
        with open(path, "rb") as upload:
            helper.sendall(upload.read())
        if os.stat(path).st_uid == os.getuid():
            os.unlink(path)
    helper.shutdown(_socket.SHUT_WR)
    replies = b"".join(iter(lambda: helper.recv(1 << 20) if helper else b"", b""))
    sys.stdout.buffer.write(b":%d\n%s" % (len(replies), b2a_base64(replies)))
    sys.stdout.buffer.flush()
    os._exit(0)


def take(count: int) -> bytes:
    """Unbuffered, because what follows on stdin is the helper's to read."""
    data = b""
    while len(data) < count:
        data += os.read(0, count - len(data)) or sys.exit(1)
    return data


def introduction() -> bytes:
    """The umask and variables of the provider's shell, which commands start from."""
    umask = os.umask(0)
    os.umask(umask)
    text = b"\0".join([b"%d" % umask, *map(b"=".join, os.environb.items())])
    return len(text).to_bytes(4, "big") + text


def reach(address: str, code: bytes) -> _socket.socket | None:
    """None if there is no helper and no code for one."""
    for _ in range(100):
        helper = _socket.socket(_socket.AF_UNIX)
        if helper.connect_ex(address) == 0:
            # Any user can bind this address, so check who is listening.
            peer = helper.getsockopt(_socket.SOL_SOCKET, 17, 12)[4:8] if IS_LINUX else None
            owner = int.from_bytes(peer, sys.byteorder) if peer else os.stat(address).st_uid
            return helper if owner == os.getuid() else sys.exit(1)
        if not code:
            return None
        if not IS_LINUX and os.path.exists(address):
            os.unlink(address)
        try:
            helper.bind(address)
        except OSError:
            time.sleep(0.01)  # Another request is starting one.
            continue
        helper.listen(1024)
        if os.fork() == 0:
            become_helper(helper, code)
        helper.close()
    sys.exit(1)


def become_helper(listener: _socket.socket, code: bytes) -> None:
    from _frozen_importlib import ModuleSpec  # type: ignore[import]
    parts = zlib.decompress(code).decode().split("\0")
    sources = dict(zip(parts[::2], parts[1::2]))

    class Bundle:
        def find_spec(self, name: str, *_: object) -> object:
            return ModuleSpec(name, self) if name in sources else None

        def create_module(self, _: object) -> None:
            return None

        def exec_module(self, module: object) -> None:
            name = vars(module)["__name__"]
            exec(compile(sources[name], name, "exec"), vars(module))

    try:
        os.setsid()
        sys.meta_path.insert(0, Bundle())  # type: ignore[arg-type]
        __import__("helper").serve(listener, sources)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
