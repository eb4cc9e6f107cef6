"""Writes a file whole or not at all, and reads archives without trusting them."""

import glob
import os
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nnlab.console import byte_size
from nnlab.errors import Failure, InputError, NnlabError, first_line
from nnlab.machine import usable_memory

PARTIAL = ".partial-"
SIGNATURE = "Made by nnlab"
"""Pages and pictures carry these words, by which a later command knows that it may replace them."""
_LARGEST_OUTPUT = 100_000_000
PATIENCE_SECONDS = 5.0


class FileInUse(Failure):
    """Windows cannot replace a file while another program has it open."""


def move(source: Path, path: Path, waits: bool = True) -> None:
    """Virus scanners and OneDrive hold new files open for a moment, so this tries for a while."""
    deadline = time.monotonic() + PATIENCE_SECONDS * waits
    while True:
        try:
            source.replace(path)
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise FileInUse(f"Cannot write {path}. If another program has it open, close it there.") from None
            time.sleep(0.1)


@contextmanager
def writing(path: Path, waits: bool = True) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` once it is complete and on the disk."""
    scratch = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            move(scratch, path, waits)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror or error}.") from error


def check_is_new(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} already exists, and is never overwritten. Choose another name with -o, or delete it.")


def _is_signed(content: bytes) -> bool:
    return SIGNATURE.encode() in content


def check_replaceable(path: Path, kind: str, is_ours: Callable[[bytes], bool] = _is_signed) -> None:
    """An output may take the place only of an earlier output of its kind, which `is_ours` tells by its content."""
    if not os.path.lexists(path):
        return
    if path.is_file():
        with path.open("rb") as file:
            if is_ours(file.read(_LARGEST_OUTPUT)):
                return
    raise InputError(f"{path} already exists, and is not {kind} that nnlab wrote. Choose another name, or delete it.")


def write_text(path: Path, text: str, waits: bool = True) -> None:
    with writing(path, waits) as scratch, scratch.open("x", encoding="utf-8", newline="") as file:
        file.write(text)


def remove_partial_files(folder: Path) -> None:
    """Clears what a killed writer left. Only the folder's one writer may call this."""
    for leftover in folder.glob(glob.escape(PARTIAL) + "*"):
        leftover.unlink()


@contextmanager
def reading(path: Path | str, kind: str) -> Iterator[None]:
    """Turns whatever a parser raises for a damaged file into one message that names the file."""
    if isinstance(path, Path) and not path.is_file():
        raise InputError(f"{path}: {'this is not a file' if path.exists() else 'there is no such file'}.")
    try:
        yield
    except NnlabError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or first_line(error) or type(error).__name__
        raise InputError(f"{path}: cannot be read as {kind}: {cause[:200].rstrip('.')}.") from error


def check_unpacked_size(path: Path, size: int) -> None:
    limit = usable_memory() // 2
    if size > limit:
        raise InputError(
            f"{path} unpacks to {byte_size(size)}; the limit is half of this machine's memory ({byte_size(limit)})."
        )


def check_zip_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
