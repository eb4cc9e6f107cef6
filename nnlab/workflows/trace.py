"""`nnlab trace`: one example's working by hand, checked against TensorFlow; and each layer's norms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab.data.readers.typed import read_typed, typed_numbers
from nnlab.errors import Failure, InputError
from nnlab.inference.predictor import Predictor
from nnlab.model.layers.base import STEP_ACTIVATIONS
from nnlab.model.layers.core import Dense, Dropout, Flatten, LeakyReLU, ReLU
from nnlab.model.plan import Node, walk
from nnlab.preprocessing.heads.base import Head
from nnlab.teaching import backprop
from nnlab.teaching.backprop import ACTIVATIONS, DenseLayer

TOLERANCE = 1e-5
_LOOKED_AT = 256


@dataclass(frozen=True)
class Norms:
    node: Node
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
    layers: list[DenseLayer]
    """Empty unless the network is made of dense layers."""
    loss: float | None
    difference: float | None
    """The largest between our gradients and TensorFlow's; relative to the largest gradient if that is above 1."""
    norms: list[Norms]
    looked_at: int

    def as_json(self, in_full: bool) -> dict[str, Any]:
        def stats(layer: DenseLayer) -> dict[str, Any]:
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
            "layers": list(map(stats, self.layers)) if in_full else [],
            "norms": [
                {"step": norms.node.key} | {k: v for k, v in vars(norms).items() if k != "node"} for norms in self.norms
            ],
        }


def _dense_layers(predictor: Predictor) -> list[DenseLayer]:
    """Dense layers, each with the activation that follows it; none if the network has anything else."""
    weights, layers = predictor.keras.network.weights(), []
    for node in predictor.plan.nodes:
        settings, name = node.layer, node.layer.output_activation
        functions = (
            backprop.leaky(settings.negative_slope) if isinstance(settings, LeakyReLU | ReLU) else ACTIVATIONS[name]
        )
        is_plain = not (isinstance(settings, ReLU) and (settings.threshold or settings.max_value is not None))
        if isinstance(settings, Dense) and len(node.input_shape) == 1:
            kernel, bias = weights[f"{node.key}.kernel"].astype(float), weights.get(f"{node.key}.bias")
            layers.append(DenseLayer(node.key, kernel, None if bias is None else bias.astype(float), name, functions))
        elif settings.is_activation and is_plain and layers and layers[-1].activation == "linear":
            layers[-1].activation, layers[-1].functions = name, functions
        elif not isinstance(settings, Flatten | Dropout) or settings.input_layout == "image":
            return []
    activation = predictor.head.objective.activation
    if layers and activation in ("softmax", "sigmoid"):
        layers[-1].activation, layers[-1].functions = activation, ACTIVATIONS[activation]
    return layers


def _typed_target(text: str, head: Head) -> np.ndarray:
    """Reads a class's name, or a number for each output."""
    named = head.named_target(text)
    if named is not None:
        return named
    objective, scaling = head.objective, head.target.scaling
    values = typed_numbers(text, objective.units, "--target")
    if (objective.loss, objective.activation) == ("cross_entropy", "softmax") and not np.isclose(values.sum(), 1):
        raise InputError(
            "--target: under softmax and cross-entropy the targets are probabilities, and must add up to 1."
        )
    return (values - scaling.mean) * scaling.scale if scaling else values


def _norms(predictor: Predictor, x: np.ndarray, gradients: dict[str, np.ndarray]) -> list[Norms]:
    """`x` holds the traced example, then others that show which units are dead."""
    outputs, weights = predictor.keras.probe.layer_outputs(x), predictor.keras.network.weights()

    def norm(arrays: dict[str, np.ndarray], node: Node) -> float | None:
        own = [
            array for name, array in arrays.items() if name.rpartition(".")[0] == node.key and array.dtype.kind == "f"
        ]
        return float(np.sqrt(sum((array.astype(float) ** 2).sum() for array in own))) if own else None

    def of(node: Node) -> Norms:
        output = outputs[node.path].astype(float)
        is_silent = ~output.reshape(-1, output.shape[-1]).any(axis=0)
        dead = float(is_silent.mean()) if node.layer.output_activation in ("relu", "relu6") else None
        return Norms(node, float(np.linalg.norm(output[0])), norm(weights, node), norm(gradients, node), dead)

    if not all(np.isfinite(array).all() for array in (*outputs.values(), *gradients.values())):
        raise Failure("The network's values overflow for this example. Its inputs or weights are far too large.")
    return [of(node) for node in walk(predictor.plan.nodes) if node.path in outputs]


def _example(predictor: Predictor, typed: str | None) -> tuple[str, np.ndarray, np.ndarray | None]:
    """Its name, a batch that it leads, and its own target."""
    if typed is not None:
        return typed, predictor.preprocessor.transform(read_typed(typed, predictor.request(False))).x(slice(1)), None
    if predictor.file.config.data is None:
        raise InputError(f"{predictor.name} has no data to take an example from. Type one: --input 0,1 --target 1")
    train = predictor.dataset.train
    count = int(np.clip(2e8 // predictor.plan.activation_bytes, 1, _LOOKED_AT))
    targets = predictor.head.network_targets(train.y[:1])[0].astype(float)
    return train.subset(np.arange(1)).ids()[0], train.x(slice(0, None, -(-len(train) // count))), targets


def trace(predictor: Predictor, typed: str | None = None, typed_target: str | None = None) -> Trace:
    """Without a target, or past a hidden step activation, there is only the forward pass."""
    name, batch, targets = _example(predictor, typed)
    targets = targets if typed_target is None else _typed_target(typed_target, predictor.head)
    inputs, objective = batch[0].astype(float), predictor.head.objective
    if scaling := predictor.preprocessor.scaling:
        inputs = inputs * scaling.scale + scaling.offset
    layers = _dense_layers(predictor)
    backprop.forward(layers, inputs.ravel())

    has_step = any(node.layer.output_activation in STEP_ACTIVATIONS for node in walk(predictor.plan.nodes))
    loss, difference, theirs = None, None, {}
    if targets is not None and layers and (objective.loss == "perceptron" or not has_step):
        loss = backprop.backward(layers, targets, objective.loss)
    if targets is not None and not has_step:
        theirs = predictor.keras.probe.weight_gradients(batch[0], targets, predictor.head)
        if ours := {name: gradient for layer in layers for name, gradient in layer.gradients().items()}:
            scale = max(1, *(abs(gradient).max() for gradient in ours.values()))
            difference = float(max(abs(ours[name] - theirs[name]).max() for name in ours) / scale)
    loss_name = objective.loss if objective.loss in ("cross_entropy", "perceptron") else "energy"
    rate = predictor.file.config.train.optimizer.learning_rate
    norms = _norms(predictor, batch, theirs)
    return Trace(name, inputs.ravel(), targets, loss_name, rate, layers, loss, difference, norms, len(batch))
