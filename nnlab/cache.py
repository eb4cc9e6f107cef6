"""The cache holds what is slow to make again. It is bounded, it cleans itself, and nnlab works without it.

An entry is named after its content and never replaced, since Windows cannot replace a file that is mapped into memory.
"""

import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from nnlab.errors import Failure
from nnlab.files import PARTIAL
from nnlab.machine import cache_folder

Kind = Literal["images", "features", "unpacked"]

MOST_BYTES = 4_000_000_000
# NNLAB_CACHE may name a folder that holds the user's own files too, so only such names are ever deleted.
_ENTRY = re.compile(r"[0-9a-f]{16,32}(-[0-9a-f]{16})?(\.bin)?")
_UNFINISHED = re.compile(re.escape(PARTIAL) + "([0-9]{1,9})-.*")
_TEMPORARY = re.compile("nnlab-cache-([0-9]{1,9})-.*")
_in_use: deque[Path] = deque(maxlen=8)
"""The entries that this process used last are spared, since one run may need several."""


@cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=f"nnlab-cache-{os.getpid()}-", ignore_cleanup_errors=True)


def remove_temporary_entries() -> None:
    if _temporary.cache_info().currsize:
        _temporary().cleanup()


def writable_cache() -> Path:
    """Returns the cache or, if that cannot be written, a folder that lasts as long as this process."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()):
            return cache_folder()
    return Path(_temporary().name)


def _remove(path: Path) -> None:
    with suppress(OSError):  # Another process may have it open.
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))


def _entries(root: Path) -> list[Path]:
    return [path for kind in get_args(Kind) for path in (root / kind).glob("*") if _ENTRY.fullmatch(path.name)]


def _clean(root: Path) -> None:
    """Removes what killed processes left, and the entries that were used longest ago."""
    import psutil

    for path in [*root.glob(f"*/{PARTIAL}*"), *Path(tempfile.gettempdir()).glob("nnlab-cache-*")]:
        owner = _UNFINISHED.fullmatch(path.name) or _TEMPORARY.fullmatch(path.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            _remove(path)
    with suppress(OSError):  # Another process may be cleaning too.
        total = 0
        for path in sorted(_entries(root), key=lambda path: -path.stat().st_mtime):
            total += _size(path)
            if total > MOST_BYTES and path not in _in_use:
                _remove(path)


def free_bytes() -> int:
    root = writable_cache()
    return shutil.disk_usage(root).free + sum(path.stat().st_size for path in _entries(root))


def find_entry(kind: Kind, name: str) -> Path | None:
    for root in (cache_folder(), writable_cache()):
        if os.path.exists(path := root / kind / name):  # noqa: PTH110 - Path.exists raises if the folder is closed
            with suppress(OSError):
                os.utime(path)
            _in_use.append(path)
            return path
    return None


def make_entry(kind: Kind, name: str, fill: Callable[[Path], None]) -> Path:
    """`fill` writes a file or a folder where it is told. A name like SOURCE-VERSION replaces the other versions."""
    root = writable_cache()
    path = root / kind / name
    scratch = path.with_name(f"{PARTIAL}{os.getpid()}-{name}")
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)  # These are copies of the user's examples.
        for earlier in [path, *path.parent.glob(f"{name.partition('-')[0]}-*")]:
            _remove(earlier)
        _clean(root)
        fill(scratch)
        scratch.chmod(0o700 if scratch.is_dir() else 0o600)
        if not path.exists():  # Another process may have made the same entry meanwhile.
            scratch.rename(path)
    except OSError as error:
        raise Failure(f"Cannot write in {root}: {error.strerror}. NNLAB_CACHE can name another folder.") from error
    finally:
        _remove(scratch)
    _in_use.append(path)
    _clean(root)
    return path
