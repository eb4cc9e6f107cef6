"""Labels as read tell the task and the names of the classes."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnlab.config.sections import Model, Task
from nnlab.config.shapes import reconstructs
from nnlab.console import notice
from nnlab.errors import InputError, SettingError, counted, listing, quoted
from nnlab.preprocessing.raw import MAX_CATEGORIES, Labels, Raw, name_key
from nnlab.preprocessing.tasks import AMOUNT_LOSSES

_ALPHABET = 12


def natural_order(name: str) -> list[str | int]:
    """Sorts img2 before img10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name.casefold()))]


def are_cased_codes(texts: Sequence[str]) -> bool:
    """In an alphabet `a` and `A` are two things, and so are the genotypes Bb and bb."""
    are_genotypes = all(re.fullmatch(r"(([a-z])\2){1,4}", text.casefold()) for text in texts)
    return are_genotypes or sum(len(text) == 1 for text in texts) > _ALPHABET


def labels_from_text(texts: Sequence[str], codes: np.ndarray, column: str = "") -> Labels:
    """`codes` index `texts`. Spellings of one name become one class, under the commonest spelling."""
    texts = [unicodedata.normalize("NFC", text.strip()) for text in texts]
    keys = texts if are_cased_codes(texts) else list(map(name_key, texts))
    counts = np.bincount(codes, minlength=len(texts))
    names: dict[str, str] = {}
    for index in sorted(range(len(texts)), key=lambda index: (-counts[index], texts[index])):
        names.setdefault(keys[index], texts[index])
    respelt = [f"{text} as {names[key]}" for text, key in zip(texts, keys, strict=True) if text != names[key]]
    if column and respelt:
        notice(f"In {quoted(column)}, reading {listing(respelt, 5)}.")
    order = {key: index for index, key in enumerate(sorted(names, key=lambda key: (natural_order(key), key)))}
    merged = np.array([order[key] for key in keys], int)[codes]
    return Labels(merged, tuple(names[key] for key in order), (column,) if column else ())


def are_tags(cells: Sequence[str], separator: str) -> bool:
    """The same few words occur alone and in mixtures, as in "sun", "cloud" and "sun cloud"."""
    sets = [{name_key(word) for word in cell.split(separator)} - {""} for cell in cells]
    words, alone = set().union(*sets), set().union(*(members for members in sets if len(members) == 1))
    mixtures = sum(len(members) > 1 and members <= alone for members in sets)
    return len(words) < len(sets) and mixtures >= 2 and 2 * len(alone) >= len(words)


def positions_in(names: Sequence[str], found: Sequence[str]) -> np.ndarray:
    """Returns each found name's index in `names`, or -1. A found name may end in a stray period."""
    index_of = {name_key(name) + end: index for end in (".", "") for index, name in enumerate(names)}
    exact = {name: index for index, name in enumerate(names)}
    return np.array([exact.get(name, index_of.get(name_key(name), -1)) for name in found], int)


def labels_of(raw: Raw) -> Labels:
    assert raw.labels is not None, "only prediction reads examples without labels"
    return raw.labels


def is_zero_or_one(values: np.ndarray) -> np.ndarray:
    return np.asarray((values == 0) | (values == 1))


def evident_task(raw: Raw) -> Task | None:
    """Returns the task if the labels leave no doubt. Whole numbers may be classes or amounts."""
    labels = labels_of(raw)
    if labels.classes:
        return "classification"
    values = labels.values[raw.rows]
    if values.shape[1] > 1:
        if not is_zero_or_one(values).all():
            return "regression"
        return "classification" if (values.sum(axis=1) == 1).all() else "multilabel"
    if (values != np.round(values)).any():
        return "regression"
    return "classification" if is_zero_or_one(values).all() else None


def task_for(raw: Raw, model: Model, loss: str | None) -> Task:
    """Where the labels leave doubt, the network's last layer tells what the user means."""
    if not raw.encoder.column_kinds and reconstructs(model, raw.encoder.shape):
        return "reconstruction"
    last = model.layers[-1]
    wants_amounts = loss in AMOUNT_LOSSES and last.output_activation not in ("softmax", "sigmoid")
    if wants_amounts and not labels_of(raw).classes:
        return "regression"
    if task := evident_task(raw):
        return task
    has_one_output = last.unit_count == 1 and last.output_activation in ("linear", "relu", "softplus")
    return "regression" if has_one_output and "entropy" not in (loss or "") else "classification"


def as_classes(raw: Raw) -> Labels:
    """Turns integer labels and one-hot rows into named classes."""
    labels = labels_of(raw)
    if labels.classes:
        return labels
    values, rows = labels.values, raw.rows
    if values.shape[1] > 1:
        wrong = rows[~is_zero_or_one(values[rows]).all(axis=1) | (values[rows].sum(axis=1) != 1)]
        if len(wrong):
            raise InputError(f"{raw.where(wrong[0])}: a one-hot label has one 1 and otherwise 0; this has not.")
        return Labels(values.argmax(axis=1), labels.columns or tuple(map(str, range(values.shape[1]))))
    numbers = np.unique(values[rows, 0])
    codes = np.searchsorted(numbers, values[:, 0]).clip(max=len(numbers) - 1)
    return Labels(codes, tuple(f"{number + 0:.15g}" for number in numbers[: MAX_CATEGORIES + 1]))


def check_class_count(names: Sequence[str], origin: str) -> None:
    if len(names) > MAX_CATEGORIES:
        raise InputError(
            f"{origin} has more than {MAX_CATEGORIES:,} classes, the limit. Check the target; if it is an amount, "
            "set data.task: regression."
        )


def only_classes(raw: Raw, chosen: Sequence[str]) -> Raw:
    labels = as_classes(raw)
    is_other = positions_in(chosen, labels.classes) < 0
    others = np.union1d(np.flatnonzero(is_other[labels.values]), raw.skipped)
    if len(others) == len(labels.values):
        raise InputError(f"{raw.origin} has no example of {listing(chosen)}, the classes in data.classes.")
    notice(f"Keeping the {counted(len(labels.values) - len(others), 'example')} of {listing(chosen)} in {raw.origin}.")
    return replace(raw, skipped=others)


def check_classes_exist(chosen: Sequence[str], names: Sequence[str]) -> None:
    absent = np.array(chosen)[positions_in(names, chosen) < 0]
    if len(absent):
        raise SettingError(("data", "classes"), f"the data has no class {quoted(absent[0])}.")
