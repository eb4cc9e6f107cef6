"""An override is a `KEY=VALUE` on the command line that changes one setting."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnlab.config import yaml_text
from nnlab.errors import InputError, KeyPath, dotted, quoted

_SHORT_FORMS = {"expect": "params", "data": "source", "forecast": "steps"}
_DEFAULT_TYPES = {"optimizer": "Adam", "schedule": "constant"}
# Setting one of these drops its neighbours that were about the old value.
_OUTDATES = {"backbone": ("revision", "architecture"), "recall": ("precision",), "precision": ("recall",)}


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tells file names from overrides; a file may have = in its name."""
    overrides = [word for word in arguments if re.match(r"[\w.\- ]*=", word) and not Path(word).exists()]
    return [word for word in arguments if word not in overrides], overrides


def _as_section(key: str | int, value: Any) -> Any:
    """Returns the section that a short form such as `optimizer: adam` stands for, so that a key can be set in it."""
    if isinstance(value, dict | list):
        return value
    if value is None and key in _DEFAULT_TYPES:
        return {"type": _DEFAULT_TYPES[str(key)]}
    if value is None or key in ("early_stopping", "fine_tune"):
        return {}
    return {_SHORT_FORMS.get(str(key), "type"): value}


def apply_override(document: dict[str, Any], override: str) -> KeyPath:
    """Sets one value in a parsed config, and returns its path."""
    name, equals, text = override.partition("=")
    words = name.strip().split(".")
    if not equals or not all(words) or len(words) > yaml_text.MAX_DEPTH:
        raise InputError(f"{quoted(override)} is not an override. Write KEY=VALUE, such as train.epochs=2.")
    # Only brackets and quotes need YAML: a path or a name is taken as typed, with any # or : in it.
    is_yaml = text.strip().startswith(("[", "{", '"', "'")) or text.strip() in ("", "null", "~")
    value = yaml_text.parse(text, override)[0] if is_yaml else text.strip()

    holder: Any = document
    path: KeyPath = ()
    for word in words:
        key: str | int = word
        if isinstance(holder, list):
            if not re.fullmatch(r"-?[0-9]{1,9}", word) or not -len(holder) <= int(word) < len(holder):
                entries = f"{len(holder)} entries, numbered from 0"
                raise InputError(f"{override}: {dotted(path)} has {entries}, but found {word}.")
            key = int(word) % len(holder)
        path += (key,)
        if len(path) == len(words):
            holder[key] = value
            for outdated in _OUTDATES.get(word, ()):
                holder.pop(outdated, None)
        else:
            holder[key] = _as_section(key, holder.get(key) if isinstance(holder, dict) else holder[key])
            holder = holder[key]
    return path
