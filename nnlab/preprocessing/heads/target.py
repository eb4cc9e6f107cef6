"""A run stores what it learnt about its targets."""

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
    numbered: bool = False
    """If true, integer labels mean the classes in this order, as those of a published set do."""
    threshold: Threshold | None = None

    @model_validator(mode="after")
    def _match_names(self) -> Self:
        if len(self.prior) != len(self.names) or (self.scaling and len(self.scaling.mean) != len(self.names)):
            raise ValueError("every name needs a prior and a scaling")
        return self
