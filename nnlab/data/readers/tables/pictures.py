"""Tables that stand for images: a column a pixel, or a column of file names."""

import math
import os
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from nnlab.data.readers.images.file import SUFFIXES
from nnlab.data.readers.images.folders import image_files
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables.columns import as_text, looks_like_id
from nnlab.data.readers.tables.grid import Grid
from nnlab.errors import InputError, quoted
from nnlab.model.layers.base import Shape, show_shape
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.labels import natural_order
from nnlab.preprocessing.raw import name_key

_PIXEL_NAME = re.compile(r"(pixel|pix|px)[ _]?[0-9]+([ _][0-9]+)?|[0-9]+x[0-9]+", re.IGNORECASE)
_NO_FIT = (False, False, False)
_FEWEST_PIXELS = 64
_FEWEST_UNNAMED_PIXELS = 256


def _square(count: int) -> Shape | None:
    sides = {channels: math.isqrt(count // channels) for channels in (1, 3)}
    return next(((side, side, channels) for channels, side in sides.items() if side * side * channels == count), None)


def pixel_columns(grid: Grid, candidates: Sequence[str], request: ReadRequest) -> tuple[list[str], Shape] | None:
    """The pixels' columns in order, and the image's shape; None for an ordinary table."""
    encoder = request.encoder
    if isinstance(encoder, ImageEncoder) and encoder.columns:
        return grid.find(encoder.columns, "a pixel"), encoder.shape
    named = sorted(filter(_PIXEL_NAME.fullmatch, candidates), key=natural_order)
    names = named if len(named) >= _FEWEST_PIXELS else list(candidates)
    if encoder:
        if encoder.kind != "table" and len(names) != math.prod(encoder.shape):
            raise InputError(
                f"{grid.origin} has {len(names):,} columns of input, but this model takes {show_shape(encoder.shape)}."
            )
        return None if encoder.kind == "table" else (names, encoder.shape)
    wanted = request.model_shape
    if wanted and len(wanted) == 3 and math.prod(wanted) == len(names):
        return names, wanted
    is_likely = names is named or (not grid.has_header and len(names) >= _FEWEST_UNNAMED_PIXELS)
    return (names, shape) if is_likely and (shape := _square(len(names))) else None


def _spellings(relative_path: str) -> set[str]:
    key = name_key(relative_path.replace("\\", "/")).removeprefix("./")
    base = key.rpartition("/")[2]
    return {key, base, key.rpartition(".")[0], base.rpartition(".")[0]}


class ImageNames:
    """Cells are only matched against the folder's own files, so none can lead out of it."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._known: dict[str, list[str]] = {}
        for file in image_files(folder):
            for spelling in _spellings(os.path.relpath(file, folder)):
                self._known.setdefault(spelling, []).append(file)

    def _matches(self, cell: str | None) -> list[str]:
        parts = name_key((cell or "").replace("\\", "/")).split("/")
        found = next(filter(None, (self._known.get("/".join(parts[skip:])) for skip in range(len(parts)))), [])
        return [file for file in found if file.endswith(f"/{cell}")] or found if len(found) > 1 else found

    def column(self, grid: Grid, candidates: Sequence[str]) -> str:
        """Row numbers match 1.jpg, 2.jpg… by chance, so any other column that mostly matches comes first."""

        def fit(name: str) -> tuple[bool, bool, bool]:
            cells = as_text(grid.columns[name].head(200)).to_list()
            hits = {cell for cell in cells if cell and self._matches(cell)}
            counts_rows = name == "index" or any(
                cells == [str(first + n) for n in range(len(cells))] for first in (0, 1)
            )
            return (
                (2 * len(hits) >= len(cells), any("." in cell for cell in hits), not counts_rows) if hits else _NO_FIT
            )

        fits = {name: fit(name) for name in candidates}
        best = [name for name in fits if fits[name] == max(fits.values()) != _NO_FIT]
        if not best:
            raise InputError(
                f"No column of {grid.origin} names the images in {self._folder}. Check the folder (--images)."
            )
        if len({repr([self._matches(cell) for cell in as_text(grid.columns[name].head(200))]) for name in best}) > 1:
            raise InputError(
                f"{grid.origin}: either {' or '.join(best)} could name the images. Leave one out with --ignore."
            )
        return best[0]

    def files(self, column: pl.Series, problems: Problems) -> list[str]:
        cells = as_text(column)
        found = [self._matches(cell) for cell in cells]
        counts = np.array(list(map(len, found)))
        missing, ambiguous = np.flatnonzero(counts == 0), np.flatnonzero(counts > 1)
        problems.add(missing, "missing images", lambda row: f"no image {quoted(cells[row] or '')} in {self._folder}")
        problems.add(ambiguous, "ambiguous names", lambda row: f"it could be {' or '.join(found[row][:2])}")
        return [files[0] if len(files) == 1 else "" for files in found]


def check_names_no_images(grid: Grid, candidates: Sequence[str]) -> None:
    """A table of nothing but file names and ids is a sheet of labels whose folder was not given."""
    telling = [name for name in candidates if not looks_like_id(name)]
    if len(telling) == 1 and str(grid.columns[telling[0]][0]).strip().lower().endswith(SUFFIXES):
        raise InputError(f"{grid.origin} names image files. Give their folder: --images, or data.images.")
