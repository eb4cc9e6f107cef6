"""`init` writes its config by hand, so that the lines can carry comments."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nnlab.config.sections import Data, Task
from nnlab.config.yaml_text import comment, inline
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.preprocessing.raw import Raw, RawSplits, SplitRule, name_key
from nnlab.starter.base import Section, Starter


def _column_lines(raw: Raw, data: Data) -> Iterator[str]:
    group = raw.rule and raw.rule.group
    found = {name: reason for name, reason in raw.left_out.items() if name != group}  # data.group leaves that one out.
    if left_out := dict.fromkeys(data.ignore, "as you asked") | found:
        yield "  ignore:"
        yield from (f"    - {inline(name)}  {comment(reason)}" for name, reason in left_out.items())
    yield from (f"  {line}" for line in raw.encoder.data_lines(raw))
    if raw.encoder.column_kinds and not data.forecast:
        targets = set(map(name_key, raw.target_columns))
        yield from (f"    {inline(name)}: {kind}" for name, kind in data.columns.items() if name_key(name) in targets)


def _rule_lines(rule: SplitRule) -> Iterator[str]:
    time = rule.time[0] if len(rule.time) == 1 else list(rule.time)
    yield f"  time: {inline(time or 'none')}  # if this names a column, the latest rows are kept for testing"
    meaning = (
        "the column that names each series"
        if rule.forecast
        else "if this names a column, such as patient, the rows of each stay together"
    )
    yield f"  group: {inline(rule.group or 'none')}  # {meaning}"


def relative_path(path: str, folder: Path) -> str:
    if path in BUILT_IN:
        return path
    absolute = Path(path).resolve()
    try:
        found = Path(os.path.relpath(absolute, folder.resolve())).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return str(absolute)
    return f"./{found}" if found in BUILT_IN else str(absolute) if "../../../" in found else found


def data_lines(splits: RawSplits, data: Data, task: Task, starter: Starter, folder: Path) -> Iterator[str]:
    raw = splits["train"]
    settings: dict[str, Any] = {
        "source": relative_path(data.source, folder),
        "images": data.images and relative_path(data.images, folder),
    }
    settings["target"] = raw.target_columns[0] if len(raw.target_columns) == 1 else list(raw.target_columns)
    settings |= {"task": task} | data.model_dump(include={"encoding", "sheet", "decimal", "date_order", "skip_bad"})
    yield "data:"
    yield from (f"  {key}: {inline(value)}" for key, value in settings.items() if value)
    if raw.rule:
        yield from _rule_lines(raw.rule)
    own_test = "  # The source has its own test set."
    yield own_test if "test" in splits else "  test: 0.2  # the share of the examples that is kept for the final test"
    if "validation" not in splits and starter.validation:
        yield f"  validation: {starter.validation}  # the share that is kept to choose the best epoch"
    if data.non_negative:
        yield "  non_negative: true  # no prediction goes below 0"
    if starter.bins:
        yield f"  bins: {starter.bins}  # cuts each number's range into parts, so that the network can learn curves"
    yield from _column_lines(raw, data)


def _layer_lines(layer: Section) -> Iterator[str]:
    if "branches" not in layer:
        yield f"- {inline(layer)}"
        return
    yield from (f"- type: {layer['type']}", "  branches:")
    for branch in layer["branches"]:
        if not branch:
            yield "    - []  # passes its input on"
        yield from (f"    {' ' if index else '-'} - {inline(inner)}" for index, inner in enumerate(branch))


def network_lines(raw: Raw, starter: Starter, is_imbalanced: bool, fine_tune: bool) -> Iterator[str]:
    yield "model:"
    yield from (f"  {line}" for line in raw.encoder.model_lines())
    yield f"  {comment(starter.note)}"
    yield "  layers:"
    yield from (f"    {line}" for layer in starter.layers for line in _layer_lines(layer))
    yield "train:"
    for key, value in starter.train.items():
        remark = "  # this many networks, each validated on its own part of the data, are averaged" * (key == "folds")
        yield f"  {key}: {inline(value)}{remark}"
    if starter.fine_tune:
        yield "  # A second stage, several times as long. It is kept only if validation improves."
        if "folds" in starter.train:
            yield "  # Each fold would have its own, so set folds: 1 with it."
        yield f"  {'' if fine_tune else '# '}fine_tune: {inline(starter.fine_tune)}"
    if is_imbalanced:
        yield "  # class_weight: balanced  # finds more of the rare classes, at some cost in accuracy"
