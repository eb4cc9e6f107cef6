"""A linear model on the same features and split shows whether a network was worth it.

It is ridge or logistic regression with scikit-learn's default penalty, and is fitted on a sample of large data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nnlab.model.scaling import Scaling
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import NUMPY, Head
from nnlab.preprocessing.preprocessor import Preprocessor

_MOST_ROWS, _FEWEST_ROWS = 50_000, 1000
_MOST_VALUES = 6_000_000
_MOST_STEPS, _FEWEST_STEPS = 500, 20
_MOST_WORK = 2e9
_WORK_OF_AN_OUTPUT = 100
"""One output's activation takes about as long as this many multiply-adds."""
_TOLERANCE = 1e-4


def linear_features(preprocessor: Preprocessor, x: np.ndarray) -> np.ndarray:
    features = preprocessor.inputs.linear_features(x, preprocessor.scaling or Scaling())
    return features.reshape(len(x), -1).astype(np.float32)


def _solver(x: np.ndarray, curvature: float) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the function that divides by curvature × XᵀX + I. The loss never bends more sharply than that."""
    rows, width = x.shape
    gram = (x.T @ x if width <= rows else x @ x.T).astype(np.float64)
    # The further ridge outweighs the rounding of float32, which could make the matrix singular.
    inverse = np.linalg.inv(curvature * gram + np.diag(1 + 1e-5 * gram.diagonal())).astype(np.float32)
    if width <= rows:
        return lambda gradient: inverse @ gradient
    return lambda gradient: gradient - curvature * (x.T @ (inverse @ (x @ gradient)))  # Woodbury's identity


def _descend(x: np.ndarray, targets: np.ndarray, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """Takes Böhning's bounded Newton steps with Nesterov's momentum. The features must be centred."""
    solve, units = _solver(x, head.linear.curvature), targets.shape[1]
    work = len(x) * (x.shape[1] * max(units, 8) + _WORK_OF_AN_OUTPUT * units)
    weights = ahead = np.zeros((x.shape[1] + 1, units), np.float32)  # The last row is the bias.
    for step in range(int(np.clip(_MOST_WORK / work, _FEWEST_STEPS, _MOST_STEPS))):
        errors = NUMPY.activate(x @ ahead[:-1] + ahead[-1], head.linear.activation) - targets
        change = np.vstack([solve((errors.T @ x).T + ahead[:-1]), errors.mean(axis=0) / head.linear.curvature])
        previous, weights = weights, (ahead - change).astype(np.float32)
        ahead = weights + step / (step + 3) * (weights - previous)
        if abs(change).max() <= _TOLERANCE * abs(weights).max():
            break
    return weights[:-1], weights[-1]


@dataclass(frozen=True)
class LinearModel:
    kernel: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, preprocessor: Preprocessor, head: Head, train: Examples) -> Self:
        width = linear_features(preprocessor, train.x(slice(1))).size
        count = int(np.clip(_MOST_VALUES // max(width, len(head.target.names)), _FEWEST_ROWS, _MOST_ROWS))
        sample = train.subset(np.sort(np.random.RandomState(0).permutation(len(train))[:count]))
        x = np.concatenate([linear_features(preprocessor, chunk) for chunk in sample.chunks()])
        centre = x.mean(axis=0)
        kernel, bias = _descend(x - centre, head.for_linear_model().network_targets(sample.y), head)
        return cls(kernel, bias - centre @ kernel)

    def logits(self, preprocessor: Preprocessor, examples: Examples) -> np.ndarray:
        products = [linear_features(preprocessor, chunk) @ self.kernel for chunk in examples.chunks()]
        return np.asarray(np.concatenate(products) + self.bias, np.float64)
