"""What `tune` may vary, and the config that each choice stands for."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, as_document, with_document
from nnlab.config.overrides import apply_override
from nnlab.config.search import Range
from nnlab.errors import InputError, SettingError

Document = dict[str, Any]
Value = float | int | str

# Each of these would judge the trials on other examples or by another measure, or not change them at all.
_FIXED_DATA = ("source", "validation", "test", "classes", "target", "task", "group", "sheet", "images")
_FIXED = (*(f"data.{key}" for key in _FIXED_DATA), "train.seed", "train.loss", "train.threshold", "tune")


@dataclass(frozen=True)
class Dimension:
    name: str
    values: Range | tuple[Value, ...]
    put: Callable[[Document, Value], None]
    is_whole: bool = False
    as_written: Value | None = None
    """The config's own value, where the search is nnlab's."""


def set_key(key: str, document: Document, value: Value) -> None:
    apply_override(document, f"{key}={value}")


def _without_expectations(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_expectations(item) for key, item in value.items() if key != "expect"}
    return list(map(_without_expectations, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Space:
    file: ConfigFile
    dimensions: tuple[Dimension, ...]

    def config(self, chosen: Mapping[str, Value]) -> ConfigFile:
        """Without hand calculations, which other sizes would outdate."""
        document = copy.deepcopy(as_document(self.file.config))
        document["model"] = _without_expectations(document["model"])
        document.pop("tune", None)
        # A whole section before a key inside it, which it would otherwise replace.
        for dimension in sorted(self.dimensions, key=lambda dimension: dimension.name.count(".")):
            if dimension.name in chosen:
                dimension.put(document, chosen[dimension.name])
        return with_document(self.file, document)


def _stated_dimension(file: ConfigFile, key: str, search: Range | tuple[Any, ...]) -> Dimension:
    def complaint(value: Value) -> str | None:
        try:
            Space(file, (Dimension(key, (), partial(set_key, key)),)).config({key: value})
        except InputError as error:
            return str(error).splitlines()[0].partition(": ")[2]
        return None

    if any(f"{key}.".startswith(f"{fixed}.") or fixed.startswith(f"{key}.") for fixed in _FIXED):
        raise SettingError(
            ("tune", key),
            "every trial must be judged on the same examples and by the same measure, so this cannot be searched.",
        )
    is_whole, values = False, search
    if isinstance(search, Range):
        is_whole = bool(complaint(search.low + (search.high - search.low) / math.pi))
        tried: tuple[Value, ...] = tuple(
            int(end) if is_whole and end.is_integer() else end for end in (search.low, search.high)
        )
    else:
        texts = (one if isinstance(one, str) else yaml_text.inline(one) for one in search)
        tried = values = tuple(dict.fromkeys(texts))
    if problem := next(filter(None, map(complaint, tried)), None):
        raise SettingError(("tune", key), problem)
    return Dimension(key, values, partial(set_key, key), is_whole)


def stated_space(file: ConfigFile) -> Space | None:
    """That of the config's `tune` section."""
    stated = (file.config.tune or {}).items()
    return Space(file, tuple(_stated_dimension(file, key, search) for key, search in stated)) if stated else None
