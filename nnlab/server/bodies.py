"""A request's body as examples, and how OpenAPI describes the bodies."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pydantic_core
from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile

from nnlab.data.readers.received import Upload, read_json_rows, read_uploads
from nnlab.errors import InputError
from nnlab.preprocessing import raw
from nnlab.preprocessing.preprocessor import Inputs, Pixels, Table

Reader = Callable[[raw.Request], raw.Raw]
MOST_IMAGES = 256
_JSON_TYPES = {"number": "number", "boolean": "boolean", "category": "string", "date": "string"}


def _read_json(body: bytes, request: raw.Request) -> raw.Raw:
    try:
        given = pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        advice = " Send an image with its Content-Type, or as a form's file." * isinstance(request.form, Pixels)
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
    """Only takes the bytes in; the slow part is left to the reader, which runs off the event loop."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().casefold()
    if kind == "multipart/form-data":
        return partial(read_uploads, await _uploads(request))
    if kind.startswith("image/") or kind == "application/octet-stream":
        return partial(read_uploads, [Upload("image", await request.body())])
    # curl -d calls its text a form.
    if kind in ("application/json", "application/x-www-form-urlencoded", ""):
        return partial(_read_json, await request.body())
    raise HTTPException(415, "The Content-Type must be application/json, multipart/form-data or an image's.")


def described_bodies(form: Inputs) -> dict[str, Any]:
    row: dict[str, Any] = {"type": "array", "items": {}, "description": f"Numbers, of shape {list(form.shape)}"}
    if isinstance(form, Table):
        cells = {column.name: {"type": [_JSON_TYPES[column.kind], "null"]} for column in form.columns}
        row = {"type": "object", "properties": cells, "required": list(cells)}
    rows = {"type": "object", "properties": {"rows": {"type": "array", "items": row}}, "required": ["rows"]}
    content: dict[str, Any] = {"application/json": {"schema": rows}}
    if isinstance(form, Pixels):
        file = {"type": "string", "format": "binary"}
        files = {"type": "object", "properties": {"file": {"type": "array", "items": file}}}
        content |= {"multipart/form-data": {"schema": files}, "image/*": {"schema": file}}
    return {"requestBody": {"required": True, "content": content}}
