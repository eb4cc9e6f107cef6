"""Where the config does not say, `tune` searches the learning rate, batch size, width and dropout."""

from collections.abc import Iterator
from functools import partial

from nnlab.config.file import ConfigFile
from nnlab.config.recipe import Recipe
from nnlab.config.search import Range
from nnlab.errors import InputError
from nnlab.model.layers.core import Dense
from nnlab.model.layers.noise import Dropout
from nnlab.model.plan import Node, Plan, make_plan, walk
from nnlab.tuning.space import Dimension, Document, Space, Value, set_key

_RATES = {"SGD": (3e-3, 1.0), "Adagrad": (3e-3, 1.0), "Perceptron": (3e-3, 1.0)}
_ADAPTIVE_RATES = (1e-4, 3e-2)


def _hidden_nodes(file: ConfigFile, plan: Plan) -> list[Node]:
    """Returns the trainable nodes that are neither an output nor take their weights from elsewhere."""
    transfer = file.config.model.transfer
    after_backbone = 1 if plan.backbone else 0
    first = transfer.layers if transfer else after_backbone
    last = max(index for index, node in enumerate(plan.nodes) if node.all_params)
    outputs = {inner.path for node in walk(plan.nodes) if node.layer.is_auxiliary_output for inner in walk([node])}
    trainable = [node for node in walk(plan.nodes[first:last]) if node.trainable_params]
    return [node for node in trainable if node.path not in outputs and not node.layer.has_hand_set_weights]


def _width(file: ConfigFile, plan: Plan) -> Iterator[Dimension]:
    hidden = {}
    for node in _hidden_nodes(file, plan):
        if key := node.layer.width_setting:
            hidden[f"model.{node.key}.{key}"] = getattr(node.layer, key)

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

    factors = tuple(filter(fits, (0.5, 1.0, 2.0))) if hidden else ()
    if len(factors) > 1:
        yield Dimension("width", factors, put, as_written=1.0)


def _dropout(plan: Plan) -> Iterator[Dimension]:
    """Varies the rate of the Dropout layers or, if there is none, of a new one after the hidden layers."""
    present = {node.key: node.layer.rate for node in walk(plan.nodes) if isinstance(node.layer, Dropout)}
    *hidden, last = [index for index, node in enumerate(plan.nodes) if node.all_params]
    rates = set(present.values()) or {0.0}

    def put(document: Document, rate: Value) -> None:
        if rate == "as written":
            return
        for key in present:
            set_key(f"model.{key}.rate", document, rate)
        if rate and not present:
            document["model"]["layers"].insert(last, {"type": "Dropout", "rate": rate})

    if present or (hidden and isinstance(plan.nodes[last].layer, Dense)):
        own: Value = rates.pop() if len(rates) == 1 else "as written"
        yield Dimension("dropout", tuple(dict.fromkeys([0.0, 0.1, 0.25, 0.5, own])), put, as_written=own)


def _rate_and_batch(recipe: Recipe, examples: int) -> Iterator[Dimension]:
    low, high = _RATES.get(recipe.optimizer.type, _ADAPTIVE_RATES)
    rates = Range(low=low, high=high, log=True)
    set_rate = partial(set_key, "train.optimizer.learning_rate")
    yield Dimension("learning_rate", rates, set_rate, as_written=recipe.optimizer.learning_rate)
    own = min(recipe.batch_size, examples)
    sizes = tuple(dict.fromkeys(min(max(1, round(own * factor)), examples) for factor in (0.5, 1, 2, 4)))
    yield Dimension("batch_size", sizes, partial(set_key, "train.batch_size"), as_written=own)


def usual_space(file: ConfigFile, plan: Plan, examples: int) -> Space:
    return Space(file, (*_rate_and_batch(file.config.train, examples), *_width(file, plan), *_dropout(plan)))
