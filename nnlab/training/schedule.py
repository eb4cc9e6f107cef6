"""A step's examples and its learning rate follow from the seed and the step's number alone."""

import math

import numpy as np

from nnlab.config.recipe import ExponentialDecay, Recipe


class Sampler:
    """Every epoch takes each example once, in a new order."""

    def __init__(self, recipe: Recipe, examples: int) -> None:
        self._seed, self._examples = recipe.seed, examples
        self.batch_size = min(recipe.batch_size, examples)
        self.steps_per_epoch = math.ceil(examples / self.batch_size)
        self._epoch, self._order = -1, np.empty(0, int)

    def order(self, epoch: int) -> np.ndarray:
        if epoch != self._epoch:
            self._epoch, self._order = epoch, np.random.default_rng([self._seed, epoch]).permutation(self._examples)
        return self._order

    def batch(self, step: int) -> np.ndarray:
        epoch, within = divmod(step, self.steps_per_epoch)
        return self.order(epoch)[within * self.batch_size : (within + 1) * self.batch_size]


def learning_rates(recipe: Recipe, steps: np.ndarray, total: int, steps_per_epoch: int) -> np.ndarray:
    """`steps` count from the start of a stage that has `total` steps."""
    schedule = recipe.schedule
    if isinstance(schedule, ExponentialDecay):
        rounds = steps / (schedule.decay_steps or steps_per_epoch)
        decay = schedule.decay_rate ** (np.floor(rounds) if schedule.staircase else rounds)
        return np.asarray(recipe.optimizer.learning_rate * decay)
    usual_warmup = 0.25 if schedule.type == "one_cycle" else 0
    warmup = int(total * (usual_warmup if schedule.warmup is None else schedule.warmup))
    decayed = (steps - warmup) / (total - warmup)
    after = {"constant": 1.0, "cosine": (1 + np.cos(np.pi * decayed)) / 2, "one_cycle": 1 - decayed}[schedule.type]
    return np.asarray(recipe.optimizer.learning_rate * np.where(steps < warmup, (steps + 1) / max(warmup, 1), after))
