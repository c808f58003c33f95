"""Removes logs that have been delivered. Runs in a record's directory.

Whole records expire with the other claims (`claims.sh`).
"""
from __future__ import annotations

import os
import time

import log
import record

DELIVERED = "../../delivered-logs"
# Time to ask again for a page whose reply was lost.
KEPT_SECONDS = 300


def schedule() -> None:
    os.makedirs(DELIVERED, 0o700, exist_ok=True)
    open(f"{DELIVERED}/{os.path.basename(os.getcwd())}", "wb").close()


def run() -> None:
    for name in _names_in(DELIVERED):
        note, directory = f"{DELIVERED}/{name}", f"../{name}/{log.DIRECTORY}"
        try:
            if os.stat(note).st_mtime + KEPT_SECONDS > time.time():
                continue
        except FileNotFoundError:
            continue  # Another sweep got there first.
        # Oldest first, and a segment before its turns, as when it is trimmed.
        for file in sorted(_names_in(directory), key=_age):
            record.remove(f"{directory}/{file}")
        record.remove(note)


def _age(file: str) -> tuple[int, str]:
    return int(file.partition(".")[0]), file


def _names_in(directory: str) -> list[str]:
    try:
        return os.listdir(directory)
    except FileNotFoundError:
        return []
