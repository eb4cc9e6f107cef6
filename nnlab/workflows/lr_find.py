"""`nnlab lr-find`: one short training in which the learning rate climbs until the loss blows up (Smith, 2015)."""

from dataclasses import dataclass

import numpy as np

from nnlab.backend.runtime import DeviceChoice
from nnlab.backend.step.stepper import Stepper
from nnlab.config.file import ConfigFile
from nnlab.console import progress
from nnlab.errors import Failure
from nnlab.training.job import prepare
from nnlab.training.schedule import Timetable
from nnlab.training.stage_runs import Site, place
from nnlab.training.stages import threads_for
from nnlab.workflows.train import with_trained_source

_RATES = np.geomspace(1e-6, 30, 180)
_STEPS_PER_CALL = 6
_WINDOW = 11
_FLAT_STEPS = 33
"""Their rates are too low to change anything."""
_BLOWN_UP = 3
_LEAST_FALL, _SHARE_OF_FALL = 0.03, 0.6


@dataclass(frozen=True)
class Sweep:
    rates: np.ndarray
    losses: np.ndarray
    """Each is the mean over some steps on either side."""

    @property
    def suggestion(self) -> float:
        """The lowest loss comes just before the blow-up, at a rate too high to train on; this lies well before."""
        start, lowest = np.median(self.losses[:_FLAT_STEPS]), self.losses.min()
        if lowest > (1 - _LEAST_FALL) * start:
            raise Failure(
                "The loss fell at no learning rate. Check the targets and the inputs, or try a larger train.batch_size."
            )
        still_high = np.flatnonzero(
            self.losses[: self.losses.argmin() + 1] >= start - _SHARE_OF_FALL * (start - lowest)
        )
        return float(f"{self.rates[still_high.max(initial=0)]:.1g}")


def _climb(stepper: Stepper, timetable: Timetable) -> tuple[np.ndarray, np.ndarray]:
    """Each step's summed loss and number of examples, until the loss blows up."""
    losses, sizes = np.empty(0), np.empty(0)
    with progress("Sweeping", len(_RATES)) as advance:
        for first in range(0, len(_RATES), _STEPS_PER_CALL):
            batches = [timetable.batch(step) for step in range(first, first + _STEPS_PER_CALL)]
            sums = stepper.train(batches, _RATES[first : first + _STEPS_PER_CALL], first)[:, 0]
            if not np.isfinite(sums).all():
                break
            losses, sizes = np.append(losses, sums), np.append(sizes, list(map(len, batches)))
            advance(_STEPS_PER_CALL)
            if losses[-_STEPS_PER_CALL:].mean() > _BLOWN_UP * losses[:_FLAT_STEPS].mean():
                break
    return losses, sizes


def lr_find(file: ConfigFile, device: DeviceChoice = "auto") -> Sweep:
    job = prepare(with_trained_source(file, device))
    from nnlab.backend.backends import explaining_out_of_memory, select_device

    stage, examples = job.stages[0], len(job.dataset.train)
    threads = threads_for(stage, examples)
    with explaining_out_of_memory(job.recipe.batch_size):
        stepper, *_ = place(job, stage, None, Site(select_device(device, threads), threads))
        losses, sizes = _climb(stepper, Timetable(job.recipe, examples))
    if len(losses) < _WINDOW:
        raise Failure(
            "The loss blew up even at the lowest learning rates. Look for very large inputs or initial weights."
        )
    window = np.ones(_WINDOW)
    return Sweep(_RATES[: len(losses)], np.convolve(losses, window, "same") / np.convolve(sizes, window, "same"))
