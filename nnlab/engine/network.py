"""Builds the Keras model that a plan describes."""

import random
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlab.encoding import Encoding, Scaling
from nnlab.engine.framework import keras
from nnlab.engine.wiring import Wiring, split_activation
from nnlab.errors import KeyPath, dotted
from nnlab.layers.base import Shape
from nnlab.layers.catalogue import Output
from nnlab.layers.core import Dense, Dropout, Input
from nnlab.layers.plan import Plan, Step, walk
from nnlab.objective import Objective, final_squash
from nnlab.settings import Settings


def keras_object(namespace: Any, settings: Settings) -> Any:
    """`type` is one of a fixed list of class names; Keras's deserializer never sees a config."""
    arguments = settings.model_dump(exclude_none=True)
    return getattr(namespace, arguments.pop("type"))(**arguments)


def _name(step: Step) -> str:
    return step.layer.name or step.key.replace(".", "-")


def _keras_layer(step: Step, dtype: str) -> Any:
    arguments = step.layer.keras_arguments() | {"name": _name(step), "dtype": dtype}
    for key, value in arguments.items():
        if isinstance(value, Settings):
            arguments[key] = keras_object(keras.initializers if "initializer" in key else keras.regularizers, value)
    if "activation" in arguments:
        arguments["activation"] = split_activation(arguments["activation"])[0]
    if isinstance(step.layer, Dropout):
        arguments["seed"] = random.randrange(1, 10**9)
    return getattr(keras.layers, step.layer.type)(**arguments)


@dataclass(frozen=True)
class Network:
    plan: Plan
    layers: dict[KeyPath, Any]
    model: Any
    """What a user of stock Keras gets: raw inputs in, probabilities or amounts out."""
    scaling: Scaling | None
    outputs: dict[KeyPath, Any]
    """Each step's symbolic output."""

    def _variables_of(self, paths: Iterable[KeyPath]) -> dict[str, Any]:
        return {
            f"{dotted(path[1:])}.{variable.name}": variable
            for path in paths
            for variable in self.layers[path].variables
        }

    def variables(self) -> dict[str, Any]:
        return self._variables_of(step.path for step in walk(self.plan.steps) if step.path in self.layers)

    def other_variables(self) -> dict[str, Any]:
        """For a part, those of the rest of the network."""
        own = {step.path for step in walk(self.plan.steps)}
        return self._variables_of(path for path in self.layers if path not in own)

    def part(self, start: int, stop: int | None = None) -> "Network":
        """A stretch of the plan's line, on the same variables. `model` is still the whole."""
        return replace(self, plan=self.plan.part(start, stop), scaling=None if start else self.scaling)

    def weights(self) -> dict[str, np.ndarray]:
        return read_variables(self.variables())

    def main_output(self, x: Any) -> Any:
        """By plain Keras, from one array of all features."""
        inputs = [step.layer.features for step in walk(self.plan.steps) if isinstance(step.layer, Input)]
        return keras.tree.flatten(self.model([keras.ops.take(x, list(own), axis=1) for own in inputs] or x))[0]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.array(self.main_output(x.astype(np.float32)))


def read_variables(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


def fill_variables(variables: Mapping[str, Any], values: Mapping[str, np.ndarray]) -> None:
    """Raises ValueError, before changing anything, unless names and shapes match exactly."""
    for name in sorted({*variables, *values}):
        if name not in values or name not in variables:
            raise ValueError(f"{name} is {'missing' if name in variables else 'not in the model'}")
        if values[name].shape != tuple(variables[name].shape) or values[name].dtype.kind not in "fiu":
            raise ValueError(
                f"{name} has shape {values[name].shape}, but the model's is {tuple(variables[name].shape)}"
            )
    for name, variable in variables.items():
        variable.assign(values[name])


def _rescaling(scale: list[float], offset: list[float], name: str) -> Any:
    return keras.layers.Rescaling(*((scale, offset) if len(scale) > 1 else (scale[0], offset[0])), name=name)


class _Builder(Wiring):
    """Calls Keras layers on symbolic tensors."""

    def __init__(self, encoding: Encoding | None, objective: Objective | None, in_bfloat16: Container[KeyPath]) -> None:
        self._in_bfloat16 = in_bfloat16
        self._scaling = encoding.scaling if encoding else None
        self._units = encoding.target.scaling if encoding else None
        self._squash = objective.squash if objective else None
        self.layers: dict[KeyPath, Any] = {}
        self.outputs: dict[KeyPath, Any] = {}
        self.inputs: list[Any] = []
        self.auxiliary_outputs: list[Any] = []
        self.called: list[Any] = []

    def _call(self, layer: Any, x: Any) -> Any:
        self.called.append(layer)
        return layer(x)

    def start(self, name: str, shape: Shape, features: Sequence[int] | None = None) -> Any:
        self.inputs.append(x := keras.Input(shape, name=name))
        if not self._scaling:
            return x
        scale, offset = self._scaling.scale, self._scaling.offset
        if features and len(scale) > 1:
            scale, offset = [scale[index] for index in features], [offset[index] for index in features]
        return self._call(_rescaling(scale, offset, f"scale-{name}"), x)

    def finish(self, name: str, steps: Sequence[Step], x: Any) -> Any:
        if self._squash and not final_squash(steps):
            x = self._call(keras.layers.Activation(self._squash, name=f"{name}-probabilities"), x)
        if self._units:
            x = self._call(_rescaling(list(self._units.spread), list(self._units.mean), f"{name}-in-own-units"), x)
        return x

    def apply(self, step: Step, x: Any) -> Any:
        self.outputs[step.path] = super().apply(step, x)
        return self.outputs[step.path]

    def layer(self, step: Step, x: Any) -> Any:
        self.layers[step.path] = _keras_layer(step, "mixed_bfloat16" if step.path in self._in_bfloat16 else "float32")
        return self._call(self.layers[step.path], x)

    def add(self, step: Step, ends: list[Any]) -> Any:
        total, (activation, _) = (
            keras.layers.Add(name=_name(step))(ends),
            split_activation(step.layer.output_activation),
        )
        return (
            total
            if activation == "linear"
            else keras.layers.Activation(activation, name=f"{_name(step)}-{activation}")(total)
        )

    def concatenate(self, step: Step, ends: list[Any]) -> Any:
        return keras.layers.Concatenate(name=_name(step))(ends)

    def select(self, step: Step, features: Sequence[int], x: Any) -> Any:
        return self.start(_name(step), step.shape, features)

    def sign(self, step: Step, x: Any) -> Any:
        return self._call(keras.layers.Activation(keras.ops.sign, name=f"{_name(step)}-sign"), x)

    def auxiliary(self, step: Step, settings: Output, x: Any) -> None:
        output = self.finish(settings.name, step.branches[0], self.chain(step.branches[0], x))
        self.auxiliary_outputs.append(keras.layers.Identity(name=settings.name)(output))


def _assemble(plan: Plan, encoding: Encoding | None, objective: Objective | None, mixed: bool = False) -> Network:
    # The last weights stay in float32, where the loss is sensitive; so do tokens, which bfloat16 would round.
    last = max((index for index, step in enumerate(plan.steps) if step.all_params), default=0)
    in_bfloat16 = {step.path for step in walk(plan.steps[:last]) if mixed and step.layer.type != "Embedding"}
    builder, types = _Builder(encoding, objective, in_bfloat16), {step.layer.type for step in walk(plan.steps)}
    x = None if "Input" in types else builder.start("raw-input", plan.input_shape)
    output = builder.finish("main", plan.steps, builder.chain(plan.steps, x))
    if any(step.branches for step in plan.steps):
        inputs, outputs = builder.inputs, [output, *builder.auxiliary_outputs]
        model = keras.Model(*(tensors if len(tensors) > 1 else tensors[0] for tensors in (inputs, outputs)))
    else:
        model = keras.Sequential([*builder.inputs, *builder.called])
    return Network(plan, builder.layers, model, encoding.scaling if encoding else None, builder.outputs)


def build_network(
    plan: Plan, seed: int = 0, encoding: Encoding | None = None, objective: Objective | None = None, mixed: bool = False
) -> Network:
    keras.utils.set_random_seed(seed)
    network = _assemble(plan, encoding, objective, mixed)
    for step in walk(plan.steps):
        if isinstance(step.layer, Dense) and (given := step.layer.weights):
            network.layers[step.path].set_weights([np.array(values) for values in (given.kernel, given.bias) if values])
    return network


def forget_networks() -> None:
    """Keras would keep something of each one built in this process."""
    keras.utils.clear_session(free_memory=False)


def keras_counts(plan: Plan) -> tuple[dict[KeyPath, tuple[Shape, int]], int]:
    """Keras's own output shape and parameter count for each step, and its total."""
    # Variables made in this scope take no memory, so that a model of any size can be counted.
    with keras.StatelessScope(initialize_variables=False):
        network = _assemble(plan, None, None)
        own = {path: layer.count_params() for path, layer in network.layers.items()}
        total = network.model.count_params()
    forget_networks()
    counts = {
        step.path: (tuple(network.outputs[step.path].shape[1:]), sum(own.get(inner.path, 0) for inner in walk([step])))
        for step in walk(plan.steps)
    }
    return counts, total
