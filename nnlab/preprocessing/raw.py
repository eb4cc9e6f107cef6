"""What every reader is asked, and what it returns."""

import hashlib
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnlab.config.sections import Data
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.preprocessor import Inputs

MAX_CATEGORIES = 2000


@dataclass(frozen=True)
class Request:
    data: Data
    form: Inputs | None = None
    """The form that the inputs must take; None lets the reader find it."""
    model_shape: Shape | None = None
    labelled: bool = True
    image_side: int | None = None
    for_backbone: bool | None = False
    """Whether image files are to suit a pretrained network; None says so only of those that are photos."""

    def with_form(self, form: Inputs) -> "Request":
        return replace(self, form=form)


@dataclass(frozen=True)
class Labels:
    values: np.ndarray
    """Indices into `classes` if there are any; otherwise numbers, a column a target."""
    classes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Raw:
    """Examples as read: parsed, but not yet split or encoded."""

    origin: str
    form: Inputs
    inputs: Any
    """An array; for a `Table`, a polars frame of parsed columns."""
    labels: Labels | None
    name_of: Callable[[int], str]
    """An example's id in predictions."""
    place_of: Callable[[int], str] | None = None
    """Where to find an example, for errors, if its id does not tell."""
    skipped: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    copies: np.ndarray | None = None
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


def content_number(content: Any) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())
