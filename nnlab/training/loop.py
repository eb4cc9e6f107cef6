"""This is the one training loop: order, schedule, validation, early stopping and checkpoints, for every backend."""

import copy
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from nnlab.config.recipe import Recipe
from nnlab.data.dataset import Dataset
from nnlab.errors import Failure, Interrupted
from nnlab.files import reading
from nnlab.model.plan import walk
from nnlab.preprocessing.heads.base import Head
from nnlab.runs.checkpoint import Checkpoint, Epoch, TrainState, Weights
from nnlab.training.epoch_lines import EpochLines
from nnlab.training.schedule import Sampler, learning_rates

if TYPE_CHECKING:
    from nnlab.backend.context import Context
    from nnlab.backend.network import Network

_SECONDS_PER_CALL = 0.5
_CHECKPOINT_SECONDS = 60
_CHECKPOINT_SHARE = 0.02
_CALIBRATION_EXAMPLES = 1024
_CALIBRATION_BATCH = 128
_CALIBRATION_MULTIPLY_ADDS = 2e10


@dataclass(frozen=True)
class Callbacks:
    save: Callable[[Checkpoint], None] | None = None
    on_epoch: Callable[[Epoch], None] | None = None
    """This takes the place of the line that is printed for each epoch."""
    label: str = "Training"
    stop: threading.Event = field(default_factory=threading.Event)
    """Once this is set, the loop saves its state between two steps, and raises `Interrupted`."""


@contextmanager
def noting_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM only set `stop`, so that the loop can act on them between two steps."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Loop:
    def __init__(
        self,
        context: "Context",
        network: "Network",
        head: Head,
        recipe: Recipe,
        dataset: Dataset,
        start: Checkpoint,
        callbacks: Callbacks,
    ) -> None:
        """The network must already hold the weights of `start`."""
        self._context, self._plan, self._head = context, network.plan, head
        self._recipe, self._dataset = recipe, dataset
        self._stepper = context.build_stepper(network, head, recipe, dataset)
        self._sampler = Sampler(recipe, len(dataset.train))
        self._state, self._best = copy.deepcopy(start.state), start.best
        self._first_weights = start.weights
        # Fine-tuning goes on counting the epochs and steps of the first stage.
        self._epochs = start.state.fine_tuned_after + recipe.epochs
        self._first_step = start.state.fine_tuned_after * self._sampler.steps_per_epoch
        self._end_step = self._epochs * self._sampler.steps_per_epoch
        if start.state.step > self._first_step:
            with reading(start.origin, "this model's state"):
                self._stepper.restore_optimizer(start.optimizer)
        self._save_checkpoint = callbacks.save
        self._on_epoch = callbacks.on_epoch or EpochLines(self._epochs, bool(recipe.early_stopping))
        self._stop = callbacks.stop
        self._calibrated_step = self._saved_step = -1
        self._saved_at, self._save_cost = time.perf_counter(), 0.0

    @property
    def steps(self) -> tuple[int, int]:
        """Returns how many steps this stage has, and how many of them are done."""
        return self._end_step - self._first_step, self._state.step - self._first_step

    def run(self, advance: Callable[[int], None]) -> tuple[TrainState, Weights]:
        """Trains to the end, and returns the weights to keep. `advance` is told the steps as they are made."""
        try:
            self._train(advance)
        except Interrupted:
            self._save()
            raise
        if self._saved_step != self._state.step:
            self._save()
        has_chosen = self._recipe.keeps_best and self._dataset.validation is not None
        return self._state, self._best if has_chosen else self._finite_weights()

    def validation_logits(self) -> np.ndarray:
        """Returns the logits of the weights that the network holds now."""
        assert self._dataset.validation
        return self._stepper.logits(self._dataset.validation, self._stop_if_asked).astype(np.float64)

    def _train(self, advance: Callable[[int], None]) -> None:
        state, steps_per_call = self._state, 1
        self._close_epoch_if_due()
        while state.step < self._end_step and not state.has_stalled(self._recipe.early_stopping):
            self._stop_if_asked()
            count, epochs_before = self._next_count(steps_per_call), len(state.history)
            seconds = self._run_steps(count)
            advance(count)
            most = min(16 * steps_per_call, self._stepper.max_steps_per_call)
            steps_per_call = self._context.agree_on(int(np.clip(count * _SECONDS_PER_CALL / seconds, 1, most)))
            waited = time.perf_counter() - self._saved_at
            is_due = len(state.history) > epochs_before or waited > _CHECKPOINT_SECONDS
            if is_due and self._save_cost <= _CHECKPOINT_SHARE * waited:
                self._save()

    def _next_count(self, steps_per_call: int) -> int:
        step, per_epoch = self._state.step, self._sampler.steps_per_epoch
        # Without validation nothing needs the weights at an epoch's end, so short epochs share a call.
        if self._dataset.validation is None and steps_per_call >= 2 * per_epoch:
            return min(steps_per_call - steps_per_call % per_epoch, self._end_step - step)
        return min(steps_per_call, per_epoch - step % per_epoch)

    def _run_steps(self, count: int) -> float:
        """Runs the next `count` steps, and returns the seconds that they took."""
        started, first = time.perf_counter(), self._state.step
        batches = [self._sampler.batch(step) for step in range(first, first + count)]
        in_stage = np.arange(first, first + count) - self._first_step
        rates = learning_rates(self._recipe, in_stage, self._end_step - self._first_step, self._sampler.steps_per_epoch)
        sums = self._stepper.train(batches, rates, first)
        self._check_finite(sums)
        seconds = time.perf_counter() - started
        # They are added one by one, so that the totals do not depend on where the calls happened to end.
        for loss, correct in sums.tolist():
            self._state.add_step(loss, correct, seconds / count)
            self._close_epoch_if_due()
        return seconds

    def _close_epoch_if_due(self) -> None:
        state, number = self._state, len(self._state.history) + 1
        if state.step < number * self._sampler.steps_per_epoch:
            return
        started, examples = time.perf_counter(), len(self._dataset.train)
        epoch: Epoch = {"epoch": number, "loss": state.loss / examples}
        epoch |= self._head.training_metrics(state.correct / examples) | self._validate()
        epoch["seconds"] = state.seconds + time.perf_counter() - started
        state.close_epoch(epoch, self._recipe.early_stopping)
        if state.best_epoch == number:
            self._best = self._weights()
        self._on_epoch(epoch)

    def _validate(self) -> Epoch:
        validation = self._dataset.validation
        if validation is None:
            return {}
        self._calibrate()
        logits = self.validation_logits()
        self._check_finite(logits)
        return self._head.validation_metrics(logits, validation.y)

    def _calibrate(self) -> None:
        """BatchNormalization's moving averages lag the weights, badly so in a short run, so they are measured anew."""
        has_statistics = any(node.stats.statistics and node.layer.mixes_examples for node in walk(self._plan.nodes))
        if has_statistics and self._calibrated_step != self._state.step:
            affordable = _CALIBRATION_MULTIPLY_ADDS / max(self._plan.multiply_adds, 1)
            rows = self._sampler.order(0)[: int(np.clip(affordable, 32, _CALIBRATION_EXAMPLES))]
            size = _CALIBRATION_BATCH if affordable > _CALIBRATION_EXAMPLES else self._sampler.batch_size
            self._stepper.calibrate(np.array_split(rows, math.ceil(len(rows) / size)))
            self._calibrated_step = self._state.step

    def _stop_if_asked(self) -> None:
        if self._stop.is_set():
            raise Interrupted

    def _weights(self) -> Weights:
        """Any frozen layers before the stepped ones still have their first weights, which need no second copy."""
        return self._first_weights | self._stepper.weights()

    def _finite_weights(self) -> Weights:
        self._calibrate()
        weights = self._weights()
        self._check_finite(*weights.values())
        return weights

    def _save(self) -> None:
        if self._save_checkpoint:
            started = time.perf_counter()
            weights = self._finite_weights()
            self._save_checkpoint(Checkpoint(self._state, weights, self._stepper.optimizer_state(), self._best))
            self._saved_step, self._saved_at = self._state.step, time.perf_counter()
            self._save_cost = self._saved_at - started

    def _check_finite(self, *arrays: np.ndarray) -> None:
        if all(np.isfinite(array).all() for array in arrays):
            return
        section = "fine_tune" if self._state.fine_tuned_after else "optimizer"
        raise Failure(
            f"The loss became NaN or infinite in epoch {min(len(self._state.history) + 1, self._epochs)}. The likely "
            f"cause is a learning rate that is too high: try train.{section}.learning_rate="
            f"{self._recipe.optimizer.learning_rate / 10:g} or lower. Very large inputs or initial weights can also "
            "cause it."
        )
