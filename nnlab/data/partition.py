"""A partition says which rows a run trained on and held out. It is decided once, and stored with the run."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nnlab.data.folds import Folds
from nnlab.data.sampling import are_common
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.raw import RawSplits

SplitRows = dict[str, tuple[str, np.ndarray]]
"""Train, validation and test each come from one of the source's own splits, and have their rows there."""


@dataclass(frozen=True)
class Partition:
    rows: SplitRows
    total: int
    """The source's training split had this many rows."""
    train_hashes: np.ndarray
    """Each training row has the hash of its input here. A built-in set has none, since it never changes."""
    telltale_hashes: np.ndarray
    """These inputs were trained on, here or by a run that lent its layers, and are too rare to recur by chance."""
    folds: Folds | None = None

    def fits(self, splits: RawSplits) -> bool:
        """Other data does not fit. Its fingerprint then differs too, and tells the user."""
        has_rows = all(
            origin in splits and np.isin(rows, splits[origin].rows).all() for origin, rows in self.rows.values()
        )
        return has_rows and len(splits["train"].inputs) == self.total

    def was_trained_on(self, examples: Examples) -> np.ndarray:
        """Marks the examples that the run has learnt from. They may come from any file."""
        hashes = examples.hashes()
        is_known = np.isin(hashes, self.telltale_hashes)
        # In the run's own file, even a common input is known by its row.
        is_training_row = np.isin(examples.rows, self.rows["train"][1])
        is_own_file = is_training_row.any() and np.array_equal(hashes[is_training_row], self.train_hashes)
        return is_known | is_training_row if is_own_file else is_known

    def to_arrays(self) -> dict[str, np.ndarray]:
        rows = {f"{name}/{origin}": rows.astype(np.uint32) for name, (origin, rows) in self.rows.items()}
        if self.folds:
            rows |= {"folds": self.folds.numbers.astype(np.int8), "are_forward": np.array(self.folds.are_forward)}
            rows |= {} if self.folds.reach is None else {"reach": self.folds.reach.astype(np.int8)}
        return rows | {key: np.asarray(value) for key, value in vars(self).items() if key not in ("rows", "folds")}

    @classmethod
    def from_arrays(cls, **arrays: np.ndarray) -> Self:
        keys = (key.partition("/") for key in arrays if "/" in key)
        rows = {name: (origin, arrays[f"{name}/{origin}"].astype(int)) for name, _, origin in keys}
        folds = Folds(arrays["folds"], bool(arrays["are_forward"]), arrays.get("reach")) if "folds" in arrays else None
        return cls(rows, int(arrays["total"]), arrays["train_hashes"], arrays["telltale_hashes"], folds)


def record_partition(
    rows: SplitRows, pool: Examples, inherited: Partition | None, with_hashes: bool = True, by_chance: bool = False
) -> Partition:
    """`pool` holds every usable example of the source's training split. Its rows may repeat `by_chance`."""
    if not with_hashes:
        return Partition(rows, len(pool.store), np.empty(0, np.uint64), np.empty(0, np.uint64))
    hashes = pool.hashes()
    train_hashes = hashes[np.isin(pool.rows, rows["train"][1])]
    distinct, counts = np.unique(hashes, return_counts=True)
    # No image recurs by chance.
    common = distinct[counts > 1 if by_chance else are_common(counts)] if pool.digests is None else distinct[:0]
    telltale = train_hashes[~np.isin(train_hashes, common)]
    if inherited:
        telltale = np.concatenate([telltale, inherited.telltale_hashes])
    return Partition(rows, len(pool.store), train_hashes, telltale)
