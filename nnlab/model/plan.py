"""A plan is a network worked out by hand, with the shape and the parameters at every layer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nnlab.errors import KeyPath, SettingError, dotted
from nnlab.model.layers.base import Block, Layer, LayerStats, Shape, ShapeError, Wrapper

_FLOAT_BYTES = 4
# A batch whose activations stay in a core's cache is faster than a larger one.
_INFERENCE_BYTES = 8_000_000


@dataclass(frozen=True)
class Node:
    """A node is one layer at its place in the network."""

    path: KeyPath
    layer: Layer
    input_shape: Shape
    stats: LayerStats
    branches: tuple[tuple["Node", ...], ...] = ()

    @property
    def key(self) -> str:
        """The key, such as `layers.2`, names the node in weight files, and after `model.` in an override."""
        return dotted(self.path[1:])

    @property
    def number(self) -> str:
        keys = [key for key in self.path if key == "shortcut" or isinstance(key, int)]
        return ".".join("s" if key == "shortcut" else str(key) for key in keys)

    @property
    def depth(self) -> int:
        return sum(key in ("layers", "branches", "shortcut") for key in self.path[2:])

    @property
    def title(self) -> str:
        inner = self.layer.layer if isinstance(self.layer, Wrapper) else self.layer
        activation = getattr(inner, "activation", "linear")
        words = [
            self.layer.type,
            None if inner is self.layer else inner.type,
            self.layer.name,
            None if activation == "linear" else activation,
        ]
        title = " ".join(filter(None, words))
        return f"{title} (frozen)" if self.layer.is_frozen else title

    @property
    def arithmetic(self) -> str:
        if self.branches:
            return f"{self.all_params:,} inside"
        count = f"{self.stats.params:,}"
        return count if self.stats.formula.isdecimal() else f"{self.stats.formula} = {count}"

    @property
    def shape(self) -> Shape:
        return self.stats.shape

    def wrapped(self, layer: Layer, input_shape: Shape) -> "Node":
        """Returns the node of the layer that this one wraps, whose weights have the same key."""
        return Node(self.path, layer, input_shape, layer.work_out(input_shape))

    @property
    def all_params(self) -> int:
        """This count includes the layers inside the node."""
        return sum(node.stats.params for node in walk([self]))

    @property
    def trainable_params(self) -> int:
        return 0 if self.layer.is_frozen else self.stats.params - self.stats.statistics


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    """Yields every node in the config's order, a block before the layers inside it."""
    for node in nodes:
        yield node
        for branch in node.branches:
            yield from walk(branch)


def logit_nodes(nodes: Sequence[Node]) -> tuple[Node, ...]:
    """Returns the nodes without their final softmax, sigmoid or step activation."""
    *body, last = nodes
    if not last.layer.logit_activation:
        return tuple(nodes)
    rest = last.layer.without_activation()
    return (*body, replace(last, layer=rest)) if rest else tuple(body)


@dataclass(frozen=True)
class Plan:
    input_shape: Shape
    nodes: tuple[Node, ...]

    @property
    def output_shape(self) -> Shape:
        return self.nodes[-1].shape

    @property
    def backbone(self) -> tuple[Node, ...]:
        """The backbone is the nodes inside a Pretrained layer, if there is one."""
        return self.nodes[0].branches[0] if self.nodes[0].layer.is_pretrained else ()

    @property
    def line(self) -> tuple[Node, ...]:
        """The line is the nodes that feed one another in turn: those of the layer list, with a backbone laid open."""
        return (*self.backbone, *self.nodes[1:]) if self.backbone else self.nodes

    def part(self, start: int, stop: int | None = None) -> "Plan":
        """Returns a slice of `line` as a network of its own, whose weights keep their names."""
        nodes = self.line[start:stop]
        return Plan(nodes[0].input_shape, nodes)

    @property
    def params(self) -> int:
        return sum(node.stats.params for node in walk(self.nodes))

    @property
    def trainable_params(self) -> int:
        return sum(node.trainable_params for node in walk(self.nodes))

    @property
    def multiply_adds(self) -> int:
        return sum(node.stats.multiply_adds for node in walk(self.nodes))

    @property
    def mixes_examples(self) -> bool:
        return any(node.layer.mixes_examples for node in walk(self.nodes))

    @property
    def has_mask(self) -> bool:
        return any(node.layer.makes_mask for node in walk(self.nodes))

    @property
    def weight_bytes(self) -> int:
        return _FLOAT_BYTES * self.params

    @property
    def activation_bytes(self) -> int:
        """One example's input and every layer's output take this much memory."""
        shapes = [self.input_shape, *(node.shape for node in walk(self.nodes))]
        return _FLOAT_BYTES * sum(map(math.prod, shapes))

    @property
    def inference_batch_size(self) -> int:
        # Large weights are fetched anew for each batch, which takes more examples to repay.
        least = min(max(self.weight_bytes // _INFERENCE_BYTES, 2), 8)
        return min(max(_INFERENCE_BYTES // self.activation_bytes, least), 4096)

    def training_bytes(self, batch_size: int, optimizer_slots: int) -> int:
        """Returns the memory for weights, gradients, optimizer state, and a batch's activations and their gradients."""
        per_weight = _FLOAT_BYTES * self.trainable_params * (1 + optimizer_slots)
        learning = (index for index, node in enumerate(self.line) if any(one.trainable_params for one in walk([node])))
        first = next(learning, 0)
        # Below the first layer that learns, each output is dropped once the next is made.
        passing = _FLOAT_BYTES * max((math.prod(node.shape) for node in walk(self.line[:first])), default=0)
        return self.weight_bytes + per_weight + 2 * batch_size * max(self.part(first).activation_bytes, 2 * passing)


def _node(layer: Layer, shape: Shape, path: KeyPath) -> Node:
    try:
        if layer.is_pretrained and path != ("model", "layers", 0):
            raise ShapeError("Pretrained must be the first layer: it takes pixels, scaled as its publisher did.")
        if not isinstance(layer, Block):
            return Node(path, layer, shape, layer.work_out(shape))
        layer.check_input(shape)
        branches = tuple(_chain(layers, shape, (*path, *key)) for key, layers in layer.chains().items())
        ends = [branch[-1].shape if branch else shape for branch in branches]
        return Node(path, layer, shape, layer.join(shape, ends), branches)
    except ShapeError as error:
        raise SettingError(path, str(error)) from None


def _chain(layers: Sequence[Layer], shape: Shape, path: KeyPath) -> tuple[Node, ...]:
    nodes: list[Node] = []
    for index, layer in enumerate(layers):
        if layer.input_layout == "sequence" and len(shape) == 1 and nodes and nodes[-1].layer.reads_steps:
            raise SettingError(
                nodes[-1].path,
                f"this {nodes[-1].layer.type} gives only its last state, but the {layer.type} after it takes a "
                "sequence. Add return_sequences: true here.",
            )
        nodes.append(_node(layer, shape, (*path, index)))
        shape = nodes[-1].shape
    return tuple(nodes)


def make_plan(layers: Sequence[Layer], input_shape: Shape) -> Plan:
    plan = Plan(input_shape, _chain(layers, input_shape, ("model", "layers")))
    names: set[str] = set()
    for node in walk(plan.nodes):
        if node.layer.name in names:
            raise SettingError((*node.path, "name"), f"two layers are named {node.layer.name}. Rename one.")
        if node.layer.name:
            names.add(node.layer.name)
    inputs = [node for node in walk(plan.nodes) if node.layer.is_named_input]
    branch_starts = [branch[0] if branch else None for branch in plan.nodes[0].branches]
    if inputs and not (layers[0].concatenates and inputs == branch_starts):
        problem = "for named inputs, make the first layer a Parallel and start each branch with one Input."
        raise SettingError(inputs[-1].path, problem)
    return plan
