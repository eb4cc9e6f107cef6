"""`nnlab export` writes a run as a file that other programs use without nnlab."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nnlab.errors import Failure, NnlabError, first_line
from nnlab.export.checking import find_culprit, write_and_check
from nnlab.export.formats import FORMATS
from nnlab.export.usage import description, snippet
from nnlab.files import check_is_new, move, write_text
from nnlab.inference.predictor import Predictor


@dataclass(frozen=True)
class Export:
    path: Path
    description: Path
    script: Path
    """This file holds the lines of `usage`."""
    difference: float
    """The file's outputs lie this far from Keras's at most, as a share of the largest output."""
    usage: str


def export(predictor: Predictor, form: str, path: Path | None = None) -> Export:
    """Writes the model and its description. `form` names the format: onnx, litert or savedmodel."""
    export_format = FORMATS[form]
    path = path or Path(f"{predictor.file.name}{export_format.ending}")
    beside = Path(f"{path}.json")
    script = Path(f"{path}.py")
    for one in (path, beside, script):
        check_is_new(one)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch, "model")
        try:
            difference = write_and_check(predictor.keras, predictor.preprocessor.inputs, export_format, draft)
        except (OSError, NnlabError):
            raise
        except Exception as error:  # Each converter and runtime has errors of its own.
            culprit = find_culprit(predictor.plan, export_format, Path(scratch))
            what = f"model.{culprit.key} ({culprit.title})" if culprit else "this model"
            raise Failure(
                f"{export_format.title} cannot run {what}: {first_line(error).rstrip('.')}. Nothing was written. "
                f"Try --format {' or '.join(name for name in FORMATS if name != form)}."
            ) from error
        write_text(beside, json.dumps(description(predictor), indent=1) + "\n")
        usage = snippet(predictor, export_format, path, beside)
        write_text(script, usage + "\n")
        move(draft, path)
    return Export(path, beside, script, difference, usage)
