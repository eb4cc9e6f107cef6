"""The thin layer between the training loop and a backend."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Protocol

import numpy as np

from nnlab.model.plan import Plan
from nnlab.preprocessing.examples import Examples

Arrays = dict[str, np.ndarray]

# A batch whose activations stay in a core's cache is faster than a larger one.
_INFERENCE_BYTES = 8_000_000


class Stepper(Protocol):
    max_steps_per_call: int
    """The most steps that one call of `train` should be given."""

    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        """One update for each batch of training rows; returns each one's summed loss and correct answers."""

    def logits(self, examples: Examples, between_batches: Callable[[], None]) -> np.ndarray: ...

    def calibrate(self, batches: Sequence[np.ndarray]) -> None:
        """Sets BatchNormalization's statistics to those of these training rows under today's weights."""

    def weights(self) -> Arrays: ...

    def optimizer_state(self) -> Arrays: ...

    def restore_optimizer(self, state: Arrays) -> None: ...


def like_runs(keys: Sequence[int]) -> Iterator[tuple[int, slice]]:
    """Each run of equal keys, with its place."""
    start = 0
    for key, run in groupby(keys):
        yield key, slice(start, start := start + len(list(run)))


def inference_batch_size(plan: Plan) -> int:
    """Large weights are fetched anew for each batch, which takes more examples to repay."""
    least = np.clip(plan.weight_bytes // _INFERENCE_BYTES, 2, 8)
    return int(np.clip(_INFERENCE_BYTES // plan.activation_bytes, least, 4096))


def score_in_batches(
    score: Callable[[np.ndarray], np.ndarray],
    examples: Examples,
    batch_size: int,
    threads: int,
    between_batches: Callable[[], None] = lambda: None,
) -> np.ndarray:
    def one(start: int) -> np.ndarray:
        between_batches()
        return np.asarray(score(examples.x(slice(start, start + batch_size))))

    first, rest = one(0), range(batch_size, len(examples), batch_size)
    if not rest:
        return first
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate([first, *pool.map(one, rest)])
