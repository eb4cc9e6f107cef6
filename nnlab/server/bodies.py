"""A request's body is read as examples."""

import math
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pydantic_core
from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile

from nnlab.data.readers.received import MOST_ROWS, Upload, read_body_text, read_json_rows, read_uploads
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError, TooLarge
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.raw import Raw

Reader = Callable[[ReadRequest], Raw]
MOST_IMAGES = 256
# Parsing takes some 30 times the size of a body of short lists, which is little for one of up to this many bytes.
_SMALL_BODY = 1_000_000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))


def _count_rows_and_lists(body: bytes, depth_of_rows: int) -> tuple[int, int]:
    """Counts the rows, and the lists and objects at any depth, from the JSON's punctuation alone."""
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    rows, lists, depth, quotes = 1, 0, 0, 0
    for start in range(0, len(marks), _SMALL_BODY):
        piece = np.frombuffer(marks[start : start + _SMALL_BODY], "S1")
        quotes_so_far = quotes + np.cumsum(piece == b'"')
        piece = np.where(quotes_so_far % 2, b"", piece)  # What lies in a string is not punctuation.
        opens = (piece == b"[") | (piece == b"{")
        depths = depth + np.cumsum(opens.astype(np.int8) - ((piece == b"]") | (piece == b"}")))
        rows += int(np.sum((piece == b",") & (depths == depth_of_rows)))
        lists, depth, quotes = lists + int(opens.sum()), depths[-1], quotes_so_far[-1]
    return rows, lists


def _check_size(body: bytes, shape: Shape) -> None:
    """Refuses a large body that has too many rows, or more lists than its rows can need, before it is parsed."""
    start = re.match(rb"\s*([\[{])", body)
    if len(body) <= _SMALL_BODY or not start:
        return
    rows, lists = _count_rows_and_lists(body, 1 if start[1] == b"[" else 2)
    if lists == 1:  # This is one row, sent alone.
        return
    if rows > MOST_ROWS:
        raise TooLarge(f"The request has {rows:,} rows; the limit is {MOST_ROWS:,}.")
    # A row may also come as an image of one channel, in which each number has a list of its own.
    per_row = max(sum(math.prod(shape[:axis]) for axis in range(len(shape))), math.prod(shape) * 5 // 4 + 8)
    if lists > rows * per_row + MOST_ROWS:
        raise TooLarge(f"The request has {lists:,} lists and objects, more than its rows can need.")


def _read_json(body: bytes, request: ReadRequest) -> Raw:
    assert request.encoder
    body = body.removeprefix(b"\xef\xbb\xbf")
    _check_size(body, request.encoder.shape)
    try:
        given = pydantic_core.from_json(body)
    except ValueError as error:
        takes_images = request.encoder.image_shape
        advice = " Send an image with its Content-Type, or as a form's file." if takes_images else ""
        raise HTTPException(400, f"The body is not valid JSON: {error}.{advice}") from None
    rows = given["rows"] if isinstance(given, dict) and isinstance(given.get("rows"), list) else given
    is_several = isinstance(rows, list) and (rows is not given or any(isinstance(row, list | dict) for row in rows))
    is_several |= isinstance(rows, list) and request.encoder.takes_one_text
    if rows in ([], {}):
        raise InputError('There is nothing to predict. Send {"rows": [...]} with at least one row.')
    return read_json_rows(rows if is_several else [rows], request)


async def _uploads(request: Request) -> list[Upload]:
    async with request.form(max_files=MOST_IMAGES, max_fields=16) as form:
        files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
        if not files:
            raise InputError("The form has no file. Upload the image itself, as in curl -F file=@photo.jpg.")
        return [Upload(file.filename or str(number), await file.read()) for number, file in enumerate(files, 1)]


async def reader_of(request: Request) -> Reader:
    """Receives the body and returns its reader, which does the slow work later, off the event loop."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().casefold()
    if kind == "multipart/form-data":
        return partial(read_uploads, await _uploads(request))
    if kind.startswith("image/") or kind == "application/octet-stream":
        return partial(read_uploads, [Upload("image", await request.body())])
    if kind in ("text/plain", "text/csv", "text/tab-separated-values"):
        return partial(read_body_text, await request.body(), kind)
    # curl -d labels any text as a form.
    if kind in ("application/json", "application/x-www-form-urlencoded", ""):
        return partial(_read_json, await request.body())
    raise HTTPException(
        415, "The Content-Type must be application/json, text/csv, text/plain, multipart/form-data or an image's."
    )
