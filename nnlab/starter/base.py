"""A starter is a network and a recipe that are sized to the data."""

import math
from dataclasses import dataclass, replace
from typing import Any

from nnlab.preprocessing.tasks import TaskRules

Section = dict[str, Any]

FOLDS = 5


@dataclass(frozen=True)
class Starter:
    note: str
    layers: list[Section]
    train: Section
    validation: float
    fine_tune: Section | None = None
    """The config offers this second stage."""
    bins: int = 0
    may_use_folds: bool = False
    """Several members cost little here."""

    def with_folds(self) -> "Starter":
        return replace(self, train=self.train | {"folds": FOLDS}, validation=0)

    @property
    def mirrors(self) -> bool:
        return any(section.get("augment", {}).get("flip") for section in (self.train, self.fine_tune or {}))

    def without_mirroring(self) -> "Starter":
        def changed(section: Section) -> Section:
            return section | {"augment": section["augment"] | {"flip": False}} if "augment" in section else section

        return replace(self, train=changed(self.train), fine_tune=self.fine_tune and changed(self.fine_tune))


def power_of_two(value: float, least: int, most: int) -> int:
    return int(min(max(2 ** round(math.log2(max(value, 1))), least), most))


def epochs_for(steps: int, examples: int, batch_size: int, least: int, most: int) -> int:
    return min(max(round(steps / math.ceil(examples / batch_size)), least), most)


def validation_share(examples: int) -> float:
    if examples < 10_000:
        return 0.15
    return 0.1 if examples < 100_000 else 0.05


def output_layer(task: TaskRules, outputs: int) -> Section:
    activation = task.usual_activation
    return {"type": "Dense", "units": outputs} | ({"activation": activation} if activation else {})
