"""Builds the Keras model that a plan describes."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab.encoding import Encoding, Scaling
from nnlab.engine.framework import keras
from nnlab.errors import KeyPath
from nnlab.layers.core import Dropout
from nnlab.layers.plan import Plan, Step, walk
from nnlab.objective import Objective, final_squash
from nnlab.settings import Settings


def keras_object(namespace: Any, settings: Settings) -> Any:
    """`type` is one of a fixed list of class names; Keras's deserializer never sees a config."""
    arguments = settings.model_dump(exclude_none=True)
    return getattr(namespace, arguments.pop("type"))(**arguments)


def _keras_layer(step: Step) -> Any:
    arguments = step.layer.keras_arguments()
    for key, value in arguments.items():
        if isinstance(value, Settings):
            arguments[key] = keras_object(keras.initializers if "initializer" in key else keras.regularizers, value)
    if isinstance(step.layer, Dropout):
        arguments["seed"] = random.randrange(1, 10**9)
    arguments["name"] = step.layer.name or step.key.replace(".", "-")
    return getattr(keras.layers, step.layer.type)(**arguments)


@dataclass(frozen=True)
class Network:
    plan: Plan
    layers: dict[KeyPath, Any]
    model: Any
    """What a user of stock Keras gets: raw inputs in, probabilities or amounts out."""
    scaling: Scaling | None

    def variables(self) -> dict[str, Any]:
        return {
            f"{step.key}.{variable.name}": variable
            for step in walk(self.plan.steps)
            for variable in self.layers[step.path].variables
        }

    def weights(self) -> dict[str, np.ndarray]:
        return read_variables(self.variables())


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


def build_network(
    plan: Plan, seed: int = 0, encoding: Encoding | None = None, objective: Objective | None = None
) -> Network:
    keras.utils.set_random_seed(seed)
    layers = {step.path: _keras_layer(step) for step in walk(plan.steps)}
    scaling = encoding.scaling if encoding else None
    before = [_rescaling(scaling.scale, scaling.offset, "scale-input")] if scaling else []
    after = []
    if objective and objective.squash and not final_squash(plan.steps):
        after.append(keras.layers.Activation(objective.squash, name="to-probabilities"))
    if encoding and (units := encoding.target.scaling):
        after.append(_rescaling(list(units.spread), list(units.mean), "to-target-units"))
    model = keras.Sequential([keras.Input(plan.input_shape), *before, *layers.values(), *after])
    return Network(plan, layers, model, scaling)


def keras_counts(plan: Plan) -> tuple[dict[KeyPath, tuple[tuple[int, ...], int]], int]:
    """Keras's own output shape and parameter count for each layer, and its total."""
    # Variables made in this scope take no memory, so that a model of any size can be counted.
    with keras.StatelessScope(initialize_variables=False):
        network = build_network(plan)
        counts = {path: (tuple(layer.output.shape[1:]), layer.count_params()) for path, layer in network.layers.items()}
        total = network.model.count_params()
    keras.utils.clear_session(free_memory=False)
    return counts, total
