"""Tables that stand for images: a column a pixel, or a column of file names."""

import math
import os
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from nnlab.data.images import image_files
from nnlab.data.problems import Problems
from nnlab.data.raw import Request, name_key
from nnlab.data.tables.columns import as_text
from nnlab.data.tables.grid import Grid
from nnlab.data.targets import natural_order
from nnlab.encoding import Pixels
from nnlab.errors import InputError, quoted
from nnlab.layers.base import Shape, show_shape

_PIXEL_NAME = re.compile(r"(pixel|pix|px)[ _]?[0-9]+([ _][0-9]+)?|[0-9]+x[0-9]+", re.IGNORECASE)
_FEWEST_PIXELS = 64
_FEWEST_UNNAMED_PIXELS = 256


def _square(count: int) -> Shape | None:
    sides = {channels: math.isqrt(count // channels) for channels in (1, 3)}
    return next(((side, side, channels) for channels, side in sides.items() if side * side * channels == count), None)


def pixel_columns(grid: Grid, candidates: Sequence[str], request: Request) -> tuple[list[str], Shape] | None:
    """The pixels' columns in order, and the image's shape; None for an ordinary table."""
    form = request.form
    if isinstance(form, Pixels) and form.columns:
        return grid.find(form.columns, "a pixel"), form.shape
    named = sorted(filter(_PIXEL_NAME.fullmatch, candidates), key=natural_order)
    names = named if len(named) >= _FEWEST_PIXELS else list(candidates)
    if form:
        if form.kind != "table" and len(names) != math.prod(form.shape):
            raise InputError(
                f"{grid.origin} has {len(names):,} columns of input, but this model takes {show_shape(form.shape)}."
            )
        return None if form.kind == "table" else (names, form.shape)
    wanted = request.model_shape
    if wanted and len(wanted) == 3 and math.prod(wanted) == len(names):
        return names, wanted
    is_likely = names is named or (not grid.has_header and len(names) >= _FEWEST_UNNAMED_PIXELS)
    return (names, shape) if is_likely and (shape := _square(len(names))) else None


def _spellings(relative_path: str) -> set[str]:
    key = name_key(relative_path.replace("\\", "/")).removeprefix("./")
    base = key.rpartition("/")[2]
    return {key, base, key.rpartition(".")[0], base.rpartition(".")[0]}


def named_files(grid: Grid, candidates: Sequence[str], folder: str, problems: Problems) -> list[str]:
    """Each row's image. Names are only matched against the folder's own files, so none can lead out of it."""
    known: dict[str, list[str]] = {}
    for file in image_files(folder):
        for spelling in _spellings(os.path.relpath(file, folder)):
            known.setdefault(spelling, []).append(file)

    def matches(cell: str | None) -> list[str]:
        parts = name_key((cell or "").replace("\\", "/")).split("/")
        found = next(filter(None, (known.get("/".join(parts[skip:])) for skip in range(len(parts)))), [])
        return [file for file in found if file.endswith(f"/{cell}")] or found if len(found) > 1 else found

    def fit(cells: pl.Series) -> tuple[int, int]:
        """Names with an extension come first, since an id column may match 1.jpg, 2.jpg… by chance."""
        hits = [cell for cell in cells.head(200).unique() if matches(cell)]
        return sum("." in cell for cell in hits), len(hits)

    cells = max((as_text(grid.columns[name]) for name in candidates), key=fit, default=pl.Series([None]))
    if not fit(cells)[1]:
        raise InputError(f"No column of {grid.origin} names the images in {folder}. Check the folder (--images).")
    found = [matches(cell) for cell in cells]
    counts = np.array(list(map(len, found)))
    problems.add(
        np.flatnonzero(counts == 0), "missing images", lambda row: f"no image {quoted(cells[row] or '')} in {folder}"
    )
    problems.add(
        np.flatnonzero(counts > 1), "ambiguous names", lambda row: f"it could be {' or '.join(found[row][:2])}"
    )
    return [files[0] if len(files) == 1 else "" for files in found]
