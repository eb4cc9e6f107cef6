"""Frozen layers: how many need computing only once, and which ones fine-tuning sets free."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, takewhile

from nnlab.errors import KeyPath
from nnlab.layers.plan import Plan, Step, walk

# Fetching a stored value for a batch takes about as long as this many multiply-adds.
_COST_OF_A_VALUE = 16


def _never_changes(step: Step) -> bool:
    return not any(
        inner.trainable_params
        or inner.layer.mixes_examples
        or inner.layer.type == "Output"
        or getattr(inner.layer, "rate", 0)
        for inner in walk([step])
    )


def frozen_prefix(plan: Plan, most_values: float = math.inf) -> int:
    """How many steps of `plan.line` it pays best to compute once, if an example may keep `most_values` numbers."""
    fixed = list(takewhile(_never_changes, plan.line[:-1]))
    saved = accumulate(sum(inner.working.multiply_adds for inner in walk([step])) for step in fixed)
    gains = [
        (work - _COST_OF_A_VALUE * math.prod(step.shape), count)
        for count, (step, work) in enumerate(zip(fixed, saved, strict=True), 1)
        if work and math.prod(step.shape) <= most_values
    ]
    return max([(0, 0), *gains])[1]


def _is_frozen(step: Step) -> bool:
    return bool(step.working.params and not step.trainable_params and not step.working.statistics)


def frozen_blocks(steps: Sequence[Step]) -> list[Step]:
    """The layers and residual blocks that have weights for fine-tuning to free."""
    blocks = []
    for step in steps:
        if step.branches and step.layer.type != "Residual":
            blocks += frozen_blocks([inner for branch in step.branches for inner in branch])
        elif any(map(_is_frozen, walk([step]))):
            blocks.append(step)
    return blocks


def _with_trainable(steps: tuple[Step, ...], changes: dict[KeyPath, bool]) -> tuple[Step, ...]:
    return tuple(
        replace(
            step,
            layer=step.layer.model_copy(update={"trainable": changes[step.path]} if step.path in changes else {}),
            branches=tuple(_with_trainable(branch, changes) for branch in step.branches),
        )
        for step in steps
    )


def thawed(plan: Plan, blocks: int) -> Plan:
    """Frees the last `blocks`, and freezes every BatchNormalization: small batches would undo what it learnt."""
    changes = {step.path: True for step in walk(frozen_blocks(plan.steps)[-blocks:]) if _is_frozen(step)}
    changes |= {step.path: False for step in walk(plan.steps) if step.working.statistics}
    return replace(plan, steps=_with_trainable(plan.steps, changes))
