"""Works out Python's own operators and functions on plain values, within limits on their size."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from nnlab.teaching.keras_in.values import is_number

MOST_ITEMS = 2000
_LARGEST_NUMBER = 1e40
_COLLECTIONS = (list, tuple, str, range, dict)

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow, ast.USub: operator.neg,
    ast.UAdd: operator.pos, ast.Not: operator.not_, ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "range": range, "int": int, "float": float, "str": str, "bool": bool, "abs": abs, "min": min, "max": max,
    "sum": lambda items: sum(items), "sorted": sorted, "round": lambda x, digits=None: round(x, digits and digits % 99),
    "math.ceil": math.ceil, "math.floor": math.floor, "math.sqrt": math.sqrt, "math.log": math.log,
    "math.log2": math.log2, "numpy.ceil": math.ceil, "numpy.sqrt": math.sqrt,
    "math.prod": lambda items: math.prod(filter(is_number, items)),
    "numpy.prod": lambda items: math.prod(filter(is_number, items)),
}  # fmt: skip
_ON_COLLECTIONS: dict[str, Callable[..., Any]] = {
    "len": len, "list": list, "tuple": tuple, "dict": dict, "reversed": lambda items: list(reversed(items)),
    "enumerate": lambda items, start=0: list(enumerate(items, start)),
    "zip": lambda *lists, strict=False: list(zip(*lists, strict=strict)),
}  # fmt: skip
FUNCTIONS = _ON_NUMBERS | _ON_COLLECTIONS


class CannotTell(Exception):
    """The value is not plain, or is too large to work out."""


def is_plain(value: Any) -> bool:
    """Counts as it goes, since a list that holds another twice doubles in size with each line of a script."""
    waiting = [value]
    for _ in range(10 * MOST_ITEMS):
        if not waiting:
            return True
        value = waiting.pop()
        if isinstance(value, list | tuple | dict):
            waiting += value.items() if isinstance(value, dict) else value
        elif not isinstance(value, int | float | str | range | slice | None) and value is not ...:
            return False
    return False


def _is_long(value: Any) -> bool:
    return isinstance(value, _COLLECTIONS) and len(value) > MOST_ITEMS


def bounded(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        if any(map(_is_long, arguments)):
            raise CannotTell
        result = function(*arguments, **options)
        if _is_long(result) or isinstance(result, complex) or (is_number(result) and abs(result) > _LARGEST_NUMBER):
            raise CannotTell
    except (ArithmeticError, LookupError, TypeError, ValueError):
        raise CannotTell from None
    return result


def operate(sign: ast.AST, *operands: Any) -> Any:
    left, right = operands[0], operands[-1]
    is_join = isinstance(sign, ast.Add | ast.Mult) and any(isinstance(one, list | tuple) for one in operands)
    if type(sign) not in _OPERATORS or not (is_join or is_plain(operands)):
        raise CannotTell
    is_vast_power = isinstance(sign, ast.Pow) and is_number(right) and abs(right) > 200
    is_vast_repeat = isinstance(sign, ast.Mult) and any(
        isinstance(items, _COLLECTIONS) and is_number(times) and times > MOST_ITEMS
        for items, times in ((left, right), (right, left))
    )
    if is_vast_power or is_vast_repeat or (isinstance(sign, ast.Mod) and isinstance(left, str)):
        raise CannotTell
    return bounded(_OPERATORS[type(sign)], *operands)


def call(name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    if (name in _ON_NUMBERS and not is_plain([arguments, options])) or "**" in options:
        raise CannotTell
    if name == "str" and not all(isinstance(one, int | float | str) for one in arguments):
        raise CannotTell
    return bounded(FUNCTIONS[name], *arguments, **options)
