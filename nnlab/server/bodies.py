"""A request's body is read as examples."""

from collections.abc import Callable
from functools import partial

import pydantic_core
from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile

from nnlab.data.readers.received import Upload, read_json_rows, read_uploads
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError
from nnlab.preprocessing.raw import Raw

Reader = Callable[[ReadRequest], Raw]
MOST_IMAGES = 256


def _read_json(body: bytes, request: ReadRequest) -> Raw:
    try:
        given = pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        takes_images = request.encoder and request.encoder.image_shape
        advice = " Send an image with its Content-Type, or as a form's file." if takes_images else ""
        raise HTTPException(400, f"The body is not valid JSON: {error}.{advice}") from None
    rows = given["rows"] if isinstance(given, dict) and isinstance(given.get("rows"), list) else given
    is_several = isinstance(rows, list) and (rows is not given or any(isinstance(row, list | dict) for row in rows))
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
    # curl -d labels any text as a form.
    if kind in ("application/json", "application/x-www-form-urlencoded", ""):
        return partial(_read_json, await request.body())
    raise HTTPException(415, "The Content-Type must be application/json, multipart/form-data or an image's.")
