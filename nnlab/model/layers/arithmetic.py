"""Works out a hand calculation such as `(3·3)·32·64 + 64`."""

import ast
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction

from nnlab.errors import quoted

_LONGEST = 2000
_SIGNS = str.maketrans(
    dict.fromkeys("·⋅∙×✕xX", "*")
    | dict.fromkeys("−–", "-")
    | dict.fromkeys("]⌋⌉", ")")
    | {"÷": "/", "^": "**", "²": "**2", "³": "**3", "[": "(", "⌊": "floor(", "⌈": "ceil("}
)
_GROUPED = re.compile(r"(?<![\d.])\d+(?:[, '\u00a0\u202f]\d{3})+(?!\d)")
_LEADING_ZEROS = re.compile(r"(?<![\d._])0+(?=\d)")
_IMPLIED_PRODUCT = re.compile(r"(?<=[\d)])\s*(?=\()|(?<=\))\s*(?=\d)")
# The exponent is short, so that no number takes long to build.
_ALLOWED = re.compile(r"(?:[0-9_ .()*/+-]|(?<=[\d.])[eE][+-]?\d{1,2}(?![\d_])|floor|ceil)+")
_ROUNDINGS: dict[str, Callable[[Fraction], int]] = {"floor": math.floor, "ceil": math.ceil}


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent not in range(-32, 33) or max(abs(base.numerator), base.denominator) > 10**9:
        raise ValueError
    return base ** int(exponent)


_OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction | int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: _power,
}


def _value(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(int() | float() as number):
            return Fraction(str(number))
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return Fraction(_OPERATORS[type(sign)](_value(left), _value(right)))
        case ast.Call(ast.Name(name), [argument], []) if name in _ROUNDINGS:
            return Fraction(_ROUNDINGS[name](_value(argument)))
    raise ValueError


def evaluate(text: str) -> Fraction | None:
    """Returns the exact value of arithmetic such as `1./255` or `8(27 + 1)`, or None if the text is not arithmetic."""
    if len(text) > _LONGEST:
        return None
    source = _IMPLIED_PRODUCT.sub("*", _LEADING_ZEROS.sub("", text.strip().translate(_SIGNS)))
    try:
        value = _value(ast.parse(source, mode="eval").body) if _ALLOWED.fullmatch(source) else None
    except (ValueError, SyntaxError, ZeroDivisionError, RecursionError, MemoryError):
        return None
    return None if value is None or abs(value) > 10**100 else value


def calculate(text: str) -> int:
    """Returns a whole count, whose digits may be grouped in threes."""
    value = evaluate(_GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), text))
    if value is None:
        raise ValueError(f"expected a whole number or arithmetic such as 784*256 + 256, but found {quoted(text)}.")
    if value.denominator != 1:
        raise ValueError(f"{quoted(text)} does not come to a whole count. Use // to round down.")
    return int(value)


def split_outside_brackets(text: str, separators: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for index, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if not depth and character in separators:
            parts.append(text[start:index].strip())
            start = index + 1
    return [*parts, text[start:].strip()]


def tuple_items(text: str) -> list[str] | None:
    """Returns the items of `(3, 3)`, `[3, 3]`, `(784,)` or `3, 3`, or None if the text is not a tuple."""
    text = text.strip()
    items = split_outside_brackets(text, ",")
    if len(items) == 1 and text[:1] + text[-1:] in ("()", "[]"):
        items = split_outside_brackets(text[1:-1], ",")
    if len(items) == 1:
        return None
    return items if items[-1] else items[:-1]
