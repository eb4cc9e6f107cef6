"""This reader takes examples that are arrays already: .npz, .npy and folders of IDX files."""

import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from nnlab.config.shapes import can_reshape, image_shape
from nnlab.console import notice
from nnlab.data.readers.idx import idx_files, read_idx
from nnlab.data.readers.npz import read_npz
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError, listing
from nnlab.files import reading
from nnlab.model.layers.base import show_shape
from nnlab.preprocessing.encoders.arrays import ArrayEncoder
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.labels import labels_from_text
from nnlab.preprocessing.raw import Labels, Raw, RawSplits

_ROLES = {"x": "x", "images": "x", "features": "x", "inputs": "x", "data": "x"}
_ROLES |= {"y": "y", "label": "y", "labels": "y", "targets": "y", "target": "y"}
_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_NAMES |= {"dev": "validation", "val": "validation", "valid": "validation", "validation": "validation"}
_FLOAT32_LIMIT = float(np.finfo(np.float32).max)


def _read_npy(path: Path) -> np.ndarray:
    with reading(path, "a NumPy .npy array"):
        return np.lib.format.open_memmap(path, mode="r")


def _chunks(x: np.ndarray) -> Iterator[np.ndarray]:
    """Returns runs of rows that are small enough to work on without copying a mapped file into memory."""
    step = max(1, 4_000_000 // max(1, math.prod(x.shape[1:])))
    return (x[start : start + step] for start in range(0, len(x), step))


def _is_whole(x: np.ndarray) -> bool:
    return x.dtype.kind in "iub" or all((chunk == np.round(chunk)).all() for chunk in _chunks(x))


def _words(name: str) -> list[str]:
    return re.split(r"[-_ .]|(?<=^[xy])(?=train|test|val)", name.lower())


def split_of(name: str) -> str | None:
    """Returns the split that a name such as test, training_set or seg_val stands for."""
    return next((_SPLIT_NAMES[word] for word in _words(name) if word in _SPLIT_NAMES), None)


def _role_of(name: str) -> tuple[str, str] | None:
    """Returns the split, and x or y, for a name such as x_train, train_labels or y."""
    roles = [_ROLES[word] for word in _words(name) if word in _ROLES]
    return (split_of(name) or "train", roles[-1]) if roles else None


def by_role(names: Collection[str], origin: Path) -> dict[tuple[str, str], str]:
    """Returns the name that plays each role. Of y and y_pred, the plainer name wins."""
    rivals: dict[tuple[str, str], list[str]] = {}
    for name in sorted(names, key=lambda name: (len(_words(name)), name)):
        if role := _role_of(name):
            rivals.setdefault(role, []).append(name)
    for first, *others in rivals.values():
        if others and len(_words(others[0])) == len(_words(first)):
            raise InputError(f"{origin}: {first} and {others[0]} could play the same part. Rename or remove one.")
    chosen = {role: found[0] for role, found in rivals.items()}
    unused = sorted(set(names) - set(chosen.values()))
    if chosen and unused:
        notice(f"Skipping these arrays of {origin}: {listing(unused)}.")
    return chosen


def holds_npy_files(folder: Path) -> bool:
    return any(_role_of(path.stem) for path in folder.glob("[!.]*.npy"))


def _named_arrays(path: Path, labelled: bool) -> dict[tuple[str, str], np.ndarray]:
    if path.is_dir():
        if files := idx_files(path):
            return {(split, _ROLES[kind]): read_idx(file) for (split, kind), file in files.items()}
        roles = by_role([file.stem for file in path.glob("[!.]*.npy")], path)
        return {role: _read_npy(path / f"{name}.npy") for role, name in roles.items()}
    if path.suffix.lower() == ".npy":
        found = {("train", "x"): _read_npy(path)}
        y_role = (split_of(path.stem) or "train", "y")
        names = [file.stem for file in path.parent.glob("[!.]*.npy") if labelled and file != path]
        if name := by_role([name for name in names if _role_of(name) == y_role], path.parent).get(y_role):
            notice(f"Taking the labels of {path.name} from {name}.npy.")
            found["train", "y"] = _read_npy(path.with_name(f"{name}.npy"))
        return found
    saved = read_npz(path)
    if len(saved) <= 2:
        saved = {{"arr_0": "x", "arr_1": "y"}.get(name, name): array for name, array in saved.items()}
    roles = by_role(saved, path)
    if "x" not in {kind for _, kind in roles}:
        raise InputError(
            f"{path} holds {listing(list(saved)) or 'no arrays'}; expected x and y, or x_train, y_train, x_test "
            "and y_test. Save it with np.savez(path, x=..., y=...)."
        )
    return {role: saved[name] for role, name in roles.items()}


def find_encoder(x: np.ndarray, request: ReadRequest) -> Encoder:
    """Images hold whole numbers from 0 to 255, or fractions from 0 to 1."""
    shape = image_shape(x.shape[1:], request.model_shape)
    if shape and np.nanmin(x) >= 0:
        brightest = float(np.nanmax(x))
        if brightest <= 1 or (brightest <= 255 and _is_whole(x)):
            # Small ranges, such as the 0 to 16 of 8×8 digits, would come out nearly black on a scale of 255.
            white = 255.0 if brightest > 64 else max(brightest, 1.0)
            return ImageEncoder.model_validate({"shape": shape, "white": white})
    return ArrayEncoder(shape=x.shape[1:])


def conform(x: np.ndarray, encoder: Encoder, origin: str) -> np.ndarray:
    if not can_reshape(x.shape[1:], encoder.shape):
        found, expected = show_shape(x.shape[1:]), show_shape(encoder.shape)
        raise InputError(f"{origin}: each example is {found}, but this model takes {expected}.")
    if isinstance(encoder, ImageEncoder):
        darkest, brightest = float(np.nanmin(x)), float(np.nanmax(x))
        if darkest < 0 or brightest > 255:
            raise InputError(
                f"{origin} holds values from {darkest:g} to {brightest:g}, but this model takes raw pixels from 0 "
                f"to {encoder.white:g}."
            )
        # Whole numbers and fractions of 1 are the two ways to write pixels. Counts keep the scale of training.
        white = encoder.white
        if brightest > 64 and (encoder.is_legacy or (encoder.white == 1 and _is_whole(x))):
            white = 255.0
        if (
            x.dtype.kind in "fb"
            and 0 < brightest <= 1
            and (encoder.is_legacy or encoder.white == 255 or not _is_whole(x))
        ):
            white = 1.0
        if white != encoder.white:
            notice(f"{origin} holds pixels from 0 to {white:g}; bringing them to 0 to {encoder.white:g}.")
            x = x * np.float32(encoder.white / white)
    return x.reshape(-1, *encoder.shape)


def _labels(y: np.ndarray, origin: str, problems: Problems) -> Labels:
    if y.dtype.kind in "US" and y.size == len(y):
        texts, codes = np.unique(np.char.decode(y, errors="replace") if y.dtype.kind == "S" else y, return_inverse=True)
        return labels_from_text(texts.tolist(), codes.reshape(-1))
    if y.dtype.kind not in "iufb" or y.ndim > 2 or not y.size:
        raise InputError(f"{origin}: the labels must be a column or a matrix of numbers, or a column of names.")
    values = y.reshape(len(y), -1).astype(np.float64)
    problems.add(np.flatnonzero(~(np.abs(values) <= _FLOAT32_LIMIT).all(axis=1)), "its label is NaN or infinite")
    return Labels(values)


def array_examples(x: np.ndarray, y: np.ndarray | None, origin: str, request: ReadRequest) -> Raw:
    encoder = request.encoder
    if x.dtype.kind not in "iufb" or not x.size or not 1 <= x.ndim <= 5:
        raise InputError(f"{origin}: expected an array of numbers, but found {x.dtype} of shape {x.shape}.")
    if isinstance(encoder, TableEncoder):
        raise InputError(f"{origin}: this model was trained on a table, and takes named columns, not an array.")
    if encoder and not request.labelled and x.size == math.prod(encoder.shape) and can_reshape(x.shape, encoder.shape):
        x = x[None]
    x = x[:, None] if x.ndim == 1 else x
    is_expected = x.shape[1:] == request.model_shape or (encoder and encoder.shape == x.shape[1:])
    if x.ndim == 4 and x.shape[1] in (1, 3) and x.shape[3] > 4 and not is_expected:
        x = np.moveaxis(x, 1, 3)  # PyTorch puts channels first.
    if y is not None and (y.ndim == 0 or len(y) != len(x)):
        raise InputError(f"{origin} has {len(x):,} examples, but {len(y) if y.ndim else 1:,} labels.")

    def name_of(row: int) -> str:
        return f"{origin}[{row}]"

    problems = Problems(origin, "example", name_of)
    if x.dtype.kind == "f":
        finite = [(np.abs(chunk.astype(np.float64)) <= _FLOAT32_LIMIT).reshape(len(chunk), -1) for chunk in _chunks(x)]
        problems.add(np.flatnonzero(~np.concatenate([part.all(axis=1) for part in finite])), "it holds NaN or infinity")
    labels = None if y is None else _labels(y, origin, problems)
    skipped = problems.settle(len(x), request.data.skip_bad)
    encoder = encoder or find_encoder(x, request)
    return Raw(origin, encoder, conform(x, encoder, origin), labels, name_of, skipped=skipped)


def read_arrays(path: Path, request: ReadRequest) -> RawSplits:
    arrays = _named_arrays(path, request.labelled)
    splits: RawSplits = {}
    for split in [split for split in ("train", "validation", "test") if (split, "x") in arrays]:
        origin = f"{path} {split}" if len(arrays) > 2 else str(path)
        y = arrays.get((split, "y")) if request.labelled else None
        if request.labelled and y is None and splits:
            notice(f"{origin} has no labels, so it is not used.")
            continue
        if request.labelled and y is None:
            raise InputError(f"{origin} has no labels. Keep them as y beside x in a .npz, or as y.npy beside x.npy.")
        splits[split] = array_examples(arrays[split, "x"], y, origin, request)
        request = request.with_encoder(splits[split].encoder)
    if not splits:
        raise InputError(f"{path} has labels but no examples.")
    return splits
