"""Follows a script's statements in order, to find the models that it would make."""

import ast
from contextlib import suppress
from typing import Any

from nnlab.teaching.keras_in import plain
from nnlab.teaching.keras_in.expressions import Constants, Expressions, Function
from nnlab.teaching.keras_in.library import Library, Subclass, imported
from nnlab.teaching.keras_in.source import Cell
from nnlab.teaching.keras_in.values import Model, Name, Refusal, Unknown

_DEEPEST_CALL = 20


class _Jump(Exception):
    """This carries a return, a break or a continue to where it takes effect."""

    def __init__(self, node: ast.stmt, value: Any = None) -> None:
        self.node, self.value = node, value


class _Follower(Expressions):
    """Code that may or may not run is followed once, under a doubt, so that whatever it changes becomes unknown."""

    def __init__(self) -> None:
        super().__init__()
        self._depth = 0
        self._may_have_returned = False
        self._globals: set[str] = set()

    def assign(self, target: ast.expr, value: Any) -> None:
        doubt = self.library.doubt
        match target:
            case ast.Name(name):
                if isinstance(value, Model) and not self._depth:
                    value.name = name
                (self.scope.maps[-1] if name in self._globals else self.scope)[name] = doubt or value
            case ast.Tuple(targets) | ast.List(targets):
                is_starred = any(isinstance(one, ast.Starred) for one in targets)
                if is_starred or not isinstance(value, list | tuple) or len(value) != len(targets):
                    unknown = value if isinstance(value, Unknown) else self.unknown(target)
                    value = [Unknown(unknown.place, unknown.problem) for _ in targets]
                for one, item in zip(targets, value, strict=True):
                    self.assign(one.value if isinstance(one, ast.Starred) else one, item)
            case ast.Attribute(holder, name):
                if isinstance(owner := self.value(holder), Constants):
                    owner.values[name] = doubt or value
                self.library.set_attribute(owner, name, doubt or value, self.place(target))
            case ast.Subscript(holder, key) if isinstance(owner := self.value(holder), list | dict):
                try:
                    plain.bounded(owner.__setitem__, self._key(key), value)
                except plain.CannotTell:
                    self.forget(owner, doubt or self.unknown(target))

    def _key(self, node: ast.expr) -> Any:
        if self.library.doubt or not plain.is_plain(key := self.value(node)):
            raise plain.CannotTell
        return key

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.count_step(statement)
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Import(names):
                for one in names:
                    top = one.name.partition(".")[0]
                    self.scope[one.asname or top] = imported(one.name if one.asname else top)
            case ast.ImportFrom(module, names):
                self.scope.update({one.asname or one.name: imported(f"{module}.{one.name}") for one in names})
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, value) if value:
                self.assign(target, self.value(value))
            case ast.AugAssign(target, sign, value):
                self.assign(target, self.value(ast.copy_location(ast.BinOp(target, sign, value), node)))
            case ast.Expr(value):
                self.value(value)
            case ast.FunctionDef(name):
                self.scope[name] = self.library.doubt or self.function(node)
            case ast.ClassDef(name):
                self.scope[name] = self._class(node)
            case ast.If(test, body, otherwise):
                if (truth := self.truth(test)) is None:
                    self._perhaps(test, body, otherwise)
                else:
                    self.run(body if truth else otherwise)
            case ast.For() | ast.While():
                self._loop(node)
            case ast.Match(subject, cases):
                self._perhaps(subject, *(case.body for case in cases))
            case ast.With(items, body):
                for item in items:
                    if item.optional_vars:
                        self.assign(item.optional_vars, self.unknown(item.context_expr))
                self.run(body)
            case ast.Try(body, _, otherwise, final):
                self.run(body + otherwise + final)
            case ast.Delete(targets):
                for target in targets:
                    if isinstance(target, ast.Subscript):
                        self.forget(self.value(target.value), self.unknown(node))
            case ast.Global(names):
                self._globals |= set(names)
            case ast.Nonlocal(names):
                for outer in self.scope.maps:
                    outer.update({name: self.unknown(node) for name in names if name in outer})
            case ast.Return(value):
                raise _Jump(node, self.value(value))
            case ast.Break() | ast.Continue():
                raise _Jump(node)

    def _class(self, node: ast.ClassDef) -> Any:
        for base in map(self.value, node.bases):
            if isinstance(base, Subclass) or (isinstance(base, Name) and base.dotted.startswith("keras.")):
                is_model = base.is_model if isinstance(base, Subclass) else base.last in ("Model", "Sequential")
                return Subclass(node.name, self.place(node), is_model)
        self.scope = self.scope.new_child()
        self.run([one for one in node.body if isinstance(one, ast.Assign | ast.AnnAssign)])
        values, self.scope = dict(self.scope.maps[0]), self.scope.parents
        return Constants(values)

    def _perhaps(self, condition: ast.expr, *bodies: list[ast.stmt]) -> None:
        """If one of the bodies may jump, the doubt goes on to the end of the loop or the function."""
        before, has_jumped = self.library.doubt, False
        self.library.doubt = before or self.unknown(condition)
        for body in bodies:
            try:
                self.run(body)
            except _Jump as jump:
                has_jumped = True
                self._may_have_returned |= isinstance(jump.node, ast.Return)
        if not has_jumped:
            self.library.doubt = before

    def _turn(self, body: list[ast.stmt]) -> bool:
        """Follows one turn of a loop, and returns whether the loop goes on."""
        try:
            self.run(body)
        except _Jump as jump:
            if isinstance(jump.node, ast.Return):
                raise
            return isinstance(jump.node, ast.Continue)
        return True

    def _turns(self, node: ast.For | ast.While) -> bool:
        """Returns whether the loop ended without a break."""
        if isinstance(node, ast.For):
            for item in self.items(node.iter):
                self.assign(node.target, item)
                if not self._turn(node.body):
                    return False
            return True
        for _ in range(plain.MOST_ITEMS):
            if (truth := self.truth(node.test)) is None:
                break
            if not truth or not self._turn(node.body):
                return not truth
        raise plain.CannotTell

    def _loop(self, node: ast.For | ast.While) -> None:
        before = self.library.doubt
        try:
            if self._turns(node):
                self.run(node.orelse)
        except plain.CannotTell:
            if isinstance(node, ast.For):
                self.assign(node.target, self.unknown(node.iter))
            self._perhaps(node.iter if isinstance(node, ast.For) else node.test, node.body, node.orelse)
        if not self._may_have_returned:
            self.library.doubt = before

    def run_function(self, function: Function, arguments: list[Any], options: dict[str, Any], node: ast.AST) -> Any:
        if self._depth >= _DEEPEST_CALL or "**" in options:
            return self.library.call(None, arguments, options, self.place(node))
        given = function.node.args
        names = [one.arg for one in given.posonlyargs + given.args]
        every_name = names + [one.arg for one in given.kwonlyargs]
        missing = Unknown(self.place(node), "the model needs an argument that this call lacks. Give it.")
        own = dict.fromkeys(every_name, missing) | function.defaults | dict(zip(names, arguments, strict=False))
        own |= {name: value for name, value in options.items() if name in every_name}
        if given.vararg:
            own[given.vararg.arg] = tuple(arguments[len(names) :])
        if given.kwarg:
            own[given.kwarg.arg] = {name: value for name, value in options.items() if name not in every_name}
        outer = self.scope, self.prefix, self._globals, self._may_have_returned, self.library.doubt
        self.scope, self.prefix = function.scope.new_child(own), function.prefix
        self._globals, self._may_have_returned = set(), False
        self._depth += 1
        try:
            if isinstance(function.node, ast.Lambda):
                return self.value(function.node.body)
            self.run(function.node.body)
            return self.library.doubt
        except _Jump as jump:
            return self.library.doubt or jump.value
        finally:
            self._depth -= 1
            self.scope, self.prefix, self._globals, self._may_have_returned, self.library.doubt = outer

    def call_builders(self) -> None:
        """A file may define `build_model()` and leave the calling to another."""
        for name, function in list(self.scope.items()):
            if isinstance(function, Function):
                self.prefix = function.prefix
                if isinstance(model := self.run_function(function, [], {}, function.node), Model):
                    model.name = name


def follow(cells: list[Cell]) -> Library:
    """Returns the library's record of what the script asked of Keras."""
    follower = _Follower()
    for cell in cells:
        follower.prefix = cell.prefix
        for statement in cell.statements:
            try:
                with suppress(_Jump):
                    follower.run([statement])
            except RecursionError:
                raise Refusal(follower.place(statement), "this is nested too deeply to follow. Split it up.") from None
    if not follower.library.models:
        follower.call_builders()
    return follower.library
