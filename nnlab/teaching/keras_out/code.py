"""A program is put together from lines of code. Whatever the user named enters it only through `literal`."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

WIDTH = 100


class Code(str):
    """This text is an expression of nnlab's own making, and is not quoted."""


def literal(value: Any) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        return repr(value) if '"' in value or "'" in value else f'"{repr(value)[1:-1]}"'
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    return repr(value)


def _arguments(arguments: tuple[Any, ...], options: dict[str, Any]) -> list[str]:
    return [*map(literal, arguments), *(f"{key}={literal(value)}" for key, value in options.items())]


def call(function: str, /, *arguments: Any, **options: Any) -> Code:
    return Code(f"{function}({', '.join(_arguments(arguments, options))})")


def statement(start: str, /, *arguments: Any, **options: Any) -> list[str]:
    """Returns a call on one line if it fits there, and otherwise with a line for each argument."""
    line = call(start, *arguments, **options)
    if len(line) <= WIDTH:
        return [line]
    return [f"{start}(", *(f"    {one}," for one in _arguments(arguments, options)), ")"]


def comment(text: str, hanging: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent="# ", subsequent_indent=f"# {hanging}")


@dataclass
class Examples:
    """These lines make `x_train`, `y_train`, `x_test` and `y_test`, or the data sets that take their place."""

    lines: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    """Each is a sentence on what nnlab does otherwise."""
    has_test: bool = True
    validation_share: float = 0.0
    has_own_validation: bool = False
    is_batched: bool = False
    """The examples are `train_data`, `validation_data` and `test_data`, of raw pixels."""
    has_own_width: bool = False
    """The number of features may differ from nnlab's, so the model reads it from `x_train`."""
    open_shape: tuple[int | None, ...] | None = None
    """An example has this shape, if the config leaves one of its lengths open."""
    is_text: bool = False
    white: float = 1.0
    """Where the model scales its own pixels, an autoencoder's targets are still to be divided by this."""
