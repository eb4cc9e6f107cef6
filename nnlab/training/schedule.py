"""Which examples and which learning rate each step gets: a function of the seed and the step alone."""

import numpy as np

from nnlab.config.recipe import Recipe


class Timetable:
    def __init__(self, recipe: Recipe, examples: int, epochs_before: int = 0) -> None:
        """`epochs_before` are those of an earlier stage, whose count of steps goes on."""
        self._recipe, self._examples = recipe, examples
        self.batch_size = min(recipe.batch_size, examples)
        self.steps_per_epoch = -(-examples // self.batch_size)
        self.epochs = epochs_before + recipe.epochs
        self.first_step, self.steps = self.steps_per_epoch * epochs_before, self.steps_per_epoch * self.epochs
        self._shuffled = (-1, np.empty(0, int))

    def order(self, epoch: int) -> np.ndarray:
        if self._shuffled[0] != epoch:
            self._shuffled = (epoch, np.random.default_rng([self._recipe.seed, epoch]).permutation(self._examples))
        return self._shuffled[1]

    def batch(self, step: int) -> np.ndarray:
        epoch, within = divmod(step, self.steps_per_epoch)
        return self.order(epoch)[within * self.batch_size : (within + 1) * self.batch_size]

    def rates(self, steps: np.ndarray) -> np.ndarray:
        schedule, peak = self._recipe.schedule, self._recipe.optimizer.learning_rate
        share = 0.25 * (schedule.type == "one_cycle") if schedule.warmup is None else schedule.warmup
        steps, total = steps - self.first_step, self.steps - self.first_step
        warmup = int(share * total)
        fallen = (steps - warmup) / (total - warmup)
        after = {"constant": 1.0, "cosine": (1 + np.cos(np.pi * fallen)) / 2, "one_cycle": 1 - fallen}[schedule.type]
        return np.asarray(peak * np.where(steps < warmup, (steps + 1) / max(warmup, 1), after))
