"""Finds the cores, the memory and the cache folder that this process may really use."""

import importlib.util
import math
import os
import sys
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def _cgroup_numbers(*files: str) -> list[int]:
    """Returns the numbers in a container's control files, or none where there is no file or no limit."""
    try:
        numbers = [int(word) for name in files for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if all(number > 0 for number in numbers) else []


def usable_cores() -> int:
    cores = os.process_cpu_count() or 1
    quota = _cgroup_numbers("cpu.max") or _cgroup_numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(cores, math.ceil(quota[0] / quota[1])) if quota else cores


def usable_memory() -> int:
    import psutil

    limit = _cgroup_numbers("memory.max") or _cgroup_numbers("memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limit])


def has_fast_bfloat16() -> bool:
    """Tells whether the processor has bfloat16. Without it, bfloat16 is emulated and slower than float32."""
    info = Path("/proc/cpuinfo")
    return info.exists() and bool({"avx512_bf16", "amx_bf16"} & set(info.read_text().split()))


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("NNLAB_CACHE") or platformdirs.user_cache_dir("nnlab"))


def thread_budget() -> int:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() and int(chosen) else usable_cores()


def is_installed(module: str) -> bool:
    return bool(sys.modules.get(module) or importlib.util.find_spec(module))
