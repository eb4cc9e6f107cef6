"""This module finds each column's kind, parses its values, and judges whether it is worth learning from."""

from collections.abc import Mapping

import polars as pl

from nnlab.config.sections import ColumnKind
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.tables.dates import DateOrders, readings
from nnlab.data.readers.tables.numbers import DecimalMarks, parse_numbers
from nnlab.errors import quoted
from nnlab.preprocessing.outliers import is_constant
from nnlab.preprocessing.raw import name_key

_MISSING = ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?"]
# Among names these may be names: a class "none", or the blood type "-".
_MISSING_AMONG_VALUES = [*_MISSING, "none", "missing", "-", "--", "–", "—", "."]
_BOOLEANS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], 1.0)
_BOOLEANS |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], 0.0)
_SAMPLED_CELLS = 2000
_LARGEST = 1e38


def is_missing(cells: pl.Series, kind: ColumnKind) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).is_nan().fill_null(True)
    words = _MISSING if kind == "category" else _MISSING_AMONG_VALUES
    return cells.str.strip_chars().str.to_lowercase().is_in(words).fill_null(True)


def as_text(cells: pl.Series, as_keys: bool = False) -> pl.Series:
    """Returns the cells as trimmed text, null where missing, and with 3.0 as 3, whichever program wrote it."""
    distinct = cells.unique()
    text = distinct.cast(pl.String).str.strip_chars().str.replace(r'^"(.*)"$', "$1")
    text = text.str.replace(r"^(-?[0-9]+)\.0$", "$1").set(is_missing(distinct, "category"), None)
    if as_keys:
        # Plain names, which a million ids are, need no trip through Python.
        odd = text.str.contains("[^!-~]").fill_null(False).arg_true()
        respelt = pl.Series([name_key(name) for name in text.gather(odd)], dtype=pl.String)
        text = text.str.to_lowercase().scatter(odd, respelt)
    return cells.replace_strict(distinct, text)


def _mostly(cells: pl.Series, parsed: pl.Series) -> bool:
    """Says whether the cells that do not parse look like slips, not like further categories."""
    good, bad = cells.filter(parsed.is_not_null()), cells.filter(parsed.is_null())
    are_slips = len(bad) <= max(3, len(cells) // 10) or bad.n_unique() <= 5 < 20 < good.n_unique()
    is_scale = good.n_unique() <= 20 and len(bad) >= 3 * bad.n_unique() > 0  # Such as 0, 1, 2, 3+.
    return len(good) > len(bad) and are_slips and not is_scale


def find_kind(cells: pl.Series) -> ColumnKind:
    if cells.dtype.is_numeric():
        return "number"
    present = cells.drop_nulls()
    sample = present.gather_every(1 + len(present) // _SAMPLED_CELLS)
    if sample.cast(pl.Float64, strict=False).null_count() == 0:
        return "number"
    sample = sample.filter(~is_missing(sample, "number"))
    if sample.is_empty() or _mostly(sample, parse_numbers(sample, ".").fill_null(parse_numbers(sample, ","))):
        return "number"
    names = as_text(present.unique()).drop_nulls().str.to_lowercase()
    if names.is_in(list(_BOOLEANS)).all() and len({_BOOLEANS[name] for name in names}) == 2:
        return "boolean"
    day_first, month_first = readings(sample.head(300)).values()
    return "date" if _mostly(sample.head(300), day_first.fill_null(month_first)) else "category"


def are_codes(cells: pl.Series) -> bool:
    """Says whether classes that look like numbers must stay text: 1.1 is not 1.10, and None is a class."""
    return bool(as_text(cells.unique()).str.contains(r"\.[0-9]*[1-9]|^(?i:none)$").any())


def reason_to_leave_out(values: pl.Series) -> str | None:
    """Says so if a parsed column does not vary. A sample of its rows could not tell."""
    if not values.count():
        return "it is empty"
    if values.has_nulls():
        return None
    is_same = is_constant(values.to_numpy()) if values.dtype.is_numeric() else (values == values[0]).all()
    return "it is the same in every row" if is_same else None


def parse_columns(
    cells_of: Mapping[str, pl.Series], kinds: Mapping[str, ColumnKind], marks: DecimalMarks, orders: DateOrders
) -> dict[str, pl.Series]:
    """Returns categories as text and all else as numbers, with null where a cell is missing or does not parse."""
    parsed = orders.parse([cells_of[name] for name, kind in kinds.items() if kind == "date"])
    for name, kind in kinds.items():
        cells = cells_of[name]
        if kind == "number":
            parsed[name] = parse_numbers(cells, marks.of(name))
        elif kind != "date":
            parsed[name] = as_text(cells, as_keys=True)
        if kind == "boolean":
            parsed[name] = parsed[name].replace_strict(_BOOLEANS, default=None, return_dtype=pl.Float64)
    return {name: parsed[name].alias(name) for name in kinds}


def add_bad_cells(cells: pl.Series, values: pl.Series, kind: ColumnKind, problems: Problems) -> None:
    if kind != "category":
        suspects = (values.abs() > _LARGEST).fill_null(True).arg_true()
        expected = {"number": "a number", "boolean": "yes or no", "date": "a date"}[kind]
        problems.add(
            suspects.filter(~is_missing(cells.gather(suspects), kind)).to_numpy(),
            f"{quoted(cells.name)} is not {expected}",
            lambda row: f"{quoted(cells.name)} is {quoted(cells[row])}, which is not {expected}",
        )
