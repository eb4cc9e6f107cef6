"""A space holds the settings that `tune` may vary, and makes the config that each choice stands for."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, as_document, with_document, without_expectations
from nnlab.config.overrides import apply_override
from nnlab.config.search import Range
from nnlab.errors import InputError, SettingError

Document = dict[str, Any]
Value = float | int | str

# Each of these would judge the trials on other examples or by another metric, or not change them at all.
_FIXED_DATA = (
    "source",
    "validation",
    "test",
    "classes",
    "target",
    "task",
    "forecast",
    "group",
    "time",
    "seed",
    "all_rows",
    "sheet",
    "images",
)
_FIXED = (*(f"data.{key}" for key in _FIXED_DATA), "train.seed", "train.loss", "train.threshold", "train.folds", "tune")


@dataclass(frozen=True)
class Dimension:
    name: str
    values: Range | tuple[Value, ...]
    put: Callable[[Document, Value], None]
    is_whole: bool = False
    as_written: Value | None = None
    """This is the config's own value. Only the dimensions of the default search have one."""


def set_key(key: str, document: Document, value: Value) -> None:
    apply_override(document, f"{key}={value}")


@dataclass(frozen=True)
class Space:
    file: ConfigFile
    dimensions: tuple[Dimension, ...]

    def config(self, chosen: Mapping[str, Value]) -> ConfigFile:
        """Returns the config with the chosen values, and without hand calculations, which other sizes would outdate."""
        document = copy.deepcopy(as_document(self.file.config))
        document["model"] = without_expectations(document["model"])
        document.pop("tune", None)
        # A whole section is set before a key inside it, which it would otherwise replace.
        for dimension in sorted(self.dimensions, key=lambda dimension: dimension.name.count(".")):
            if dimension.name in chosen:
                dimension.put(document, chosen[dimension.name])
        return with_document(self.file, document)


def _stated_dimension(file: ConfigFile, key: str, search: Range | tuple[Any, ...]) -> Dimension:
    put = partial(set_key, key)

    def complaint(value: Value) -> str | None:
        try:
            Space(file, (Dimension(key, (), put),)).config({key: value})
        except InputError as error:
            return str(error).splitlines()[0].partition(": ")[2]
        return None

    if any(f"{key}.".startswith(f"{fixed}.") or fixed.startswith(f"{key}.") for fixed in _FIXED):
        reason = "every trial must be judged on the same examples and by the same measure, so this cannot be searched."
        raise SettingError(("tune", key), reason)
    tried: tuple[Value, ...]
    if isinstance(search, Range):
        # A setting that refuses an arbitrary fraction of the range takes only whole numbers.
        is_whole = bool(complaint(search.low + (search.high - search.low) / math.pi))
        tried = tuple(int(end) if is_whole and end.is_integer() else end for end in (search.low, search.high))
        dimension = Dimension(key, search, put, is_whole)
    else:
        texts = (one if isinstance(one, str) else yaml_text.inline(one) for one in search)
        tried = tuple(dict.fromkeys(texts))
        dimension = Dimension(key, tried, put)
    if problem := next(filter(None, map(complaint, tried)), None):
        raise SettingError(("tune", key), problem)
    return dimension


def stated_space(file: ConfigFile) -> Space | None:
    """Returns the space that the config's `tune` section states, if it has one."""
    stated = (file.config.tune or {}).items()
    return Space(file, tuple(_stated_dimension(file, key, search) for key, search in stated)) if stated else None
