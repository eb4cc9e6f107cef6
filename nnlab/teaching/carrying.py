"""Works a network out from a student's own earlier answers, so that one error costs one mark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nnlab.config.expectations import Value
from nnlab.errors import KeyPath
from nnlab.model.layers.base import Block, LayerStats, Shape, ShapeError
from nnlab.model.plan import Node, Plan


@dataclass
class _Follower:
    answers: Mapping[KeyPath, Value]
    found: dict[KeyPath, int | Shape] = field(default_factory=dict)

    def chain(self, nodes: Sequence[Node], shape: Shape) -> tuple[Shape, int]:
        """Returns the last shape and the sum of the counts, as the student has them."""
        total = 0
        for node in nodes:
            inside = [self.chain(branch, shape) for branch in node.branches]
            stats = _stats(node, shape, [end for end, _ in inside])
            count = stats.params + sum(params for _, params in inside)
            self.found[*node.path, "expect", "shape"] = stats.shape
            self.found[*node.path, "expect", "params"] = count
            own_count = self.answers.get((*node.path, "expect", "params"))
            total += own_count if isinstance(own_count, int) else count
            shape = _usable(self.answers.get((*node.path, "expect", "shape")), node) or stats.shape
        return shape, total


def _stats(node: Node, shape: Shape, ends: list[Shape]) -> LayerStats:
    try:
        return node.layer.join(shape, ends) if isinstance(node.layer, Block) else node.layer.work_out(shape)
    except (ShapeError, ValueError):  # Nothing follows from a shape that the layer cannot take.
        return node.stats


def _usable(answer: Value | None, node: Node) -> Shape | None:
    if not isinstance(answer, tuple) or not answer:
        return None
    if len(answer) == len(node.shape):
        answer = tuple(real if size is None else size for size, real in zip(answer, node.shape, strict=True))
    sizes = tuple(size for size in answer if size is not None and 0 < size <= 10**9)
    return sizes if len(sizes) == len(answer) else None


def carried_forward(plan: Plan, answers: Mapping[KeyPath, Value]) -> dict[KeyPath, int | Shape]:
    """Returns what each shape and count would be if the answers before it were right."""
    follower = _Follower(answers)
    shape, total = follower.chain(plan.nodes, plan.input_shape)
    return follower.found | {("model", "expect", "shape"): shape, ("model", "expect", "params"): total}
