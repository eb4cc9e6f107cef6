"""A config may state its author's hand calculations, for `summary` to check."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema, field_validator

from nnlab.model.layers.arithmetic import calculate
from nnlab.settings import Settings, as_list

BLANK = "___"
"""This stands in `expect` for an answer that is yet to be filled in."""


def _check_calculation(text: str) -> str:
    calculate(text)
    return text


Calculation = Annotated[str, AfterValidator(_check_calculation), WithJsonSchema({"type": ["integer", "string"]})]


class Expect(Settings):
    """A hand calculation for `summary` to check."""

    params: Calculation | None = None
    """The number of parameters, as a number or as arithmetic: `784*256 + 256`."""
    shape: Annotated[tuple[Calculation, ...], as_list(Calculation)] | None = None
    """The output shape of one example."""

    @field_validator("params", "shape", mode="before")
    @classmethod
    def _pass_over_blanks(cls, given: Any) -> Any:
        return None if given in (BLANK, [BLANK]) else given


def _params_alone(given: Any) -> Any:
    return given if isinstance(given, dict | Expect) else {"params": given}


ExpectField = Annotated[Expect, BeforeValidator(_params_alone, json_schema_input_type=Expect | Calculation | None)]
