"""A feed supplies the batches of a compiled loop of steps, whose shapes must not change between calls."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from nnlab.backend.step.kernels import Tensor
from nnlab.backend.step.learner import Batch, Learner
from nnlab.backend.step.stepper import equal_runs
from nnlab.preprocessing.examples import Examples

RESIDENT_BYTES = 1_000_000_000
_PIECE_BYTES = 64_000_000
MOST_STEPS = 2048


class StepsInput(NamedTuple):
    data: Batch
    rows: Tensor
    """These are each step's rows of `data`. They are padded, as `rates` is; only `count` steps are run."""
    rates: Tensor
    first_step: Tensor
    count: Tensor


class Feed:
    """The data stays on the device if it fits. If not, each piece is sent while the last one trains."""

    def __init__(self, learner: Learner, examples: Examples, to_device: Callable[[np.ndarray], Tensor]) -> None:
        self._learner, self._examples, self._to_device = learner, examples, to_device
        self._example_bytes = sum(array.nbytes for array in learner.gather(examples, np.arange(1)))
        fits = isinstance(examples.store, np.ndarray) and self._example_bytes * len(examples) <= RESIDENT_BYTES
        self._resident = self._send(np.arange(len(examples))) if fits else None

    def _send(self, rows: np.ndarray) -> Batch:
        return Batch(*map(self._to_device, self._learner.gather(self._examples, rows)))

    def _inputs(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int, capacity: int) -> StepsInput:
        rows = np.resize(np.array(batches, np.int32), (capacity, len(batches[0])))
        data = self._resident or self._send(rows.ravel())
        rows = rows if self._resident else np.arange(rows.size, dtype=np.int32).reshape(rows.shape)
        rates = np.resize(rates.astype(np.float32), capacity)
        counters = np.array(first_step, np.int32), np.array(len(batches), np.int32)
        return StepsInput(data, *map(self._to_device, (rows, rates, *counters)))

    def _pieces(self, batches: Sequence[np.ndarray]) -> Iterator[tuple[slice, int]]:
        for size, span in equal_runs(list(map(len, batches))):
            if size < min(self._learner.recipe.batch_size, len(self._examples)):
                capacity = 1  # Only an epoch's last batch is short.
            elif self._resident:
                capacity = MOST_STEPS
            else:
                capacity = int(np.clip(_PIECE_BYTES // (size * self._example_bytes), 1, MOST_STEPS))
            for start in range(span.start, span.stop, capacity):
                yield slice(start, min(start + capacity, span.stop)), capacity

    def run(
        self, train: Callable[[StepsInput], Tensor], batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int
    ) -> np.ndarray:
        pieces, sums = list(self._pieces(batches)), []
        with ThreadPoolExecutor(1) as sender:

            def begin(span: slice, capacity: int) -> Callable[[], StepsInput]:
                return sender.submit(self._inputs, batches[span], rates[span], first_step + span.start, capacity).result

            ready = begin(*pieces[0])
            for index, (span, _) in enumerate(pieces):
                inputs = ready()
                if index + 1 < len(pieces):
                    ready = begin(*pieces[index + 1])
                sums.append(np.asarray(train(inputs))[: span.stop - span.start])
        return np.vstack(sums)
