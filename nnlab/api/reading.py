"""Examples that are in memory go through the same readers as files do."""

import io
import os
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageOps

from nnlab.api import frames
from nnlab.data.readers.arrays import array_examples
from nnlab.data.readers.images.folders import image_encoder
from nnlab.data.readers.received import Upload, read_uploads
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables.reader import read_columns
from nnlab.errors import InputError, listing
from nnlab.preprocessing.examples import content_hash
from nnlab.preprocessing.raw import Raw


def as_list_of(data: Any, kind: Any) -> list[Any]:
    """Returns one such item or a list of them as a list, and anything else as an empty one."""
    items = list(data) if isinstance(data, list | tuple) else [data]
    return items if all(isinstance(item, kind) for item in items) else []


def paths_in(data: Any) -> list[str]:
    return list(map(os.fspath, as_list_of(data, str | os.PathLike)))


def texts_in(data: Any) -> list[str]:
    """Returns a string or a sequence of them as a list, unless each is the path of something."""
    is_column = frames.is_pandas(data, "Series") or isinstance(data, pl.Series) or getattr(data, "ndim", 0) == 1
    items = as_list_of(list(data) if is_column else data, str)
    return [] if all(map(os.path.exists, items)) else items


def as_array(data: Any) -> np.ndarray:
    try:
        array = np.asarray(data)
        return array.astype(float) if array.dtype == object else array
    except (ValueError, TypeError):
        raise InputError(
            "Expected a path, a pandas or polars frame, PIL images, or an array of numbers whose examples all have "
            f"one shape, but found this {type(data).__name__}."
        ) from None


def as_targets(y: Any) -> np.ndarray:
    values = np.asarray(y)
    return np.array(values.tolist()) if values.dtype == object else values


def file_content(image: Image.Image) -> bytes:
    """TIFF loses nothing, whatever the image's mode."""
    content = io.BytesIO()
    upright = ImageOps.exif_transpose(image)
    (upright.convert("RGBA") if upright.has_transparency_data else upright).save(content, "TIFF", compression="raw")
    return content.getvalue()


def _read_images(images: list[Image.Image], y: Any, request: ReadRequest) -> Raw:
    encoder = image_encoder(request, "the images")
    pixels = [read_uploads([Upload(str(index), file_content(one))], request).inputs for index, one in enumerate(images)]
    x = np.concatenate(pixels)
    labels = None if y is None else array_examples(x, as_targets(y), "the images", request).labels
    return Raw("the images", encoder, x, labels, str, hashes=np.array(list(map(content_hash, x)), np.uint64))


def read_examples(data: Any, y: Any, request: ReadRequest) -> Raw:
    assert request.encoder
    if images := as_list_of(data, Image.Image):
        return _read_images(images, y, request)
    names = request.encoder.column_names
    if request.encoder.takes_one_text and (texts := texts_in(data)):
        data = {names[0]: texts}
    if frames.is_pandas(data, "Series") and names:
        data = data.to_dict()  # This is one row of a frame.
    if request.encoder.column_kinds and not frames.is_table(data):
        rows = np.atleast_2d(np.asarray(data, object))
        if rows.shape[1:] != (len(names),):
            raise InputError(f"This model takes a frame, or rows of {len(names)} values: {listing(names, 30)}.")
        data = dict(zip(names, rows.T, strict=True))
    if not (frames.is_table(data) and names):
        x = as_array(frames.to_polars(data).to_numpy() if frames.is_table(data) else data)
        return replace(array_examples(x, None if y is None else as_targets(y), "the array", request), name_of=str)
    frame = frames.to_polars(data)
    if y is not None:
        frame = frames.with_targets(frame, frames.targets_frame(y, request.data.target))
    return read_columns(frame.to_dict(), frames.ORIGIN, request)
