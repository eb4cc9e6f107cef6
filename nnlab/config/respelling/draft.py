"""A draft is a parsed config whose settings can move without losing the place where they were written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nnlab.errors import KeyPath, SettingError, dotted


def _below(places: dict[KeyPath, Any], old: KeyPath, new: KeyPath) -> dict[KeyPath, Any]:
    return {(*new, *path[len(old) :]): place for path, place in places.items() if path[: len(old)] == old}


def _layers_in(value: Any, path: KeyPath) -> Iterator[KeyPath]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _layers_in(item, (*path, index))
    elif value is not None:
        yield path
        for key in ("layers", "shortcut", "branches", "layer") if isinstance(value, dict) else ():
            yield from _layers_in(value.get(key), (*path, key))


@dataclass
class Draft:
    document: dict[str, Any]
    folder: Path
    lines: dict[KeyPath, int] = field(default_factory=dict)
    overrides: dict[KeyPath, str] = field(default_factory=dict)
    is_overriding: bool = False
    """What is left to respell was set after the file was read, and so it replaces what the file says."""
    learning_rate: Any = None
    """A rate that was written outside the optimizer also holds for an optimizer that an override names."""

    def get(self, path: KeyPath) -> Any:
        value: Any = self.document
        for key in path:
            if isinstance(value, list) and isinstance(key, int) and key < len(value):
                value = value[key]
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    def section(self, path: KeyPath) -> dict[str, Any]:
        """Returns the section at this path, or an empty one that is no part of the document."""
        value = self.get(path)
        return value if isinstance(value, dict) else {}

    def put(self, path: KeyPath, value: Any) -> None:
        self.get(path[:-1])[path[-1]] = value

    def layer_paths(self) -> list[KeyPath]:
        return list(_layers_in(self.get(("model", "layers")), ("model", "layers")))

    def settle(self, source: KeyPath, target: KeyPath, value: Any) -> None:
        """Sets `target` to a value that was written at `source`."""
        if self.get(target) not in (None, value) and not self.is_overriding:
            raise SettingError(source, f"this is also set as {dotted(target)}, to another value. Keep one of the two.")
        self.put(target, value)
        self.lines.update(_below(self.lines, source, target))
        self.overrides.update(_below(self.overrides, source, target))

    def move(self, source: KeyPath, target: KeyPath) -> None:
        self.settle(source, target, self.get(source[:-1]).pop(source[-1]))

    def drop_first_layer(self) -> None:
        del self.document["model"]["layers"][0]
        lines = dict(self.lines)
        self.lines.clear()
        for path, line in lines.items():
            match path:
                case ("model", "layers", int(index), *rest):
                    if index:
                        self.lines["model", "layers", index - 1, *rest] = line
                case _:
                    self.lines[path] = line
