"""In one short training the learning rate climbs until the loss blows up (Smith, 2015)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nnlab.backend import load_backend
from nnlab.console import progress
from nnlab.errors import Failure
from nnlab.training.fit import build
from nnlab.training.job import Job
from nnlab.training.schedule import Sampler
from nnlab.training.stages import threads_for

if TYPE_CHECKING:
    from nnlab.backend.step.stepper import Stepper

_RATES = np.geomspace(1e-6, 30, 180)
_STEPS_PER_CALL = 6
_WINDOW = 11
_FLAT_STEPS = 33
"""The rates of this many first steps are too low to change anything."""
_BLOWN_UP = 3
_LEAST_FALL, _SHARE_OF_FALL = 0.03, 0.6


@dataclass(frozen=True)
class Sweep:
    rates: np.ndarray
    losses: np.ndarray
    """Each is the mean over some steps on either side."""

    @property
    def suggestion(self) -> float:
        """Returns a rate well before the lowest loss, which comes just before the blow-up and is too high to use."""
        start, lowest = np.median(self.losses[:_FLAT_STEPS]), self.losses.min()
        if lowest > (1 - _LEAST_FALL) * start:
            raise Failure(
                "The loss fell at no learning rate. Check the targets and the inputs, or try a larger train.batch_size."
            )
        falling = self.losses[: self.losses.argmin() + 1]
        still_high = np.flatnonzero(falling >= start - _SHARE_OF_FALL * (start - lowest))
        return float(f"{self.rates[still_high.max(initial=0)]:.1g}")


def _climb(stepper: "Stepper", sampler: Sampler) -> tuple[np.ndarray, np.ndarray]:
    """Trains until the loss blows up. Returns each step's summed loss and number of examples."""
    losses, sizes = np.empty(0), np.empty(0)
    with progress("Sweeping", len(_RATES)) as advance:
        for first in range(0, len(_RATES), _STEPS_PER_CALL):
            batches = [sampler.batch(step) for step in range(first, first + _STEPS_PER_CALL)]
            sums = stepper.train(batches, _RATES[first : first + _STEPS_PER_CALL], first)[:, 0]
            if not np.isfinite(sums).all():
                break
            losses, sizes = np.append(losses, sums), np.append(sizes, list(map(len, batches)))
            advance(_STEPS_PER_CALL)
            if losses[-_STEPS_PER_CALL:].mean() > _BLOWN_UP * losses[:_FLAT_STEPS].mean():
                break
    return losses, sizes


def sweep_rates(job: Job) -> Sweep:
    stage, examples = job.stages[0], len(job.dataset.train)
    context = load_backend(job.compute.backend).start_alone(job.compute, threads_for(stage, examples))
    with context.training(job.recipe.batch_size):
        built = build(job, stage, context)
        stepper = context.build_stepper(built.stepped, job.head, job.recipe, built.inputs)
        losses, sizes = _climb(stepper, Sampler(job.recipe, examples))
    if len(losses) < _WINDOW:
        raise Failure(
            "The loss blew up even at the lowest learning rates. Look for very large inputs or initial weights."
        )
    window = np.ones(_WINDOW)
    return Sweep(_RATES[: len(losses)], np.convolve(losses, window, "same") / np.convolve(sizes, window, "same"))
