"""This module finds where a table starts in a file as people save it, and what its columns are called."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import islice, zip_longest

from nnlab.errors import InputError, quoted
from nnlab.preprocessing.raw import name_key

MAX_COLUMNS = 20_000
SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS = 200, 12
_SAMPLED_CHARACTERS = 400_000
_SEPARATORS = ("\t", ";", ",", "|")
csv.field_size_limit(2**30)
_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")
_LETTER = re.compile("[a-df-z]")

Rows = Sequence[Sequence[str]]


@lru_cache(maxsize=4 * MAX_COLUMNS)
def column_key(name: str) -> str:
    return name_key(name.replace("_", " "))


def span(row: Sequence[str]) -> int:
    return next((length for length in range(len(row), 0, -1) if row[length - 1].strip()), 0)


def usual(counts: Collection[int]) -> int:
    """Returns the commonest count, and the largest of equally common ones."""
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]), default=(0, 0))[0]


def first_rows(text: str, separator: str) -> list[list[str]]:
    """Of very long rows, a few tell enough."""
    stream, rows = io.StringIO(text, newline=""), list[list[str]]()
    for row in islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS):
        rows.append(row)
        if len(rows) >= _FEWEST_SAMPLE_ROWS and stream.tell() > _SAMPLED_CHARACTERS:
            break
    return rows


def offset_of_row(text: str, separator: str, row: int) -> int:
    """Returns the position at which a row starts. A quoted cell above it may span lines."""
    stream = io.StringIO(text, newline="")
    list(islice(csv.reader(stream, delimiter=separator), row))
    return stream.tell()


def _swallows_rows(text: str, separator: str) -> bool:
    """A stray quotation mark runs on to the next one, and makes one cell of all the rows between them."""
    gaps = usual([len(row) - 1 for row in first_rows(text[:100_000], separator) if len(row) > 1])
    long_cells = (cell.split("\n") for cell in text.split('"')[1::2] if "\n" in cell)
    return any(
        gaps and len(lines) > 2 and all(line.count(separator) == gaps for line in lines[1:-1]) for lines in long_cells
    )


def with_regular_quotes(text: str, separator: str, checks_rows: bool) -> tuple[str, list[int]]:
    """Returns text that polars can read, and the rows with an unclosed quote. People also type `15" screen`."""
    if '"' not in text:
        return text, []
    other = f"[^{re.escape(separator)}\\n]"
    is_regular = re.fullmatch(f'(?:[^"]*+(?<!{other})"[^"]*+(?:""[^"]*+)*+"(?!{other}))*+[^"]*+', text)
    if is_regular and not (checks_rows and _swallows_rows(text, separator)):
        return text, []
    regular, unclosed = io.StringIO(), []
    table = csv.writer(regular, delimiter=separator, lineterminator="\n")
    for number, line in enumerate(io.StringIO(text)):
        row = next(csv.reader([line.removesuffix("\n") + "\n"], delimiter=separator, skipinitialspace=True))
        if row and row[-1].endswith("\n"):
            row = line.removesuffix("\n").split(separator)
            if separator != "\t":  # Between tabs, nobody needs quotes, so this one is just text.
                unclosed.append(number)
        table.writerow(row)
    return regular.getvalue(), unclosed


def _is_spaced(text: str) -> bool:
    """Numbers are often laid out with spaces. Free text has spaces too, but uneven rows and few numbers."""
    rows = [line.split() for line in text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()][1:]
    lengths, cells = list(map(len, rows)), [cell for row in rows for cell in row]
    is_even = usual(lengths) > 1 and lengths.count(usual(lengths)) >= 0.9 * len(rows)
    return is_even and 3 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= len(cells)


def lacks_a_name_for_row_names(rows: Rows) -> bool:
    """R's write.table starts each row with its name, and gives that column no header."""
    below = [row for row in rows[1:] if row]
    is_one_short = len(below) > 1 and len(rows[0]) > 1 and all(len(row) == len(rows[0]) + 1 for row in below)
    are_names = is_one_short and len({row[0] for row in below}) == len(below) and any(row[-1] for row in below)
    return are_names and all(rows[0]) and not any(map(_NUMBER.fullmatch, rows[0]))


def find_separator(text: str) -> str:
    """Returns the separator that splits the most rows evenly. The comma, also a decimal mark, loses a tie."""

    def even_rows(separator: str) -> int:
        lengths = [len(row) for row in first_rows(text, separator) if span(row)]
        return lengths.count(usual(lengths)) if usual(lengths) > 1 else 0

    best = max(_SEPARATORS, key=even_rows)
    if even_rows(best) <= 1 and _is_spaced(text):
        return " "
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
    width = usual([span(row) for row in rows if span(row) > 1]) or 1
    known = {column_key(name) for name in known_names}
    has_letters = all(map(_LETTER.search, known))  # A number then cannot be one of the names.
    names = ([cell for cell in row if cell.strip() and not (has_letters and _NUMBER.fullmatch(cell))] for row in rows)
    filled = [set(map(column_key, row)) for row in names] if known else [set[str]()] * len(rows)
    named = [len(cells & known) if 2 * span(row) > width else 0 for row, cells in zip(rows, filled, strict=True)]
    best = named.index(max(named))
    # A name that stands in many rows is a value, not a header.
    if named[best] > 1 or (named[best] and sum(map(bool, named)) < 3):
        return best, True
    had_no_header = bool(known) and all(re.fullmatch("column [0-9]+", name) for name in known)
    margin = min(next(index for index, cell in enumerate(row) if cell.strip()) for row in rows if span(row))
    for index, row in enumerate(rows):
        if span(row) >= width and sum(bool(cell.strip()) for cell in row) >= 0.65 * (width - margin):
            return index, not had_no_header and _is_header(row, rows[index + 1 :])
    first = next(index for index, row in enumerate(rows) if span(row))
    return first, not had_no_header and _is_header(rows[first], rows[first + 1 :])


def name_columns(header: Sequence[str], origin: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{origin} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    names = [" ".join(cell.split()) or f"column_{number}" for number, cell in enumerate(header, 1)]
    if any(header) and not header[0].strip() and "index" not in map(column_key, names):
        names[0] = "index"  # pandas and R leave their row names' column unnamed.
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        first = seen.setdefault(name, number)
        if first != number:
            raise InputError(f"{origin}: columns {first} and {number} are both named {quoted(name)}. Rename one.")
    return names
