"""Describes entries. Each is printed as its facts, then its name, then a NUL."""

import os
import stat
import sys
from typing import Iterator, Set, Tuple

from common import names_in, serve


def kind(mode: int) -> str:
    kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}
    return kinds.get(stat.S_IFMT(mode), "other")


def describe(path: str, follow: str) -> None:
    try:
        found = os.stat(path, follow_symlinks=follow == "true")
    except (FileNotFoundError, NotADirectoryError):
        return
    mode = found.st_mode
    print(kind(mode), found.st_size, stat.S_IMODE(mode), found.st_mtime_ns // 10**6, end="")


def entries(root: str, max_depth: int, skipped: Set[str]) -> Iterator[Tuple[int, str, str]]:
    """Depth first, on a stack of its own: a tree may be deeper than Python recurses."""
    stack = [("", iter(names_in(root)))]
    while stack:
        prefix, names = stack[-1]
        name = next(names, None)
        if name is None:
            stack.pop()
        elif prefix + name not in skipped:
            path = os.path.join(root, prefix + name)
            try:
                found = kind(os.lstat(path).st_mode)
                yield len(stack), found, name
                if found == "directory" and len(stack) < max_depth:
                    stack.append((prefix + name + "/", iter(names_in(path))))
            except FileNotFoundError:
                pass  # Removed since its directory was read.


def walk(root: str, max_depth: str, most: str, exclusions_hex: str, *exclusion_files: str) -> None:
    exclusions = bytes.fromhex(exclusions_hex)
    for path in exclusion_files:
        with open(path, "rb") as file:
            exclusions += file.read()
    found = entries(root, int(max_depth), set(os.fsdecode(exclusions).split("\0")))
    for _, (depth, entry_kind, name) in zip(range(int(most)), found):
        sys.stdout.buffer.write(os.fsencode(f"{depth} {entry_kind} {name}\0"))


serve({"stat": describe, "walk": walk})
