"""A linear model on the same features and split shows whether a network was worth it.

It is ridge or logistic regression with scikit-learn's default penalty, and is fitted on a sample of large data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from nnlab.model.scaling import Scaling
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import NUMPY, Head
from nnlab.preprocessing.preprocessor import Preprocessor

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_ROWS, _FEWEST_ROWS = 50_000, 1000
_MOST_VALUES = 6_000_000
_MOST_STEPS, _FEWEST_STEPS = 500, 20
_MOST_WORK = 2e9
_WORK_OF_AN_OUTPUT = 100
"""One output's activation takes about as long as this many multiply-adds."""
_MOST_VALUES_SEPARATED = 50_000
_TOLERANCE = 1e-4
_SPARSE_PENALTY = 0.1
"""N-grams have small values, and so get a tenth of the usual penalty."""


def linear_features(preprocessor: Preprocessor, x: np.ndarray) -> np.ndarray:
    features = preprocessor.inputs.linear_features(x, preprocessor.scaling or Scaling())
    return features.reshape(len(x), -1).astype(np.float32)


def _solver(x: np.ndarray, curvature: float) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the function that divides by curvature × XᵀX + I. The loss never bends more sharply than that."""
    rows, width = x.shape
    if width <= rows:
        gram = (x.T @ x).astype(np.float64)
        # The further ridge outweighs the rounding of float32, which could make the matrix singular.
        inverse = np.linalg.inv(curvature * gram + np.diag(1 + 1e-5 * gram.diagonal())).astype(np.float32)
        return lambda gradient: inverse @ gradient
    # Woodbury's identity subtracts nearly equal numbers. In float32, alike columns would make the steps diverge.
    x = x.astype(np.float64)
    inverse = np.linalg.inv(curvature * (x @ x.T) + np.eye(rows))
    return lambda gradient: gradient - curvature * (x.T @ (inverse @ (x @ gradient)))


def _descend(x: np.ndarray, targets: np.ndarray, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """Takes Böhning's bounded Newton steps with Nesterov's momentum. The features must be centred."""
    solve, units = _solver(x, head.linear.curvature), targets.shape[1]
    work = len(x) * (x.shape[1] * max(units, 8) + _WORK_OF_AN_OUTPUT * units)
    weights = ahead = np.zeros((x.shape[1] + 1, units), np.float32)  # The last row is the bias.
    for step in range(int(np.clip(_MOST_WORK / work, _FEWEST_STEPS, _MOST_STEPS))):
        errors = NUMPY.activate(x @ ahead[:-1] + ahead[-1], head.linear.activation) - targets
        errors[np.isnan(errors)] = 0  # A forecast may lack some of its targets.
        change = np.vstack([solve((errors.T @ x).T + ahead[:-1]), errors.mean(axis=0) / head.linear.curvature])
        previous, weights = weights, (ahead - change).astype(np.float32)
        ahead = weights + step / (step + 3) * (weights - previous)
        if abs(change).max() <= _TOLERANCE * abs(weights).max():
            break
    return weights[:-1], weights[-1]


def _fit_sparse(x: "csr_array", targets: np.ndarray, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """Minimizes the same loss by L-BFGS, which needs no matrix of all pairs of features."""
    from scipy.optimize import minimize

    units = targets.shape[1]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        kernel, bias = np.split(flat.reshape(-1, units).astype(np.float32), [-1])
        logits = x @ kernel + bias
        errors = NUMPY.activate(logits, head.linear.activation) - targets
        # The loss is scaled so that the errors are its gradient.
        factor = 1 if head.picks_one_class else units if head.class_names else units / 2
        loss = (
            factor * head.example_losses(logits.astype(float), targets).sum()
            + _SPARSE_PENALTY / 2 * flat[:-units] @ flat[:-units]
        )
        return loss, np.vstack([x.T @ errors + _SPARSE_PENALTY * kernel, errors.sum(axis=0)]).ravel().astype(float)

    work = units * (x.nnz + _WORK_OF_AN_OUTPUT * x.shape[1])
    steps = int(np.clip(_MOST_WORK / work, _FEWEST_STEPS, _MOST_STEPS))
    options = {"maxiter": steps, "ftol": _TOLERANCE / 10, "maxcor": 5}
    weights = minimize(cost, np.zeros((x.shape[1] + 1) * units), jac=True, method="L-BFGS-B", options=options).x
    weights = weights.reshape(-1, units).astype(np.float32)
    return weights[:-1], weights[-1]


@dataclass(frozen=True)
class LinearModel:
    kernel: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, preprocessor: Preprocessor, head: Head, train: Examples) -> Self | None:
        if not head.has_targets:
            return None
        head = head.for_linear_model()
        if (sparse := preprocessor.inputs.sparse_features(train)) is not None:
            return cls(*_fit_sparse(sparse, head.network_targets(train.y), head))
        width = linear_features(preprocessor, train.x(slice(1))).size
        count = int(np.clip(_MOST_VALUES // max(width, len(head.target.names)), _FEWEST_ROWS, _MOST_ROWS))
        sample = train.subset(np.sort(np.random.RandomState(0).permutation(len(train))[:count]))
        x = np.concatenate([linear_features(preprocessor, chunk) for chunk in sample.chunks()])
        centre = x.mean(axis=0)
        kernel, bias = _descend(x - centre, head.network_targets(sample.y), head)
        return cls(kernel, bias - centre @ kernel)

    def logits(self, preprocessor: Preprocessor, examples: Examples) -> np.ndarray:
        if (sparse := preprocessor.inputs.sparse_features(examples)) is not None:
            return np.asarray(sparse @ self.kernel + self.bias, np.float64)
        products = [linear_features(preprocessor, chunk) @ self.kernel for chunk in examples.chunks()]
        return np.asarray(np.concatenate(products) + self.bias, np.float64)


def is_separable(head: Head, train: Examples) -> bool | None:
    """Says whether, for each unit, a plane has all the examples on their own side. Large data is not searched."""
    from scipy.optimize import linprog

    if len(train) * train.size > _MOST_VALUES_SEPARATED:
        return None
    x = np.column_stack([train.x(slice(None)).reshape(len(train), -1), np.ones(len(train))])
    sides = (2 * head.network_targets(train.y) - 1).T
    return all(linprog(0 * x[0], -side[:, None] * x, -np.ones(len(x)), bounds=(None, None)).success for side in sides)
