"""A record is the content of run.json: what was trained, on which data, and with what result."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from pydantic_core import to_json

from nnlab.errors import InputError, dotted
from nnlab.files import reading, write_text
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.preprocessing.raw import SplitRule
from nnlab.settings import Positive, Settings

FORMAT_VERSION = 3
_MAX_BYTES = 100_000_000

ThreadCount = Annotated[int, Field(ge=1, le=1024)]


class Record(Settings):
    format_version: int = FORMAT_VERSION
    status: Literal["training", "interrupted", "failed", "finished"] = "training"
    name: str
    params: int
    epochs: int = 0
    """This counts the epochs that were trained."""
    best_epoch: int | None = None
    """This is the epoch whose weights were kept, where validation chose one."""
    fine_tuned_after: int | None = None
    """Fine-tuning began after this epoch."""
    members: tuple[int, ...] = ()
    """Each member of a finished ensemble kept the weights of this epoch. The epochs above are the first member's."""
    temperature: Positive = 1.0
    """Calibration divided the last layer's weights by this."""
    seconds: float = 0.0
    device: str | None = None
    backend: Literal["tensorflow", "jax"] = "tensorflow"
    precision: Literal["float32", "bfloat16"] = "float32"
    metrics: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """These measure the saved weights on the validation and test splits."""
    decisive_column: str | None = None
    """A near-perfect test score rests mostly on this column."""
    is_separable: bool | None = None
    """For a perceptron, this says whether any weights at all would get every training example right."""
    estimate: dict[str, Any] | None = None
    """A refit has no held-out examples. This holds its parent's `run` folder and `metrics`."""
    backbone: dict[str, str | None] | None = None
    """This holds a Pretrained layer's `name`, its `revision` on the hub, and the `sha256` of its weights."""
    examples: dict[str, int]
    split: SplitRule | None = None
    """A table's rows were split by this rule."""
    class_names: tuple[str, ...]
    preprocessing: Preprocessor
    data_fingerprint: dict[str, str]
    """This identifies the train, validation and test examples, as the model takes them."""
    shards: ThreadCount
    threads_per_operation: ThreadCount
    versions: dict[str, str] = Field(default_factory=dict)
    settings_checksum: str
    """This covers the settings in config.yaml that decide what the weights mean."""
    goal: dict[str, Any] | None = None
    """The finished model was trained with these values of `train.epochs` and `train.threshold`."""
    checksums: dict[str, str] = Field(default_factory=dict)
    """These are the SHA-256 sums of the finished model's files."""


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, check_circular=False).encode()).hexdigest()


def write_record(path: Path, record: Record) -> None:
    content = record.model_dump(mode="json") | {"format_version": FORMAT_VERSION}
    write_text(path, to_json(content | {"checksum": _checksum(content)}, indent=1).decode() + "\n")


def read_record(path: Path) -> Record:
    with reading(path, "a run's record"), path.open("rb") as file:
        content = json.loads(file.read(_MAX_BYTES))
        version = content.get("format_version") if isinstance(content, dict) else None
        if type(version) is not int or version < 1:
            raise ValueError("it has no format_version")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: this run has format version {version}, and this nnlab reads up to {FORMAT_VERSION}. "
                "Upgrade nnlab to open it."
            )
        if content.pop("checksum", None) != _checksum(content):
            raise ValueError("it was damaged or edited after it was written (its checksum differs)")
        if version < 3:
            content["preprocessing"]["inputs"]["is_legacy"] = True
        try:
            return Record.model_validate(content)
        except ValidationError as failure:
            raise ValueError(f"{dotted(failure.errors()[0]['loc'])}: {failure.errors()[0]['msg']}") from None
