"""Every reader is asked for examples in the same way."""

from dataclasses import dataclass, replace

from nnlab.config.sections import Data
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.encoders.base import Encoder


@dataclass(frozen=True)
class ReadRequest:
    data: Data
    encoder: Encoder | None = None
    """The form that the inputs must take; None lets the reader find it."""
    model_shape: Shape | None = None
    labelled: bool = True
    image_side: int | None = None
    for_backbone: bool | None = False
    """Whether image files are to suit a pretrained network; None says so only of those that are photos."""

    def with_encoder(self, encoder: Encoder) -> "ReadRequest":
        return replace(self, encoder=encoder)
