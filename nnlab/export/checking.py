"""An exported file is run in its own runtime and compared with Keras. Where that fails, the layer is found."""

from pathlib import Path

import numpy as np

from nnlab.backend import load_backend
from nnlab.backend.framework import native_output_hidden
from nnlab.export.formats import ExportFormat
from nnlab.inference.models import KerasModel
from nnlab.model.layers.core import Flatten
from nnlab.model.plan import Node, Plan, make_plan, walk
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.arrays import ArrayEncoder
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.heads.amounts import AmountHead
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.tasks import Objective

_TOLERANCE = 1e-4
_COMPARED_MULTIPLY_ADDS = 2e10


def write_and_check(model: KerasModel, encoder: Encoder, export_format: ExportFormat, path: Path) -> float:
    """Returns the difference from Keras on seeded inputs, since a run need not have its data at hand."""
    count = int(np.clip(_COMPARED_MULTIPLY_ADDS / max(model.plan.multiply_adds, 1), 5, 32))
    strength = np.multiply.outer(np.linspace(0.1, 1, count), np.ones(model.plan.input_shape))
    x = encoder.sample(np.random.default_rng(0), strength, model.network.scaling or Scaling()).astype(np.float32)
    with native_output_hidden():
        run = export_format.write_and_open(model.network, model.head, path)
        # The batches have two sizes, since a converter may fix the size.
        outputs = np.concatenate([run(x[:2]), run(x[2:])])
    return model.check_agreement(outputs, x, _TOLERANCE)


def fails_alone(node: Node, export_format: ExportFormat, path: Path) -> bool:
    plan = make_plan([node.layer, Flatten(type="Flatten")], node.input_shape)
    encoder: Encoder = ArrayEncoder(shape=node.input_shape)
    if node.layer.vocabulary_size:
        encoder = encoder.for_tokens(node.layer.vocabulary_size)
    head = AmountHead(Target(task="regression", names=("y",), prior=(0,)), Objective("mse", 1, "linear"))
    model = KerasModel(plan, head, None, lambda: load_backend().build_network(plan))
    try:
        write_and_check(model, encoder, export_format, path)
    except Exception:
        return True
    return False


def find_culprit(plan: Plan, export_format: ExportFormat, scratch: Path) -> Node | None:
    """Converters seldom say which layer they stumbled on, so each kind is tried alone."""
    kinds: dict[str, Node] = {}
    for node in walk(plan.nodes):
        if not node.branches and not node.layer.is_named_input:
            kinds.setdefault(node.layer.model_dump_json(exclude={"name", "expect"}), node)
    return next((node for node in kinds.values() if fails_alone(node, export_format, scratch / node.key)), None)
