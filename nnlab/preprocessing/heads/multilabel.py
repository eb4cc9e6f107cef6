"""Each example has any number of labels at once."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from nnlab.errors import InputError, listing
from nnlab.preprocessing.heads.base import LinearForm, Metrics, check_same_targets
from nnlab.preprocessing.heads.probabilities import ProbabilityHead
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.labels import (
    are_tags,
    check_class_count,
    is_zero_or_one,
    labels_from_text,
    labels_of,
    positions_in,
)
from nnlab.preprocessing.raw import Labels, Raw


def _as_label_sets(raw: Raw, known: Sequence[str] = ()) -> Labels:
    """Turns cells such as `cat; dog` into a column of 0 and 1 for each label. Training's labels may be `known`."""
    labels = labels_of(raw)
    if not labels.classes:
        wrong = raw.rows[~is_zero_or_one(labels.values[raw.rows]).all(axis=1)]
        if len(wrong):
            raise InputError(f"{raw.where(wrong[0])}: with several labels at once, each must be 0 or 1.")
        return labels
    has_lists = any(re.search(r"\w\s*[;|,]", cell) for cell in labels.classes)
    spaces_part = not any(" " in name for name in known) if known else are_tags(labels.classes, " ") and not has_lists
    sets = [
        [name for name in re.split("[;|, ]" if spaces_part else "[;|,]", cell) if name.strip()]
        for cell in labels.classes
    ]
    names = [name for members in sets for name in members]
    single = labels_from_text(names, np.arange(len(names)))
    check_class_count(single.classes, raw.origin)
    matrix = np.zeros((len(sets), len(single.classes)), np.float32)
    matrix[np.repeat(np.arange(len(sets)), list(map(len, sets))), single.values] = 1
    return Labels(matrix[labels.values], columns=single.classes)


class MultilabelHead(ProbabilityHead):
    linear = LinearForm("logistic regression", "cross_entropy", "sigmoid", 0.25)

    @classmethod
    def find_names(cls, raw: Raw, units: int | None = None) -> tuple[str, ...]:
        return _as_label_sets(raw).column_names

    @classmethod
    def encode(cls, raw: Raw, names: Sequence[str]) -> np.ndarray:
        labels = _as_label_sets(raw, names)
        found = labels.column_names
        if not labels_of(raw).classes:
            check_same_targets(raw, found, names, len(found) == len(names))
            return labels.values
        positions = positions_in(names, found)
        check_same_targets(raw, found, names, bool((positions >= 0).all()))
        y = np.zeros((len(labels.values), len(names)))
        y[:, positions] = labels.values
        return y

    @classmethod
    def fit_target(cls, names: tuple[str, ...], y: np.ndarray, activation: str, standardize: bool) -> Target:
        return Target(task="multilabel", names=names, prior=tuple(y.mean(axis=0)))

    @classmethod
    def describe(cls, names: Sequence[str], y: np.ndarray) -> str:
        return f"; several labels at once: {listing(names)}."

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs > 0.5

    def _task_metrics(self, outputs: np.ndarray, y: np.ndarray) -> Metrics:
        predicted, actual = self.decide(outputs), y > 0.5
        per_class = self._per_class((predicted & actual).sum(axis=0), predicted.sum(axis=0), actual.sum(axis=0))
        commoner = np.array(self.target.prior) > 0.5
        return {
            "accuracy": float((predicted == actual).mean()),
            "exact_match": float((predicted == actual).all(axis=1).mean()),
            "macro_f1": float(np.mean([own["f1"] for own in per_class.values()])),
            "baseline": {"rule": "each label's commoner answer", "accuracy": float((commoner == actual).mean())},
            "per_class": per_class,
        }

    def answers(self, decided: np.ndarray) -> list[Any]:
        return [list(compress(self.target.names, row)) for row in decided.tolist()]

    def confidences(self, outputs: np.ndarray) -> np.ndarray:
        """An answer is as sure as its least certain label."""
        return np.asarray(np.maximum(outputs, 1 - outputs).min(axis=1))

    def badness(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        errors = abs(outputs - y)
        return np.asarray(np.where(errors > 0.5, errors, 0).max(axis=1))

    def snippet(self) -> str:
        return "[name for name, chance in zip(names, output) if chance > 0.5]"
