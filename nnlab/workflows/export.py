"""`nnlab export`: a run as a file that other programs use without nnlab."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from nnlab.errors import Failure, InputError
from nnlab.export.snippet import description, usage
from nnlab.files import write_text
from nnlab.inference.predictor import Predictor
from nnlab.model.plan import Node, Plan, make_plan, walk
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.arrays import ArrayEncoder
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.heads.amounts import AmountHead
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.preprocessing.tasks import Objective

Format = Literal["onnx", "litert", "savedmodel"]
TOLERANCE = 1e-4
TITLES = {"onnx": "ONNX", "litert": "LiteRT", "savedmodel": "SavedModel"}
_ENDINGS = {"onnx": ".onnx", "litert": ".tflite", "savedmodel": "_savedmodel"}
_COMPARED_MULTIPLY_ADDS = 2e10


@dataclass(frozen=True)
class Export:
    path: Path
    description: Path
    difference: float
    """The largest between the file's outputs and Keras's, as a share of the largest output."""
    usage: str


def _probes(preprocessor: Preprocessor, plan: Plan) -> np.ndarray:
    """Makes seeded inputs from faint to strong, since a run need not have its data at hand."""
    count = int(np.clip(_COMPARED_MULTIPLY_ADDS / max(plan.multiply_adds, 1), 5, 32))
    strength = np.multiply.outer(np.linspace(0.1, 1, count), np.ones(plan.input_shape))
    x = preprocessor.inputs.sample(np.random.default_rng(0), strength, preprocessor.scaling or Scaling())
    return x.astype(np.float32)


def _fails_alone(node: Node, form: Format, path: Path) -> bool:
    from nnlab.backend.exports import Exported, write_and_compare
    from nnlab.backend.network import build_network
    from nnlab.model.layers.core import Flatten

    plan = make_plan([node.layer, Flatten(type="Flatten")], node.input_shape)
    inputs: Encoder = ArrayEncoder(shape=node.input_shape)
    if node.layer.vocabulary_size:
        inputs = inputs.for_tokens(node.layer.vocabulary_size)
    preprocessor = Preprocessor(
        inputs=inputs, model_shape=node.input_shape, target=Target(task="regression", names=("y",), prior=(0,))
    )
    model = Exported(
        build_network(plan), AmountHead(preprocessor.target, Objective("mse", plan.output_shape[0], "linear"))
    )
    try:
        return not write_and_compare(model, form, path, _probes(preprocessor, plan)) <= TOLERANCE
    except Exception:
        return True


def _refusal(predictor: Predictor, form: Format, cause: str, scratch: Path) -> Failure:
    """Converters seldom say which layer they stumbled on, so each kind is tried alone."""
    leaves = [node for node in walk(predictor.plan.nodes) if not node.branches and not node.layer.is_named_input]
    kinds = {node.layer.model_dump_json(exclude={"name", "expect"}): node for node in reversed(leaves)}
    culprit = next((node for node in reversed(kinds.values()) if _fails_alone(node, form, scratch / node.key)), None)
    what = f"model.{culprit.key} ({culprit.title})" if culprit else "this model"
    others = " or ".join(name for name in TITLES if name != form)
    return Failure(
        f"{TITLES[form]} cannot run {what}: {cause.rstrip('.')}. Nothing was written. Try --format {others}."
    )


def export(predictor: Predictor, form: Format, path: Path | None = None) -> Export:
    path = path or Path(f"{predictor.file.name}{_ENDINGS[form]}")
    beside = Path(f"{path}.json")
    if taken := next((one for one in (path, beside) if one.exists() or one.is_symlink()), None):
        raise InputError(f"{taken} already exists, and is never overwritten. Choose another name with -o.")
    network = predictor.keras.network
    from nnlab.backend.exports import Exported, write_and_compare

    path.parent.mkdir(parents=True, exist_ok=True)
    model, x = (
        Exported(network, predictor.head),
        _probes(predictor.preprocessor, predictor.plan),
    )
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch, "model")
        try:
            if not (difference := write_and_compare(model, form, draft, x)) <= TOLERANCE:
                raise ValueError(f"its outputs differ from Keras's by {difference:.1e} of their scale")
        except OSError:
            raise
        except Exception as error:  # Each converter and runtime has errors of its own.
            raise _refusal(predictor, form, str(error).strip().partition("\n")[0][:200], Path(scratch)) from error
        write_text(beside, json.dumps(description(predictor.preprocessor, predictor.head), indent=1) + "\n")
        draft.rename(path)
    return Export(path, beside, difference, usage(predictor.preprocessor, predictor.head, form, path, beside))
