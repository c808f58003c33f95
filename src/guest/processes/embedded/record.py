"""What is known of a process on disk, in the current directory.

The record outlives the supervisor, so a result can be read at any time.
"""
from __future__ import annotations

import os

CLAIM = "claim"
ENDING = "result"
DRAFT = "result-draft"
DRAFT_BYTES = 8192


class Ending:
    """How a process ended, and where its output does."""

    def __init__(self, code: int, timed_out: bool, end: int,
                 controls: list[str]) -> None:
        self.code = code
        self.timed_out = timed_out
        self.end = end
        # The last controls applied, for a repeat that arrives too late
        # to ask the supervisor.
        self.controls = controls

    def save(self) -> None:
        numbers = (self.code, int(self.timed_out), self.end)
        words = [*map(str, numbers), *self.controls]
        # Written over the reserved space, and then shown whole.
        draft = os.open(DRAFT, os.O_WRONLY | os.O_CREAT, 0o600)
        with open(draft, "wb") as file:
            file.write(" ".join(words).encode())
            file.truncate()
        os.rename(DRAFT, ENDING)


def reserve_ending() -> None:
    """Lets a process that fills the disk still leave its exit code."""
    with open(DRAFT, "wb") as file:
        file.write(b" " * DRAFT_BYTES)


def ending() -> Ending | None:
    words = load(ENDING)
    if not words:
        return None
    code, timed_out, end, *controls = words
    return Ending(int(code), timed_out == "1", int(end), controls)


def create(name: str, words: list[str]) -> bool:
    """False if the file exists."""
    try:
        with open(name, "xb") as file:
            file.write(" ".join(words).encode() + b"\n")
    except FileExistsError:
        return False
    except OSError:
        remove(name)
        raise
    return True


def load(name: str) -> list[str] | None:
    content = read(name)
    return None if content is None else content.decode().split()


def read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
