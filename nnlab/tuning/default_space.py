"""What `tune` searches where the config does not say: learning rate, batch size, width and dropout."""

from collections.abc import Iterator
from functools import partial

from nnlab.config.file import ConfigFile
from nnlab.config.recipe import Recipe
from nnlab.config.search import Range
from nnlab.errors import InputError
from nnlab.model.layers.core import Dense, Dropout
from nnlab.model.plan import Node, Plan, make_plan, walk
from nnlab.tuning.space import Dimension, Document, Space, Value, set_key

_RATES = {"SGD": (3e-3, 1.0), "Perceptron": (3e-3, 1.0)}
_ADAPTIVE_RATES = (1e-4, 3e-2)


def _hidden_nodes(file: ConfigFile, plan: Plan) -> list[Node]:
    """The layers whose width is free: not a head, nor one that takes its weights from elsewhere."""
    transfer = file.config.model.transfer
    first = transfer.layers if transfer else int(bool(plan.backbone))
    last = max(index for index, node in enumerate(plan.nodes) if node.all_params)
    heads = {inner.path for node in walk(plan.nodes) if node.layer.is_auxiliary_output for inner in walk([node])}
    return [
        node
        for node in walk(plan.nodes[first:last])
        if node.layer.width_setting
        and node.trainable_params
        and node.path not in heads
        and not node.layer.has_hand_set_weights
    ]


def _width(file: ConfigFile, plan: Plan) -> Iterator[Dimension]:
    hidden = {
        f"model.{node.key}.{key}": getattr(node.layer, key)
        for node in _hidden_nodes(file, plan)
        if (key := node.layer.width_setting)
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
    present = {node.key: node.layer.rate for node in walk(plan.nodes) if isinstance(node.layer, Dropout)}
    *hidden, head = [index for index, node in enumerate(plan.nodes) if node.all_params]
    rates = set(present.values()) or {0.0}

    def put(document: Document, rate: Value) -> None:
        for key in present if rate != "as written" else ():
            set_key(f"model.{key}.rate", document, rate)
        if rate and not present:
            document["model"]["layers"].insert(head, {"type": "Dropout", "rate": rate})

    if present or (hidden and isinstance(plan.nodes[head].layer, Dense)):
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
