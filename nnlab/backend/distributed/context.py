"""Several workers train behind the same interface as one process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nnlab.backend.context import Context
from nnlab.backend.distributed.stepper import DistributedStepper
from nnlab.backend.distributed.workers import Workers
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.stepper import Stepper
from nnlab.errors import Failure
from nnlab.preprocessing.examples import Examples
from nnlab.runs.checkpoint import Checkpoint, pack_checkpoint, unpack_checkpoint


class _WorkerStepper(DistributedStepper):
    """This stepper never waits for the other workers without a time limit."""

    def __init__(self, learner: Learner, examples: Examples, workers: Workers) -> None:
        super().__init__(learner, examples, workers.device.strategy)
        self._workers = workers

    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        return self._workers.together(partial(super().train, batches, rates, first_step))

    def logits(self, examples: Examples, between_batches: Callable[[], None]) -> np.ndarray:
        # All workers get the same numbers, so that they stop early together.
        own_logits = super().logits
        return self._workers.share_out(lambda rows: own_logits(examples.subset(rows), between_batches), len(examples))


@dataclass(frozen=True)
class ClusterContext(Context):
    workers: Workers

    def _stepper(self, learner: Learner, examples: Examples) -> Stepper:
        return _WorkerStepper(learner, examples, self.workers)

    def from_chief(self, checkpoint: Checkpoint | None) -> Checkpoint | None:
        content = self.workers.from_chief(pack_checkpoint(checkpoint) if checkpoint else b"")
        if not content:
            return None
        shared = unpack_checkpoint(content)
        return replace(shared, origin=checkpoint.origin) if checkpoint else shared

    def agree_on(self, steps_per_call: int) -> int:
        return self.workers.least(steps_per_call)

    @contextmanager
    def training(self, batch_size: int) -> Iterator[None]:
        with super().training(batch_size):
            yield
        # The others wait here while the chief saves, since TensorFlow would take their leaving for a failure.
        with suppress(Failure):
            self.workers.from_chief(b"")
