"""A run stores what it learnt about its targets."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from nnlab.config.sections import Task
from nnlab.model.scaling import Scaling
from nnlab.settings import Settings


class Threshold(Settings):
    """Of two classes, the one at `positive` is the answer wherever it has at least this probability."""

    positive: Annotated[int, Field(ge=0, le=1)]
    probability: Annotated[float, Field(ge=0, le=1)]


class Target(Settings):
    task: Task
    names: Annotated[tuple[str, ...], Field(min_length=1)]
    """These name the classes, the labels, or the amounts that are predicted."""
    prior: tuple[float, ...]
    """The baseline predicts these, which are each name's mean over the training rows."""
    scaling: Scaling | None = None
    """In regression the network learns targets scaled by this, and the saved model scales them back."""
    input_scaling: Scaling | None = None
    """An autoencoder gives its input back scaled by this, along the last axis."""
    numbered: bool = False
    """If true, integer labels mean the classes in this order, as those of a published set do."""
    threshold: Threshold | None = None
    non_negative: bool = False
    """If true, an amount below 0 is given as 0."""
    has_true_probabilities: bool = False
    """Runs of format versions 1 and 2 have any class weights built into their probabilities."""

    def class_weights(self, setting: Mapping[str, float] | str | None) -> tuple[float, ...]:
        if isinstance(setting, Mapping):
            given = {name.casefold(): weight for name, weight in setting.items()} | dict(setting)
            return tuple(given.get(name, given.get(name.casefold(), 1.0)) for name in self.names if given)
        present = sum(share > 0 for share in self.prior)
        return tuple(1 / (present * share) if share else 1.0 for share in self.prior) if setting else ()

    @model_validator(mode="after")
    def _match_names(self) -> Self:
        if len(self.prior) != len(self.names) or (self.scaling and len(self.scaling.mean) != len(self.names)):
            raise ValueError("every name needs a prior and a scaling")
        return self
