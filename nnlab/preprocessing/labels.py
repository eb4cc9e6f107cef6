"""From labels as read to the task, its names, and the array that the network learns from."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnlab.config.sections import Model, Task
from nnlab.console import notice
from nnlab.errors import InputError, SettingError, counted, listing, quoted, suggest
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.preprocessor import Target
from nnlab.preprocessing.raw import MAX_CATEGORIES, Labels, Raw, name_key

_ALPHABET = 12
_OUTPUT_RANGES = {
    "sigmoid": (0, 1), "tanh": (-1, 1), "softsign": (-1, 1), "relu6": (0, 6), "relu": (0, np.inf),
    "softplus": (0, np.inf),
}  # fmt: skip


def natural_order(name: str) -> list[str | int]:
    """Sorts img2 before img10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name.casefold()))]


def labels_from_text(texts: Sequence[str], codes: np.ndarray, column: str = "") -> Labels:
    """`codes` index `texts`. Spellings of one name become one class, under the commonest spelling."""
    texts = [unicodedata.normalize("NFC", text.strip()) for text in texts]
    # Letter case is mere spelling, except in an alphabet, where `a` and `A` are two classes.
    keys = texts if sum(len(text) == 1 for text in texts) > _ALPHABET else list(map(name_key, texts))
    counts = np.bincount(codes, minlength=len(texts))
    names: dict[str, str] = {}
    for index in sorted(range(len(texts)), key=lambda index: (-counts[index], texts[index])):
        names.setdefault(keys[index], texts[index])
    if column and (
        respelt := [f"{text} as {names[key]}" for text, key in zip(texts, keys, strict=True) if text != names[key]]
    ):
        notice(f"In {quoted(column)}, reading {listing(respelt, 5)}.")
    order = {key: index for index, key in enumerate(sorted(names, key=lambda key: (natural_order(key), key)))}
    merged = np.array([order[key] for key in keys], int)[codes]
    return Labels(merged, tuple(names[key] for key in order), (column,) * bool(column))


def _positions(found: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Each found name's index in `names`, or -1."""
    index_of = {name_key(name): index for index, name in enumerate(names)}
    exact = {name: index for index, name in enumerate(names)}
    return np.array([exact.get(name, index_of.get(name_key(name), -1)) for name in found], int)


def labels_of(raw: Raw) -> Labels:
    assert raw.labels is not None, "only prediction reads examples without labels"
    return raw.labels


def _is_zero_or_one(values: np.ndarray) -> np.ndarray:
    return np.asarray((values == 0) | (values == 1))


def evident_task(raw: Raw) -> Task | None:
    """The task, where the labels leave no doubt. Whole numbers may be classes or amounts."""
    labels = labels_of(raw)
    if labels.classes:
        return "classification"
    values = labels.values[raw.rows]
    if values.shape[1] > 1:
        if not _is_zero_or_one(values).all():
            return "regression"
        return "classification" if (values.sum(axis=1) == 1).all() else "multilabel"
    if (values != np.round(values)).any():
        return "regression"
    return "classification" if _is_zero_or_one(values).all() else None


def task_for(raw: Raw, model: Model, loss: str | None) -> Task:
    """Where the labels leave doubt, the network's last layer tells what the user means."""
    task, last = evident_task(raw), model.layers[-1]
    wants_amounts = loss in ("mse", "mae", "huber") and last.output_activation not in ("softmax", "sigmoid")
    if wants_amounts and not labels_of(raw).classes:
        return "regression"
    if task:
        return task
    has_one_output = last.unit_count == 1 and last.output_activation in ("linear", "relu", "softplus")
    return "regression" if has_one_output and "entropy" not in (loss or "") else "classification"


def _as_classes(raw: Raw) -> Labels:
    """Integer labels and one-hot rows, as named classes."""
    labels = labels_of(raw)
    if labels.classes:
        return labels
    values, rows = labels.values, raw.rows
    if values.shape[1] > 1:
        if len(wrong := rows[~_is_zero_or_one(values[rows]).all(axis=1) | (values[rows].sum(axis=1) != 1)]):
            raise InputError(f"{raw.where(wrong[0])}: a one-hot label has one 1 and otherwise 0; this has not.")
        return Labels(values.argmax(axis=1), labels.columns or tuple(map(str, range(values.shape[1]))))
    numbers = np.unique(values[rows, 0])
    codes = np.searchsorted(numbers, values[:, 0]).clip(max=len(numbers) - 1)
    return Labels(codes, tuple(f"{number + 0:.15g}" for number in numbers[: MAX_CATEGORIES + 1]))


def _as_label_sets(raw: Raw) -> Labels:
    """Cells such as `cat; dog`, as a column of 0 and 1 for each label."""
    labels = labels_of(raw)
    if not labels.classes:
        if len(wrong := raw.rows[~_is_zero_or_one(labels.values[raw.rows]).all(axis=1)]):
            raise InputError(f"{raw.where(wrong[0])}: with several labels at once, each must be 0 or 1.")
        return labels
    sets = [[name for name in re.split(r"[;|,]", cell) if name.strip()] for cell in labels.classes]
    names = [name for members in sets for name in members]
    single = labels_from_text(names, np.arange(len(names)))
    _check_class_count(single.classes, raw.origin)
    matrix = np.zeros((len(sets), len(single.classes)), np.float32)
    matrix[np.repeat(np.arange(len(sets)), list(map(len, sets))), single.values] = 1
    return Labels(matrix[labels.values], columns=single.classes)


def _check_class_count(names: Sequence[str], origin: str) -> None:
    if len(names) > MAX_CATEGORIES:
        raise InputError(
            f"{origin} has more than {MAX_CATEGORIES:,} classes, the limit. Check the target; if it is an amount, "
            "set data.task: regression."
        )


def target_names(raw: Raw, task: Task, units: int | None = None) -> tuple[str, ...]:
    if task != "classification":
        labels = _as_label_sets(raw) if task == "multilabel" else labels_of(raw)
        if labels.classes:
            raise InputError(f"{raw.origin}: regression needs numbers, but the targets are {listing(labels.classes)}.")
        count = labels.values.shape[1]
        return labels.columns or (tuple(f"y{index}" for index in range(count)) if count > 1 else ("y",))
    labels = _as_classes(raw)
    _check_class_count(labels.classes, raw.origin)
    names = tuple(labels.classes[code] for code in np.unique(labels.values[raw.rows]))
    if len(names) < 2:
        raise InputError(f"{raw.origin} has only one class ({names[0]}); there is nothing to tell apart.")
    # As in Keras, integer labels up to units − 1 are the units' numbers, even if one is absent.
    if units and names[-1] == str(units - 1) and units <= MAX_CATEGORIES and all(map(str.isdecimal, names)):
        return tuple(map(str, range(units))) if not labels_of(raw).classes else names
    return names


def encode_targets(raw: Raw, task: Task, names: Sequence[str]) -> np.ndarray:
    """Class indices, or a column a name. Classes and labels are matched by name, never by position."""
    if task == "classification":
        labels = _as_classes(raw)
        _check_class_count(labels.classes, raw.origin)
        if labels_of(raw).values.shape[1:] == (len(names),) and not labels_of(raw).columns:
            return labels.values
        y = _positions(labels.classes, names)[labels.values]
        if len(unknown := raw.rows[y[raw.rows] < 0]):
            name = labels.classes[labels.values[unknown[0]]]
            raise InputError(
                f"{raw.where(unknown[0])}: {quoted(name)} is not a class of the training data. {suggest(name, names)}"
            )
        return np.asarray(y)
    found = target_names(raw, task)
    labels = _as_label_sets(raw) if task == "multilabel" else labels_of(raw)
    if labels_of(raw).classes and (_positions(found, names) >= 0).all():
        y = np.zeros((len(labels.values), len(names)))
        y[:, _positions(found, names)] = labels.values
        return y
    if len(found) != len(names) or labels_of(raw).classes:
        raise InputError(f"{raw.origin} has the targets {listing(found)}, but the model's are {listing(names)}.")
    return labels.values


def only_classes(raw: Raw, wanted: Sequence[str]) -> Raw:
    labels = _as_classes(raw)
    others = np.flatnonzero((_positions(labels.classes, wanted) < 0)[labels.values])
    if len(others := np.union1d(others, raw.skipped)) == len(labels.values):
        raise InputError(f"{raw.origin} has no example of {listing(wanted)}, the classes in data.classes.")
    notice(f"Keeping the {counted(len(labels.values) - len(others), 'example')} of {listing(wanted)} in {raw.origin}.")
    return replace(raw, skipped=others)


def check_classes_exist(wanted: Sequence[str], names: Sequence[str]) -> None:
    for name in np.array(wanted)[_positions(wanted, names) < 0]:
        raise SettingError(("data", "classes"), f"the data has no class {quoted(name)}.")


def stray_class_hint(raw: Raw, y: np.ndarray, names: Sequence[str], units: int) -> str:
    """More classes than units is often one wrong label; this names its row."""
    if y.ndim > 1 or len(names) <= max(units, 2):
        return ""
    counts = np.bincount(y[raw.rows], minlength=len(names))
    outside = [index for index, name in enumerate(names) if name not in map(str, range(units))]
    stray = min(outside or range(len(names)), key=lambda index: counts[index])
    row = raw.rows[y[raw.rows] == stray][0]
    return f" Or mend the label {quoted(names[stray])}, which {counts[stray]:,} have, first at {raw.where(row)}."


def fit_target(task: Task, names: tuple[str, ...], y: np.ndarray, activation: str, scaled: bool) -> Target:
    """`y` holds the training rows only; `activation` is the last layer's."""
    prior = np.bincount(y, minlength=len(names)) / len(y) if task == "classification" else y.mean(axis=0)
    scaling = None
    if task == "regression":
        low, high = _OUTPUT_RANGES.get(activation, (-np.inf, np.inf))
        if y.min() < low or y.max() > high:
            raise SettingError(
                ("model", "layers"),
                f"the targets run from {y.min():g} to {y.max():g}, which a last activation of {activation} cannot "
                "give. Remove that activation.",
            )
        if scaled and activation == "linear":
            scaling = Scaling(mean=tuple(prior), std=tuple(y.std(axis=0)))
        elif scaled and high == np.inf:
            # Centring would ask a ReLU for negative values.
            scaling = Scaling(mean=(0.0,) * len(names), std=tuple(np.sqrt((y**2).mean(axis=0))))
    return Target(task=task, names=names, prior=tuple(prior), scaling=scaling)
