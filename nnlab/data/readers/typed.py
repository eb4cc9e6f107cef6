"""One example can be typed on the command line."""

import math
import re
from dataclasses import replace

import numpy as np

from nnlab.data.readers.arrays import array_examples
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError, counted, quoted
from nnlab.preprocessing.encoders.series.encoder import WindowEncoder
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.raw import Raw


def typed_numbers(text: str, count: int, option: str) -> np.ndarray:
    try:
        values = [float(word) for word in re.split(r"\s*[,;]\s*|\s+", text.strip().strip("[]() ").replace("−", "-"))]
    except ValueError:
        raise InputError(f"{option}: expected numbers between commas, such as 0,1, but found {quoted(text)}.") from None
    if len(values) != count or not all(abs(value) < 1e38 for value in values):
        found = len(values) if len(values) != count else quoted(text)
        raise InputError(f"{option}: this model takes {counted(count, 'finite number')}, but found {found}.")
    return np.array(values)


def read_typed(text: str, request: ReadRequest) -> Raw:
    assert request.encoder is not None
    if isinstance(request.encoder, WindowEncoder):
        raise InputError("--input: a forecast needs a history. Name a file that has the latest rows.")
    if isinstance(request.encoder, TableEncoder):
        from nnlab.data.readers.tables.reader import read_typed_row

        raw = read_typed_row(text, request.encoder.column_names, request)
    else:
        values = typed_numbers(text, math.prod(request.encoder.shape), "--input")
        raw = array_examples(values.reshape(1, *request.encoder.shape), None, "--input", request)
    return replace(raw, name_of=lambda row: text if len(text) <= 60 else f"{text[:59]}…")
