"""Grad-CAM (Selvaraju et al., 2017) shows the places in an image that spoke for the model's answer."""

import numpy as np
from PIL import Image

from nnlab.inference.predictor import Predictor
from nnlab.model.layers.spatial import ImageConvolution
from nnlab.model.plan import walk

_WARM = np.array([1.0, 0.4, 0.0])


def with_heat(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Lays a heat map over an image, both from 0 to 1. Hot places glow; cold ones turn dim and grey."""
    enlarged = Image.fromarray(heat.astype(np.float32)).resize(image.shape[1::-1], Image.Resampling.BICUBIC)
    share = np.asarray(enlarged).clip(0, 1)[..., None]
    grey = image.mean(axis=2, keepdims=True)  # The image's own colours could be taken for heat.
    return np.asarray((1 - share) * 0.6 * grey + share * (0.45 + 0.55 * grey) * _WARM)


def last_feature_map(predictor: Predictor) -> int | None:
    """Returns how many nodes of the plan's line lead to the last convolved feature map, if there is one."""
    if not predictor.preprocessor.inputs.image_shape or not predictor.head.class_names:
        return None
    count, has_convolved = None, False
    for index, node in enumerate(predictor.plan.line, 1):
        if len(node.shape) != 3 or node.shape[:2] == (1, 1):
            break
        has_convolved |= any(isinstance(inner.layer, ImageConvolution) for inner in walk([node]))
        count = index if has_convolved else None
    return count


def heat_maps(predictor: Predictor, x: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Returns a map from 0 to 1, of the feature map's size, for each predicted class or likeliest label."""
    count = last_feature_map(predictor)
    assert count
    features, gradients = predictor.keras.probe.features_and_gradients(x, count, predictor.head.logit_weights(outputs))
    heat = np.einsum("nhwc,nc->nhw", features, gradients.mean(axis=(1, 2))).clip(0)
    return np.asarray(heat / heat.max(axis=(1, 2), keepdims=True).clip(1e-30))


def explained(predictor: Predictor, x: np.ndarray, outputs: np.ndarray) -> list[np.ndarray]:
    """Returns each image, from 0 to 1, with its heat map on it."""
    return list(map(with_heat, predictor.preprocessor.inputs.as_images(x), heat_maps(predictor, x, outputs)))
