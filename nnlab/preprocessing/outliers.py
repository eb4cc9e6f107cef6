"""A wild value lies so far from all the others that it is a slip or a code, such as an age of 999999."""

import numpy as np

WILD_GAP = 10
"""A value is wild if the gap before it is this many times the range of the ordinary values."""
_FEWEST_DISTINCT = 5
_LARGEST_WILD_SHARE = 0.05


def is_constant(values: np.ndarray) -> bool:
    """Values that differ only by rounding, such as 0.3 and 0.30000000000000004, are one value."""
    spread = np.ptp(values)
    return bool(spread <= 1e-7 * abs(values).max() and spread < 1)


def _last_before_gap(outwards: np.ndarray, other_end: float) -> float:
    is_gap = abs(np.diff(outwards)) > WILD_GAP * abs(outwards[:-1] - other_end)
    return float(outwards[is_gap.argmax() if is_gap.any() else -1])


def are_wild(values: np.ndarray) -> np.ndarray:
    """A long tail, as incomes have, is not wild: its values thin out, but leave no such gap."""
    distinct = np.unique(values)
    if len(distinct) < _FEWEST_DISTINCT:
        return np.zeros(len(values), bool)
    outer = max(1, len(distinct) // 20)
    low = _last_before_gap(distinct[outer::-1], distinct[-outer - 1])
    high = _last_before_gap(distinct[-outer - 1 :], distinct[outer])
    is_wild = (values < low) | (values > high)
    return is_wild if is_wild.sum() <= max(1, _LARGEST_WILD_SHARE * len(values)) else np.zeros(len(values), bool)
