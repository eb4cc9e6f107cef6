"""A remark is about a network that is valid, but probably not what its author meant."""

from collections.abc import Iterator, Sequence

from nnlab.errors import dotted
from nnlab.model.layers.base import Layer
from nnlab.model.layers.core import Dense, Flatten, Reshape
from nnlab.model.layers.normalization import BatchNormalization
from nnlab.model.plan import Node, Plan, walk


def _is_linear(layer: Layer) -> bool:
    """Once trained, such a layer only rearranges, scales or passes on its input."""
    return isinstance(layer, Flatten | Reshape | BatchNormalization) or (layer.is_random and not layer.unit_count)


def _chain_remarks(nodes: Sequence[Node]) -> Iterator[str]:
    for index, node in enumerate(nodes):
        later = nodes[index + 1 :]
        if node.layer.output_activation == "softmax" and any(one.all_params and one.layer.unit_count for one in later):
            yield (
                f"{dotted(node.path)}: a softmax in a hidden layer makes its outputs add up to 1, which slows "
                "learning. Use relu here, and keep softmax for the last layer."
            )
        following = next((one.layer for one in later if not _is_linear(one.layer)), None)
        if isinstance(node.layer, Dense) and node.layer.activation == "linear" and isinstance(following, Dense):
            yield (
                f"{dotted(node.path)}: this hidden Dense layer has no activation, so it and the next Dense layer can "
                "learn no more than one layer could. Add activation: relu, unless you meant it to be linear."
            )


def remarks(plan: Plan) -> list[str]:
    """Returns a sentence or two for each hidden softmax, and for each hidden Dense layer without an activation."""
    chains = [plan.nodes, *(branch for node in walk(plan.nodes) for branch in node.branches)]
    return [remark for chain in chains for remark in _chain_remarks(chain)]
