"""This reader takes a table that is text, with its cells between separators or spaces."""

import codecs
import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

import polars as pl
import webencodings

from nnlab.data.readers.tables import layout
from nnlab.data.readers.tables.grid import Grid, assemble
from nnlab.errors import InputError
from nnlab.files import check_unpacked_size

_HEAD_CHARACTERS = 2_000_000


def decode(content: bytes, path: Path, encoding: str | None) -> str:
    """A byte-order mark wins over `encoding`."""
    name = encoding or "UTF-8"
    try:
        text, _ = webencodings.decode(content, webencodings.Encoding(name, codecs.lookup(name)), errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}: line {line} is not text in {name}. Name the file's encoding, such as --encoding cp1252 for "
            'Western Europe or cp949 for Korea (in a config, data.encoding); or save it as "CSV UTF-8".'
        ) from None
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def _short_rows(body: str, separator: str, header_width: int) -> list[int]:
    """Which cell such a row lacks cannot be told. If most rows lack the last cells, those are simply absent."""
    if '"' not in body and body.count(separator) == (header_width - 1) * (body.rstrip("\n").count("\n") + 1):
        return []
    lengths = [len(row) for row in csv.reader(io.StringIO(body), delimiter=separator)]
    expected = min(header_width, layout.usual([length for length in lengths if length > 1]))
    return [row for row, length in enumerate(lengths) if length < expected]


def read_text(text: str, path: Path, known_names: Collection[str], checks_rows: bool) -> Grid:
    head = text[:_HEAD_CHARACTERS]
    if "\0" in head or not head.strip(' \n\t,;|"'):
        raise InputError(f"{path} {'is not a table: it holds binary data' if chr(0) in head else 'is empty'}.")
    if re.search(r"(?im)^@relation\s", head) and re.search(r"(?im)^@attribute\s", head):
        raise InputError(f"{path} is in Weka's ARFF format, which nnlab does not read. Save it as CSV.")
    separator = layout.find_separator(head)
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$|(?<= ) +", "", text.replace("\t", " "))
    text, unclosed = layout.with_regular_quotes(text, separator, checks_rows)
    head = text[:_HEAD_CHARACTERS]
    rows = layout.first_rows(head, separator)
    if layout.lacks_a_name_for_row_names(rows):
        return read_text(f'""{separator}{text}', path, known_names, checks_rows)
    start, has_header = layout.find_start(rows, known_names)
    header = rows[start] if has_header else None
    width = len(layout.name_columns(header or [""] * len(rows[start]), str(path)))
    check_unpacked_size(path, 16 * width * text.count("\n"))
    # One column more than the header has catches rows with too many cells.
    names = [str(index) for index in range(width + 1)]
    above = head[: layout.offset_of_row(head, separator, start + has_header)]
    body = text.replace(above, f"{separator.join(names)}\n", 1).encode()
    frame = pl.read_csv(body, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    del body
    first = start + has_header
    flaws = {"a quotation mark is not closed": [row - first for row in unclosed]}
    if checks_rows and frame.to_series(width - 1).has_nulls():
        flaws["it has fewer cells than the header"] = _short_rows(
            text[len(above) :], separator, layout.span(rows[start])
        )
    return assemble(str(path), header, frame.get_columns(), first + 1, separator, flaws)
