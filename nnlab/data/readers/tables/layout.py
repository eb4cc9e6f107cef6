"""This module finds where a table starts in a file as people save it, and what its columns are called."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice, zip_longest

from nnlab.errors import InputError, quoted
from nnlab.preprocessing.raw import name_key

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
    """Returns the commonest count, and the largest of equally common ones."""
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]), default=(0, 0))[0]


def first_rows(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, SAMPLE_ROWS))


def offset_of_row(text: str, separator: str, row: int) -> int:
    """Returns the position at which a row starts. A quoted cell above it may span lines."""
    stream = io.StringIO(text, newline="")
    list(islice(csv.reader(stream, delimiter=separator), row))
    return stream.tell()


def with_regular_quotes(text: str, separator: str) -> str:
    """polars reads only whole quoted cells; people also type `15" screen` and `a, "b, c"`."""
    other = f"[^{re.escape(separator)}\\n]"
    if re.fullmatch(f'(?:[^"]*+(?<!{other})"[^"]*+(?:""[^"]*+)*+"(?!{other}))*+[^"]*+', text):
        return text
    regular = io.StringIO()
    table = csv.writer(regular, delimiter=separator, lineterminator="\n")
    for number, row in enumerate(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1):
        if any("\n" in cell for cell in row):
            raise ValueError(f"a quotation mark in row {number} is not closed on that line")
        table.writerow(row)
    return regular.getvalue()


def find_separator(text: str) -> str:
    """Returns the separator that splits the most rows evenly. The comma, also a decimal mark, loses a tie."""

    def even_rows(separator: str) -> int:
        lengths = [len(row) for row in first_rows(text, separator) if _span(row)]
        return lengths.count(_usual(lengths)) if _usual(lengths) > 1 else 0

    best = max(_SEPARATORS, key=even_rows)
    return best if even_rows(best) else ";"


def _is_header(row: Sequence[str], below: Rows) -> bool:
    """Names are words that differ from what stands under them, or the 0, 1, 2… that pandas writes for none."""
    columns = zip_longest(row, *(other for other in below if other != row), fillvalue="")
    filled = [(top.strip(), [cell.strip() for cell in rest if cell.strip()]) for top, *rest in columns if top.strip()]
    numbers = [top for top, _ in filled if _NUMBER.fullmatch(top)]
    if len(numbers) > 2 and numbers == list(map(str, range(len(numbers)))):
        return True
    words = [(top, rest) for top, rest in filled if not _NUMBER.fullmatch(top)]
    tops_numbers = any(rest and len(top) > 2 and all(map(_NUMBER.fullmatch, rest[:20])) for top, rest in words)
    like_data = len(numbers) + sum(top in rest for top, rest in words)
    return 2 * like_data < len(filled) or (tops_numbers and len(numbers) <= len(words))


def find_start(rows: Rows, known_names: Collection[str]) -> tuple[int, bool]:
    """Returns the first row of the table proper, below any title, and whether it is a header."""
    width = _usual([_span(row) for row in rows if _span(row) > 1]) or 1
    known = {column_key(name) for name in known_names}
    filled = [{column_key(cell) for cell in row if cell.strip()} for row in rows]
    named = [len(cells & known) if 2 * _span(row) > width else 0 for row, cells in zip(rows, filled, strict=True)]
    best = named.index(max(named))
    # A name that stands in many rows is a value, not a header.
    if named[best] > 1 or (named[best] and sum(map(bool, named)) < 3):
        return best, True
    margin = min(next(index for index, cell in enumerate(row) if cell.strip()) for row in rows if _span(row))
    for index, row in enumerate(rows):
        if _span(row) >= width and sum(bool(cell.strip()) for cell in row) >= 0.65 * (width - margin):
            return index, _is_header(row, rows[index + 1 :])
    first = next(index for index, row in enumerate(rows) if _span(row))
    return first, _is_header(rows[first], rows[first + 1 :])


def name_columns(header: Sequence[str], origin: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{origin} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    names = [" ".join(cell.split()) or f"column_{number}" for number, cell in enumerate(header, 1)]
    if any(header) and not header[0].strip() and "index" not in map(column_key, names):
        names[0] = "index"  # pandas and R leave their row names' column unnamed.
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        first = seen.setdefault(column_key(name), number)
        if first != number:
            raise InputError(f"{origin}: columns {first} and {number} are both named {quoted(name)}. Rename one.")
    return names
