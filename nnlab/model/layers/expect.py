"""A config may state its author's hand calculations, in any usual notation, for `summary` to check."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema, field_validator

from nnlab.errors import quoted
from nnlab.model.layers.arithmetic import calculate, split_outside_brackets, tuple_items
from nnlab.settings import Settings

BLANK = "___"
"""This stands in `expect` for an answer that is yet to be filled in."""
OpenShape = tuple[int | None, ...]
"""In this shape, None is a length that the model leaves open."""

_BLANK = re.compile(r"[\s_?.…,()\[\]-]*")
_ANY_SIZE = ("none", "null", "?", "-1", "batch", "batch_size", "n")
_UNIT = re.compile(r"\s*(parameters?|params?|weights)\.?$", re.IGNORECASE)
_GROUPED_BY_POINTS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")


def is_blank(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return all(not isinstance(item, list) and is_blank(item) for item in given)
    return given is None or bool(_BLANK.fullmatch(str(given)))


def _result(text: str) -> str:
    """Returns what follows the last equals sign, since that is the answer and the rest is working."""
    return text.rpartition("=")[2].strip()


def read_count(text: str) -> int:
    result = _UNIT.sub("", _result(text))
    return calculate(result.replace(".", "") if _GROUPED_BY_POINTS.fullmatch(result) else result)


def _is_any_size(text: str) -> bool:
    return text.casefold() in _ANY_SIZE


def _sizes_in(text: str, rank: int) -> list[str]:
    whole = _result(text)
    if items := tuple_items(text if len(split_outside_brackets(text, "=")) == 1 else whole):
        return items
    sizes = split_outside_brackets(whole, "x×X")
    if len(sizes) == 1 and rank > 1 and "**" not in whole:
        sizes = split_outside_brackets(whole, "*·")
    # The one size of a vector may be written as a product, as after Flatten.
    return sizes if rank > 1 or _is_any_size(sizes[0]) else [whole]


def read_shape(written: Sequence[str], rank: int) -> OpenShape:
    """Returns a written shape without its batch axis. The true number of axes settles what `1,800` or `3×64` means."""
    sizes = _sizes_in(written[0], rank) if len(written) == 1 else list(written)
    if len(sizes) > rank and _is_any_size(sizes[0]):
        sizes = sizes[1:]
    if rank == 1 and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", ",".join(sizes)):
        sizes = ["".join(sizes)]
    return tuple(None if _is_any_size(size) else read_count(size) for size in sizes)


def _check_calculation(text: str) -> str:
    read_count(text)
    return text


def _check_shape(written: tuple[str, ...]) -> tuple[str, ...]:
    try:
        for rank in (1, 2):
            read_shape(written, rank)
    except ValueError as error:
        if "//" in str(error):
            raise
        raise ValueError(f"expected a shape such as [26, 26, 32], but found {quoted(', '.join(written))}.") from None
    return written


def _as_sizes(given: Any) -> Any:
    return ["None" if size is None else size for size in given] if isinstance(given, list | tuple) else [given]


_Text = Annotated[str, WithJsonSchema({"type": ["integer", "string"]})]
Calculation = Annotated[_Text, AfterValidator(_check_calculation)]
_WrittenShape = Annotated[
    tuple[_Text, ...],
    AfterValidator(_check_shape),
    BeforeValidator(_as_sizes, json_schema_input_type=_Text | list[_Text | None]),
]


class Expect(Settings):
    """A hand calculation for `summary` to check."""

    params: Calculation | None = None
    """The number of parameters, as a number or as arithmetic: `784*256 + 256`."""
    shape: _WrittenShape | None = None
    """The output shape of one example."""
    receptive_field: _WrittenShape | None = None
    """How much of the input one output sees: one size for all axes, or a size for each."""

    @field_validator("params", "shape", "receptive_field", mode="before")
    @classmethod
    def _pass_over_blanks(cls, given: Any) -> Any:
        return None if is_blank(given) and given not in ([], ()) else given


def _params_alone(given: Any) -> Any:
    return given if isinstance(given, dict | Expect) else {"params": given}


ExpectField = Annotated[Expect, BeforeValidator(_params_alone, json_schema_input_type=Expect | Calculation | None)]
