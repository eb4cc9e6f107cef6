"""A layer's receptive field is the part of the input that one of its outputs depends on."""

from collections.abc import Sequence

from nnlab.errors import KeyPath
from nnlab.model.layers.base import ReceptiveField, Shape
from nnlab.model.plan import Node, Plan


def _follow(nodes: Sequence[Node], field: ReceptiveField | None, found: dict[KeyPath, Shape]) -> ReceptiveField | None:
    for node in nodes:
        if not node.branches:
            field = field and node.layer.widen(field)
        else:
            ends = [_follow(branch, field, found) for branch in node.branches]
            if not node.layer.is_auxiliary_output:
                field = max(filter(None, ends)) if all(ends) else None
        if field:
            found[node.path] = field.size
    return field


def receptive_fields(plan: Plan) -> dict[KeyPath, Shape]:
    """Returns the field of each node that has one. It may be larger than the input, as it counts any padding."""
    found: dict[KeyPath, Shape] = {}
    if ones := (1,) * (len(plan.input_shape) - (0 if plan.nodes[0].layer.vocabulary_size else 1)):
        _follow(plan.nodes, ReceptiveField(ones, ones), found)
    return found
