"""What `tune` may vary, and the config that each choice stands for."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, as_document, with_document
from nnlab.config.overrides import apply_override
from nnlab.config.search import Range
from nnlab.errors import InputError, SettingError
from nnlab.layers.core import Dense
from nnlab.layers.plan import Plan, Step, make_plan, walk

Document = dict[str, Any]
Value = float | int | str

# Each of these would judge the trials on other examples or by another measure, or not change them at all.
_FIXED = (
    *(
        f"data.{key}"
        for key in ("source", "validation", "test", "classes", "target", "task", "group", "sheet", "images")
    ),
    *("train.seed", "train.loss", "train.threshold", "tune"),
)
_RATES = {"SGD": (3e-3, 1.0), "Perceptron": (3e-3, 1.0)}
_ADAPTIVE_RATES = (1e-4, 3e-2)


@dataclass(frozen=True)
class Dimension:
    name: str
    values: Range | tuple[Value, ...]
    put: Callable[[Document, Value], None]
    is_whole: bool = False
    as_written: Value | None = None
    """The config's own value, where the search is nnlab's."""


def _set(key: str, document: Document, value: Value) -> None:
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
            Space(file, (Dimension(key, (), partial(_set, key)),)).config({key: value})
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
    return Dimension(key, values, partial(_set, key), is_whole)


def _size_key(step: Step) -> str | None:
    return next((key for key in ("units", "filters") if hasattr(step.layer, key)), None)


def _hidden_steps(file: ConfigFile, plan: Plan) -> list[Step]:
    """The layers whose width is free: not a head, nor one that takes its weights from elsewhere."""
    transfer = file.config.model.transfer
    first = transfer.layers if transfer else int(bool(plan.backbone))
    last = max(index for index, step in enumerate(plan.steps) if step.all_params)
    heads = {inner.path for step in walk(plan.steps) if step.layer.type == "Output" for inner in walk([step])}
    return [
        step
        for step in walk(plan.steps[first:last])
        if _size_key(step)
        and step.trainable_params
        and step.path not in heads
        and not getattr(step.layer, "weights", None)
    ]


def _width(file: ConfigFile, plan: Plan) -> Iterator[Dimension]:
    hidden = {
        f"model.{step.key}.{key}": getattr(step.layer, key)
        for step in _hidden_steps(file, plan)
        if (key := _size_key(step))
    }

    def put(document: Document, factor: Value) -> None:
        for key, size in hidden.items():
            _set(key, document, max(1, round(size * float(factor))))

    def fits(factor: float) -> bool:
        try:
            make_plan(
                Space(file, (Dimension("width", (), put),)).config({"width": factor}).config.model.layers,
                plan.input_shape,
            )
        except InputError:
            return False
        return True

    if hidden and len(factors := tuple(filter(fits, (0.5, 1.0, 2.0)))) > 1:
        yield Dimension("width", factors, put, as_written=1.0)


def _dropout(plan: Plan) -> Iterator[Dimension]:
    """Of the layers that there are, or of a new one before the head of a network with hidden layers."""
    present = [step for step in walk(plan.steps) if hasattr(step.layer, "rate")]
    *hidden, head = [index for index, step in enumerate(plan.steps) if step.all_params]
    rates = {getattr(step.layer, "rate") for step in present} or {0.0}  # noqa: B009

    def put(document: Document, rate: Value) -> None:
        for step in present if rate != "as written" else ():
            _set(f"model.{step.key}.rate", document, rate)
        if rate and not present:
            document["model"]["layers"].insert(head, {"type": "Dropout", "rate": rate})

    if present or (hidden and isinstance(plan.steps[head].layer, Dense)):
        own: Value = rates.pop() if len(rates) == 1 else "as written"
        yield Dimension("dropout", tuple(dict.fromkeys([0.0, 0.1, 0.25, 0.5, own])), put, as_written=own)


def _usual_dimensions(file: ConfigFile, plan: Plan, examples: int) -> Iterator[Dimension]:
    recipe = file.config.train
    rate, (low, high) = recipe.optimizer.learning_rate, _RATES.get(recipe.optimizer.type, _ADAPTIVE_RATES)
    set_rate = partial(_set, "train.optimizer.learning_rate")
    yield Dimension("learning_rate", Range(low=low, high=high, log=True), set_rate, as_written=rate)
    own = min(recipe.batch_size, examples)
    sizes = tuple(dict.fromkeys(min(max(1, round(own * factor)), examples) for factor in (0.5, 1, 2, 4)))
    yield Dimension("batch_size", sizes, partial(_set, "train.batch_size"), as_written=own)
    yield from _width(file, plan)
    yield from _dropout(plan)


def search_space(file: ConfigFile, plan: Plan, examples: int) -> Space:
    if stated := file.config.tune:
        return Space(file, tuple(_stated_dimension(file, key, search) for key, search in stated.items()))
    return Space(file, tuple(_usual_dimensions(file, plan, examples)))
