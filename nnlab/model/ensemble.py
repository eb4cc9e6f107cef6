"""An ensemble is one network. Its members share any frozen first layers, and their logits are averaged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Literal

from nnlab.errors import KeyPath
from nnlab.model.frozen import never_changes, unfrozen
from nnlab.model.layers.base import Block, Layer, LayerStats, Shape
from nnlab.model.layers.core import Activation
from nnlab.model.plan import Node, Plan, logit_nodes


class Average(Block):
    """This block holds the members. No config names it."""

    type: Literal["Average"] = "Average"

    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        return {}

    def join(self, shape: Shape, ends: list[Shape]) -> LayerStats:
        return LayerStats(ends[0])


def shared_count(plan: Plan, fine_tuned_blocks: int = 0) -> int:
    """Counts the first entries of the layer list that no member changes."""
    last_stage = unfrozen(plan, fine_tuned_blocks) if fine_tuned_blocks else plan
    pairs = zip(plan.nodes[:-1], last_stage.nodes, strict=False)
    return len(list(takewhile(lambda pair: all(map(never_changes, pair)), pairs)))


def _in_member(node: Node, member: int) -> Node:
    layer = node.layer
    if layer.name and not layer.is_named_input:
        layer = layer.model_copy(update={"name": f"{layer.name}-{member}"})
    branches = tuple(tuple(_in_member(inner, member) for inner in branch) for branch in node.branches)
    return replace(node, path=("model", "members", member, *node.path[1:]), layer=layer, branches=branches)


def ensemble_plan(plan: Plan, members: int, shared: int) -> Plan:
    own = logit_nodes(plan.nodes)[shared:]
    branches = tuple(tuple(_in_member(node, member) for node in own) for member in range(members))
    shape = plan.output_shape
    nodes = [
        *plan.nodes[:shared],
        Node(("model", "members"), Average(), own[0].input_shape, LayerStats(shape), branches),
    ]
    if activation := plan.nodes[-1].layer.logit_activation:
        last = Activation.model_validate({"type": "Activation", "activation": activation})
        nodes.append(Node(("model", "output"), last, shape, LayerStats(shape)))
    return Plan(plan.input_shape, tuple(nodes))


def shared_weights[T](weights: Mapping[str, T], shared: int) -> dict[str, T]:
    prefixes = tuple(f"layers.{index}." for index in range(shared))
    return {name: array for name, array in weights.items() if name.startswith(prefixes)}


def ensemble_weights[T](members: Sequence[Mapping[str, T]], shared: int) -> dict[str, T]:
    common = shared_weights(members[0], shared)
    return common | {
        f"members.{member}.{name}": array
        for member, weights in enumerate(members)
        for name, array in weights.items()
        if name not in common
    }


def first_member_weights[T](weights: Mapping[str, T]) -> dict[str, T]:
    """A single network is its own first member."""
    renamed = {name.removeprefix("members.0."): array for name, array in weights.items()}
    return {name: array for name, array in renamed.items() if not name.startswith("members.")}
