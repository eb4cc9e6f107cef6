"""A text file is one example or, for a model that learnt from a table, has one on each line."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from nnlab.data.readers.folders import FileKind
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError, listing
from nnlab.files import check_unpacked_size, reading
from nnlab.preprocessing.encoders.columns.text import TextColumnEncoder
from nnlab.preprocessing.encoders.text.base import TextEncoder
from nnlab.preprocessing.encoders.text.features import NgramEncoder
from nnlab.preprocessing.raw import Labels, Raw, name_key

TEXT_SUFFIXES = (".txt", ".text", ".md", ".eml")
_COLUMN = "text"


def _text_of(path: Path, request: ReadRequest) -> str:
    from nnlab.data.readers.tables.text import decode

    with reading(path, "text"):
        check_unpacked_size(path, 20 * path.stat().st_size)
        return decode(path.read_bytes(), path, request.data.encoding).strip()


def examples_of_texts(
    texts: Sequence[str], labels: Labels | None, origin: str, request: ReadRequest, name_of: Callable[[int], str]
) -> Raw:
    import polars as pl  # It is slow to import.

    encoder = request.encoder or NgramEncoder(columns=[TextColumnEncoder(name=_COLUMN)], is_from_files=True)
    if not encoder.takes_one_text:
        takes = f"the columns {listing(encoder.column_names)}" if encoder.text_columns else encoder.takes
        raise InputError(f"{origin}: this model takes {takes}, not text files.")
    return Raw(origin, encoder, pl.DataFrame({_COLUMN: texts}, {_COLUMN: pl.String}), labels, name_of)


def text_examples(files: Sequence[str], labels: Labels | None, origin: str, request: ReadRequest) -> Raw:
    if not files:
        raise InputError(f"{origin} holds no text files ({listing(TEXT_SUFFIXES)}).")
    texts, errors = [""] * len(files), {}
    for index, name in enumerate(files):
        try:
            texts[index] = _text_of(Path(name), request)
        except InputError as error:
            errors[index] = str(error).removeprefix(f"{name}: ")
    problems = Problems(origin, "file", files.__getitem__)
    problems.add(list(errors), "unreadable files", errors.__getitem__)
    if labels:
        empty = [index for index, text in enumerate(texts) if not text and index not in errors]
        problems.add(empty, "the file is empty", is_minor=True)
    raw = examples_of_texts(texts, labels, origin, request, files.__getitem__)
    return replace(raw, skipped=problems.settle(len(files), request.data.skip_bad))


TEXTS = FileKind("text files", TEXT_SUFFIXES, text_examples)


def read_plain_text(path: Path, request: ReadRequest) -> Raw | None:
    """Reads new examples for a model of one text. Returns None if the file is a table after all."""
    encoder = request.encoder
    if request.labelled or not isinstance(encoder, TextEncoder) or not encoder.takes_one_text:
        return None
    is_text_file = path.suffix.lower() in TEXT_SUFFIXES
    if is_text_file and encoder.is_from_files:
        return text_examples([str(path)], None, str(path), request)
    if not is_text_file and path.suffix.lower() != ".tsv":
        return None
    lines = [line.strip() for line in _text_of(path, request).split("\n") if line.strip()]
    header = re.split("[,;\t|]", lines[0].replace('"', "")) if lines else []
    if all("\t" in line for line in lines) or name_key(encoder.column_names[0]) in map(name_key, header):
        return None
    return examples_of_texts(lines, None, str(path), request, lambda row: str(row + 1))
