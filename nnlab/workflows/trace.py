"""`nnlab trace` works one example through by hand, checks it against TensorFlow, and gives each layer's norms."""

import math

import numpy as np

from nnlab.data.readers.typed import read_typed, typed_numbers
from nnlab.errors import InputError
from nnlab.inference.predictor import Predictor
from nnlab.model.layers.base import STEP_ACTIVATIONS
from nnlab.model.plan import walk
from nnlab.preprocessing.heads.base import Head
from nnlab.teaching import backprop
from nnlab.teaching.trace import Trace, dense_layers, layer_norms

_LOOKED_AT = 256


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


def _example(predictor: Predictor, typed: str | None) -> tuple[str, np.ndarray, np.ndarray | None]:
    """Returns the example's name, a batch that starts with it, and its own targets."""
    if typed is not None:
        return typed, predictor.preprocessor.transform(read_typed(typed, predictor.request(False))).x(slice(1)), None
    if predictor.file.config.data is None:
        raise InputError(f"{predictor.name} has no data to take an example from. Type one: --input 0,1 --target 1")
    train = predictor.dataset.train
    count = int(np.clip(2e8 // predictor.plan.activation_bytes, 1, _LOOKED_AT))
    targets = predictor.head.network_targets(train.y[:1])[0].astype(float)
    return train.subset(np.arange(1)).ids()[0], train.x(slice(0, None, math.ceil(len(train) / count))), targets


def trace(predictor: Predictor, typed: str | None = None, typed_target: str | None = None) -> Trace:
    """Traces one example. Without a target, or past a hidden step activation, there is only the forward pass."""
    name, batch, targets = _example(predictor, typed)
    targets = targets if typed_target is None else _typed_target(typed_target, predictor.head)
    objective = predictor.head.objective
    inputs = batch[0].astype(float)
    if scaling := predictor.preprocessor.scaling:
        inputs = inputs * scaling.scale + scaling.offset
    layers = dense_layers(predictor)
    backprop.forward(layers, inputs.ravel())

    has_step = any(node.layer.output_activation in STEP_ACTIVATIONS for node in walk(predictor.plan.nodes))
    loss = difference = None
    theirs = {}
    if targets is not None and layers and (objective.loss == "perceptron" or not has_step):
        loss = backprop.backward(layers, targets, objective.loss)
    if targets is not None and not has_step:
        theirs = predictor.keras.probe.weight_gradients(batch[0], targets, predictor.head)
        if ours := {name: gradient for layer in layers for name, gradient in layer.gradients().items()}:
            scale = max(1, *(abs(gradient).max() for gradient in ours.values()))
            difference = float(max(abs(ours[name] - theirs[name]).max() for name in ours) / scale)
    loss_name = objective.loss if objective.loss in ("cross_entropy", "perceptron") else "energy"
    rate = predictor.file.config.train.optimizer.learning_rate
    norms = layer_norms(predictor, batch, theirs)
    return Trace(name, inputs.ravel(), targets, loss_name, rate, layers, loss, difference, norms, len(batch))
