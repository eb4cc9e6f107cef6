"""A network is the Keras model that a plan describes, with its layers keyed as the plan's nodes are."""

import random
import threading
import warnings
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from keras.src.backend.common import global_state

from nnlab.errors import KeyPath, dotted
from nnlab.model.layers.base import Layer, Shape
from nnlab.model.layers.catalogue import Output
from nnlab.model.layers.core import Dense, Input, Scale
from nnlab.model.layers.noise import Noise
from nnlab.model.layers.sequence import EmbeddingBag
from nnlab.model.plan import Node, Plan, walk
from nnlab.model.scaling import Scaling
from nnlab.model.wiring import Wiring, split_activation
from nnlab.preprocessing.heads.base import Head
from nnlab.settings import Settings


def keras_object(namespace: Any, settings: Settings) -> Any:
    """`type` is one of a fixed list of class names; Keras's deserializer never sees a config."""
    arguments = settings.model_dump(exclude_none=True)
    return getattr(namespace, arguments.pop("type"))(**arguments)


def _name(node: Node) -> str:
    return node.layer.name or node.key.replace(".", "-")


@contextmanager
def masks_dropped_quietly() -> Iterator[None]:
    """Keras warns when a layer such as Conv1D drops a mask, which the textbooks' own models do."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* was passed an input with a mask")
        yield


def _embedding_bag(shape: Shape, name: str, **arguments: Any) -> Any:
    """Keras has no such layer. A small model of its own layers loads wherever Keras does."""
    pairs = keras.Input(shape, name=f"{name}-pairs")
    vectors = keras.layers.Embedding(name=f"{name}-table", **arguments)(pairs[:, :, 0])
    return keras.Model(pairs, keras.layers.Dot(axes=1, name=f"{name}-sum")([pairs[:, :, 1], vectors]), name=name)


def _keras_layer(layer: Layer, name: str, shape: Shape, dtype: str) -> Any:
    """`shape` is that of the layer's input."""
    arguments = layer.keras_arguments() | {"name": name, "dtype": dtype}
    for key, value in arguments.items():
        if isinstance(value, Layer):
            arguments[key] = _keras_layer(value, "layer", shape[1:], dtype)
        elif isinstance(value, Settings):
            arguments[key] = keras_object(keras.initializers if "initializer" in key else keras.regularizers, value)
    if "activation" in arguments:
        arguments["activation"] = split_activation(arguments["activation"])[0]
    if isinstance(layer, Noise):
        arguments["seed"] = random.randrange(1, 10**9)
    if isinstance(layer, EmbeddingBag):
        return _embedding_bag(shape, **arguments)
    if isinstance(layer, Scale):
        return keras.layers.EinsumDense("ab,b->ab", shape, **arguments)
    return getattr(keras.layers, layer.type)(**arguments)


def variables_by_path(layer: Any) -> dict[str, Any]:
    """Keys a variable by its name or, if an inner layer repeats that, by its path inside the layer or its number."""
    counts, keyed = Counter(variable.name for variable in layer.variables), {}
    for index, variable in enumerate(layer.variables):
        inner_path = variable.path.partition(f"{layer.name}/")[2] if "float" in variable.dtype else ""
        keyed[variable.name if counts[variable.name] == 1 else inner_path or f"{variable.name}/{index}"] = variable
    return keyed


@dataclass(frozen=True)
class Network:
    plan: Plan
    layers: dict[KeyPath, Any]
    model: Any
    """This is what a user of stock Keras gets: it turns raw inputs into probabilities or amounts."""
    scaling: Scaling | None
    outputs: dict[KeyPath, Any]
    """These are the nodes' symbolic outputs."""

    def _variables_of(self, paths: Iterable[KeyPath]) -> dict[str, Any]:
        return {
            f"{dotted(path[1:])}.{name}": variable
            for path in paths
            for name, variable in variables_by_path(self.layers[path]).items()
        }

    def variables(self) -> dict[str, Any]:
        return self._variables_of(node.path for node in walk(self.plan.nodes) if node.path in self.layers)

    def frozen_names(self) -> list[str]:
        return list(
            self._variables_of(
                node.path for node in walk(self.plan.nodes) if node.path in self.layers and node.layer.is_frozen
            )
        )

    def part(self, start: int, stop: int | None = None) -> "Network":
        """Returns a slice of the plan's line that shares these variables. Its `model` is still the whole."""
        return replace(self, plan=self.plan.part(start, stop), scaling=None if start else self.scaling)

    def weights(self) -> dict[str, np.ndarray]:
        return read_variables(self.variables())

    def set_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        fill_variables(self.variables(), weights)
        for node in walk(self.plan.nodes):
            if node.layer.adapts:  # The layer computes with copies of its weights.
                self.layers[node.path].finalize_state()

    def main_output(self, x: Any) -> Any:
        """Runs plain Keras on one array of all features, and drops any auxiliary outputs."""
        inputs = {
            node.layer.name: keras.ops.take(x, list(node.layer.positions(node.input_shape)), axis=1)
            for node in walk(self.plan.nodes)
            if isinstance(node.layer, Input)
        }
        with masks_dropped_quietly():
            return keras.tree.flatten(self.model(list(inputs.values()) or x))[0]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.array(self.main_output(x.astype(np.float32)))


def read_variables(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


def fill_variables(variables: Mapping[str, Any], values: Mapping[str, np.ndarray]) -> None:
    """Raises ValueError, before changing anything, unless names and shapes match exactly."""
    for name in sorted({*variables, *values}):
        if name not in values or name not in variables:
            raise ValueError(f"{name} is {'missing' if name in variables else 'not in the model'}")
        shape = tuple(variables[name].shape)
        if values[name].shape != shape or values[name].dtype.kind not in "fiu":
            raise ValueError(f"{name} has shape {values[name].shape}, but the model's is {shape}")
    for name, variable in variables.items():
        variable.assign(values[name])


def _rescaling(scale: Sequence[float], offset: Sequence[float], name: str) -> Any:
    if len(scale) == 1:
        return keras.layers.Rescaling(scale[0], offset[0], name=name)
    return keras.layers.Rescaling(list(scale), list(offset), name=name)


class _Builder(Wiring):
    """This wiring calls Keras layers on symbolic tensors."""

    def __init__(self, scaling: Scaling | None, head: Head | None, in_bfloat16: Container[KeyPath]) -> None:
        self._scaling, self._head, self._in_bfloat16 = scaling, head, in_bfloat16
        self.layers: dict[KeyPath, Any] = {}
        self.outputs: dict[KeyPath, Any] = {}
        self.inputs: list[Any] = []
        self.auxiliary_outputs: list[Any] = []
        self.called: list[Any] = []
        self._named_inputs: dict[str, Any] = {}

    def _call(self, layer: Any, x: Any) -> Any:
        self.called.append(layer)
        return layer(x)

    def start(self, name: str, shape: Shape, features: Sequence[int] | None = None) -> Any:
        x = keras.Input(shape, name=name)
        self.inputs.append(x)
        if not self._scaling:
            return x
        scale, offset = self._scaling.scale, self._scaling.offset
        if features and len(scale) > 1:
            scale, offset = [scale[index] for index in features], [offset[index] for index in features]
        return self._call(_rescaling(scale, offset, f"scale-{name}"), x)

    def finish(self, name: str, nodes: Sequence[Node], x: Any) -> Any:
        """Adds the output activation, unless the last layer has it, and any rescaling to the targets' units."""
        if self._head is None:
            return x
        activation = self._head.objective.activation
        if activation != "linear" and not nodes[-1].layer.logit_activation:
            x = self._call(keras.layers.Activation(activation, name=f"{name}-probabilities"), x)

        def rescale(x: Any, scale: Sequence[float], offset: Sequence[float]) -> Any:
            return self._call(_rescaling(scale, offset, f"{name}-in-own-units"), x)

        def activate(x: Any, activation: str) -> Any:
            return self._call(keras.layers.Activation(activation, name=f"{name}-{activation}"), x)

        return self._head.in_own_units(x, rescale, activate)

    def apply(self, node: Node, x: Any) -> Any:
        self.outputs[node.path] = super().apply(node, x)
        return self.outputs[node.path]

    def mask_of(self, tokens: Any) -> bool:
        """Keras's layers hand the mask on by themselves, so it is enough to know that there is one."""
        return True

    def layer(self, node: Node, x: Any) -> Any:
        dtype = "mixed_bfloat16" if node.path in self._in_bfloat16 else "float32"
        layer = self.layers[node.path] = _keras_layer(node.layer, _name(node), node.input_shape, dtype)
        if not node.layer.attends:
            return self._call(layer, x)
        if self.mask:  # Keras's attention takes the mask off its input, which a shortcut still needs. It gets a copy.
            x = keras.layers.Rescaling(1.0, name=f"{_name(node)}-copy")(x)
        return layer(x, x, **node.layer.call_arguments())

    def add(self, node: Node, ends: list[Any]) -> Any:
        total = keras.layers.Add(name=_name(node))(ends)
        activation, _ = split_activation(node.layer.output_activation)
        if activation == "linear":
            return total
        return keras.layers.Activation(activation, name=f"{_name(node)}-{activation}")(total)

    def concatenate(self, node: Node, ends: list[Any]) -> Any:
        return keras.layers.Concatenate(name=_name(node))(ends) if len(ends) > 1 else ends[0]

    def average(self, node: Node, ends: list[Any]) -> Any:
        return keras.layers.Average(name=_name(node))(ends)

    def select(self, node: Node, features: Sequence[int], x: Any) -> Any:
        # The members of an ensemble take the same inputs.
        if _name(node) not in self._named_inputs:
            self._named_inputs[_name(node)] = self.start(_name(node), node.shape, features)
        return self._named_inputs[_name(node)]

    def sign(self, node: Node, x: Any) -> Any:
        return self._call(keras.layers.Activation(keras.ops.sign, name=f"{_name(node)}-sign"), x)

    def auxiliary(self, node: Node, settings: Output, x: Any) -> None:
        output = self.finish(settings.name, node.branches[0], self.chain(node.branches[0], x))
        self.auxiliary_outputs.append(keras.layers.Identity(name=settings.name)(output))


def _assemble(plan: Plan, scaling: Scaling | None, head: Head | None, mixed: bool = False) -> Network:
    # The last weights stay in float32, where the loss is sensitive; so do tokens, which bfloat16 would round.
    last = max((index for index, node in enumerate(plan.nodes) if node.all_params), default=0)
    in_bfloat16 = {
        node.path for node in walk(plan.nodes[:last]) if mixed and not (node.layer.looks_up or node.layer.adapts)
    }
    builder = _Builder(scaling, head, in_bfloat16)
    has_named_inputs = any(node.layer.is_named_input for node in walk(plan.nodes))
    x = None if has_named_inputs else builder.start("raw-input", plan.input_shape)
    output = builder.finish("main", plan.nodes, builder.chain(plan.nodes, x))
    if any(node.branches or node.layer.attends for node in plan.nodes):
        inputs = builder.inputs if len(builder.inputs) > 1 else builder.inputs[0]
        model = keras.Model(inputs, [output, *builder.auxiliary_outputs] if builder.auxiliary_outputs else output)
    else:
        model = keras.Sequential([*builder.inputs, *builder.called])
    return Network(plan, builder.layers, model, scaling, builder.outputs)


@contextmanager
def _own_keras_state(seed: int = 0) -> Iterator[None]:
    """The calling program's precision, image format, layer names and random numbers neither apply nor change."""
    theirs = global_state.GLOBAL_STATE_TRACKER, keras.config.image_data_format(), random.getstate()
    global_state.GLOBAL_STATE_TRACKER = threading.local()
    keras.config.set_image_data_format("channels_last")
    random.seed(seed)  # Keras draws each initializer's seed from this.
    try:
        with masks_dropped_quietly():
            yield
    finally:
        global_state.GLOBAL_STATE_TRACKER = theirs[0]
        keras.config.set_image_data_format(theirs[1])
        random.setstate(theirs[2])


def build_network(
    plan: Plan, seed: int = 0, scaling: Scaling | None = None, head: Head | None = None, mixed: bool = False
) -> Network:
    with _own_keras_state(seed):
        network = _assemble(plan, scaling, head, mixed)
    for node in walk(plan.nodes):
        if isinstance(node.layer, Dense) and (given := node.layer.weights):
            network.layers[node.path].set_weights([np.array(values) for values in (given.kernel, given.bias) if values])
    return network


def forget_networks() -> None:
    """Keras would keep something of each one built in this process."""
    with _own_keras_state():
        keras.utils.clear_session(free_memory=False)


def keras_counts(plan: Plan) -> tuple[dict[KeyPath, tuple[Shape, int]], int]:
    """Returns Keras's own output shape and parameter count for each node, and its total."""
    # Variables made in this scope take no memory, so that a model of any size can be counted.
    with _own_keras_state(), keras.StatelessScope(initialize_variables=False):
        network = _assemble(plan, None, None)
        own = {path: layer.count_params() for path, layer in network.layers.items()}
        total = network.model.count_params()
    counts = {
        node.path: (tuple(network.outputs[node.path].shape[1:]), sum(own.get(inner.path, 0) for inner in walk([node])))
        for node in walk(plan.nodes)
    }
    return counts, total
