"""The checks look at a sample of a table's rows, which keeps them quick however long the table is."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_MOST_ROWS = 40_000
_MOST_CELLS = 1_500_000
_FEWEST_ROWS = 2000


def sample_rows(rows: np.ndarray, columns: int) -> np.ndarray:
    """Returns some of the rows, in the file's order. The choice does not depend on any seed of the run."""
    count = int(np.clip(_MOST_CELLS // columns, _FEWEST_ROWS, _MOST_ROWS))
    return rows if len(rows) <= count else np.sort(np.random.RandomState(0).choice(rows, count, replace=False))


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: np.ndarray
    """A missing cell is NaN, a category is its number, and a date is its days since 1970."""
    is_ordered: bool = True
    is_date: bool = False

    @cached_property
    def words(self) -> set[str]:
        """These are the words of the name, whether it is written as order_date, OrderDate or "Order date"."""
        return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).casefold()))

    @cached_property
    def is_present(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.values))

    @cached_property
    def present(self) -> np.ndarray:
        return np.asarray(self.values[self.is_present])

    @cached_property
    def _distinct_and_counts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.present, return_counts=True)

    @property
    def distinct(self) -> np.ndarray:
        return self._distinct_and_counts[0]

    @property
    def counts(self) -> np.ndarray:
        return self._distinct_and_counts[1]

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row has its value's index in `distinct`. A missing cell has the index after the last."""
        return np.searchsorted(self.distinct, self.values)

    @cached_property
    def is_amount(self) -> bool:
        return self.is_ordered and not self.is_date

    @cached_property
    def is_whole(self) -> bool:
        return self.is_amount and bool((self.present == np.floor(self.present)).all())

    @property
    def is_label(self) -> bool:
        """Only text and whole numbers can be ids."""
        return self.is_whole or not self.is_ordered

    @cached_property
    def is_in_order(self) -> bool:
        """Nearly every change from one row to the next goes the same way."""
        steps = np.diff(self.present)
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        return bool(max(rises, falls) >= 4 * min(rises, falls) + 1)

    @cached_property
    def _ranks(self) -> np.ndarray:
        middles = np.cumsum(self.counts) - self.counts / 2
        return np.asarray(np.append(middles, len(self.present) / 2)[self.codes])

    def difference(self, rows: np.ndarray, others: np.ndarray) -> float:
        """Says how much these pairs of rows differ: 0 if each pair is equal, and about 1 if they pair at random."""
        if self.is_ordered:
            found, by_chance = np.mean((self._ranks[rows] - self._ranks[others]) ** 2), 2 * self._ranks.var()
        else:
            shares = np.bincount(self.codes) / len(self.codes)
            found, by_chance = np.mean(self.codes[rows] != self.codes[others]), 1 - shares @ shares
        return float(found / by_chance) if by_chance else 1.0
