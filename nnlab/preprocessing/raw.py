"""Every reader returns its examples and their labels in these records."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnlab.config.sections import Forecast
from nnlab.errors import quoted
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.settings import Settings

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


class SplitRule(Settings):
    """A table is split by subject, by time, or else at random. Subjects in time are held out from the latest."""

    time: tuple[str, ...] = ()
    group: str | None = None
    forecast: Forecast | None = None
    """A forecast is always split by time, and its groups are its series."""

    @property
    def is_by_time(self) -> bool:
        return bool(self.time or self.forecast)

    def as_json(self) -> dict[str, Any]:
        if self.group and not self.forecast:
            return {"by": "group", "column": self.group}
        if self.is_by_time:
            return {"by": "time", "column": self.time[0] if len(self.time) == 1 else list(self.time) or None}
        return {"by": "random", "column": None}

    def as_settings(self) -> dict[str, Any]:
        return {"time": self.time or ("none",), "group": self.group or "none", "forecast": self.forecast}

    def explain(self) -> str:
        if self.forecast:
            return "The latest period is kept for testing, and nnlab makes a forecast from each step in it."
        if self.group:
            return (
                f"Rows with the same {quoted(self.group)} belong to one subject, so they stay together and the test "
                "is on new subjects. To split at random instead, set data.group to none."
            )
        if self.time:
            return (
                f"The rows follow each other in time, so the latest ones by {', '.join(map(quoted, self.time))} are "
                "kept for testing. To split at random instead, set data.time to none."
            )
        return "The rows for testing are chosen at random."


@dataclass(frozen=True)
class Raw:
    """Raw examples are parsed, but not yet split or encoded."""

    origin: str
    encoder: Encoder
    inputs: Any
    """The inputs are an array, a table's polars frame of parsed columns, or a forecast's history."""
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
    times: np.ndarray | None = None
    """A later example has a larger number here."""
    ends: np.ndarray | None = None
    """A forecast's targets reach from its entry in `times` to its entry here."""
    rule: SplitRule | None = None
    """Only a table has columns to be split by."""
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
