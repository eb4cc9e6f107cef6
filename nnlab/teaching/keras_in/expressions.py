"""Works out the value of an expression from its syntax. Nothing of the script is ever run."""

import ast
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from nnlab.teaching.keras_in import plain
from nnlab.teaching.keras_in.arrays import Array
from nnlab.teaching.keras_in.library import Library, Method, imported, usual_meaning
from nnlab.teaching.keras_in.values import Made, Model, Name, Refusal, Tensor, Unknown

Scope = ChainMap[str, Any]
_MOST_STEPS = 200_000


@dataclass(frozen=True)
class Function:
    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    prefix: str
    defaults: dict[str, Any]


@dataclass(frozen=True)
class Partial:
    function: Any
    arguments: list[Any]
    options: dict[str, Any]


@dataclass(frozen=True)
class Constants:
    """A plain class is often used to hold a script's settings."""

    values: dict[str, Any]


class Expressions(ABC):
    def __init__(self) -> None:
        self.library = Library()
        self.scope: Scope = ChainMap({"__name__": "__main__"})
        self.prefix = ""

    @abstractmethod
    def assign(self, target: ast.expr, value: Any) -> None: ...

    @abstractmethod
    def run_function(self, function: Function, arguments: list[Any], options: dict[str, Any], node: ast.AST) -> Any: ...

    def place(self, node: ast.AST) -> str:
        return f"{self.prefix}{getattr(node, 'lineno', 1)}"

    def count_step(self, node: ast.AST) -> None:
        self.library.steps += 1
        if self.library.steps > _MOST_STEPS:
            problem = "following the script this far takes too many steps. Put the model's code in a file of its own."
            raise Refusal(self.place(node), problem)

    def unknown(self, node: ast.AST) -> Unknown:
        text = ast.unparse(node).partition("\n")[0]
        text = text if len(text) < 60 else f"{text[:60]}…"
        problem = f"the model depends on `{text}`, which nnlab cannot work out without running the script."
        return Unknown(self.place(node), f"{problem} Write its value out, or import the saved .keras file.")

    def function(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        given = node.args
        names = [one.arg for one in given.posonlyargs + given.args]
        defaults = dict(zip(reversed(names), map(self.value, reversed(given.defaults)), strict=False))
        named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        defaults |= {one.arg: self.value(default) for one, default in named if default}
        return Function(node, self.scope, self.prefix, defaults)

    def value(self, node: ast.expr | None) -> Any:
        if node is None:
            return None
        self.count_step(node)
        try:
            return self._value(node)
        except plain.CannotTell:
            return self.unknown(node)

    def truth(self, node: ast.expr) -> bool | None:
        value = self.value(node)
        return bool(value) if plain.is_plain(value) or isinstance(value, list | tuple | Made | Model) else None

    def items(self, node: ast.expr) -> list[Any]:
        value = self.value(node)
        if not isinstance(value, list | tuple | range | dict | str):
            raise plain.CannotTell
        return list(plain.bounded(list, value))

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return plain.bounded(lambda: value)
            case ast.Name(name):
                return self.scope[name] if name in self.scope else usual_meaning(name) or self.unknown(node)
            case ast.List(elements) | ast.Tuple(elements):
                return (list if isinstance(node, ast.List) else tuple)(self._spread(elements))
            case ast.Dict(keys, values):
                return self._section(keys, values)
            case ast.BinOp(left, sign, right):
                return self.operate(sign, self.value(left), self.value(right), node)
            case ast.UnaryOp(sign, operand):
                return plain.operate(sign, self.value(operand))
            case ast.Compare(left, signs, others):
                sides = list(map(self.value, [left, *others]))
                return all(map(_compare, signs, sides, sides[1:]))
            case ast.BoolOp(sign, operands):
                for index, operand in enumerate(operands, 1):
                    if not plain.is_plain(result := self.value(operand)) and operands[index:]:
                        self._pass_over(node, operands[index:])
                        raise plain.CannotTell
                    if bool(result) == isinstance(sign, ast.Or):
                        break
                return result
            case ast.IfExp(test, body, otherwise) if (truth := self.truth(test)) is not None:
                return self.value(body if truth else otherwise)
            case ast.JoinedStr(parts):
                return plain.bounded("".join, list(map(self.value, parts)))
            case ast.FormattedValue(value, -1, None):
                return plain.call("str", [self.value(value)], {})
            case ast.Slice(lower, upper, step) if plain.is_plain(ends := list(map(self.value, (lower, upper, step)))):
                return slice(*ends)
            case ast.Subscript(holder, key):
                return self._index(self.value(holder), self.value(key), node)
            case ast.Attribute(holder, name):
                return self._attribute(self.value(holder), name, node)
            case ast.ListComp(element, loops) | ast.GeneratorExp(element, loops):
                return self._comprehension(element, loops)
            case ast.Lambda():
                return self.function(node)
            case ast.NamedExpr(target, value):
                self.assign(target, self.value(value))
                return self.value(target)
            case ast.Call(function, arguments, keywords):
                called = self.value(function)
                keys = [ast.Constant(one.arg) if one.arg else None for one in keywords]
                try:
                    given = self._spread(arguments)
                except plain.CannotTell:
                    return self.call(called, [self.unknown(node)], {"**": self.unknown(node)}, node)
                return self.call(called, given, self._section(keys, [one.value for one in keywords]), node)
        self._pass_over(node, ast.iter_child_nodes(node))
        raise plain.CannotTell

    def _pass_over(self, node: ast.AST, parts: Iterable[ast.AST]) -> None:
        """An expression that is not followed may still change a model, as `unknown and model.add(...)` does."""
        before, self.library.doubt = self.library.doubt, self.library.doubt or self.unknown(node)
        for child in parts:
            if isinstance(child, ast.expr):
                self.value(child)
        self.library.doubt = before

    def _spread(self, elements: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for element in elements:
            values += self.items(element.value) if isinstance(element, ast.Starred) else [self.value(element)]
        return list(plain.bounded(list, values))

    def _section(self, keys: Any, values: list[ast.expr]) -> dict[Any, Any]:
        section: dict[Any, Any] = {}
        for key, value in zip(keys, map(self.value, values), strict=True):
            if key is None:
                section |= value if isinstance(value, dict) else {"**": value}
            elif isinstance(name := self.value(key), str | int):
                section[name] = value
            else:
                raise plain.CannotTell
        return section

    def _comprehension(self, element: ast.expr, loops: list[ast.comprehension]) -> list[Any]:
        def results(loop: ast.comprehension, *inner: ast.comprehension) -> Iterator[Any]:
            for item in self.items(loop.iter):
                self.assign(loop.target, item)
                if None in (truths := list(map(self.truth, loop.ifs))):
                    raise plain.CannotTell
                if all(truths):
                    yield from results(*inner) if inner else [self.value(element)]

        self.scope = self.scope.new_child()
        try:
            return list(results(*loops))
        except plain.CannotTell:
            self._pass_over(loops[0].iter, [element])
            raise
        finally:
            self.scope = self.scope.parents

    def operate(self, sign: ast.operator, left: Any, right: Any, node: ast.AST) -> Any:
        if isinstance(left, Array):
            return left.combined(sign, right)
        if isinstance(sign, ast.Add) and isinstance(left, Tensor) and isinstance(right, Tensor):
            return Tensor(Made("Add", {}, self.place(node)), [left, right], self.place(node))
        if unknown := next((one for one in (left, right) if isinstance(one, Unknown)), None):
            return Unknown(unknown.place, unknown.problem)
        return plain.operate(sign, left, right)

    def _index(self, holder: Any, key: Any, node: ast.AST) -> Any:
        if isinstance(holder, Array):
            return plain.bounded(holder.indexed, key)
        if isinstance(holder, Tensor):
            return Tensor(Made("GetItem", {"key": key}, self.place(node)), [holder], self.place(node))
        if not isinstance(holder, list | tuple | dict | str | range) or not plain.is_plain(key):
            raise plain.CannotTell
        return plain.bounded(lambda: holder[key])

    def _attribute(self, holder: Any, name: str, node: ast.AST) -> Any:
        if isinstance(holder, Name):
            return None if name == "newaxis" else imported(f"{holder.dotted}.{name}")
        if isinstance(holder, Constants) and name in holder.values:
            return holder.values[name]
        return self.library.attribute(holder, name)

    def call(self, function: Any, arguments: list[Any], options: dict[str, Any], node: ast.AST) -> Any:
        if isinstance(function, Function):
            return self.run_function(function, arguments, options, node)
        if isinstance(function, Partial):
            return self.call(function.function, function.arguments + arguments, function.options | options, node)
        if function == Name("functools.partial") and arguments:
            return Partial(arguments[0], arguments[1:], options)
        if isinstance(function, Method) and isinstance(function.owner, list | dict):
            return self._collection_method(function.owner, function.name, arguments, node)
        return self.library.call(function, arguments, options, self.place(node))

    def _collection_method(self, owner: Any, name: str, arguments: list[Any], node: ast.AST) -> Any:
        if name in ("items", "keys", "values", "get", "copy") and hasattr(owner, name):
            result = plain.bounded(getattr(owner, name), *arguments)
            return result if name in ("get", "copy") else list(result)
        if name in ("append", "extend", "insert", "pop", "reverse", "update") and hasattr(owner, name):
            is_followed = name not in ("extend", "update") or all(isinstance(one, list | dict) for one in arguments)
            if is_followed and (arguments or name != "update") and not self.library.doubt:
                return plain.bounded(lambda *given: getattr(owner, name)(*given), *arguments)
        if name not in ("index", "count"):
            self.forget(owner, self.library.doubt or self.unknown(node))
        raise plain.CannotTell

    def forget(self, collection: Any, unknown: Unknown) -> None:
        """A list or a dict that changed in an unknown way is unknown under all of its names."""
        for names in self.scope.maps:
            names.update({name: unknown for name, value in names.items() if value is collection})
        if isinstance(collection, list):
            collection[:] = [unknown]
        elif isinstance(collection, dict):
            collection.update(dict.fromkeys([*collection, "**"], unknown))


def _compare(sign: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(sign, ast.Is | ast.IsNot) and right is None and not isinstance(left, Unknown | Method):
        return (left is None) == isinstance(sign, ast.Is)
    return plain.operate(sign, left, right)
