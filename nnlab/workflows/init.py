"""`nnlab init`: looks at the data, and writes a config for it."""

import os
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.config.sections import Data, Task
from nnlab.config.yaml_text import comment, inline
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.sources import read_source
from nnlab.errors import InputError, listing
from nnlab.files import write_text
from nnlab.model.backbones.hub import pending_download
from nnlab.preprocessing.labels import evident_task, labels_of
from nnlab.preprocessing.preprocessor import HEADS
from nnlab.preprocessing.raw import Raw, RawSplits
from nnlab.preprocessing.tasks import TASKS
from nnlab.starter.recipes import Starter, choose_backbone, choose_starter, for_backbone

_MOST_NUMBERED_CLASSES = 20
_IMBALANCE = 4


@dataclass(frozen=True)
class Draft:
    path: Path
    task: Task
    examples: int
    names: tuple[str, ...]
    left_out: dict[str, str]
    description: str
    download: str | None = None
    """The backbone that training will have to fetch, and its size."""


def _task_of(raw: Raw) -> Task:
    """Whole numbers are classes if they number them 0, 1, 2…, and amounts if they take many values."""
    labels = labels_of(raw)
    parts = {part.strip() for name in labels.classes for part in name.replace("|", ";").split(";")}
    if any(";" in name or "|" in name for name in labels.classes) and len(parts) < len(labels.classes):
        return "multilabel"
    if task := evident_task(raw):
        return task
    values, counts = np.unique(labels.values[raw.rows], return_counts=True)
    is_numbering = values[0] in (0, 1) and (np.diff(values) == 1).all()
    is_even = counts.min() >= max(2, counts.mean() / 4)
    if len(values) <= 2 or (is_numbering and (is_even or len(values) <= 10)):
        return "classification"
    if (len(values) > _MOST_NUMBERED_CLASSES and not is_even) or len(values) > len(raw.rows) / 2:
        return "regression"
    raise InputError(
        f"The targets of {raw.origin} are whole numbers ({listing([f'{value:g}' for value in values])}), which "
        "could be classes or amounts. Say which: --task classification or --task regression."
    )


def _column_lines(raw: Raw, data: Data) -> Iterator[str]:
    if left_out := dict.fromkeys(data.ignore, "as you asked") | raw.left_out:
        yield "  ignore:"
        yield from (f"    - {inline(name)}  {comment(reason)}" for name, reason in left_out.items())
    yield from (f"  {line}" for line in raw.encoder.data_lines(raw))


def _relative(path: str, folder: Path) -> str:
    if path in BUILT_IN:
        return path
    found = Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()
    return f"./{found}" if found in BUILT_IN else str(Path(path).resolve()) if "../../../" in found else found


def _data_lines(parts: RawSplits, data: Data, task: Task, starter: Starter, folder: Path) -> Iterator[str]:
    raw = parts["train"]
    settings: dict[str, Any] = {
        "source": _relative(data.source, folder),
        "images": data.images and _relative(data.images, folder),
    }
    settings["target"] = raw.target_columns[0] if len(raw.target_columns) == 1 else list(raw.target_columns)
    settings |= {"task": task} | data.model_dump(include={"group", "sheet", "decimal", "date_order", "skip_bad"})
    yield "data:"
    yield from (f"  {key}: {inline(value)}" for key, value in settings.items() if value)
    yield "  # The source has its own test set." if "test" in parts else "  test: 0.2  # only ever reported"
    if "validation" not in parts:
        yield f"  validation: {starter.validation}  # chooses the best epoch"
    yield from _column_lines(raw, data)


def _network_lines(raw: Raw, starter: Starter, is_imbalanced: bool, fine_tune: bool) -> Iterator[str]:
    yield "model:"
    yield from (f"  {line}" for line in raw.encoder.model_lines())
    yield f"  {comment(starter.note)}"
    yield "  layers:"
    yield from (f"    - {inline(layer)}" for layer in starter.layers)
    yield "train:"
    yield from (f"  {key}: {inline(value)}" for key, value in starter.train.items())
    if starter.fine_tune:
        yield "  # A second stage, several times as long. It is kept only if validation improves."
        yield f"  {'' if fine_tune else '# '}fine_tune: {inline(starter.fine_tune)}"
    if is_imbalanced:
        yield "  # class_weight: balanced  # finds more of the rare classes, at some cost in accuracy"


def init(
    data: Data, path: Path | None = None, size: int | None = None, backbone: str | None = None, fine_tune: bool = False
) -> Draft:
    """`size` is the side to which images are brought. `backbone` may be "none"; by default photos get one."""
    source = Path(data.source)
    path = path or Path(f"{source.resolve().name if source.is_dir() else source.stem}.yaml")
    if path.exists():
        raise InputError(f"{path} already exists, and is never overwritten. Choose another name with -o.")
    wanted = backbone.casefold() != "none" if backbone else fine_tune or None
    parts = read_source(data.source, ReadRequest(data, image_side=size, for_backbone=wanted))
    if (raw := parts.get("train")) is None:
        raise InputError(f"{data.source} has no training part, only {' and '.join(parts)}.")
    task = data.task or _task_of(raw)
    head = HEADS[task]
    names = head.find_names(raw)
    y = head.encode(raw, names)[raw.rows]
    counts = np.bincount(head.strata(y))
    if len(counts) > max(len(y) / 2, 20):
        raise InputError(
            f"Nearly every example of {raw.origin} has a class of its own ({listing(names, 4)}). Check --target."
        )

    encoder = raw.encoder.fit(raw, raw.rows)
    trained_on, download = max(1, round(len(y) * (0.85 if "test" in parts else 0.65))), None
    if raw.is_for_backbone:
        name = backbone or choose_backbone(sum(len(part.rows) for part in parts.values()))
        name, download = (_relative(name, path.parent), None) if Path(name).is_dir() else (name, pending_download(name))
        starter = for_backbone(name, TASKS[task], len(names), trained_on)
    elif wanted or fine_tune:
        raise InputError(
            "--backbone and --fine-tune are for image files and a pretrained network. Leave them out for "
            f"{data.source}."
        )
    else:
        starter = choose_starter(encoder, TASKS[task], len(names), trained_on)
    description = raw.encoder.describe(len(y)) + head.describe(names, y)
    lines = [
        *map(comment, textwrap.wrap(description, 110)),
        *_data_lines(parts, data, task, starter, path.parent),
        *_network_lines(raw, starter, counts.max() > _IMBALANCE * counts.min(), fine_tune),
    ]
    write_text(path, "\n".join(lines) + "\n")
    return Draft(path, task, len(y), names, raw.left_out, description, download)
