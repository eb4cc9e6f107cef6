"""Writes a file whole or not at all, and reads archives without trusting them."""

import glob
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nnlab.console import byte_size
from nnlab.errors import Failure, InputError, NnlabError, first_line
from nnlab.machine import usable_memory

_PARTIAL = ".partial-"


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` once it is complete and on the disk."""
    scratch = path.with_name(f"{_PARTIAL}{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str) -> None:
    with writing(path) as scratch, scratch.open("x", encoding="utf-8", newline="") as file:
        file.write(text)


def remove_partial_files(folder: Path) -> None:
    """Clears what a killed writer left. Only the folder's one writer may call this."""
    for leftover in folder.glob(glob.escape(_PARTIAL) + "*"):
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
