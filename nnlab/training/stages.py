"""A run has one or two stages: the config's recipe, and then any fine-tuning."""

from dataclasses import dataclass, replace

from nnlab.compute import Threads
from nnlab.config.recipe import Augment, Recipe, Schedule
from nnlab.errors import KeyPath, SettingError, counted
from nnlab.machine import thread_budget
from nnlab.model.frozen import frozen_blocks, frozen_prefix, unfrozen
from nnlab.model.plan import Plan

# Below this much work in a forward pass, a thread costs more to wake than it saves.
_MULTIPLY_ADDS_A_THREAD = 1_000_000
_SMALLEST_SHARD = 8
_MOST_SHARDS = 16
# A larger step keeps every core busy by itself, and larger members would take too much memory together.
_SMALL_STEP_MULTIPLY_ADDS, _SMALL_MEMBER_BYTES = 100_000_000, 20_000_000
_FINE_TUNING_SCHEDULE = Schedule.model_construct(type="cosine", warmup=0.1)


@dataclass(frozen=True)
class Stage:
    plan: Plan
    recipe: Recipe
    key: KeyPath = ("train",)
    """This is the place in the config that sets this stage."""

    @property
    def repeats_its_inputs(self) -> bool:
        """Augmented images differ at every step, and so does what frozen layers make of them."""
        return self.recipe.augment == Augment()


def stages_of(plan: Plan, recipe: Recipe) -> list[Stage]:
    if (tuning := recipe.fine_tune) is None:
        return [Stage(plan, recipe)]
    key = ("train", "fine_tune")
    frozen = len(frozen_blocks(plan.nodes))
    if tuning.blocks > frozen:
        fix = f"Set blocks: {frozen} or fewer." if frozen else "Remove it, or start from a Pretrained layer."
        blocks = counted(tuning.blocks, "frozen block")
        raise SettingError(key, f"this frees {blocks}, but the model has {frozen or 'none'}. {fix}")
    optimizer = recipe.optimizer.model_copy(update={"learning_rate": tuning.learning_rate})
    augment = tuning.augment or recipe.augment
    changes = {"optimizer": optimizer, "epochs": tuning.epochs, "schedule": _FINE_TUNING_SCHEDULE, "augment": augment}
    return [Stage(plan, recipe), Stage(unfrozen(plan, tuning.blocks), recipe.model_copy(update=changes), key)]


def choose_threads(plan: Plan, batch_size: int, cores: int) -> Threads:
    """Whole shards side by side beat threads inside each small operation, where the model allows them."""
    useful = max(1, min(cores, plan.multiply_adds * batch_size // _MULTIPLY_ADDS_A_THREAD))
    shards = 1 if plan.mixes_examples else max(1, min(useful, batch_size // _SMALLEST_SHARD, _MOST_SHARDS))
    return Threads(shards, per_operation=useful if useful >= 2 * shards else 1)


def threads_for(stage: Stage, examples: int, members: int = 1) -> Threads:
    """Small members of an ensemble use the cores better side by side than in turn."""
    stepped = stage.plan.part(frozen_prefix(stage.plan) if stage.repeats_its_inputs else 0)
    batch_size, cores = min(stage.recipe.batch_size, examples), thread_budget()
    is_small = stepped.multiply_adds * batch_size <= _SMALL_STEP_MULTIPLY_ADDS
    if members == 1 or not is_small or stepped.weight_bytes > _SMALL_MEMBER_BYTES:
        return choose_threads(stepped, batch_size, cores)
    return replace(choose_threads(stepped, batch_size, max(1, cores // members)), for_members=cores)
