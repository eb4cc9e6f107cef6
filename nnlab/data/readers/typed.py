"""One example typed on the command line."""

import math
import re
from dataclasses import replace

import numpy as np

from nnlab.data.readers.arrays import array_examples
from nnlab.errors import InputError, counted, quoted
from nnlab.preprocessing.preprocessor import Table
from nnlab.preprocessing.raw import Raw, Request


def typed_numbers(text: str, count: int, option: str) -> np.ndarray:
    try:
        values = [float(word) for word in re.split(r"\s*[,;]\s*|\s+", text.strip().strip("[]() ").replace("−", "-"))]
    except ValueError:
        raise InputError(f"{option}: expected numbers between commas, such as 0,1, but found {quoted(text)}.") from None
    if len(values) != count or not all(abs(value) < 1e38 for value in values):
        found = len(values) if len(values) != count else quoted(text)
        raise InputError(f"{option}: this model takes {counted(count, 'finite number')}, but found {found}.")
    return np.array(values)


def read_typed(text: str, request: Request) -> Raw:
    assert request.form is not None
    if isinstance(request.form, Table):
        from nnlab.data.readers.tables.reader import read_typed_row

        raw = read_typed_row(text, request)
    else:
        values = typed_numbers(text, math.prod(request.form.shape), "--input")
        raw = array_examples(values.reshape(1, *request.form.shape), None, "--input", request)
    return replace(raw, name_of=lambda row: text if len(text) <= 60 else f"{text[:59]}…")
