"""Image files may lie loose, lie in a folder for each class, or be named in a table."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnlab.console import notice
from nnlab.data.readers.arrays import split_of
from nnlab.data.readers.images.file import SUFFIXES
from nnlab.data.readers.images.store import Decoded, load_images
from nnlab.data.readers.images.survey import survey_images
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError, SettingError, counted, listing
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.labels import labels_from_text, natural_order
from nnlab.preprocessing.raw import Labels, Raw, RawSplits

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "_classes.csv")
_MAX_MODEL_PIXELS = 4096 * 4096


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in _CLUTTER]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}.") from error


def image_files(folder: str | Path) -> list[str]:
    """Returns every image in a folder and those below it, sorted by name. A notice lists the other files."""
    images, others = [], []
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
            elif entry.name.lower().endswith(SUFFIXES) and (entry.is_file() or entry.is_symlink()):
                images.append(entry.path)
            else:
                others.append(entry.name)
    if others:
        notice(f"Not images, so not read, in {folder}: {listing(sorted(others), 4)}.")
    return sorted(images)


def image_encoder(request: ReadRequest, origin: str) -> ImageEncoder:
    """Returns the trained model's encoder, and refuses a model that does not take images."""
    assert request.encoder
    if not isinstance(request.encoder, ImageEncoder):
        raise InputError(f"{origin}: this model takes {request.encoder.takes}, not images.")
    return request.encoder


def _encoder_for(files: Sequence[str], request: ReadRequest, origin: str) -> tuple[ImageEncoder, bool]:
    if request.encoder:
        return image_encoder(request, origin), False
    given = request.model_shape or ()
    survey = survey_images(files)
    shape, is_for_backbone = (given, False) if len(given) > 1 else survey.usual_shape(request)
    shape = (*shape, 1) if len(shape) == 2 else shape
    if shape[2:] not in ((1,), (3,)) or shape[0] * shape[1] > _MAX_MODEL_PIXELS:
        problem = "images need [height, width, 1] or [height, width, 3], up to 4096×4096 pixels."
        raise SettingError(("model", "input"), problem)
    return ImageEncoder.model_validate(
        {"shape": shape, "resize": request.data.resize, "file_white": survey.white}
    ), is_for_backbone


def _add_conflicts(files: Sequence[str], digests: np.ndarray, labels: Labels, problems: Problems) -> None:
    _, first, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    values = labels.values.reshape(len(files), -1)
    differing = np.flatnonzero((values != values[first[copy_of]]).any(axis=1) & (digests != 0))
    other = dict(zip(copy_of[differing].tolist(), differing.tolist(), strict=True))

    def detail(row: int) -> str:
        original = first[copy_of[row]]
        twin = original if (values[row] != values[original]).any() else other[copy_of[row]]
        return f"the same image as {files[twin]}, with another label"

    # Most real sets have a few. Unlike a file that cannot be read, they say nothing about the rest.
    rows = np.flatnonzero(np.isin(copy_of, copy_of[differing]))
    problems.add(rows, "copies with conflicting labels", detail, is_minor=len(rows) <= len(files) // 200)


def image_examples(
    files: Sequence[str], labels: Labels | None, origin: str, request: ReadRequest, problems: Problems | None = None
) -> Raw:
    if not files:
        raise InputError(f"{origin} holds no images ({listing(SUFFIXES, 4)}).")
    encoder, is_for_backbone = _encoder_for(files, request, origin)
    decoded = load_images(files, encoder, origin, will_recur=request.labelled)
    raw = decoded_examples(files, decoded, encoder, labels, origin, request, problems)
    return replace(raw, is_for_backbone=is_for_backbone)


def decoded_examples(
    files: Sequence[str],
    decoded: Decoded,
    encoder: ImageEncoder,
    labels: Labels | None,
    origin: str,
    request: ReadRequest,
    problems: Problems | None = None,
) -> Raw:
    problems = problems or Problems(origin, "image", files.__getitem__)
    # A table's row with no file is already among the problems.
    problems.add([row for row in sorted(decoded.errors) if files[row]], "unreadable images", decoded.errors.__getitem__)
    if labels:
        _add_conflicts(files, decoded.digests, labels, problems)
    skipped = problems.settle(len(files), request.data.skip_bad)
    for change, count in Counter(decoded.changes.values()).items():
        which = files[min(row for row, text in decoded.changes.items() if text == change)]
        notice(f"{which if count == 1 else counted(count, 'image')}: {change}.")
    pixels = decoded.pixels if encoder.white == 255 else decoded.pixels * np.float32(encoder.white / 255)
    return Raw(origin, encoder, pixels, labels, files.__getitem__, skipped=skipped, hashes=decoded.digests)


def _class_folders(folder: Path, request: ReadRequest) -> Raw:
    entries = sorted(_entries(folder), key=lambda entry: entry.name)
    by_class = {entry.name: image_files(entry.path) for entry in entries if entry.is_dir()}
    loose = [entry.name for entry in entries if entry.name.lower().endswith(SUFFIXES) and not entry.is_dir()]
    if not any(by_class.values()):
        raise InputError(
            f"{folder} has no class folders with images. Put each class in a folder of its own ({folder}/cat/1.jpg), "
            "or give a table of file names and labels with --images."
        )
    if loose:
        notice(f"Not in a class folder, so not read, in {folder}: {listing(loose, 4)}.")
    if empty := [name for name, files in by_class.items() if not files]:
        notice(f"No images, so not a class, in {folder}: {listing(empty)}.")
    by_class = {name: files for name, files in by_class.items() if files}
    codes = np.repeat(np.arange(len(by_class)), [len(files) for files in by_class.values()])
    files = [file for files in by_class.values() for file in files]
    return image_examples(files, labels_from_text(list(by_class), codes), str(folder), request)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(Path(entry.path) for entry in _entries(folder) if entry.is_dir())


def _unwrapped(folder: Path) -> Path:
    """An archive often unpacks into a folder of its own name."""
    inner = _subfolders(folder)
    return inner[0] if len(inner) == 1 and len(_subfolders(inner[0])) > 1 else folder


def read_image_folder(folder: Path, request: ReadRequest) -> RawSplits:
    if not request.labelled:
        return {"train": image_examples(sorted(image_files(folder), key=natural_order), None, str(folder), request)}
    folder = _unwrapped(folder)
    folders = _subfolders(folder)
    named = {split: path for path in folders if (split := split_of(path.name))}
    # "train" may also be a class, among cars and planes; then it holds images, not folders.
    if not any(map(_subfolders, named.values())):
        if len(named) == len(folders) > 1:
            raise InputError(f"{folders[0]} has no class folders. Put each class in a folder of its own.")
        return {"train": _class_folders(folder, request)}
    if others := [path.name for path in folders if path not in named.values()]:
        notice(f"Not the train, val or test folder, so not read, in {folder}: {listing(others)}.")
    splits: RawSplits = {}
    for split in [split for split in ("train", "validation", "test") if split in named]:
        inner = [path.name for path in _subfolders(named[split])]
        if splits and inner in ([], [named[split].name]) and _unwrapped(named[split]) == named[split]:
            notice(f"{named[split]} has no class folders, so it cannot serve as the {split} set.")
            continue
        splits[split] = _class_folders(_unwrapped(named[split]), request)
        request = request.with_encoder(splits[split].encoder)
    return splits
