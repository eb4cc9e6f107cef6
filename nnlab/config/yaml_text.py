"""Reads YAML as plain lists, dicts and text, with the line of every key, and writes it back."""

from collections.abc import Iterator
from typing import Any

import yaml

from nnlab.errors import InputError, KeyPath, quoted

MAX_BYTES = 1_000_000
MAX_DEPTH = 40
MAX_VALUES = 100_000

_LONGEST_JOINED = 2000
_NULLS = ("", "~", "null", "Null", "NULL")


def _is_bare(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.style


def _continues(value: str, piece: str) -> bool:
    """Inside { }, YAML cuts `(3, 3)` and `18,010` at the comma, and takes the rest for a key without a value."""
    if len(value) > _LONGEST_JOINED:
        return False
    return piece[:1].isdigit() or (value.count("(") > value.count(")") and (")" in piece or not piece.islower()))


class _Reader:
    """Builds values from parser events, so that no tag can construct an object."""

    def __init__(self, events: Iterator[Any], origin: str) -> None:
        self.events = events
        self.origin = origin
        self.lines: dict[KeyPath, int] = {}
        self.anchors: dict[str, Any] = {}
        self.values = 0
        self.line = 1

    def refuse(self, problem: str) -> InputError:
        return InputError(f"{self.origin}:{self.line}: {problem}")

    def count(self, depth: int) -> None:
        self.values += 1
        if self.values > MAX_VALUES:
            raise self.refuse(f"more than {MAX_VALUES:,} values, with aliases expanded; that is the limit.")
        if depth > MAX_DEPTH:
            raise self.refuse(f"nested more than {MAX_DEPTH} deep; that is the limit.")

    def copy(self, value: Any, depth: int) -> Any:
        self.count(depth)
        if isinstance(value, dict):
            return {key: self.copy(item, depth + 1) for key, item in value.items()}
        return [self.copy(item, depth + 1) for item in value] if isinstance(value, list) else value

    def until(self, end: type[yaml.Event]) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            self.line = event.start_mark.line + 1 if event.start_mark else self.line
            yield event

    def value(self, event: Any, path: KeyPath) -> Any:
        self.lines.setdefault(path, self.line)
        self.count(len(path))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(f"*{event.anchor} refers to no anchor that ends above it.")
            return self.copy(self.anchors[event.anchor], len(path))
        if event.tag:
            raise self.refuse(f"YAML tags such as {event.tag} are not allowed. Give a plain value.")
        result: Any
        if isinstance(event, yaml.ScalarEvent):
            result = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            items = enumerate(self.until(yaml.SequenceEndEvent))
            result = [self.value(item, (*path, index)) for index, item in items]
        else:
            result = self.mapping(path, bool(event.flow_style))
        if event.anchor:
            self.anchors[event.anchor] = result
        return result

    def mapping(self, path: KeyPath, is_inline: bool) -> dict[str, Any]:
        result: dict[str, Any] = {}
        last, end, may_go_on = "", 0, False
        for key in self.until(yaml.MappingEndEvent):
            gap = key.start_mark.index - end
            end = key.end_mark.index
            if not isinstance(key, yaml.ScalarEvent):
                raise self.refuse("a key must be a plain name.")
            here, event = (*path, key.value), next(self.events)
            if may_go_on and _is_bare(event) and not event.value and _continues(result[last], key.value):
                result[last] += ("," if gap == 1 else ", ") + key.value
                continue
            if key.value in result:
                raise self.refuse(f"{quoted(key.value)} is repeated; it is first set on line {self.lines[here]}.")
            result[key.value] = self.value(event, here)
            last, end = key.value, event.end_mark.index
            may_go_on = is_inline and _is_bare(event) and result[last] is not None
        merged = result.pop("<<", [])
        for inherited in merged if isinstance(merged, list) else [merged]:
            if not isinstance(inherited, dict):
                raise self.refuse("<< takes an alias of a section.")
            result = inherited | result
        return result


def _in_plain_words(error: yaml.MarkedYAMLError) -> str:
    start = error.context_mark.line + 1 if error.context_mark else None
    if error.context in ("while parsing a flow mapping", "while parsing a flow sequence"):
        bracket = "{" if "mapping" in error.context else "["
        return f"the {bracket} on line {start} is never closed, or a comma is missing after it."
    if error.context in ("while parsing a block mapping", "while parsing a block collection"):
        return f"this line does not fit the ones above it. Check the indentation, from line {start} on."
    since = f" ({error.context} from line {start})" if start else ""
    return f"{error.problem}{since}. Check the brackets, and indent with spaces, not tabs."


def parse(text: bytes | str, origin: str) -> tuple[Any, dict[KeyPath, int]]:
    """Returns the document and the line of each path in it. Every scalar but null stays text."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{origin}: larger than {MAX_BYTES:,} bytes, the limit for a config.")
    reader = _Reader(yaml.parse(text, Loader=yaml.CSafeLoader), origin)
    try:
        events = reader.until(yaml.StreamEndEvent)
        documents = [reader.value(event, ()) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        reader.line = error.problem_mark.line + 1 if error.problem_mark else reader.line
        raise reader.refuse(f"not valid YAML: {_in_plain_words(error)}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(f"{origin}: this is not text in UTF-8. Save it as UTF-8.") from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise reader.refuse("a second document starts after ---. Keep one config in a file.")
    return (documents[0] if documents else None), reader.lines


class _Inline(dict[str, Any]):
    """A section of this class is written on one line."""


class _Dumper(yaml.SafeDumper):
    # Text that was parsed here is written back bare, as 0.1 and not '0.1'; only null needs telling apart.
    def represent_str(self, data: str) -> yaml.ScalarNode:
        tag = self.resolve(yaml.ScalarNode, data, (True, False))
        return self.represent_scalar("tag:yaml.org,2002:str" if data in _NULLS else tag, data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(_Inline, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))


def _compact(value: Any) -> Any:
    if isinstance(value, dict):
        section = {key: _compact(item) for key, item in value.items()}
        return _Inline(section) if "type" in section and not {"layers", "branches"} & set(section) else section
    return [_compact(item) for item in value] if isinstance(value, list) else value


def dump(document: Any) -> str:
    """Returns the document as YAML, with one line for each layer."""
    compact = _compact(document)
    return yaml.dump(compact, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=1000)


def inline(value: Any, bare: bool = False) -> str:
    """Returns a value as it would stand after `key:` or `-`. With `bare`, text such as -999 gets no quotes."""
    dumper = _Dumper if bare else yaml.SafeDumper
    text = yaml.dump([value], Dumper=dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6)
    return str(text)[1:-2]


def comment(text: str) -> str:
    """Returns a comment of one line whatever the text holds, so that a name from the data cannot add settings."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)
