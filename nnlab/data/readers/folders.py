"""Files of images or of text may lie loose, or in a folder for each class, or in such folders for each split."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnlab.console import notice
from nnlab.data.readers.arrays import split_of
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError, listing
from nnlab.preprocessing.labels import labels_from_text, natural_order
from nnlab.preprocessing.raw import Labels, Raw, RawSplits

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "_classes.csv")


@dataclass(frozen=True)
class FileKind:
    noun: str
    suffixes: tuple[str, ...]
    read: Callable[[Sequence[str], Labels | None, str, ReadRequest], Raw]
    """It takes the files, their labels, and the name of where they lie."""


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in _CLUTTER]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}.") from error


def files_below(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    pending, seen = [str(folder)], set()
    while pending:
        current = pending.pop()
        real = os.path.realpath(current)
        if real in seen:
            continue
        seen.add(real)
        for entry in _entries(current):
            if entry.is_dir():
                pending.append(entry.path)
            else:
                yield entry


def files_of_kind(folder: str | Path, kind: FileKind) -> list[str]:
    """Returns every such file in a folder and those below it, sorted by name. A notice lists the other files."""
    files, others = [], []
    for entry in files_below(folder):
        if entry.name.lower().endswith(kind.suffixes) and (entry.is_file() or entry.is_symlink()):
            files.append(entry.path)
        else:
            others.append(entry.name)
    if others:
        notice(f"Skipping the files in {folder} that are not {kind.noun}: {listing(sorted(others), 4)}.")
    return sorted(files)


def _class_folders(folder: Path, kind: FileKind, request: ReadRequest) -> Raw:
    entries = sorted(_entries(folder), key=lambda entry: entry.name)
    by_class = {entry.name: files_of_kind(entry.path, kind) for entry in entries if entry.is_dir()}
    loose = [entry.name for entry in entries if entry.name.lower().endswith(kind.suffixes) and not entry.is_dir()]
    if not any(by_class.values()):
        raise InputError(
            f"{folder} has no class folders with images or .txt files. Put each class in a folder of its own "
            f"({folder}/cat/1.jpg), or give a table of file names and labels with --images."
        )
    if loose:
        notice(f"Skipping the files in {folder} that are in no class folder: {listing(loose, 4)}.")
    if empty := [name for name, files in by_class.items() if not files]:
        notice(f"No {kind.noun}, so not a class, in {folder}: {listing(empty)}.")
    by_class = {name: files for name, files in by_class.items() if files}
    codes = np.repeat(np.arange(len(by_class)), [len(files) for files in by_class.values()])
    files = [file for files in by_class.values() for file in files]
    return kind.read(files, labels_from_text(list(by_class), codes), str(folder), request)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(Path(entry.path) for entry in _entries(folder) if entry.is_dir())


def _unwrapped(folder: Path) -> Path:
    """An archive often unpacks into a folder of its own name."""
    inner = _subfolders(folder)
    return inner[0] if len(inner) == 1 and len(_subfolders(inner[0])) > 1 else folder


def read_folder(folder: Path, kind: FileKind, request: ReadRequest) -> RawSplits:
    if not request.labelled:
        return {"train": kind.read(sorted(files_of_kind(folder, kind), key=natural_order), None, str(folder), request)}
    folder = _unwrapped(folder)
    folders = _subfolders(folder)
    named = {split: path for path in folders if (split := split_of(path.name))}
    # "train" may also be a class, among cars and planes; then it holds images, not folders.
    if not any(map(_subfolders, named.values())):
        if len(named) == len(folders) > 1:
            raise InputError(f"{folders[0]} has no class folders. Put each class in a folder of its own.")
        return {"train": _class_folders(folder, kind, request)}
    if others := [path.name for path in folders if path not in named.values()]:
        notice(f"Skipping what is in {folder} besides the train, val and test folders: {listing(others)}.")
    splits: RawSplits = {}
    for split in [split for split in ("train", "validation", "test") if split in named]:
        inner = [path.name for path in _subfolders(named[split])]
        if splits and inner in ([], [named[split].name]) and _unwrapped(named[split]) == named[split]:
            notice(f"{named[split]} has no class folders, so it cannot serve as the {split} set.")
            continue
        splits[split] = _class_folders(_unwrapped(named[split]), kind, request)
        request = request.with_encoder(splits[split].encoder)
    return splits
