"""Rewords pydantic's errors for the person who wrote the config."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from nnlab.config.keras_names import lacking
from nnlab.errors import KeyPath, dotted, quoted
from nnlab.settings import UnknownName

_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list",
    "dict": "a section of key: value lines",
    "model": "a section of key: value lines",
}


def _path_in(document: Any, location: KeyPath) -> KeyPath:
    """Returns pydantic's location without the names of union members, which are not in the file."""
    path: KeyPath = ()
    for key in location:
        is_index = isinstance(document, list) and isinstance(key, int) and key < len(document)
        if is_index or (isinstance(document, dict) and key in document):
            document = document[key]
            path += (key,)
    return path


def _found(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a section" if isinstance(value, dict) else f"a list of {len(value)}"
    return "nothing" if value is None else quoted(value)


def _problem(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "value_error":
        cause = context["error"]
        if isinstance(cause, UnknownName) and (advice := lacking(cause.name, cause.kind)):
            return str(UnknownName(cause.name, cause.kind, advice))
        return str(cause)
    if kind == "section":
        return error["msg"]
    if kind == "missing":
        name = error["loc"][-1]
        return f'the setting "{name}" is missing.' if isinstance(name, str) else "this list is too short."
    if kind == "string_pattern_mismatch":
        expected = "a name of letters, digits and underscores"
    elif kind == "too_long":
        expected = f"at most {context['max_length']} in this list"
    elif kind == "too_short":
        expected = f"at least {context['min_length']} in this list"
    else:
        expected = _EXPECTED.get(kind.split("_")[0]) or error["msg"].removeprefix("Input should be ")
    return f"expected {expected}, but found {_found(error['input'])}."


def explain(failure: ValidationError, document: Any) -> list[tuple[KeyPath, str]]:
    """Returns, for each place that is wrong, the path whose line to show and the message."""
    found: dict[KeyPath, tuple[KeyPath, str]] = {}
    for error in failure.errors(include_url=False):
        path = _path_in(document, error["loc"])
        # A list whose entries failed is also reported as too short, which would mislead.
        if error["type"] == "too_short" and any(other[: len(path)] == path for other in found):
            continue
        key = error.get("ctx", {}).get("key") if error["type"] == "section" else None
        text = f"{dotted(path)}: {_problem(error)}" if path else _problem(error)
        found.setdefault(path, ((*path, key) if key else path, text))
    return list(found.values())
