"""A prediction interval holds the true amount for 90 in 100 new examples.

A ridge regression learns where the errors on validation were large. Its leave-one-out estimates then give the factor
that would have covered 90% of those errors, which makes this normalized conformal prediction (Lei et al., 2018).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.scoring.linear import linear_features

LEVEL = 0.9
_FEWEST_EXAMPLES = 9
_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 20_000, 1000, 2_000_000
_PENALTIES = 4.0 ** np.arange(0, 12)
_OUTPUT_RAMPS = 6


def _input_chunks(
    preprocessor: Preprocessor, examples: Examples, outputs: np.ndarray, edges: np.ndarray
) -> Iterator[np.ndarray]:
    """The errors may follow any feature, or the size of the prediction itself."""
    start = 0
    for x in examples.chunks():
        ramps = (outputs[start : start + len(x), None] - edges[:-1]) / np.maximum(np.diff(edges, axis=0), 1e-30)
        yield np.hstack([linear_features(preprocessor, x).clip(-3, 3), 3 * ramps.clip(0, 1).reshape(len(x), -1)])
        start += len(x)


def _ridge(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the kernel with the least leave-one-out error, and its leave-one-out estimates. Both must be centred."""
    left, sizes, right = np.linalg.svd(x, full_matrices=False)
    projected, squares = left.T @ y, left**2

    def left_out_errors(penalty: float) -> np.ndarray:
        shrinkage = sizes**2 / (sizes**2 + penalty)
        leverage = squares @ shrinkage + 1 / len(x)
        return np.asarray((y - left @ (shrinkage[:, None] * projected)) / np.maximum(1 - leverage, 1e-6)[:, None])

    penalty = min(_PENALTIES, key=lambda penalty: (left_out_errors(penalty) ** 2).sum())
    return right.T @ ((sizes / (sizes**2 + penalty))[:, None] * projected), y - left_out_errors(penalty)


@dataclass(frozen=True)
class PredictionIntervals:
    """The kernel and the bias give the logarithm of each interval's half-width, which stays within the limits."""

    kernel: np.ndarray
    bias: np.ndarray
    limits: np.ndarray
    edges: np.ndarray

    @classmethod
    def fit(cls, preprocessor: Preprocessor, examples: Examples, outputs: np.ndarray) -> Self | None:
        """The `outputs` must come from a model that did not learn from these examples."""
        if len(examples) < _FEWEST_EXAMPLES:
            return None
        width = linear_features(preprocessor, examples.x(slice(1))).size
        count = int(np.clip(_MOST_VALUES // width, _FEWEST_ROWS, _MOST_ROWS))
        picked = np.sort(np.random.RandomState(0).permutation(len(examples))[:count])
        outputs, errors = outputs[picked], abs(outputs - examples.y)[picked]
        edges = np.quantile(outputs, np.linspace(0, 1, _OUTPUT_RAMPS + 1), axis=0)
        x = np.concatenate(list(_input_chunks(preprocessor, examples.subset(picked), outputs, edges)))
        # The small addition keeps an error of nearly 0 from outweighing all others.
        logarithms = np.log(errors + 0.03 * errors.mean(axis=0) + 1e-30)
        centre, mean = x.mean(axis=0), logarithms.mean(axis=0)
        kernel, estimates = _ridge(x - centre, logarithms - mean)
        ratios = np.sort(errors / np.exp(estimates + mean), axis=0)
        offset = mean + np.log(ratios[math.ceil(LEVEL * (len(ratios) + 1)) - 1] + 1e-30)
        return cls(kernel, offset - centre @ kernel, offset + np.array([estimates.min(0), estimates.max(0)]), edges)

    def bounds(self, preprocessor: Preprocessor, examples: Examples, outputs: np.ndarray) -> np.ndarray:
        """Returns the low ends and the high ends, each in the shape of `outputs`."""
        chunks = _input_chunks(preprocessor, examples, outputs, self.edges)
        margins = np.exp((np.concatenate([x @ self.kernel for x in chunks]) + self.bias).clip(*self.limits))
        bounds = np.stack([outputs - margins, outputs + margins])
        return bounds.clip(0) if preprocessor.target.non_negative else bounds
