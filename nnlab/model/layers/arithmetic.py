"""Works out a hand calculation such as `(3·3)·32·64 + 64`."""

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction

from nnlab.errors import quoted

_LONGEST = 2000
_SIGNS = str.maketrans({"·": "*", "×": "*", "x": "*", "X": "*", "−": "-", "÷": "/", "^": "**", "²": "**2"})
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent not in range(33) or max(abs(base.numerator), base.denominator) > 10**9:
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
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return Fraction(node.value)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return Fraction(_OPERATORS[type(node.op)](_value(node.left), _value(node.right)))
    raise ValueError


def calculate(text: str) -> int:
    source = _THOUSANDS_COMMA.sub("", text.strip().translate(_SIGNS))
    try:
        if len(source) > _LONGEST or not re.fullmatch(r"[0-9_ ()*/+-]+", source):
            raise ValueError
        value = _value(ast.parse(source, mode="eval").body)
    except (ValueError, SyntaxError, ZeroDivisionError, RecursionError, MemoryError):
        problem = f"expected a whole number or arithmetic such as 784*256 + 256, but found {quoted(text)}."
        raise ValueError(problem) from None
    if value.denominator != 1 or abs(value) > 10**100:
        raise ValueError(f"{quoted(text)} does not come to a whole count. Use // to round down.")
    return int(value)
