"""`nnlab trace`: one example's working by hand, checked against TensorFlow; and each layer's norms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab import backprop
from nnlab.backprop import ACTIVATIONS, DenseWorking
from nnlab.data.inputs import encode
from nnlab.data.raw import name_key
from nnlab.data.typed import read_typed, typed_numbers
from nnlab.errors import Failure, InputError, quoted, suggest
from nnlab.layers.base import STEP_ACTIVATIONS
from nnlab.layers.core import Activation, Dense, LeakyReLU, ReLU, Softmax
from nnlab.layers.plan import Step, walk
from nnlab.metrics import wanted_outputs
from nnlab.workflows.trained import Trained

TOLERANCE = 1e-5
_LOOKED_AT = 256


@dataclass(frozen=True)
class Norms:
    step: Step
    output: float
    weights: float | None
    gradient: float | None
    dead: float | None
    """The share of a ReLU's units that give 0 for every example looked at."""


@dataclass(frozen=True)
class Trace:
    example: str
    inputs: np.ndarray
    target: np.ndarray | None
    loss_name: str
    learning_rate: float
    layers: list[DenseWorking]
    """Empty unless the network is made of dense layers."""
    loss: float | None
    difference: float | None
    """The largest between our gradients and TensorFlow's; relative to the largest gradient if that is above 1."""
    norms: list[Norms]
    looked_at: int

    def as_json(self, in_full: bool) -> dict[str, Any]:
        def working(layer: DenseWorking) -> dict[str, Any]:
            values: dict[str, Any] = {"sums": layer.sums, "outputs": layer.outputs, "deltas": layer.deltas}
            for name, gradient in layer.gradients().items() if layer.deltas is not None else ():
                kind = name.rpartition(".")[2]
                values |= {kind: getattr(layer, kind), f"{kind}_gradient": gradient}
                values[f"updated_{kind}"] = getattr(layer, kind) - self.learning_rate * gradient
            return {"path": layer.key} | {
                key: None if value is None else value.tolist() for key, value in values.items()
            }

        return {
            "example": self.example,
            "target": None if self.target is None else self.target.tolist(),
            "loss_name": self.loss_name,
            "loss": self.loss,
            "max_difference": self.difference,
            "layers": list(map(working, self.layers)) if in_full else [],
            "norms": [vars(norms) | {"step": norms.step.key} for norms in self.norms],
        }


def _dense_layers(trained: Trained) -> list[DenseWorking]:
    """Dense layers, each with the activation that follows it; none if the network has anything else."""
    weights, layers = trained.network.weights(), []
    for step in trained.plan.steps:
        settings, name = step.layer, step.layer.output_activation
        functions = (
            backprop.leaky(settings.negative_slope) if isinstance(settings, LeakyReLU | ReLU) else ACTIVATIONS[name]
        )
        is_plain = not (isinstance(settings, ReLU) and (settings.threshold or settings.max_value is not None))
        if isinstance(settings, Dense) and len(step.input_shape) == 1:
            kernel, bias = weights[f"{step.key}.kernel"].astype(float), weights.get(f"{step.key}.bias")
            layers.append(DenseWorking(step.key, kernel, None if bias is None else bias.astype(float), name, functions))
        elif (
            isinstance(settings, Activation | ReLU | LeakyReLU | Softmax)
            and is_plain
            and layers
            and layers[-1].activation == "linear"
        ):
            layers[-1].activation, layers[-1].functions = name, functions
        elif settings.type not in ("Flatten", "Dropout"):
            return []
    if layers and (squash := trained.objective.squash):
        layers[-1].activation, layers[-1].functions = squash, ACTIVATIONS[squash]
    return layers


def _typed_target(text: str, trained: Trained) -> np.ndarray:
    """A class's name, or a number for each output."""
    target, objective = trained.encoding.target, trained.objective
    keys = list(map(name_key, target.names))
    if target.task == "classification" and name_key(text) in keys:
        return np.asarray(wanted_outputs(np.array([keys.index(name_key(text))]), objective, target)[0], float)
    if target.task == "classification" and objective.units > 1 and "," not in text:
        raise InputError(f"--target: there is no class {quoted(text)}. {suggest(text, target.names)}")
    values = typed_numbers(text, objective.units, "--target")
    if objective.loss == "cross_entropy" and objective.squash == "softmax" and not np.isclose(values.sum(), 1):
        raise InputError(
            "--target: under softmax and cross-entropy the targets are probabilities, and must add up to 1."
        )
    return (values - target.scaling.mean) * target.scaling.scale if target.scaling else values


def _norms(trained: Trained, x: np.ndarray, gradients: dict[str, np.ndarray]) -> list[Norms]:
    """`x` holds the traced example, then others that show which units are dead."""
    from nnlab.engine.probe import layer_outputs

    outputs, weights = layer_outputs(trained.network, x), trained.network.weights()

    def norm(arrays: dict[str, np.ndarray], step: Step) -> float | None:
        own = [
            array for name, array in arrays.items() if name.rpartition(".")[0] == step.key and array.dtype.kind == "f"
        ]
        return float(np.sqrt(sum((array.astype(float) ** 2).sum() for array in own))) if own else None

    def of(step: Step) -> Norms:
        output = outputs[step.path].astype(float)
        is_silent = ~output.reshape(-1, output.shape[-1]).any(axis=0)
        dead = float(is_silent.mean()) if step.layer.output_activation in ("relu", "relu6") else None
        return Norms(step, float(np.linalg.norm(output[0])), norm(weights, step), norm(gradients, step), dead)

    if not all(np.isfinite(array).all() for array in (*outputs.values(), *gradients.values())):
        raise Failure("The network's values overflow for this example. Its inputs or weights are far too large.")
    return [of(step) for step in walk(trained.plan.steps) if step.path in outputs]


def _example(trained: Trained, typed: str | None) -> tuple[str, np.ndarray, np.ndarray | None]:
    """Its name, a batch that it leads, and its own target."""
    if typed is not None:
        return typed, encode(read_typed(typed, trained.request(False)), trained.encoding).x(slice(1)), None
    if trained.file.config.data is None:
        raise InputError(f"{trained.name} has no data to take an example from. Type one: --input 0,1 --target 1")
    train = trained.dataset.train
    count = int(np.clip(2e8 // trained.plan.activation_bytes, 1, _LOOKED_AT))
    wanted = wanted_outputs(train.y[:1], trained.objective, trained.encoding.target)[0].astype(float)
    return train.subset(np.arange(1)).ids()[0], train.x(slice(0, None, -(-len(train) // count))), wanted


def trace(trained: Trained, typed: str | None = None, typed_target: str | None = None) -> Trace:
    """Without a target, or past a hidden step activation, there is only the forward pass."""
    name, batch, wanted = _example(trained, typed)
    wanted = wanted if typed_target is None else _typed_target(typed_target, trained)
    inputs, objective = batch[0].astype(float), trained.objective
    if scaling := trained.encoding.scaling:
        inputs = inputs * scaling.scale + scaling.offset
    layers = _dense_layers(trained)
    backprop.forward(layers, inputs.ravel())

    has_step = any(step.layer.output_activation in STEP_ACTIVATIONS for step in walk(trained.plan.steps))
    loss, difference, theirs = None, None, {}
    if wanted is not None and layers and (objective.loss == "perceptron" or not has_step):
        loss = backprop.backward(layers, wanted, objective.loss)
    if wanted is not None and not has_step:
        from nnlab.engine.probe import gradients

        theirs = gradients(trained.network, batch[0], wanted, objective)
        if ours := {name: gradient for layer in layers for name, gradient in layer.gradients().items()}:
            scale = max(1, *(abs(gradient).max() for gradient in ours.values()))
            difference = float(max(abs(ours[name] - theirs[name]).max() for name in ours) / scale)
    loss_name = objective.loss if objective.loss in ("cross_entropy", "perceptron") else "energy"
    rate = trained.file.config.train.optimizer.learning_rate
    norms = _norms(trained, batch, theirs)
    return Trace(name, inputs.ravel(), wanted, loss_name, rate, layers, loss, difference, norms, len(batch))
