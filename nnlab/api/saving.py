"""Examples that are in memory are saved before they are trained on, so that the run can be evaluated and resumed."""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from nnlab.api import frames
from nnlab.api.reading import as_array, as_list_of, as_targets, file_content, paths_in, texts_in
from nnlab.errors import InputError
from nnlab.files import writing
from nnlab.runs.checkpoint import write_arrays


def _save(content: bytes, folder: Path, suffix: str) -> Path:
    """The file is named after its content, so that training again on the same data adds nothing."""
    path = folder / f"{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
    if not path.exists():
        with writing(path) as scratch:
            scratch.write_bytes(content)
    return path


def _save_table(frame: pl.DataFrame, y: Any, folder: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if y is not None:
        targets = frames.targets_frame(y)
        frame, settings["target"] = frames.with_targets(frame, targets), targets.columns
    content = io.BytesIO()
    frame.write_parquet(content)
    return settings | {"source": str(_save(content.getvalue(), folder, ".parquet"))}


def _save_images(images: list[Image.Image], y: Any, folder: Path) -> dict[str, Any]:
    names = [_save(file_content(image), folder / "images", ".tif").name for image in images]
    return _save_table(pl.DataFrame({"file": names}), y, folder) | {"images": str(folder / "images")}


def _save_arrays(x: np.ndarray, y: np.ndarray, folder: Path) -> dict[str, Any]:
    digest = hashlib.sha256(repr((x.shape, x.dtype, y.shape, y.dtype)).encode())
    for array in (x, y):
        digest.update(np.ascontiguousarray(array).data)
    path = folder / f"{digest.hexdigest()[:16]}.npz"
    if not path.exists():
        write_arrays(path, {"x": x, "y": y})
    return {"source": str(path)}


def save_examples(data: Any, y: Any, folder: Path) -> tuple[dict[str, Any], str]:
    """Returns the data settings that lead to the examples, and a name for the run."""
    if len(paths := paths_in(data)) == 1 and y is None:
        return {"source": paths[0]}, Path(paths[0]).resolve().stem
    if y is not None and len(texts := texts_in(data)) > 1:
        return _save_table(pl.DataFrame({"text": texts}), y, folder) | {"columns": {"text": "text"}}, "texts"
    if paths:
        raise InputError("Give one path, whose targets are its class folders or a target column; or PIL images and y.")
    if frames.is_table(data):
        return _save_table(frames.to_polars(data), y, folder), "table"
    if y is None:
        raise InputError("Arrays and images need their targets: nnlab.fit(x, y).")
    if images := as_list_of(data, Image.Image):
        return _save_images(images, y, folder), "images"
    return _save_arrays(as_array(data), as_targets(y), folder), "arrays"
