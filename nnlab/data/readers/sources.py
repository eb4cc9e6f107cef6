"""Each source is handed to the reader of its format."""

import os
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.readers import arrays
from nnlab.data.readers.archives import unpacked_folders
from nnlab.data.readers.folders import FileKind, files_below, read_folder
from nnlab.data.readers.idx import idx_files
from nnlab.data.readers.images import folders as images
from nnlab.data.readers.images.file import SUFFIXES
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.texts import TEXTS, read_plain_text
from nnlab.errors import InputError, suggest
from nnlab.preprocessing.labels import only_classes
from nnlab.preprocessing.raw import Raw, RawSplits

_ROBOFLOW_LABELS = "_classes.csv"
_FILES_LOOKED_AT = 5000


def absence_of(source: str) -> str | None:
    if source in BUILT_IN or os.path.exists(source):  # noqa: PTH110 - Path.exists raises for an overlong name
        return None
    folder, name = os.path.split(source.rstrip("/\\"))
    neighbours = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []  # noqa: PTH112, PTH208
    advice = suggest(name, [*BUILT_IN, *neighbours[:1000]])
    if not advice.startswith("Did"):
        is_plain_name = re.fullmatch(r"\w+", source)
        advice = f"The built-in data sets are {', '.join(BUILT_IN)}." if is_plain_name else ""
    return f"there is no file or folder {source}. {advice}".strip()


def _read_roboflow(folder: Path, request: ReadRequest) -> RawSplits:
    """Each split's folder holds its images, and a table with their names and a column for each class."""
    from nnlab.data.readers.tables.formats import read_grid
    from nnlab.data.readers.tables.reader import read_table

    tables = {arrays.split_of(table.parent.name): table for table in sorted(folder.glob(f"*/{_ROBOFLOW_LABELS}"))}
    splits: RawSplits = {}
    for split in [split for split in ("train", "validation", "test") if split in tables]:
        _, *classes = read_grid(tables[split], (), request).columns
        data = request.data.model_copy(
            update={"images": str(tables[split].parent), "target": request.data.target or tuple(classes)}
        )
        splits[split] = replace(read_table(tables[split], replace(request, data=data, inspects=False)), rule=None)
        request = request.with_encoder(splits[split].encoder)
    if not splits:
        raise InputError(f"{folder} has no folder named train, valid or test.")
    return splits


def _kind_of_files(folder: Path, request: ReadRequest) -> FileKind:
    """Photos may each have a text file of notes beside them, so text must be clearly the more common."""
    if request.encoder:
        return TEXTS if request.encoder.text_columns else images.IMAGES
    names = [entry.name.lower() for entry in islice(files_below(folder), _FILES_LOOKED_AT)]
    texts, pictures = (sum(name.endswith(kind.suffixes) for name in names) for kind in (TEXTS, images.IMAGES))
    return TEXTS if texts > max(3 * pictures, 2) else images.IMAGES


def _read(source: str, request: ReadRequest) -> RawSplits:
    if source in BUILT_IN:
        from nnlab.data.builtin.loader import read_builtin  # Its downloader is slow to import.

        return read_builtin(source)
    path = Path(source)
    if problem := absence_of(source):
        raise InputError(problem)
    if path.suffix.lower() == ".zip" and not path.is_dir():
        path = unpacked_folders(path) or path
    if path.is_dir() and request.labelled and any(path.glob(f"*/{_ROBOFLOW_LABELS}")):
        return _read_roboflow(path, request)
    if path.is_dir():
        holds_arrays = idx_files(path) or arrays.holds_npy_files(path)
        return (
            arrays.read_arrays(path, request)
            if holds_arrays
            else read_folder(path, _kind_of_files(path, request), request)
        )
    if path.suffix.lower() in (".npz", ".npy"):
        return arrays.read_arrays(path, request)
    if path.suffix.lower() in SUFFIXES:
        if request.labelled:
            raise InputError(f"{source} is one image, with no label. Give a folder with a folder for each class.")
        return {"train": images.image_examples([source], None, source, request)}
    if texts := read_plain_text(path, request):
        return {"train": texts}
    from nnlab.data.readers.tables.reader import read_table  # polars is slow to import

    return {"train": read_table(path, request)}


def read_source(source: str, request: ReadRequest) -> RawSplits:
    splits = _read(source, request)
    if request.data.classes and request.labelled:
        return {split: only_classes(raw, request.data.classes) for split, raw in splits.items()}
    return splits


def read_split(source: str, request: ReadRequest, split: str) -> Raw:
    """Returns the source's split of that name if it has one, and otherwise its last."""
    splits = read_source(source, request)
    return splits.get(split) or list(splits.values())[-1]
