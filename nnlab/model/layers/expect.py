"""A config may state its author's hand calculations, in any usual notation, for `summary` to check."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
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


def _ways_to_split(text: str) -> Iterator[list[str]]:
    """Yields the sizes that the text may list, the likeliest first."""
    *working, result = split_outside_brackets(text, "=")
    for side in (result, *working):
        inner = side[1:-1] if re.fullmatch(r"[(\[][^()\[\]]*[)\]]", side) else side
        is_product = side is result and not re.search(r"[-+−/]|\*\*", side)
        sizes = tuple_items(side) or split_outside_brackets(inner, "x×X*·" if is_product else "x×X")
        if len(sizes) > 1 or tuple_items(side):
            yield sizes
        if side is result:
            yield [result]


def _readings(written: Sequence[str]) -> Iterator[OpenShape]:
    for given in _ways_to_split(written[0]) if len(written) == 1 else [list(written)]:
        for sizes in [given[1:], given] if len(given) > 1 and _is_any_size(given[0]) else [given]:
            with suppress(ValueError):
                yield tuple(None if _is_any_size(size) else read_count(size) for size in sizes)
            if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", ",".join(sizes)):
                with suppress(ValueError):
                    yield (read_count("".join(sizes)),)


def read_shape(written: Sequence[str], rank: int) -> OpenShape:
    """Returns a written shape without its batch axis. The true number of axes settles what `1,800` or `3×64` means."""
    readings = list(_readings(written))
    if not readings:
        raise ValueError(f"expected whole sizes such as [26, 26, 32], but found {quoted(', '.join(written))}.")
    return next((shape for shape in readings if len(shape) == rank), readings[0])


def _check_calculation(text: str) -> str:
    read_count(text)
    return text


def _check_shape(written: tuple[str, ...]) -> tuple[str, ...]:
    read_shape(written, len(written))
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
