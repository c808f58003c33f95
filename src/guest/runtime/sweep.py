"""Removes records, output and logs that have not changed for a day."""
from __future__ import annotations

import os
import time

import claims
import places

KEPT_SECONDS = 86_400
UPLOAD_SECONDS = 3600
ID_DIGITS = 24


def run() -> None:
    for root in places.ROOTS:
        parent = os.path.dirname(root)
        # Other sandboxes' directories were inherited through a snapshot.
        for sandbox in places.names(parent):
            _sweep(f"{parent}/{sandbox}", f"{parent}/{sandbox}" == root)
    for name in places.names("/tmp"):
        if name.startswith(".beachside-") and _is_older(f"/tmp/{name}", UPLOAD_SECONDS):
            # The pieces of a long reply have numbers after the id.
            if len(name.split(".")[1]) == len("beachside-") + ID_DIGITS:
                places.remove(f"/tmp/{name}")


def _sweep(root: str, is_ours: bool) -> None:
    for name in places.names(root):
        path, claim = f"{root}/{name}", name[:ID_DIGITS]
        if not _is_older(path, KEPT_SECONDS) or is_ours and _is_in_use(claim):
            continue
        if os.path.isdir(path) and not os.path.islink(path):
            places.remove_directory(path)
        else:
            places.remove(path)


def _is_in_use(name: str) -> bool:
    claim = claims.read(name)
    if not claim:
        return False
    if claim.state == "shell":
        return claims.shell_lives(claim)
    if claim.state == "run":
        owner = places.connect(name)
        if owner:
            owner.close()
        return owner is not None
    paths = [f"{root}/{name}" for root in places.ROOTS]
    return any(os.path.islink(path) and not _is_older(path, KEPT_SECONDS) for path in paths)


def _is_older(path: str, seconds: float) -> bool:
    try:
        return os.lstat(path).st_mtime + seconds < time.time()
    except OSError:
        return False
