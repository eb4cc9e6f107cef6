"""A run's one or two stages: the config's recipe, then any fine-tuning."""

from dataclasses import dataclass

from nnlab.backend.runtime import Threads, choose_threads, thread_budget
from nnlab.config.recipe import Augment, Recipe, Schedule
from nnlab.errors import SettingError, counted
from nnlab.model.frozen import frozen_blocks, frozen_prefix, unfrozen
from nnlab.model.plan import Plan

_FINE_TUNING_SCHEDULE = Schedule.model_construct(type="cosine", warmup=0.1)


@dataclass(frozen=True)
class Stage:
    plan: Plan
    recipe: Recipe

    @property
    def repeats_its_inputs(self) -> bool:
        """Augmented images differ at every step, and so does what frozen layers make of them."""
        return self.recipe.augment == Augment()


def stages_of(plan: Plan, recipe: Recipe) -> list[Stage]:
    if (tuning := recipe.fine_tune) is None:
        return [Stage(plan, recipe)]
    if tuning.blocks > (frozen := len(frozen_blocks(plan.nodes))):
        fix = f"Set blocks: {frozen} or fewer." if frozen else "Remove it, or start from a Pretrained layer."
        raise SettingError(
            ("train", "fine_tune"),
            f"this frees {counted(tuning.blocks, 'frozen block')}, but the model has {frozen or 'none'}. {fix}",
        )
    optimizer = recipe.optimizer.model_copy(update={"learning_rate": tuning.learning_rate})
    augment = tuning.augment or recipe.augment
    changes = {"optimizer": optimizer, "epochs": tuning.epochs, "schedule": _FINE_TUNING_SCHEDULE, "augment": augment}
    return [Stage(plan, recipe), Stage(unfrozen(plan, tuning.blocks), recipe.model_copy(update=changes))]


def threads_for(stage: Stage, examples: int) -> Threads:
    predictor = stage.plan.part(frozen_prefix(stage.plan) if stage.repeats_its_inputs else 0)
    return choose_threads(predictor, min(stage.recipe.batch_size, examples), thread_budget())
