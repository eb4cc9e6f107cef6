"""`nnlab init` looks at the data, and writes a config for it."""

import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nnlab.config.sections import Data, Task
from nnlab.config.yaml_text import comment
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.sources import read_source
from nnlab.errors import InputError, listing
from nnlab.files import check_is_new, write_text
from nnlab.intervals import design_effect
from nnlab.model.backbones.hub import pending_download
from nnlab.preprocessing.encoders.series.encoder import WindowEncoder
from nnlab.preprocessing.preprocessor import HEADS
from nnlab.preprocessing.raw import Raw, RawSplits, SplitRule
from nnlab.preprocessing.tasks import TASKS
from nnlab.starter.base import FOLDS
from nnlab.starter.config_text import data_lines, network_lines, relative_path
from nnlab.starter.forecast import for_forecast
from nnlab.starter.mirroring import is_safe_to_mirror
from nnlab.starter.recipes import choose_backbone, choose_starter, for_backbone
from nnlab.starter.task import guess_task
from nnlab.starter.text import for_text

_IMBALANCE = 4
_ROWS_IN_A_SPELL = 24
SETTINGS = {
    "source", "images", "target", "task", "ignore", "columns", "time", "group", "encoding", "sheet", "decimal",
    "date_order", "skip_bad", "resize", "forecast",
}  # fmt: skip
"""The config gets these settings of the data section that `init` is given."""


@dataclass(frozen=True)
class Draft:
    path: Path
    task: Task
    examples: int
    names: tuple[str, ...]
    left_out: dict[str, str]
    description: str
    rule: SplitRule | None
    download: str | None = None
    """This names the backbone that training will have to fetch, and its size."""


def _has_room_for_folds(splits: RawSplits) -> bool:
    raw = splits["train"]
    counts = [len(np.unique(keys[raw.rows])) for keys in (raw.groups, raw.times) if keys is not None]
    return "validation" not in splits and min([len(raw.rows) // 2, *counts]) >= 4 * FOLDS


def _redundancy(raw: Raw, y: np.ndarray) -> float:
    """Returns how many rows tell as much as one, since those of a subject or of a spell of time are alike."""
    if raw.groups is not None:
        return design_effect(y, raw.groups[raw.rows])
    if raw.times is not None:
        return design_effect(y, raw.times[raw.rows].argsort(kind="stable").argsort() // _ROWS_IN_A_SPELL)
    return 1


def init(
    data: Data, path: Path | None = None, size: int | None = None, backbone: str | None = None, fine_tune: bool = False
) -> Draft:
    """Writes the config. Images are resized to a side of `size`. Photos get a backbone unless `backbone` is "none"."""
    if data.task == "reconstruction":
        raise InputError("init writes no autoencoder. Start from the shipped one: nnlab train autoencoder")
    source = Path(data.source)
    path = path or Path(f"{source.resolve().name if source.is_dir() else source.stem}.yaml")
    check_is_new(path)
    wants_backbone = backbone.casefold() != "none" if backbone else fine_tune or None
    splits = read_source(data.source, ReadRequest(data, image_side=size, for_backbone=wants_backbone, inspects=True))
    if "train" not in splits:
        raise InputError(f"{data.source} has no training part, only {' and '.join(splits)}.")
    raw = splits["train"] = replace(splits["train"], encoder=splits["train"].encoder.with_embeddings(splits["train"]))
    if data.resize != "crop" and not raw.encoder.image_shape:
        raise InputError(f"--resize is for images, and {data.source} holds none.")
    if data.forecast and raw.ends is None:
        raise InputError(f"--forecast needs a table with a row for each time, which {data.source} is not.")
    task = data.stated_task or guess_task(raw)
    head = HEADS[task]
    names = head.find_names(raw)
    y = head.encode(raw, names)[raw.rows]
    counts = np.bincount(head.strata(y))
    if len(counts) > max(len(y) / 2, 20):
        raise InputError(
            f"Nearly every example of {raw.origin} has a class of its own ({listing(names, 4)}). Check --target."
        )

    trained_on = max(1, round(len(y) * (0.85 if "test" in splits else 0.65)))
    download = None
    if raw.is_for_backbone:
        name = backbone or choose_backbone(sum(len(split.rows) for split in splits.values()))
        if Path(name).is_dir():
            name = relative_path(name, path.parent)
        else:
            download = pending_download(name)
        starter = for_backbone(name, TASKS[task], len(names), trained_on)
    elif wants_backbone or fine_tune:
        advice = f"Leave them out for {data.source}."
        raise InputError(f"--backbone and --fine-tune are for image files and a pretrained network. {advice}")
    elif isinstance(raw.encoder, WindowEncoder):
        starter = for_forecast(raw.encoder, trained_on)
    elif raw.encoder.text_columns:
        starter = for_text(raw, TASKS[task], len(names), trained_on)
    else:
        starter = choose_starter(
            raw.encoder.fit(raw, raw.rows, standardize=False), TASKS[task], len(names), trained_on, _redundancy(raw, y)
        )
    if starter.mirrors and not is_safe_to_mirror(raw, y, names):
        starter = starter.without_mirroring()
    if starter.may_use_folds and not fine_tune and _has_room_for_folds(splits):
        starter = starter.with_folds()
    data = data.model_copy(update={"non_negative": head.looks_non_negative(y)})
    description = raw.encoder.describe(raw) + head.describe(names, y)
    lines = [
        *map(comment, textwrap.wrap(description, 110)),
        *data_lines(splits, data, task, starter, path.parent),
        *network_lines(raw, starter, bool(counts.max() > _IMBALANCE * counts.min()), fine_tune),
    ]
    write_text(path, "\n".join(lines) + "\n")
    return Draft(path, task, len(y), names, raw.left_out, description, raw.rule, download)
