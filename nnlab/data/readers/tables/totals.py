"""A row of totals sums up other rows. As an example it would outweigh them all."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

_TOTAL = r"(?i)(^|\s)(sub-?|grand )?(totals?|sum|summe|gesamt|totale?|합계|총계|소계|合计|合計)(\s.*|:)?$"
_AVERAGE = r"(?i)^\s*(average|mean|avg|mittelwert|평균):?\s*$"
_SEARCHED_ROWS = 20_000
_SEARCHED_COLUMNS = 50
_FEWEST_SUMMED = 2
_FEWEST_SUMMED_WITHOUT_NAME = 10


def _named_rows(columns: Iterable[pl.Series], pattern: str, first: int) -> set[int]:
    texts = (cells.slice(first) for cells in columns if cells.dtype == pl.String)
    return {first + row for cells in texts for row in cells.str.contains(pattern).arg_true()}


def _matches(own: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.asarray((own != 0) & (abs(own - expected) <= 2e-3 * abs(expected)))


def find_totals(columns: Sequence[pl.Series], as_numbers: Callable[[pl.Series], pl.Series | None]) -> list[int]:
    """Returns the rows that are named as a total or a mean and are one, and a last row that plainly is a total."""
    columns, count = columns[:_SEARCHED_COLUMNS], len(columns[0])
    first = max(0, count - _SEARCHED_ROWS)
    totals, means = _named_rows(columns, _TOTAL, first), _named_rows(columns, _AVERAGE, first)
    if len(totals | means) > count // 3 or (first and not totals | means):
        return []
    numbers = [column for column in map(as_numbers, columns) if column is not None]
    if not numbers:
        return []
    values = np.column_stack([column.fill_null(0).to_numpy() for column in numbers])
    found: list[int] = []
    start, earlier, examples = 0, np.zeros(len(numbers)), 0
    for row in sorted(totals | means | {count - 1}):
        since = values[start:row].sum(axis=0)
        everything, summed = earlier + since, examples + row - start
        is_sum = _matches(values[row], everything) | _matches(values[row], since) & (row - start >= _FEWEST_SUMMED)
        if row in means:
            is_summary = (abs(values[row] - everything / max(summed, 1)) <= 0.01 * abs(values[row])).mean() > 0.5
        elif row in totals:
            is_summary = is_sum.any()
        else:
            is_summary = summed >= _FEWEST_SUMMED_WITHOUT_NAME and is_sum.sum() >= max(2, len(numbers) / 2)
        if is_summary and summed >= _FEWEST_SUMMED:
            found.append(row)
            start, earlier, examples = row + 1, everything, summed
    return found
