"""What `tune` searches where the config does not say: learning rate, batch size, width and dropout."""

from collections.abc import Iterator
from functools import partial

from nnlab.config.file import ConfigFile
from nnlab.config.recipe import Recipe
from nnlab.config.search import Range
from nnlab.errors import InputError
from nnlab.layers.core import Dense, Dropout
from nnlab.layers.plan import Plan, Step, make_plan, walk
from nnlab.workflows.search_space import Dimension, Document, Space, Value, set_key

_RATES = {"SGD": (3e-3, 1.0), "Perceptron": (3e-3, 1.0)}
_ADAPTIVE_RATES = (1e-4, 3e-2)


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
            set_key(key, document, max(1, round(size * float(factor))))

    def fits(factor: float) -> bool:
        try:
            scaled = Space(file, (Dimension("width", (), put),)).config({"width": factor})
            make_plan(scaled.config.model.layers, plan.input_shape)
        except InputError:
            return False
        return True

    if hidden and len(factors := tuple(filter(fits, (0.5, 1.0, 2.0)))) > 1:
        yield Dimension("width", factors, put, as_written=1.0)


def _dropout(plan: Plan) -> Iterator[Dimension]:
    """Of the layers that there are, or of a new one before the head of a network with hidden layers."""
    present = {step.key: step.layer.rate for step in walk(plan.steps) if isinstance(step.layer, Dropout)}
    *hidden, head = [index for index, step in enumerate(plan.steps) if step.all_params]
    rates = set(present.values()) or {0.0}

    def put(document: Document, rate: Value) -> None:
        for key in present if rate != "as written" else ():
            set_key(f"model.{key}.rate", document, rate)
        if rate and not present:
            document["model"]["layers"].insert(head, {"type": "Dropout", "rate": rate})

    if present or (hidden and isinstance(plan.steps[head].layer, Dense)):
        own: Value = rates.pop() if len(rates) == 1 else "as written"
        yield Dimension("dropout", tuple(dict.fromkeys([0.0, 0.1, 0.25, 0.5, own])), put, as_written=own)


def _rate_and_batch(recipe: Recipe, examples: int) -> Iterator[Dimension]:
    rate, (low, high) = recipe.optimizer.learning_rate, _RATES.get(recipe.optimizer.type, _ADAPTIVE_RATES)
    set_rate = partial(set_key, "train.optimizer.learning_rate")
    yield Dimension("learning_rate", Range(low=low, high=high, log=True), set_rate, as_written=rate)
    own = min(recipe.batch_size, examples)
    sizes = tuple(dict.fromkeys(min(max(1, round(own * factor)), examples) for factor in (0.5, 1, 2, 4)))
    yield Dimension("batch_size", sizes, partial(set_key, "train.batch_size"), as_written=own)


def usual_space(file: ConfigFile, plan: Plan, examples: int) -> Space:
    return Space(file, (*_rate_and_batch(file.config.train, examples), *_width(file, plan), *_dropout(plan)))
