"""The cores and the memory that this process may use, which a container may limit."""

import math
import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ssmil_spark.errors import InputError

ROOT = Path("/")
# ulimit also counts the address space that Arrow's allocator and BLAS reserve and leave unused.
_RESERVED_BYTES = 1280 << 20


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(math.ceil(time / period) for time, period in quotas if time > 0)])


def usable_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for limit, _ in map(resource.getrlimit, (resource.RLIMIT_AS, resource.RLIMIT_DATA)):
        limits.append(max(limit - _RESERVED_BYTES, limit // 4))
    for (limit,) in [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]:
        limits.append(limit)
    return min(limit for limit in limits if limit > 0)


def parse_size(text: str) -> int:
    if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])i?b?", text.lower())):
        raise InputError(f"{text!r} is not a size: write it as 500m or 4g")
    return int(float(size[1]) * 1024 ** (1 + "kmgt".index(size[2])))


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files of this process's control group, and of each group above it.

    Version 2 of cgroups names no controller. Where there is no limit, a file says "max" or -1.
    """
    with suppress(OSError):
        for line in (ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                for own in (group, *group.parents):
                    folder = ROOT / "sys/fs/cgroup" / controller / own
                    with suppress(OSError, ValueError):
                        yield [
                            int(n) for name in names for n in (folder / name).read_text().split()
                        ]
