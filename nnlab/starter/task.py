"""`init` has no network to go by, so it tells the task from the targets alone."""

import numpy as np

from nnlab.config.sections import Task
from nnlab.errors import InputError, listing
from nnlab.preprocessing.labels import are_tags, evident_task, labels_of
from nnlab.preprocessing.raw import Raw, name_key

_MOST_NUMBERED_CLASSES = 20


def guess_task(raw: Raw) -> Task:
    """Whole numbers are classes if they number them 0, 1, 2…, and amounts if they take many values."""
    labels = labels_of(raw)
    parts = {part.strip() for name in labels.classes for part in name.replace("|", ";").split(";")}
    are_listed = any(";" in name or "|" in name for name in labels.classes) and len(parts) < len(labels.classes)
    if are_listed or are_tags(labels.classes, ",") or are_tags(labels.classes, " "):
        return "multilabel"
    if task := evident_task(raw):
        return task
    values, counts = np.unique(labels.values[raw.rows], return_counts=True)
    is_numbering = values[0] in (0, 1) and (np.diff(values) == 1).all()
    is_even = counts.min() >= max(2, counts.mean() / 4)
    # Counts and scores thin out gradually. Classes are even, but for a rare one or two.
    is_even |= np.percentile(counts, 15) >= max(3, counts.mean() / 2)
    is_named = any(name_key(name) in ("class", "label", "category") for name in labels.columns)
    if len(values) <= 2 or (is_numbering and (is_even or is_named or len(values) <= 10)):
        return "classification"
    if (len(values) > _MOST_NUMBERED_CLASSES and not is_even) or len(values) > len(raw.rows) / 2:
        return "regression"
    raise InputError(
        f"The targets of {raw.origin} are whole numbers ({listing([f'{value:g}' for value in values])}), which "
        "could be classes or amounts. Say which: --task classification or --task regression."
    )
