"""Every reader returns its examples and their labels in these records."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnlab.preprocessing.encoders.base import Encoder

MAX_CATEGORIES = 2000


@dataclass(frozen=True)
class Labels:
    values: np.ndarray
    """These are indices into `classes` if there are any, and otherwise numbers, with a column for each target."""
    classes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    @property
    def column_names(self) -> tuple[str, ...]:
        count = self.values.shape[1]
        return self.columns or (tuple(f"y{index}" for index in range(count)) if count > 1 else ("y",))


@dataclass(frozen=True)
class Raw:
    """Raw examples are parsed, but not yet split or encoded."""

    origin: str
    encoder: Encoder
    inputs: Any
    """The inputs are an array or, for a table, a polars frame of parsed columns."""
    labels: Labels | None
    name_of: Callable[[int], str]
    """This gives an example's id in predictions."""
    place_of: Callable[[int], str] | None = None
    """This tells an error message where to find an example, if its id does not."""
    skipped: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    hashes: np.ndarray | None = None
    """Identical examples have the same number here."""
    groups: np.ndarray | None = None
    """The examples of one group have the same number here."""
    target_columns: tuple[str, ...] = ()
    is_for_backbone: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    """These columns of a table are not worth learning from, each for the reason given."""

    @property
    def rows(self) -> np.ndarray:
        return np.delete(np.arange(len(self.inputs)), self.skipped)

    def where(self, row: int) -> str:
        return (self.place_of or self.name_of)(int(row))


RawSplits = dict[str, Raw]
"""The keys are train, and also validation and test where the source has its own."""


def name_key(name: str) -> str:
    """Returns a key that is equal for names that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
