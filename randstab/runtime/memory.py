"""The free memory, and the refusal of a job that cannot fit in it."""

from contextlib import suppress
from pathlib import Path

import psutil

from randstab.core.errors import ResourceError

MEGABYTE = 10**6
_ALWAYS_FITS = 64 * MEGABYTE


def cgroup_limits(root: Path = Path("/")) -> list[int]:
    """The memory limits of this process's control group and of its parents, such as Slurm's."""
    own = root / "proc/self/cgroup"
    mounts = root / "sys/fs/cgroup"
    limits = []
    for line in own.read_text().splitlines() if own.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        group = Path(name.lstrip("/"))
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        for path in (mounts / controllers / one / file for one in (group, *group.parents)):
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                limits.append(int(path.read_text()))
    return limits


def available_memory() -> int:
    """Bytes that this process may still take, under a container's or a scheduler's cap too."""
    process = psutil.Process()
    used = process.memory_info()
    limits = [psutil.virtual_memory().available]
    limits += [limit - used.rss for limit in cgroup_limits()]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - used.vms)
    return max(0, min(limits))


def require_memory(needed: float, what: str, remedy: str) -> None:
    if needed > _ALWAYS_FITS and needed > (available := available_memory()):
        raise ResourceError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, but {available / 1e9:.1f} GB "
            f"is free. {remedy}"
        )
