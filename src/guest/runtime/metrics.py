"""What the sandbox is using. It sums its processes, as a container's totals are the host's."""
from __future__ import annotations

import os
import time

import places
from calls import Failure, Reply, Request

SAMPLE_SECONDS = 0.25
CGROUP = "/sys/fs/cgroup"


def _text(path: str) -> bytes:
    try:
        with open(path, "rb", 0) as file:
            return file.read()
    except OSError:
        return b""


def _field(text: bytes, name: bytes) -> int:
    """In bytes, from a file of lines such as "Pss:  12 kB". 0 if it has none."""
    return int((text.partition(name)[2].split() or [b"0"])[0]) * 1024


def _processes() -> list[str]:
    return [f"/proc/{name}" for name in os.listdir("/proc") if name.isdigit()]


def _ticks() -> int:
    """CPU ticks of all processes. Those of an ended process count with its parent's."""
    return sum([int(field) for process in _processes()
                for field in _text(f"{process}/stat").rpartition(b")")[2].split()[11:15]])


def _memory(process: str) -> int:
    """A shared page is divided among its users, unless the process is another user's."""
    return (_field(_text(f"{process}/smaps_rollup"), b"\nPss:")
            or _field(_text(f"{process}/status"), b"VmRSS:"))


def _limits(*files: str) -> list[int]:
    """Empty where there is no limit."""
    words = b" ".join([_text(f"{CGROUP}/{name}") for name in files]).split()
    return list(map(int, words)) if all(map(bytes.isdigit, words)) else []


def _read(request: Request) -> Reply:
    if not places.IS_LINUX:
        raise Failure("no-proc")
    began, before = time.monotonic(), _ticks()
    time.sleep(SAMPLE_SECONDS)
    used = (_ticks() - before) / os.sysconf("SC_CLK_TCK") / (time.monotonic() - began)
    cores: float = len(os.sched_getaffinity(0))
    quota = _limits("cpu.max") or _limits("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    if len(quota) == 2:
        cores = min(cores, quota[0] / quota[1])
    memory = min([_field(_text("/proc/meminfo"), b"MemTotal:"),
                  *_limits("memory.max"), *_limits("memory/memory.limit_in_bytes")])
    disk = os.statvfs(places.HOME)
    disk_used = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
    return Reply({
        "cpu": {"usedCores": round(min(max(used, 0), cores), 2), "totalCores": cores},
        "memory": {"usedBytes": sum(map(_memory, _processes())), "totalBytes": memory},
        # Without what is reserved for root, so that the difference can really be written.
        "disk": {"usedBytes": disk_used, "totalBytes": disk_used + disk.f_bavail * disk.f_frsize},
    })


CALLS = {"read": _read}
