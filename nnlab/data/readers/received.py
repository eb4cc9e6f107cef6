"""A request's examples arrive in memory, as the bytes of image files or as rows parsed from JSON."""

import io
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.data.readers.arrays import array_examples
from nnlab.data.readers.images.file import UnreadableImage, pixel_count, read_image
from nnlab.data.readers.images.folders import decoded_examples, image_encoder
from nnlab.data.readers.images.store import Decoded
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError, TooLarge, quoted
from nnlab.model.layers.base import show_shape
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.raw import Raw

MOST_ROWS, MOST_LINES = 10_000, 100_000
MOST_PIXELS = 64_000_000
MOST_PIXELS_IN_ALL = 500_000_000
_ORIGIN = "the request"


@dataclass(frozen=True)
class Upload:
    name: str
    """The name is only ever shown, and never used as a path."""
    content: bytes


def read_uploads(uploads: Sequence[Upload], request: ReadRequest) -> Raw:
    encoder = image_encoder(request, _ORIGIN)
    counts = [pixel_count(io.BytesIO(upload.content)) for upload in uploads]
    if max(counts) > MOST_PIXELS:
        raise TooLarge(f"{uploads[int(np.argmax(counts))].name} has more than {MOST_PIXELS:,} pixels, the limit.")
    if sum(counts) > MOST_PIXELS_IN_ALL:
        raise TooLarge(f"The images have more than {MOST_PIXELS_IN_ALL:,} pixels in all, the limit.")
    decoded = Decoded(
        np.zeros((len(uploads), *encoder.shape), encoder.pixel_type), np.zeros(len(uploads), np.uint64), {}, {}
    )
    for index, upload in enumerate(uploads):
        try:
            decoded.pixels[index], change = read_image(io.BytesIO(upload.content), encoder)
        except UnreadableImage as error:
            decoded.errors[index] = str(error)
            continue
        if change:
            decoded.changes[index] = change
    return decoded_examples([upload.name for upload in uploads], decoded, encoder, None, _ORIGIN, request)


def _cell(name: str, value: Any, is_number: bool) -> str | None:
    if isinstance(value, list | dict):
        raise InputError(f"{quoted(name)} must be one value, not a {'list' if isinstance(value, list) else 'mapping'}.")
    # With an exponent, 1.234 cannot be taken for a thousand where the training file had decimal commas.
    if is_number and isinstance(value, float) and math.isfinite(value):
        return f"{value:.17e}"
    return None if value is None else str(value)


def _named_rows(rows: Sequence[dict[str, Any]], request: ReadRequest) -> Raw:
    from nnlab.data.readers.tables.layout import MAX_COLUMNS, column_key
    from nnlab.data.readers.tables.reader import read_rows

    names = list(dict.fromkeys(name for row in rows for name in row))
    if len(names) > MAX_COLUMNS or len(names) * len(rows) > 2 * sum(map(len, rows)) + MAX_COLUMNS:
        raise TooLarge(f"The rows have {len(names):,} different columns. Give every row the same ones.")
    assert request.encoder
    # A model may have two columns that differ only in letter case, such as t and T.
    shared = {key for key, count in Counter(map(column_key, request.encoder.column_names)).items() if count > 1}
    keys = {name: name if column_key(name) in shared else column_key(name) for name in names}
    first_spelling = {keys[name]: name for name in reversed(names)}
    columns = request.encoder.columns if isinstance(request.encoder, TableEncoder) else ()
    wordy = {column_key(column.name) for column in columns if column.kind != "number"}
    cells = [
        {first_spelling[keys[name]]: _cell(name, value, keys[name] not in wordy) for name, value in row.items()}
        for row in rows
    ]
    if any(len(own) < len(row) for own, row in zip(cells, rows, strict=True)):
        raise InputError("A row names one column twice, in different spellings.")
    return read_rows(cells, _ORIGIN, request)


def read_json_rows(rows: Sequence[Any], request: ReadRequest) -> Raw:
    """Each row is an object by column name, or a list: a table's cells in training order, or an array's numbers."""
    assert request.encoder is not None
    if len(rows) > MOST_ROWS:
        raise TooLarge(f"The request has {len(rows):,} rows; the limit is {MOST_ROWS:,}.")
    if isinstance(request.encoder, TableEncoder):
        names = request.encoder.column_names
        if request.encoder.takes_one_text:
            rows = [[row] if isinstance(row, str) else row for row in rows]
        if any(not isinstance(row, dict | list) or (isinstance(row, list) and len(row) != len(names)) for row in rows):
            raise InputError(f"Each row must be an object, or a list of {len(names)} values: {', '.join(names)}.")
        rows = [row if isinstance(row, dict) else dict(zip(names, row, strict=True)) for row in rows]
    if request.encoder.column_names and all(isinstance(row, dict) for row in rows):
        return _named_rows(rows, request)
    try:
        x = np.array(rows)
    except ValueError:
        x = np.array(None)
    if x.dtype.kind not in "iufb":
        advice = ", or upload an image" if request.encoder.image_shape else ""
        raise InputError(f"Each row must be a list of {show_shape(request.encoder.shape)} numbers{advice}.")
    return replace(array_examples(x, None, _ORIGIN, request), name_of=lambda row: str(row + 1))


def read_body_text(body: bytes, kind: str, request: ReadRequest) -> Raw:
    """Reads one text, or else a table as a file would hold it."""
    from nnlab.data.readers.tables.reader import read_table_text
    from nnlab.data.readers.tables.text import decode

    assert request.encoder
    if not request.encoder.column_names:
        raise InputError(f"This model takes {request.encoder.takes}, not {kind}.")
    text = decode(body, Path(_ORIGIN), None)
    if kind == "text/plain" and request.encoder.takes_one_text:
        return read_json_rows([text], request)
    if text.count("\n") > MOST_LINES:
        raise TooLarge(f"The request has more than {MOST_LINES:,} lines, the limit.")
    return read_table_text(text, _ORIGIN, request)
