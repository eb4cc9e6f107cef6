"""What a run knows about its data: enough to turn a file into the model's input, and back into names.

Fitted on training rows alone, stored in run.json, and applied by the same code everywhere.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nnlab.model.layers.base import Shape
from nnlab.settings import Positive, Settings, Share, Size

Task = Literal["classification", "multilabel", "regression"]
Resize = Literal["crop", "pad", "stretch"]
ColumnKind = Literal["number", "category", "boolean", "date"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["day_first", "month_first"]

DATE_FEATURES = ("days", "year sine", "year cosine", "week sine", "week cosine", "day sine", "day cosine")
DATE_PERIODS = (365.2425, 7, 1)
"""In days."""


class Scaling(Settings):
    """Values are brought to (value − mean) / spread. A spread of 0 marks a constant, which becomes 0."""

    mean: tuple[float, ...] = (0.0,)
    spread: tuple[float, ...] = (1.0,)

    @model_validator(mode="after")
    def _pair_up(self) -> Self:
        if not 0 < len(self.mean) == len(self.spread):
            raise ValueError("every mean needs a spread")
        return self

    @property
    def scale(self) -> list[float]:
        return [1 / spread if spread else 0.0 for spread in self.spread]

    @property
    def offset(self) -> list[float]:
        return [-mean * scale for mean, scale in zip(self.mean, self.scale, strict=True)]


class Framing(Settings):
    """The form of MNIST-like images: one light object, centred on black."""

    extent: Share
    """The object's longer side, as a share of the image's."""
    centre: Literal["mass", "box"]


class Pixels(Settings):
    kind: Literal["pixels"] = "pixels"
    shape: tuple[Size, Size, Literal[1, 3]]
    white: Positive = 255.0
    resize: Resize = "crop"
    framing: Framing | None = None
    columns: tuple[str, ...] = ()
    """The names of the pixels, if they came from a table."""


class Numbers(Settings):
    kind: Literal["numbers"] = "numbers"
    shape: Annotated[tuple[Size, ...], Field(min_length=1)]
    tokens: Size | None = None
    """For an Embedding: every value is a whole number below this."""


class Column(Settings):
    name: str
    kind: ColumnKind
    categories: tuple[str, ...] = ()
    scaling: Scaling = Scaling.model_construct()
    flags_missing: bool = False
    """Whether a further feature is 1 where the cell is empty."""

    @property
    def features(self) -> list[str]:
        if self.kind == "category":
            parts = [f"{self.name} = {category}" for category in self.categories]
        else:
            parts = [f"{self.name}: {part}" for part in DATE_FEATURES] if self.kind == "date" else [self.name]
        return parts + [f"{self.name} is missing"] * self.flags_missing


class Table(Settings):
    kind: Literal["table"] = "table"
    columns: Annotated[tuple[Column, ...], Field(min_length=1)]
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None

    @property
    def shape(self) -> Shape:
        return (sum(len(column.features) for column in self.columns),)


Inputs = Pixels | Numbers | Table


class Threshold(Settings):
    """Of two classes, the one at `positive` is the answer wherever it has at least this probability."""

    positive: Annotated[int, Field(ge=0, le=1)]
    probability: Annotated[float, Field(ge=0, le=1)]


class Target(Settings):
    task: Task
    names: Annotated[tuple[str, ...], Field(min_length=1)]
    """The classes, the labels, or the quantities predicted."""
    prior: tuple[float, ...]
    """Each one's mean over the training rows: what the trivial baseline predicts."""
    scaling: Scaling | None = None
    """For regression: the network learns scaled targets, and the saved model scales them back."""
    numbered: bool = False
    """Whether integer labels mean the classes in this order, as those of a published set do."""
    threshold: Threshold | None = None

    @model_validator(mode="after")
    def _match_names(self) -> Self:
        if len(self.prior) != len(self.names) or (self.scaling and len(self.scaling.mean) != len(self.names)):
            raise ValueError("every name needs a prior and a scaling")
        return self


class Preprocessor(Settings):
    inputs: Annotated[Inputs, Field(discriminator="kind")]
    model_shape: Annotated[tuple[Size, ...], Field(min_length=1)]
    """The shape in which the model takes one example."""
    scaling: Scaling | None = None
    """Applied by the saved model's first layer, along the last axis."""
    target: Target

    def with_threshold(self, threshold: Threshold | None) -> Self:
        return self.model_copy(update={"target": self.target.model_copy(update={"threshold": threshold})})
