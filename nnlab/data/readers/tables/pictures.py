"""A table may stand for images, with a column for each pixel or with a column of file names."""

import math
import os
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from nnlab.data.inspection.ids import looks_like_id
from nnlab.data.readers.folders import files_of_kind
from nnlab.data.readers.images.file import SUFFIXES
from nnlab.data.readers.images.folders import IMAGES
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables.columns import as_text
from nnlab.data.readers.tables.grid import Grid
from nnlab.errors import InputError, quoted
from nnlab.model.layers.base import Shape, show_shape
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.labels import natural_order
from nnlab.preprocessing.raw import name_key

_PIXEL_NAME = re.compile(r"(pixel|pix|px)[ _]?[0-9]+([ _][0-9]+)?|[0-9]+x[0-9]+", re.IGNORECASE)
_FEWEST_PIXELS = 64
_FEWEST_UNNAMED_PIXELS = 256


def pixel_columns(grid: Grid, candidates: Sequence[str], request: ReadRequest) -> tuple[list[str], Shape] | None:
    """Returns the pixels' columns in order and the image's shape, or None for an ordinary table."""
    encoder = request.encoder
    if isinstance(encoder, TableEncoder):
        return None
    if encoder and encoder.column_names:
        return grid.find(encoder.column_names, "a pixel"), encoder.shape
    named = sorted(filter(_PIXEL_NAME.fullmatch, candidates), key=natural_order)
    names = named if len(named) >= _FEWEST_PIXELS else list(candidates)
    if encoder:
        if len(names) != math.prod(encoder.shape):
            expected = show_shape(encoder.shape)
            raise InputError(f"{grid.origin} has {len(names):,} columns of input, but this model takes {expected}.")
        return names, encoder.shape
    given = request.model_shape
    if given and len(given) == 3 and math.prod(given) == len(names):
        return names, given
    if names is named or (not grid.has_header and len(names) >= _FEWEST_UNNAMED_PIXELS):
        for channels in (1, 3):
            side = math.isqrt(len(names) // channels)
            if side * side * channels == len(names):
                return names, (side, side, channels)
    return None


def _spellings(relative_path: str) -> set[str]:
    key = name_key(relative_path.replace("\\", "/")).removeprefix("./")
    base = key.rpartition("/")[2]
    return {key, base, key.rpartition(".")[0], base.rpartition(".")[0]}


class ImageNames:
    """Cells are only matched against the folder's own files, so none can lead out of it."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._known: dict[str, list[str]] = {}
        for file in files_of_kind(folder, IMAGES):
            for spelling in _spellings(os.path.relpath(file, folder)):
                self._known.setdefault(spelling, []).append(file)

    def _matches(self, cell: str | None) -> list[str]:
        parts = name_key((cell or "").replace("\\", "/")).split("/")
        for skip in range(len(parts)):
            if found := self._known.get("/".join(parts[skip:])):
                return [file for file in found if file.endswith(f"/{cell}")] or found
        return []

    def column(self, grid: Grid, candidates: Sequence[str]) -> str:
        """Row numbers match 1.jpg, 2.jpg… by chance, so any other column that mostly matches comes first."""
        samples = {name: as_text(grid.columns[name].head(200)).to_list() for name in candidates}
        fits = {}
        for name, cells in samples.items():
            if hits := {cell for cell in cells if cell and self._matches(cell)}:
                is_counter = any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1))
                has_suffixes = any("." in cell for cell in hits)
                fits[name] = (2 * len(hits) >= len(cells), has_suffixes, name != "index" and not is_counter)
        best = [name for name, fit in fits.items() if any(fit) and fit == max(fits.values())]
        if not best:
            problem = f"No column of {grid.origin} names the images in {self._folder}."
            raise InputError(f"{problem} Check the folder (--images).")
        if len({repr([self._matches(cell) for cell in samples[name]]) for name in best}) > 1:
            rivals = " or ".join(best)
            raise InputError(f"{grid.origin}: either {rivals} could name the images. Leave one out with --ignore.")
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
