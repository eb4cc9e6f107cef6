"""A preprocessor is all that a run knows about its data: enough to turn a file into input and targets."""

from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from nnlab.config.recipe import Recipe
from nnlab.config.sections import Task
from nnlab.model.layers.base import Shape
from nnlab.model.plan import Plan
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.arrays import ArrayEncoder, TokenEncoder
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.encoders.series.encoder import WindowEncoder
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.encoders.text.features import NgramEncoder, NgramPairEncoder
from nnlab.preprocessing.encoders.text.tokens import TextTokenEncoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.amounts import AmountHead
from nnlab.preprocessing.heads.base import Head
from nnlab.preprocessing.heads.classes import ClassHead
from nnlab.preprocessing.heads.forecast import ForecastHead
from nnlab.preprocessing.heads.multilabel import MultilabelHead
from nnlab.preprocessing.heads.reconstruction import ReconstructionHead
from nnlab.preprocessing.heads.target import Target, Threshold
from nnlab.preprocessing.raw import Raw
from nnlab.preprocessing.tasks import TASKS
from nnlab.settings import Settings, Size

_Numbers = ArrayEncoder | TokenEncoder
_Tables = TableEncoder | WindowEncoder | NgramEncoder | NgramPairEncoder | TextTokenEncoder
# Without its kind to go by, each class in turn would check all the columns of a wide table.
AnyEncoder = ImageEncoder | _Numbers | Annotated[_Tables, Field(discriminator="kind")]
HEADS: dict[Task, type[Head]] = {
    "classification": ClassHead,
    "multilabel": MultilabelHead,
    "regression": AmountHead,
    "forecast": ForecastHead,
    "reconstruction": ReconstructionHead,
}


def encode_examples(raw: Raw, encoder: Encoder, shape: Shape, y: np.ndarray) -> Examples:
    x = encoder.transform(raw)
    y = encoder.relative_targets(x, raw.rows, y)
    notes, values = partial(encoder.notes, raw), partial(encoder.column_values, raw)
    return Examples(x, raw.rows, shape, y, raw.name_of, raw.hashes, raw.groups, raw.times, notes, values)


class Preprocessor(Settings):
    inputs: AnyEncoder
    model_shape: Annotated[tuple[Size, ...], Field(min_length=1)]
    """The model takes one example in this shape."""
    scaling: Scaling | None = None
    """The saved model's first layer applies this, along the last axis."""
    target: Target

    def transform(self, raw: Raw) -> Examples:
        """Returns all usable examples, as a trained model takes them."""
        y = np.empty((len(raw.rows), 0))
        if raw.labels:
            names = self.target.names
            if self.target.numbered and not raw.labels.classes:
                names = tuple(map(str, range(len(names))))
            y = HEADS[self.target.task].encode(raw, names)[raw.rows]
        return HEADS[self.target.task].with_targets(encode_examples(raw, self.inputs, self.model_shape, y))

    def head_for(self, plan: Plan, recipe: Recipe, source: str, hint: str = "") -> Head:
        """Refuses a last layer or a loss that does not fit the targets, with `source` and `hint` in the message."""
        objective = TASKS[self.target.task].objective(plan, recipe, self.target.names, source, hint)
        return HEADS[self.target.task](self.target, objective, self.target.class_weights(recipe.class_weight))

    def with_threshold(self, threshold: Threshold | None) -> Self:
        return self.model_copy(update={"target": self.target.model_copy(update={"threshold": threshold})})
