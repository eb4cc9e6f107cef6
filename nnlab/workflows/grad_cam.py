"""Grad-CAM (Selvaraju et al., 2017): the places in an image that spoke for the model's answer."""

import numpy as np

from nnlab.encoding import Pixels
from nnlab.layers.plan import walk
from nnlab.metrics import decide
from nnlab.report.heat import with_heat
from nnlab.workflows.trained import Trained


def last_feature_map(trained: Trained) -> int | None:
    """How many steps of the plan's line lead to the last map that convolutions have made; None if there is none."""
    if not isinstance(trained.encoding.inputs, Pixels) or trained.encoding.target.task == "regression":
        return None
    count, has_convolved = None, False
    for index, step in enumerate(trained.plan.line, 1):
        if len(step.shape) != 3 or step.shape[:2] == (1, 1):
            break
        has_convolved |= any(inner.layer.type.endswith("Conv2D") for inner in walk([step]))
        count = index if has_convolved else None
    return count


def heat_maps(trained: Trained, x: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """From 0 to 1, at the feature map's size; for the predicted class, or the likeliest of several labels."""
    network, target, count = trained.network, trained.encoding.target, last_feature_map(trained)
    from nnlab.engine.probe import features_and_gradients

    assert count
    chosen = decide(outputs, target) if target.task == "classification" else outputs.argmax(axis=1)
    # A single unit speaks for the second class, and against the first.
    has_one_unit = trained.objective.units < len(target.names)
    towards = 2.0 * chosen[:, None] - 1 if has_one_unit else np.eye(len(target.names))[chosen]
    features, gradients = features_and_gradients(network, x, count, towards)
    heat = np.einsum("nhwc,nc->nhw", features, gradients.mean(axis=(1, 2))).clip(0)
    return np.asarray(heat / heat.max(axis=(1, 2), keepdims=True).clip(1e-30))


def explained(trained: Trained, x: np.ndarray, outputs: np.ndarray) -> list[np.ndarray]:
    """Each image, from 0 to 1, with its heat map on it."""
    form = trained.encoding.inputs
    assert isinstance(form, Pixels)
    return list(map(with_heat, x.reshape(-1, *form.shape) / form.white, heat_maps(trained, x, outputs)))
