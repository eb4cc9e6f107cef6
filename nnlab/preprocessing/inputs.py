"""Fits the preprocessing of inputs on training rows, and applies it."""

import numpy as np

from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.labels import encode_targets
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.preprocessing.raw import Raw


def encode(raw: Raw, preprocessor: Preprocessor) -> Examples:
    """All usable examples, as a trained model takes them."""
    rows, target = raw.rows, preprocessor.target
    is_by_number = target.numbered and raw.labels and not raw.labels.classes
    names = tuple(map(str, range(len(target.names)))) if is_by_number else target.names
    y = encode_targets(raw, target.task, names)[rows] if raw.labels else np.empty((len(rows), 0))
    return Examples(preprocessor.inputs.transform(raw), rows, preprocessor.model_shape, y, raw.name_of)
