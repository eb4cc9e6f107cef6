"""Mirroring is a free way to double the photos, unless it changes their labels, as it turns ← into →."""

import math
import re
from collections.abc import Sequence

import numpy as np
from PIL import Image

from nnlab.preprocessing.raw import Raw

_MOST_IMAGES = 1000
_SIDE = 24
_HANDED_NAMES = re.compile(r"(?i)(^|[^a-z])(left|right|east|west|clockwise|ccw)([^a-z]|$)")


def _edge_directions(images: np.ndarray) -> np.ndarray:
    """Says how much edge each image has in each of 16 directions, wherever in the image the object lies."""
    down, across = np.gradient(images, axis=(1, 2))
    bins = np.round(np.arctan2(down, across) / (2 * np.pi) * 16).astype(int) % 16
    bins += 16 * np.arange(len(images))[:, None, None]
    return np.sqrt(np.bincount(bins.ravel(), np.hypot(down, across).ravel(), 16 * len(images)).reshape(-1, 16))


def _pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1)


def _nearest_agrees(queries: np.ndarray, known: np.ndarray, y: np.ndarray) -> np.ndarray:
    distances = (known**2).sum(axis=1) - 2 * queries @ known.T
    np.fill_diagonal(distances, np.inf)
    return np.asarray((y[distances.argmin(axis=1)] == y).reshape(len(y), -1).all(axis=1))


def is_safe_to_mirror(raw: Raw, y: np.ndarray, names: Sequence[str]) -> bool:
    """A mirrored image's nearest neighbour must have its label about as often as the image's own does."""
    if any(map(_HANDED_NAMES.search, names)):
        return False
    step = math.ceil(len(y) / _MOST_IMAGES)
    rows, y = raw.rows[::step], y[::step]
    grey = (Image.fromarray(np.asarray(raw.inputs[row], np.float32).sum(axis=2)) for row in rows)
    images = np.array([image.resize((_SIDE, _SIDE), Image.Resampling.BOX) for image in grey], np.float64)
    for describe in (_pixels, _edge_directions):
        known = describe(images)
        plain, mirrored = (_nearest_agrees(describe(view), known, y) for view in (images, images[:, :, ::-1]))
        # McNemar's test, on all the images and on each class, since only some classes may have a direction.
        classes = [y == label for label in np.unique(y)] if y.ndim == 1 else []
        for among in (np.ones(len(y), bool), *classes):
            lost, gained = (plain & ~mirrored)[among].sum(), (mirrored & ~plain)[among].sum()
            if lost - gained > max(3.5 * math.sqrt(lost + gained), 0.2 * among.sum()):
                return False
    return True
