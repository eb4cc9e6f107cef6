"""What every reader is asked, and what it returns."""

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
    """Indices into `classes` if there are any; otherwise numbers, a column a target."""
    classes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    @property
    def column_names(self) -> tuple[str, ...]:
        count = self.values.shape[1]
        return self.columns or (tuple(f"y{index}" for index in range(count)) if count > 1 else ("y",))


@dataclass(frozen=True)
class Raw:
    """Examples as read: parsed, but not yet split or encoded."""

    origin: str
    encoder: Encoder
    inputs: Any
    """An array; for a `Table`, a polars frame of parsed columns."""
    labels: Labels | None
    name_of: Callable[[int], str]
    """An example's id in predictions."""
    place_of: Callable[[int], str] | None = None
    """Where to find an example, for errors, if its id does not tell."""
    skipped: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    hashes: np.ndarray | None = None
    """A number an example, equal for identical examples."""
    groups: np.ndarray | None = None
    """A number an example, equal within a group."""
    target_columns: tuple[str, ...] = ()
    is_for_backbone: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    """A table's columns that are not worth learning from, and why."""

    @property
    def rows(self) -> np.ndarray:
        return np.delete(np.arange(len(self.inputs)), self.skipped)

    def where(self, row: int) -> str:
        return (self.place_of or self.name_of)(int(row))


RawSplits = dict[str, Raw]
"""By part: train, and validation and test where the source has its own."""


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
