"""A heat map laid over the image that it explains."""

import numpy as np
from PIL import Image

_WARM = np.array([1.0, 0.3, 0.0])


def with_heat(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Both run from 0 to 1. Hot places glow; cold ones turn dim and grey."""
    enlarged = Image.fromarray(heat.astype(np.float32)).resize(image.shape[1::-1], Image.Resampling.BICUBIC)
    share = np.asarray(enlarged).clip(0, 1)[..., None]
    return np.asarray((1 - share) * 0.45 * image.mean(axis=2, keepdims=True) + share * (0.65 * image + 0.4 * _WARM))
