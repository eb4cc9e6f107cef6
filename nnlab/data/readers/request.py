"""Every reader is asked for examples in the same way."""

from dataclasses import dataclass, replace

from nnlab.config.sections import Data
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.encoders.base import Encoder


@dataclass(frozen=True)
class ReadRequest:
    data: Data
    encoder: Encoder | None = None
    """The inputs must suit this encoder. With None, the reader finds one."""
    model_shape: Shape | None = None
    labelled: bool = True
    image_side: int | None = None
    for_backbone: bool | None = False
    """If true, image files are sized for a pretrained network. With None, they are only if they are photos."""
    inspects: bool = False
    """If true, a table is searched for how to split it, and for columns that must not be learnt from."""

    rereads: bool = False
    """If true, this is a trained run's own data."""

    @property
    def is_legacy(self) -> bool:
        return bool(self.encoder and self.encoder.is_legacy)

    @property
    def checks_rows(self) -> bool:
        """An older run's own data must give the examples that it gave then, flaws and all."""
        return not (self.is_legacy and self.rereads)

    def with_encoder(self, encoder: Encoder) -> "ReadRequest":
        return replace(self, encoder=encoder)
