"""Each of a job's stages gets a network, and goes through the loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nnlab.backend import load_backend
from nnlab.compute import Threads
from nnlab.console import notice, progress
from nnlab.data.dataset import Dataset
from nnlab.errors import counted
from nnlab.files import reading
from nnlab.runs.checkpoint import Checkpoint, TrainState, Weights
from nnlab.training.adapt import adapted
from nnlab.training.frozen_pass import past_frozen_layers
from nnlab.training.job import Job
from nnlab.training.loop import Callbacks, Loop, noting_signals
from nnlab.training.stages import Stage

if TYPE_CHECKING:
    from nnlab.backend.context import Context
    from nnlab.backend.network import Network


@dataclass(frozen=True)
class Built:
    network: "Network"
    start: Checkpoint
    stepped: "Network"
    """This is the part of `network` that follows any frozen first layers."""
    inputs: Dataset
    """These are the examples as `stepped` takes them."""


@dataclass(frozen=True)
class Fitted:
    state: TrainState
    weights: Weights
    built: Built
    validation_logits: np.ndarray | None = None
    """The kept weights give these on the validation set, or on a member's own fold."""


@contextmanager
def start_context(job: Job, threads: Threads) -> Iterator["Context"]:
    """Loads the backend and takes the device, together with any other workers."""
    context = load_backend(job.compute.backend).start(job.compute, threads, job.checksums)
    notice(f"Training on {context.describe(job.recipe)}")
    with context.training(job.recipe.batch_size):
        yield context


def build(job: Job, stage: Stage, context: "Context", start: Checkpoint | None = None) -> Built:
    """The network gets the weights of `start` or, without that, the job's first ones."""
    network = context.build_network(stage.plan, stage.recipe, job.dataset.preprocessor.scaling, job.head)
    if start is None:
        weights = {name: job.first_weights.get(name, array) for name, array in network.weights().items()}
        weights = adapted(context.backend.probe(network), weights, job.dataset.train, job.first_weights)
        start = context.from_chief(Checkpoint(TrainState(), weights, {}, {}))
    assert start
    with reading(start.origin, "this model's state"):
        if start.best:
            network.set_weights(start.best)  # A wrong shape is then found now, and not after training.
        network.set_weights(start.weights)
    if not stage.repeats_its_inputs:
        return Built(network, start, network, job.dataset)
    return Built(network, start, *past_frozen_layers(network, job.dataset, context))


class Fitting:
    """One member is ready to go through one stage."""

    def __init__(
        self, job: Job, stage: Stage, context: "Context", built: Built, callbacks: Callbacks, member: int
    ) -> None:
        self._built, self._inputs = built, built.inputs.of_member(member)
        self.loop = Loop(context, built.stepped, job.head, stage.recipe, self._inputs, built.start, callbacks)

    def run(self, advance: Callable[[int], None]) -> Fitted:
        state, weights = self.loop.run(advance)
        if not self._inputs.validation:
            return Fitted(state, weights, self._built)
        self._built.network.set_weights(weights)
        return Fitted(state, weights, self._built, self.loop.validation_logits())


def fit(job: Job, context: "Context", saved: Checkpoint | None, callbacks: Callbacks, member: int = 0) -> Fitted:
    def run(stage: Stage, start: Checkpoint | None) -> Fitted:
        fitting = Fitting(job, stage, context, build(job, stage, context, start), callbacks, member)
        with noting_signals(callbacks.stop), progress(callbacks.label, *fitting.loop.steps) as advance:
            return fitting.run(advance)

    start = context.from_chief(saved)
    is_fine_tuning = start and start.state.fine_tuned_after
    if not is_fine_tuning:
        fitted = run(job.stages[0], start)
        if not job.recipe.fine_tune:
            return fitted
        state = replace(fitted.state, fine_tuned_after=len(fitted.state.history))
        start = context.from_chief(Checkpoint(state, fitted.weights, optimizer={}, best=fitted.weights))
    notice(f"Fine-tuning {counted(job.stages[-1].plan.trainable_params, 'parameter')}.")
    return run(job.stages[-1], start)
