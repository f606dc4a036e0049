"""Refusing a job that cannot fit, before it starts."""

from pathlib import Path

import psutil

from randstab.core.errors import ResourceError

MEGABYTE = 10**6
_ALWAYS_FITS = 64 * MEGABYTE
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """Bytes that this process may still take, under a container's or a scheduler's cap too."""
    process = psutil.Process()
    used = process.memory_info()
    limits = [psutil.virtual_memory().available]
    for path in map(Path, _CGROUP_LIMITS):
        if path.exists() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - used.vms)
    return max(0, min(limits))


def require_memory(needed: float, what: str, remedy: str) -> None:
    if needed > _ALWAYS_FITS and needed > (available := available_memory()):
        raise ResourceError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, but {available / 1e9:.1f} GB "
            f"is free. {remedy}"
        )
