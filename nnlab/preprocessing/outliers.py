"""A wild value lies so far from all the others that it is a slip or a code, such as an age of 999999."""

import numpy as np

WILD_GAP = 10
"""A value is wild if the gap before it is this many times the range of the ordinary values."""
_FEWEST_DISTINCT = 5
_FEW, _LARGEST_WILD_SHARE = 5, 0.002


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
    if distinct[-1] - distinct[0] <= WILD_GAP * (distinct[-outer - 1] - distinct[outer]):
        return np.zeros(len(values), bool)
    low = _last_before_gap(distinct[outer::-1], distinct[-outer - 1])
    high = _last_before_gap(distinct[-outer - 1 :], distinct[outer])
    is_wild = (values < low) | (values > high)
    # More than a few are a real cluster, such as the large claims among the small ones.
    most = max(min(_FEW, 1 + len(values) // 50), _LARGEST_WILD_SHARE * len(values))
    return is_wild if is_wild.sum() <= most else np.zeros(len(values), bool)
