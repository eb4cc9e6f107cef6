"""Where a table starts in a file as people save it, and what its columns are called."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice

from nnlab.data.raw import name_key
from nnlab.errors import InputError, quoted

MAX_COLUMNS = 20_000
SAMPLE_ROWS = 200
_SEPARATORS = ("\t", ";", ",", "|")
csv.field_size_limit(2**30)
_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")

Rows = Sequence[Sequence[str]]


def column_key(name: str) -> str:
    return name_key(name.replace("_", " "))


def _span(row: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def _usual(counts: Collection[int]) -> int:
    """The commonest count; of equally common ones, the largest."""
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]), default=(0, 0))[0]


def first_rows(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, SAMPLE_ROWS))


def offset_of_row(text: str, separator: str, row: int) -> int:
    """Where a row starts; a quoted cell above it may span lines."""
    stream = io.StringIO(text, newline="")
    list(islice(csv.reader(stream, delimiter=separator), row))
    return stream.tell()


def find_separator(text: str) -> str:
    """The one that splits the most rows evenly. A tie goes against the comma, which is also a decimal mark."""

    def even_rows(separator: str) -> int:
        lengths = [len(row) for row in first_rows(text, separator) if _span(row)]
        return lengths.count(_usual(lengths)) if _usual(lengths) > 1 else 0

    best = max(_SEPARATORS, key=even_rows)
    return best if even_rows(best) else ";"


def _is_header(row: Sequence[str]) -> bool:
    """Names are words, or the 0, 1, 2… that pandas writes for columns without any."""
    cells = [cell.strip() for cell in row if cell.strip()]
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    return 2 * len(numbers) < len(cells) or (len(numbers) > 2 and numbers == list(map(str, range(len(numbers)))))


def find_start(rows: Rows, known_names: Collection[str]) -> tuple[int, bool]:
    """The first row of the table proper, below any title, and whether it is a header."""
    width = _usual([_span(row) for row in rows if _span(row) > 1]) or 1
    known = {column_key(name) for name in known_names}
    filled = [{column_key(cell) for cell in row if cell.strip()} for row in rows]
    named = [len(cells & known) if 2 * _span(row) > width else 0 for row, cells in zip(rows, filled, strict=True)]
    if max(named, default=0):
        return named.index(max(named)), True
    margin = min(next(index for index, cell in enumerate(row) if cell.strip()) for row in rows if _span(row))
    full = [
        index
        for index, row in enumerate(rows)
        if _span(row) >= width and sum(bool(cell.strip()) for cell in row) >= 0.65 * (width - margin)
    ] or [next(index for index, row in enumerate(rows) if _span(row))]
    return full[0], _is_header(rows[full[0]])


def name_columns(header: Sequence[str], origin: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{origin} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    names = [" ".join(cell.split()) or f"column_{number}" for number, cell in enumerate(header, 1)]
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if (first := seen.setdefault(column_key(name), number)) != number:
            raise InputError(f"{origin}: columns {first} and {number} are both named {quoted(name)}. Rename one.")
    return names
