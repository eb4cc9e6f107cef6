"""An id or a counter names its row. Learning from it would be learning the order of the file."""

import re

import numpy as np

from nnlab.data.inspection.sample import Column

_ID_NAME = re.compile(
    r"(?i:^(id|index|idx|row|no\.?|#|uuid|unnamed: ?0[.0-9]*|__index_level_0__)$|[ _.-]id$|^id[ _.-]|^row ?(number|no))"
    r"|[a-z]I[dD]$"
)
_AMOUNT_WORDS = {"revenue", "price", "cost", "income", "salary", "sales", "budget", "amount", "population", "profit"}
_FEWEST_ROWS = 11
_MOST_CLASSES = 20


def looks_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _never_repeats(column: Column) -> bool:
    """A few repeats are allowed, since a file may hold a row twice."""
    return column.is_whole and len(column.distinct) >= max(_FEWEST_ROWS, 0.99 * len(column.present))


def named_id(column: Column, target: Column) -> str | None:
    is_named = looks_like_id(column.name) and column.is_label
    return "it is an id" if is_named and len(column.distinct) > min(50, len(column.present) // 2) else None


def mostly_distinct(column: Column, target: Column) -> str | None:
    has_many_values = not column.is_ordered and len(column.distinct) > max(20, len(column.present) // 2)
    return (
        "nearly every row differs, like a name (--column NAME=text learns from its words)" if has_many_values else None
    )


def counter(column: Column, target: Column) -> str | None:
    if not _never_repeats(column):
        return None
    steps = np.diff(column.present)
    return "it only counts the rows" if (steps == steps[0]).all() and abs(steps[0]) == 1 else None


def serial_number(column: Column, target: Column) -> str | None:
    if not _never_repeats(column) or column.words & _AMOUNT_WORDS:
        return None
    low, high = column.distinct[0], column.distinct[-1]
    # A measurement whose values lay this close together would often take the same one twice.
    is_crowded = int((np.diff(column.distinct) == 1).sum()) >= max(14, 10 * int((column.counts > 1).sum()))
    has_one_length = low > 0 and int(np.log10(low)) == int(np.log10(high))
    is_long = low >= 1e7 or (low >= 1e4 and high < 1.5 * low and column.is_in_order)
    is_serial = is_crowded or (has_one_length and is_long)
    return "it is a different whole number in every row, like a serial number" if is_serial else None


def file_order(column: Column, target: Column) -> str | None:
    """In a file that is sorted by class, any number that rises from row to row gives the class away."""
    if not _never_repeats(column):
        return None
    classes = len(target.distinct)
    is_sorted = (
        1 < classes <= min(_MOST_CLASSES, len(target.values) / 5) and np.count_nonzero(np.diff(target.codes)) < classes
    )
    only_rises = (np.diff(column.present) > 0).all() and not column.words & _AMOUNT_WORDS
    return "it only rises down the file, which is sorted by class" if is_sorted and only_rises else None


ID_RULES = (named_id, mostly_distinct, counter, serial_number, file_order)
