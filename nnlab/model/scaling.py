"""A scaling standardizes a model's inputs or its targets."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from nnlab.settings import Settings


class Scaling(Settings):
    """Values are brought to (value − mean) / std. A std of 0 marks a constant, which becomes 0."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = Field((1.0,), alias="spread")

    @model_validator(mode="after")
    def _pair_up(self) -> Self:
        if not 0 < len(self.mean) == len(self.std):
            raise ValueError("every mean needs a spread")
        return self

    @property
    def scale(self) -> list[float]:
        return [1 / std if std else 0.0 for std in self.std]

    @property
    def offset(self) -> list[float]:
        return [-mean * scale for mean, scale in zip(self.mean, self.scale, strict=True)]
