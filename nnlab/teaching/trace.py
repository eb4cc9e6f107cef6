"""A trace holds one example's way through a network, worked by hand, and each layer's norms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab.errors import Failure
from nnlab.inference.predictor import Predictor
from nnlab.model.layers.core import Dense, Dropout, Flatten, LeakyReLU, ReLU
from nnlab.model.plan import Node, walk
from nnlab.teaching import backprop
from nnlab.teaching.backprop import ACTIVATIONS, DenseLayer

TOLERANCE = 1e-5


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
        def described(layer: DenseLayer) -> dict[str, Any]:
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
            "layers": list(map(described, self.layers)) if in_full else [],
            "norms": [
                {"step": norms.node.key} | {k: v for k, v in vars(norms).items() if k != "node"} for norms in self.norms
            ],
        }


def dense_layers(predictor: Predictor) -> list[DenseLayer]:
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


def layer_norms(predictor: Predictor, x: np.ndarray, gradients: dict[str, np.ndarray]) -> list[Norms]:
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
