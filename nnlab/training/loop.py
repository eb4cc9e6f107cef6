"""The one training loop: order, schedule, validation, early stopping and checkpoints, for every backend."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlab.backend.step.stepper import Arrays, Stepper
from nnlab.config.recipe import Recipe
from nnlab.data.dataset import Dataset
from nnlab.errors import Failure, Interrupted
from nnlab.model.plan import Plan, walk
from nnlab.preprocessing.heads.base import Head
from nnlab.runs.checkpoint import Checkpoint, Epoch, monitored_value
from nnlab.training.schedule import Timetable

_SECONDS_PER_CALL = 0.5
_CHECKPOINT_SECONDS = 60
_CHECKPOINT_SHARE = 0.02
_CALIBRATION_EXAMPLES = 1024
_CALIBRATION_BATCH = 128
_CALIBRATION_MULTIPLY_ADDS = 2e10


@dataclass(frozen=True)
class Hooks:
    save: Callable[[Checkpoint], None] | None = None
    on_steps: Callable[[int], None] = lambda count: None
    on_epoch: Callable[[Epoch], None] = lambda epoch: None
    wants_stop: Callable[[], bool] = lambda: False
    agree: Callable[[int], int] = lambda length: length
    """Settles a stretch's length with any other workers; theirs must be equal, or their exchanges never meet."""


class Loop:
    def __init__(
        self, stepper: Stepper, plan: Plan, dataset: Dataset, head: Head, recipe: Recipe, start: Checkpoint
    ) -> None:
        """The stepper's network must already hold the weights of `start`."""
        self._stepper, self._plan, self._dataset = stepper, plan, dataset
        self._head, self._recipe, self._hooks = head, recipe, Hooks()
        self.state, self.best = start.state, start.best
        self.timetable = Timetable(recipe, len(dataset.train), start.state.fine_tuned_after)
        if self.state.step > self.timetable.first_step:
            stepper.restore_optimizer(start.optimizer)
        self._calibrated_at = self._saved_step = -1
        self._saved_at, self._save_cost = time.perf_counter(), 0.0

    @property
    def stopped_early(self) -> bool:
        return self.state.has_stalled(self._recipe.early_stopping)

    def run(self, hooks: Hooks) -> Arrays:
        """Trains to the end, and returns the weights to keep."""
        self._hooks = hooks
        try:
            self._train()
        except Interrupted:
            self._save()
            raise
        if self._saved_step != self.state.step:
            self._save()
        return self.best if self._recipe.keeps_best else self._sound_weights()

    def _train(self) -> None:
        state, an_epoch = self.state, self.timetable.steps_per_epoch
        longest = self._stepper.max_steps_per_call
        length = 1
        self._close_epoch_if_due()
        while state.step < self.timetable.steps and not self.stopped_early:
            self._stop_if_asked()
            # Without validation nothing needs the weights at an epoch's end, so short epochs share a call.
            short_epochs = self._dataset.validation is None and length >= 2 * an_epoch
            end = self.timetable.steps if short_epochs else (state.step // an_epoch + 1) * an_epoch
            count = min(length - length % an_epoch if short_epochs else length, end - state.step)
            epochs_before = len(state.history)
            seconds = self._stretch(count)
            length = self._hooks.agree(int(np.clip(count * _SECONDS_PER_CALL / seconds, 1, min(16 * length, longest))))
            waited = time.perf_counter() - self._saved_at
            is_due = len(state.history) > epochs_before or waited > _CHECKPOINT_SECONDS
            if is_due and self._save_cost <= _CHECKPOINT_SHARE * waited:
                self._save()

    def _stretch(self, count: int) -> float:
        state, started = self.state, time.perf_counter()
        steps = range(state.step, state.step + count)
        batches = [self.timetable.batch(step) for step in steps]
        sums = self._stepper.train(batches, self.timetable.rates(np.array(steps)), state.step)
        if not np.isfinite(sums).all():
            raise self._divergence()
        seconds = time.perf_counter() - started
        self._hooks.on_steps(count)
        # Step by step, so that the totals do not depend on where the stretches happened to end.
        for loss, correct in sums.tolist():
            state.step += 1
            state.loss += loss
            state.correct += correct
            state.seconds += seconds / count
            self._close_epoch_if_due()
        return seconds

    def _close_epoch_if_due(self) -> None:
        state, examples = self.state, len(self._dataset.train)
        if state.step < (len(state.history) + 1) * self.timetable.steps_per_epoch:
            return
        started = time.perf_counter()
        epoch: Epoch = {"epoch": len(state.history) + 1, "loss": state.loss / examples}
        epoch |= self._head.training_metrics(state.correct / examples)
        epoch |= self._validate()
        epoch["seconds"] = state.seconds + time.perf_counter() - started
        state.history.append(epoch)
        state.loss = state.correct = state.seconds = 0.0
        if "val_loss" in epoch:
            self._note_improvement(epoch)
        self._hooks.on_epoch(epoch)

    def _validate(self) -> Epoch:
        if (validation := self._dataset.validation) is None:
            return {}
        self._calibrate()
        logits = self._stepper.logits(validation, self._stop_if_asked)
        if not np.isfinite(logits).all():
            raise self._divergence()
        return self._head.validation_metrics(logits.astype(np.float64), validation.y)

    def _note_improvement(self, epoch: Epoch) -> None:
        state, rule = self.state, self._recipe.early_stopping

        def beats(number: int, margin: float) -> bool:
            return (
                not number or monitored_value(epoch, rule) < monitored_value(state.history[number - 1], rule) - margin
            )

        if beats(state.improved_epoch, rule.min_delta if rule else 0):
            state.improved_epoch = len(state.history)
        if beats(state.best_epoch, 0):
            state.best_epoch, self.best = len(state.history), self._stepper.weights()

    def _calibrate(self) -> None:
        """BatchNormalization's moving averages lag the weights, badly so in a short run; measure afresh."""
        measures = any(node.stats.statistics and node.layer.mixes_examples for node in walk(self._plan.nodes))
        if measures and self._calibrated_at != self.state.step:
            affordable = _CALIBRATION_MULTIPLY_ADDS / max(self._plan.multiply_adds, 1)
            rows = self.timetable.order(0)[: int(np.clip(affordable, 32, _CALIBRATION_EXAMPLES))]
            size = _CALIBRATION_BATCH if affordable > _CALIBRATION_EXAMPLES else self.timetable.batch_size
            self._stepper.calibrate(np.array_split(rows, -(-len(rows) // size)))
            self._calibrated_at = self.state.step

    def _stop_if_asked(self) -> None:
        if self._hooks.wants_stop():
            raise Interrupted

    def _sound_weights(self) -> Arrays:
        self._calibrate()
        weights = self._stepper.weights()
        if not all(np.isfinite(weight).all() for weight in weights.values()):
            raise self._divergence()
        return weights

    def _save(self) -> None:
        if self._hooks.save:
            started = time.perf_counter()
            weights = self._sound_weights()
            self._hooks.save(Checkpoint(self.state, weights, self._stepper.optimizer_state(), self.best))
            self._saved_step, self._saved_at = self.state.step, time.perf_counter()
            self._save_cost = self._saved_at - started

    def _divergence(self) -> Failure:
        rate, section = (
            self._recipe.optimizer.learning_rate,
            "fine_tune" if self.state.fine_tuned_after else "optimizer",
        )
        return Failure(
            f"The loss became NaN or infinite in epoch {min(len(self.state.history) + 1, self.timetable.epochs)}. "
            f"The likely cause is a learning rate that is too high: try train.{section}.learning_rate={rate / 10:g} "
            "or lower. Very large inputs or initial weights can also cause it."
        )
