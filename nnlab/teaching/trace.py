"""A trace holds one example's way through a network, worked by hand, and each layer's norms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlab.errors import Failure
from nnlab.inference.predictor import Predictor
from nnlab.model.layers.core import Dense, Flatten, LeakyReLU, ReLU
from nnlab.model.layers.noise import Noise
from nnlab.model.plan import Node, walk
from nnlab.teaching import backprop
from nnlab.teaching.backprop import ACTIVATIONS, DenseLayer

TOLERANCE = 1e-5


def _listed(array: np.ndarray | None) -> Any:
    return None if array is None else array.tolist()


@dataclass(frozen=True)
class Norms:
    node: Node
    output: float
    weights: float | None
    gradient: float | None
    dead: float | None
    """This is the share of a ReLU's units that give 0 for every example looked at."""

    def as_json(self) -> dict[str, Any]:
        return {"step": self.node.key} | {key: value for key, value in vars(self).items() if key != "node"}


@dataclass(frozen=True)
class Trace:
    example: str
    inputs: np.ndarray
    target: np.ndarray | None
    loss_name: str
    learning_rate: float
    layers: list[DenseLayer]
    """The list is empty unless the network is made of dense layers."""
    loss: float | None
    difference: float | None
    """Our gradients lie this far from TensorFlow's at most, relative to the largest gradient if that is above 1."""
    norms: list[Norms]
    looked_at: int

    def as_json(self, in_full: bool) -> dict[str, Any]:
        def described(layer: DenseLayer) -> dict[str, Any]:
            values: dict[str, Any] = {"sums": layer.sums, "outputs": layer.outputs, "deltas": layer.deltas}
            gradients = {} if layer.deltas is None else layer.gradients()
            for name, gradient in gradients.items():
                kind = name.rpartition(".")[2]
                values |= {kind: getattr(layer, kind), f"{kind}_gradient": gradient}
                values[f"updated_{kind}"] = getattr(layer, kind) - self.learning_rate * gradient
            return {"path": layer.key} | {key: _listed(value) for key, value in values.items()}

        return {
            "example": self.example,
            "target": _listed(self.target),
            "loss_name": self.loss_name,
            "loss": self.loss,
            "max_difference": self.difference,
            "layers": list(map(described, self.layers)) if in_full else [],
            "norms": [norms.as_json() for norms in self.norms],
        }


def dense_layers(predictor: Predictor) -> list[DenseLayer]:
    """Returns the dense layers, each with the activation that follows it, or none if the network has other layers."""
    weights = predictor.keras.network.weights()
    layers = []
    for node in predictor.plan.nodes:
        layer, name = node.layer, node.layer.output_activation
        functions = backprop.leaky(layer.negative_slope) if isinstance(layer, LeakyReLU | ReLU) else ACTIVATIONS[name]
        is_plain = not (isinstance(layer, ReLU) and (layer.threshold or layer.max_value is not None))
        if isinstance(layer, Dense) and len(node.input_shape) == 1:
            kernel, bias = weights[f"{node.key}.kernel"].astype(float), weights.get(f"{node.key}.bias")
            layers.append(DenseLayer(node.key, kernel, None if bias is None else bias.astype(float), name, functions))
        elif (
            layer.is_activation and is_plain and not node.stats.params and layers and layers[-1].activation == "linear"
        ):
            layers[-1].activation, layers[-1].functions = name, functions
        elif not isinstance(layer, Flatten | Noise) or layer.input_layout == "image":
            return []
    activation = predictor.head.objective.activation
    if layers and activation in ("softmax", "sigmoid"):
        layers[-1].activation, layers[-1].functions = activation, ACTIVATIONS[activation]
    return layers


def layer_norms(predictor: Predictor, x: np.ndarray, gradients: dict[str, np.ndarray]) -> list[Norms]:
    """Returns each node's norms. `x` holds the traced example, then others that show which units are dead."""
    outputs, weights = predictor.keras.probe.layer_outputs(x), predictor.keras.network.weights()

    def norm(arrays: dict[str, np.ndarray], node: Node) -> float | None:
        own = [array for name, array in arrays.items() if name.rpartition(".")[0] == node.key]
        squares = [(array.astype(float) ** 2).sum() for array in own if array.dtype.kind == "f"]
        return float(np.sqrt(sum(squares))) if squares else None

    def norms_of(node: Node) -> Norms:
        output = outputs[node.path].astype(float)
        is_silent = ~output.reshape(-1, output.shape[-1]).any(axis=0)
        dead = float(is_silent.mean()) if node.layer.output_activation in ("relu", "relu6") else None
        return Norms(node, float(np.linalg.norm(output[0])), norm(weights, node), norm(gradients, node), dead)

    if not all(np.isfinite(array).all() for array in (*outputs.values(), *gradients.values())):
        raise Failure("The network's values overflow for this example. Its inputs or weights are far too large.")
    return [norms_of(node) for node in walk(predictor.plan.nodes) if node.path in outputs]
