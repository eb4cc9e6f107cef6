"""`nnlab export`: a run as a file that other programs use without nnlab."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from nnlab.encoding import Encoding, Numbers, Pixels, Scaling, Target
from nnlab.errors import Failure, InputError
from nnlab.files import write_text
from nnlab.layers.plan import Plan, Step, make_plan, walk
from nnlab.objective import Objective
from nnlab.workflows.export_guide import description, usage
from nnlab.workflows.trained import Trained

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


def _probes(encoding: Encoding, plan: Plan) -> np.ndarray:
    """Seeded inputs from faint to strong, since a run need not have its data at hand."""
    count = int(np.clip(_COMPARED_MULTIPLY_ADDS / max(plan.multiply_adds, 1), 5, 32))
    form, random, shape = encoding.inputs, np.random.default_rng(0), (count, *plan.input_shape)
    strength = np.linspace(0.1, 1, count).reshape(-1, *[1] * len(plan.input_shape))
    if isinstance(form, Numbers) and form.tokens:
        x = random.integers(0, form.tokens, shape) * 1.0
    elif isinstance(form, Pixels):
        x = random.uniform(0, form.white, shape) * strength
    else:
        scaling = encoding.scaling or Scaling()
        x = 2 * random.normal(size=shape) * strength * scaling.spread + scaling.mean
    return x.astype(np.float32)


def _fails_alone(step: Step, form: Format, path: Path) -> bool:
    from nnlab.engine.exports import Exported, write_and_compare
    from nnlab.engine.network import build_network
    from nnlab.layers.core import Flatten

    plan = make_plan([step.layer, Flatten(type="Flatten")], step.input_shape)
    inputs = Numbers(shape=step.input_shape, tokens=getattr(step.layer, "input_dim", None))
    encoding = Encoding(
        inputs=inputs, model_shape=step.input_shape, target=Target(task="regression", names=("y",), prior=(0,))
    )
    model = Exported(build_network(plan), encoding, Objective("regression", "mse", plan.output_shape[0], None))
    try:
        return not write_and_compare(model, form, path, _probes(encoding, plan)) <= TOLERANCE
    except Exception:
        return True


def _refusal(trained: Trained, form: Format, cause: str, scratch: Path) -> Failure:
    """Converters seldom say which layer they stumbled on, so each kind is tried alone."""
    leaves = [step for step in walk(trained.plan.steps) if not step.branches and step.layer.type != "Input"]
    kinds = {step.layer.model_dump_json(exclude={"name", "expect"}): step for step in reversed(leaves)}
    culprit = next((step for step in reversed(kinds.values()) if _fails_alone(step, form, scratch / step.key)), None)
    what = f"model.{culprit.key} ({culprit.title})" if culprit else "this model"
    others = " or ".join(name for name in TITLES if name != form)
    return Failure(
        f"{TITLES[form]} cannot run {what}: {cause.rstrip('.')}. Nothing was written. Try --format {others}."
    )


def export(trained: Trained, form: Format, path: Path | None = None) -> Export:
    path = path or Path(f"{trained.file.name}{_ENDINGS[form]}")
    beside = Path(f"{path}.json")
    if taken := next((one for one in (path, beside) if one.exists() or one.is_symlink()), None):
        raise InputError(f"{taken} already exists, and is never overwritten. Choose another name with -o.")
    network = trained.network
    from nnlab.engine.exports import Exported, write_and_compare

    path.parent.mkdir(parents=True, exist_ok=True)
    model, x = Exported(network, trained.encoding, trained.objective), _probes(trained.encoding, trained.plan)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch, "model")
        try:
            if not (difference := write_and_compare(model, form, draft, x)) <= TOLERANCE:
                raise ValueError(f"its outputs differ from Keras's by {difference:.1e} of their scale")
        except OSError:
            raise
        except Exception as error:  # Each converter and runtime has errors of its own.
            raise _refusal(trained, form, str(error).strip().partition("\n")[0][:200], Path(scratch)) from error
        write_text(beside, json.dumps(description(trained.encoding), indent=1) + "\n")
        draft.rename(path)
    return Export(path, beside, difference, usage(trained.encoding, form, path, beside))
