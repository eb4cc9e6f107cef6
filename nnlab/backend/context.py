"""A context is where a job trains. Here that is one process; several workers have the same interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from nnlab.backend.device import Device
from nnlab.backend.network import Network, build_network
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.stepper import Stepper
from nnlab.compute import Threads
from nnlab.config.recipe import Recipe
from nnlab.data.dataset import Dataset
from nnlab.errors import Failure
from nnlab.model.plan import Plan
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Head
from nnlab.runs.checkpoint import Checkpoint

if TYPE_CHECKING:
    from nnlab.backend.base import Backend


@dataclass(frozen=True)
class Context:
    backend: "Backend"
    device: Device
    threads: Threads

    def precision(self, recipe: Recipe) -> Literal["float32", "bfloat16"]:
        return "bfloat16" if recipe.precision == "mixed" and self.device.has_bfloat16 else "float32"

    def describe(self, recipe: Recipe) -> str:
        words = f"{self.device.name} with JAX" if self.backend.name == "jax" else self.device.name
        if self.precision(recipe) == "bfloat16":
            return f"{words} in bfloat16"
        return f"{words} in float32, since it has no fast bfloat16" if recipe.precision == "mixed" else words

    def build_network(self, plan: Plan, recipe: Recipe, scaling: Scaling | None, head: Head) -> Network:
        with self.device.scope():
            return build_network(plan, recipe.seed, scaling, head, mixed=self.precision(recipe) == "bfloat16")

    def is_portable(self, recipe: Recipe) -> bool:
        """A network that is in float32 and on one device can be saved as it is."""
        return self.precision(recipe) == "float32" and not self.device.strategy

    @property
    def trains_members_together(self) -> bool:
        is_plain_cpu = self.backend.name == "tensorflow" and self.device.kind == "cpu" and not self.device.strategy
        return is_plain_cpu and self.threads.for_members > 1

    def build_stepper(self, network: Network, head: Head, recipe: Recipe, dataset: Dataset) -> Stepper:
        with self.device.scope():
            return self._stepper(Learner(network, head, recipe, dataset.preprocessor.inputs.image_shape), dataset.train)

    def _stepper(self, learner: Learner, examples: Examples) -> Stepper:
        return self.backend.build_stepper(learner, examples, self.device, self.threads)

    def from_chief(self, checkpoint: Checkpoint | None) -> Checkpoint | None:
        """Gives every worker the chief's checkpoint, so that only the chief needs the run folder."""
        return checkpoint

    def agree_on(self, steps_per_call: int) -> int:
        """All workers must run the same number of steps in a call, or their exchanges never meet."""
        return steps_per_call

    @contextmanager
    def training(self, batch_size: int) -> Iterator[None]:
        """Surrounds all of a job's work, and explains running out of memory."""
        try:
            with self.device.placement():
                yield
        except Exception as error:
            if not self.backend.is_out_of_memory(error):
                raise
            fix = f"Try train.batch_size={batch_size // 2}, or a smaller network"
            raise Failure(
                f"The device ran out of memory at a batch size of {batch_size:,}. "
                f"{fix if batch_size > 1 else 'Use a smaller network'}."
            ) from error
