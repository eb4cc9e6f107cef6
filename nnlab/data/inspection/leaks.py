"""A leak is a column that restates the target, and so will not be there when the answer is really needed.

Every rule asks for an exact relation. A column that merely predicts the target very well is no leak.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from nnlab.data.inspection.sample import Column

_FEWEST_ROWS = 20
_FEWEST_ON_EACH_SIDE = 5
_MOST_CLASSES = 20
_MOST_PARTS_TRIED = 200
_ROWS_FOR_PARTS = 2000
_FIRST_ROWS = 500
_ROUNDING = 2e-3
"""The parts may miss the target by this share of its standard deviation."""


def _is_one_to_one(codes: np.ndarray, others: np.ndarray) -> bool:
    sizes = np.unique(codes, return_counts=True)[1]
    # With few rows for each value, any two columns would match.
    if len(codes) < max(_FEWEST_ROWS, 3 * len(sizes)) or len(codes) - sizes.max() < _FEWEST_ON_EACH_SIDE:
        return False
    return len(sizes) == len(np.unique(others)) == len(np.unique(codes * (others.max() + 1) + others))


def relabelling(column: Column, target: Column) -> str | None:
    rows = column.is_present
    # A few rows rule out a column of measurements, without the sorting of them all.
    if len(set(column.present[: 2 * len(target.distinct)].tolist())) > len(target.distinct):
        return None
    is_match = len(column.distinct) == len(target.distinct) and _is_one_to_one(column.codes[rows], target.codes[rows])
    return "it says the same as the target in other words, so it would give the answer away" if is_match else None


def telling_gaps(column: Column, target: Column) -> str | None:
    is_match = len(target.distinct) == 2 and not column.is_present.all()
    is_match = is_match and _is_one_to_one(column.is_present.astype(int), target.codes)
    return "it is filled in for one value of the target, and empty for the other" if is_match else None


def _steps_once(amounts: np.ndarray, codes: np.ndarray, is_ordered: bool) -> bool:
    """Returns whether, as the amounts rise, the codes only rise or, if they are names, never come back."""
    steps = np.diff(codes[np.lexsort((codes, amounts))])
    return bool((steps >= 0).all() if is_ordered else np.count_nonzero(steps) < len(np.unique(codes)) <= _MOST_CLASSES)


def _leaves_no_gaps(amounts: np.ndarray, codes: np.ndarray) -> bool:
    """Bands cut through the sorted amounts. Groups with clear gaps between them, such as doses, are causes."""
    starts = np.flatnonzero(np.diff(codes)) + 1
    gap = np.median(amounts[starts] - amounts[starts - 1])
    width = np.median(amounts[np.append(starts - 1, -1)] - amounts[np.append(0, starts)])
    spacing = np.median(np.diff(np.unique(amounts)))
    return bool(gap < 0.05 * np.ptp(amounts) and gap <= max(0.12 * width, 4 * spacing))


def function_of_target(column: Column, target: Column) -> str | None:
    """Finds an amount's logarithm, its value in other units, its bands and the like."""
    if not target.is_amount or len(target.distinct) <= _MOST_CLASSES or column.is_date:
        return None
    if len(column.present) < _FEWEST_ROWS or len(column.present) - column.counts.max() < _FEWEST_ON_EACH_SIDE:
        return None
    amounts, codes = target.values[column.is_present], column.codes[column.is_present]
    for signed in (codes, -codes):
        # The first rows rule out nearly every column, at a small part of the cost.
        if all(_steps_once(amounts[:count], signed[:count], column.is_ordered) for count in (_FIRST_ROWS, None)):
            order = np.lexsort((signed, amounts))
            if _leaves_no_gaps(amounts[order], signed[order]):
                return "it rises and falls exactly with the target"
    return None


def _solve(parts: np.ndarray, total: np.ndarray) -> np.ndarray | None:
    """Returns the weights that make the total of these parts exactly, if there are any."""
    weights = np.linalg.lstsq(parts, total)[0]
    return weights if np.std(parts @ weights - total) <= _ROUNDING * total.std() else None


def _summands(values: dict[str, np.ndarray], total: np.ndarray) -> list[str]:
    """Returns columns whose sum, difference or mean is the total."""
    table = np.column_stack([*values.values(), total])[:: 1 + len(total) // _ROWS_FOR_PARTS]
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < max(_FEWEST_ROWS, 3 * len(values)) or not np.ptp(table[:, -1]):
        return []
    table -= table.mean(axis=0)
    parts, total, needed = table[:, :-1], table[:, -1], list(range(len(values)))
    if _solve(parts, total) is None:
        return []
    for index in range(len(values)):
        others = [other for other in needed if other != index]
        if others and _solve(parts[:, others], total) is not None:
            needed = others
    sizes = abs(np.linalg.lstsq(parts[:, needed], total)[0])
    is_plain_sum = len(needed) > 1 and sizes.max() < 1.02 * sizes.min()
    return [name for index, name in enumerate(values) if index in needed] if is_plain_sum else []


def exact_parts(columns: Sequence[Column], target: Column) -> dict[str, str]:
    """Finds columns that add up or multiply to the target."""
    if not target.is_amount:
        return {}
    amounts = {one.name: one.values for one in columns if one.is_amount and one.is_present.mean() > 0.8}
    if not 2 <= len(amounts) <= _MOST_PARTS_TRIED:
        return {}
    if names := _summands(amounts, target.values):
        return dict.fromkeys(names, f"the target is made up of {' and '.join(names)}")
    with np.errstate(divide="ignore", invalid="ignore"):
        logarithms = {name: np.log(values) for name, values in amounts.items() if np.mean(values > 0) > 0.9}
        names = _summands(logarithms, np.log(target.values)) if len(logarithms) > 1 else []
    return dict.fromkeys(names, f"the target is a product or ratio of {' and '.join(names)}")


def one_hot_copy(columns: Sequence[Column], target: Column) -> dict[str, str]:
    """Finds a column for each class, or for all but one. One such column alone, as feathers for birds, is honest."""
    classes = {}
    if 2 < len(target.distinct) <= _MOST_CLASSES:
        for column in (one for one in columns if one.is_label and len(one.distinct) == 2):
            for code in range(len(target.distinct)):
                if _is_one_to_one(column.codes, (target.codes == code).astype(int)):
                    classes[column.name] = code
    covers_target = len(set(classes.values())) >= len(target.distinct) - 1
    return dict.fromkeys(classes, "it is one of the target's one-hot columns") if covers_target else {}


COLUMN_RULES = (relabelling, telling_gaps, function_of_target)
TABLE_RULES = (exact_parts, one_hot_copy)


def find_leaks(columns: Sequence[Column], targets: Sequence[Column]) -> dict[str, str]:
    """Returns the reason for each leak, by the column's name."""
    leaks = {}
    for target, column, rule in product(targets, columns, COLUMN_RULES):
        if column.name not in leaks and (reason := rule(column, target)):
            leaks[column.name] = reason
    for target, table_rule in product(targets, TABLE_RULES):
        while found := table_rule([column for column in columns if column.name not in leaks], target):
            leaks |= found
    return leaks
