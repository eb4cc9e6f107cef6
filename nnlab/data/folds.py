"""Folds divide the training rows, so that each member of an ensemble is validated on rows that it never saw."""

from dataclasses import dataclass, replace

import numpy as np

from nnlab.data.sampling import draw, draw_latest
from nnlab.preprocessing.raw import Raw

_VALIDATED_SHARE_IN_TIME = 1 / 3
"""In a record in time, the folds cover only this latest share, so that every member has much to learn from."""


@dataclass(frozen=True)
class Folds:
    numbers: np.ndarray
    """Each training row has the member that it validates, or -1."""
    are_forward: bool
    """If so, a member learns only from the rows before its fold."""
    reach: np.ndarray | None = None
    """A forecast's targets may run on into a later fold. Each training row has the last one that they touch."""

    def training(self, member: int) -> np.ndarray:
        last = self.numbers if self.reach is None else self.reach
        return np.flatnonzero(last < member if self.are_forward else self.numbers != member)

    def validation(self, member: int) -> np.ndarray:
        return np.flatnonzero(self.numbers == member)


def draw_folds(
    pool: Raw, rows: np.ndarray, free: np.ndarray, count: int, strata: np.ndarray, groups: np.ndarray, seed: int
) -> Folds | None:
    """Only the `free` ones of the rows may validate. Returns None if there are too few for so many folds."""
    random, numbers = np.random.RandomState(seed), np.full(len(strata), -1)
    size_in_time = round(_VALIDATED_SHARE_IN_TIME * len(rows) / count)
    for member in reversed(range(count)):
        if not len(free):
            return None
        if pool.times is not None:
            held, free = draw_latest(free, size_in_time, pool.times, pool.groups, random)
        else:
            held, free = draw(free, len(free) / (member + 1), strata, groups, random, spare=False)
        numbers[held] = member
    folds = Folds(numbers[rows], pool.times is not None)
    if pool.ends is not None and pool.times is not None:
        starts = [pool.times[numbers == member].min(initial=np.inf) for member in range(count)]
        folds = replace(folds, reach=np.searchsorted(starts, pool.ends[rows], side="right") - 1)
    return folds if all(len(folds.training(one)) and len(folds.validation(one)) for one in range(count)) else None
