"""This module finds each column's kind, parses its values, and judges whether it is worth learning from."""

import re
from collections.abc import Container, Mapping

import polars as pl

from nnlab.config.sections import ColumnKind
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.tables.dates import MONTH, DateOrders, are_serials, readings
from nnlab.data.readers.tables.numbers import DecimalMarks, TrainedMarks, parse_numbers
from nnlab.errors import quoted
from nnlab.preprocessing.encoders.table import MISSING, MISSING_AMONG_VALUES
from nnlab.preprocessing.outliers import is_constant
from nnlab.preprocessing.raw import name_key

_BOOLEANS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], 1.0)
_BOOLEANS |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], 0.0)
_DATE_NAME = re.compile(r"date|datum|날짜|일자|birthday|^(born|dob)$|[ _](at|on)$", re.IGNORECASE)
_SAMPLED_CELLS = 2000
LARGEST = 1e38
_MOST_PHRASES = 50
"""Up to this many different phrases, such as the answers of a survey, are categories."""
_FEWEST_WORDS, _WORDS_OF_A_NAME = 2.5, 7


def is_missing(cells: pl.Series, kind: ColumnKind) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).is_nan().fill_null(True)
    words = MISSING if kind == "category" else MISSING + MISSING_AMONG_VALUES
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


def has_leading_zeros(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.contains(r"^\s*0[0-9]+\s*$")


def _kind_of_digits(sample: pl.Series) -> ColumnKind | None:
    """Some cells are written in digits and are no amounts: 20240315, a zip code such as 00501, or an IP address."""
    text = sample.cast(pl.String).str.strip_chars()
    if text.is_empty():
        return None
    is_named_date = _DATE_NAME.search(sample.name) and "update" not in sample.name.lower()
    if text.str.contains(r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])(\.0)?$").all() or (
        is_named_date and are_serials(text.cast(pl.Float64, strict=False)).all()
    ):
        return "date"
    if text.str.contains(MONTH).all():
        return "date"
    if text.str.contains(r"^((25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})\.){3}(25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})$").all():
        return "category"
    if has_leading_zeros(text).any() and text.str.contains("^[0-9]+$").all():
        # Hours and months are padded to two digits, and are numbers all the same.
        is_padded_code = (text.filter(has_leading_zeros(text)).str.len_chars() > 2).any()
        return "category" if is_padded_code else None
    return None


def _is_prose(sample: pl.Series) -> bool:
    """Texts are many and have several words. So have names and addresses, but theirs start with capitals."""
    sample = sample.head(500).str.slice(0, 500)
    if sample.n_unique() <= min(_MOST_PHRASES, len(sample) // 2):
        return False
    # Chinese, Japanese and Thai have no spaces, and about two to four characters to a word.
    unspaced = sample.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}]{2}|\p{Thai}{4}").sum()
    words = sample.str.count_matches(r"\S*\p{L}\S*").to_numpy().sum() + unspaced
    capitalized = sample.str.count_matches(r"\b\p{Lu}\p{Ll}").sum()
    return bool(words >= (_WORDS_OF_A_NAME if 2 * capitalized > words else _FEWEST_WORDS) * len(sample))


def find_kind(cells: pl.Series, plain: bool = False) -> ColumnKind:
    """With `plain`, whatever is written in digits is a number."""
    present = cells.drop_nulls()
    sample = present.gather_every(1 + len(present) // _SAMPLED_CELLS)
    sample = sample.filter(~is_missing(sample, "number"))
    if not plain and (kind := _kind_of_digits(sample)):
        return kind
    if sample.cast(pl.Float64, strict=False).null_count() == 0:
        return "number"
    if _mostly(sample, parse_numbers(sample, ".").fill_null(parse_numbers(sample, ","))):
        return "number"
    names = as_text(present.unique()).drop_nulls().str.to_lowercase()
    mixes_letters = {"t", "f"} <= set(names) and {"y", "n"} & set(names)  # These could be three codes.
    if not mixes_letters and names.is_in(list(_BOOLEANS)).all() and len({_BOOLEANS[name] for name in names}) == 2:
        return "boolean"
    day_first, month_first = readings(sample.head(300)).values()
    if _mostly(sample.head(300), day_first.fill_null(month_first)):
        return "date"
    return "text" if _is_prose(sample) else "category"


def are_codes(cells: pl.Series) -> bool:
    """Says whether classes that look like numbers must stay text: 1.1 is not 1.10, and None is a class."""
    return bool(as_text(cells.unique()).str.contains(r"\.[0-9]*[1-9]|^(?i:none)$").any())


def reason_to_leave_out(values: pl.Series) -> str | None:
    """Says so if a parsed column does not vary. A sample of its rows could not tell."""
    if nulls := values.null_count():
        return "it is empty" if nulls == len(values) else None
    is_same = is_constant(values.to_numpy()) if values.dtype.is_numeric() else (values == values[0]).all()
    return "it is the same in every row" if is_same else None


def parse_columns(
    cells_of: Mapping[str, pl.Series],
    kinds: Mapping[str, ColumnKind],
    marks: DecimalMarks | TrainedMarks,
    orders: DateOrders,
    cased: Container[str] = (),
) -> dict[str, pl.Series]:
    """Returns categories and text as strings and all else as numbers, with null for a missing or bad cell.

    Categories come in lower case, except in the `cased` columns.
    """
    parsed = orders.parse([cells_of[name] for name, kind in kinds.items() if kind == "date"])
    for name, kind in kinds.items():
        cells = cells_of[name]
        if kind == "number":
            parsed[name] = marks.parse(cells)
        elif kind == "text":
            parsed[name] = cells.cast(pl.String).str.strip_chars().fill_null("")
        elif kind != "date":
            parsed[name] = as_text(cells, as_keys=name not in cased)
        if kind == "boolean":
            parsed[name] = parsed[name].replace_strict(_BOOLEANS, default=None, return_dtype=pl.Float64)
    return {name: parsed[name] if parsed[name].name == name else parsed[name].alias(name) for name in kinds}


def add_bad_cells(cells: pl.Series, values: pl.Series, kind: ColumnKind, problems: Problems) -> None:
    if kind not in ("category", "text"):
        suspects = (values.abs() > LARGEST).fill_null(True).arg_true()
        expected = {"number": "a number", "boolean": "yes or no", "date": "a date"}[kind]
        problems.add(
            suspects.filter(~is_missing(cells.gather(suspects), kind)).to_numpy(),
            f"{quoted(cells.name)} is not {expected}",
            lambda row: f"{quoted(cells.name)} is {quoted(cells[row])}, which is not {expected}",
        )
