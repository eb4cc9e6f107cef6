"""Decides how many frozen layers need computing only once, and which ones fine-tuning unfreezes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from nnlab.errors import KeyPath
from nnlab.model.layers.base import Block
from nnlab.model.plan import Node, Plan, walk

# Fetching a stored value for a batch takes about as long as this many multiply-adds.
_COST_OF_A_VALUE = 16


def never_changes(node: Node) -> bool:
    return not any(
        inner.trainable_params or inner.layer.mixes_examples or inner.layer.is_auxiliary_output or inner.layer.is_random
        for inner in walk([node])
    )


def frozen_prefix(plan: Plan, most_values: float = math.inf) -> int:
    """Returns how many nodes of `plan.line` it pays to compute once, if an example may keep `most_values` numbers."""
    # Stored outputs would lack their mask.
    fixed = [] if plan.has_mask else list(takewhile(never_changes, plan.line[:-1]))
    gains = [(0, 0)]
    saved = 0
    for count, node in enumerate(fixed, 1):
        saved += sum(inner.stats.multiply_adds for inner in walk([node]))
        if saved and math.prod(node.shape) <= most_values:
            gains.append((saved - _COST_OF_A_VALUE * math.prod(node.shape), count))
    return max(gains)[1]


def _is_frozen(node: Node) -> bool:
    return bool(node.stats.params and not node.trainable_params and not node.stats.statistics)


def frozen_blocks(nodes: Sequence[Node]) -> list[Node]:
    """Returns the layers and residual blocks that have weights for fine-tuning to unfreeze."""
    blocks = []
    for node in nodes:
        if isinstance(node.layer, Block) and not node.layer.is_one_unit:
            blocks += frozen_blocks([inner for branch in node.branches for inner in branch])
        elif any(map(_is_frozen, walk([node]))):
            blocks.append(node)
    return blocks


def _with_trainable(nodes: tuple[Node, ...], changes: dict[KeyPath, bool]) -> tuple[Node, ...]:
    return tuple(
        replace(
            node,
            layer=node.layer.with_trainable(changes[node.path]) if node.path in changes else node.layer,
            branches=tuple(_with_trainable(branch, changes) for branch in node.branches),
        )
        for node in nodes
    )


def unfrozen(plan: Plan, blocks: int) -> Plan:
    """Unfreezes the last `blocks`, and freezes every BatchNormalization: small batches would undo what it learnt."""
    changes = {node.path: True for node in walk(frozen_blocks(plan.nodes)[-blocks:]) if _is_frozen(node)}
    changes |= {node.path: False for node in walk(plan.nodes) if node.stats.statistics}
    return replace(plan, nodes=_with_trainable(plan.nodes, changes))
