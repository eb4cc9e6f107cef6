"""An exercise is a config with its hand calculations left blank. A paper is a student's copy of it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, find_config, read_draft, read_text, validated, without_expectations
from nnlab.config.respelling import Draft
from nnlab.errors import Failure, InputError, KeyPath
from nnlab.model.layers.expect import BLANK
from nnlab.model.plan import walk
from nnlab.teaching.summary import Summary

_INSTRUCTIONS = """\
# Replace each blank with your hand calculation, and leave the network and this comment as they are.
#   params: a number, or arithmetic such as 784*256 + 256
#   shape:  one example's output, such as [26, 26, 32]
# To check your answers, run nnlab summary on this file.
"""
# An earlier release wrote the blank itself here, where "replace all" may have changed it.
_HEADING = re.compile(r"^# Replace each .{1,200} with your hand calculation", re.MULTILINE)


@dataclass(frozen=True)
class Paper:
    file: ConfigFile
    """This is the network alone, so that no answer can keep it from loading."""
    answers: dict[KeyPath, Any]


def questions(key: Summary) -> list[KeyPath]:
    """Returns what the key states or, if it states nothing, every layer's shape and count, and the total."""
    if key.mismatches:
        raise Failure("\n".join([*key.mismatches, "The key's own hand calculations must be right."]))
    stated = [path for path, claim in key.claims.items() if claim.written is not None]
    generated = {node.path for node in walk(key.plan.backbone)}
    usual = (path for path in key.claims if path[-1] != "receptive_field" and path != ("model", "expect", "shape"))
    return stated or [path for path in usual if path[:-2] not in generated]


def blank(key: Summary) -> str:
    """Returns the exercise with the key's settings in its order, but not its comments, which may give answers away."""
    model = without_expectations(key.file.document["model"])
    shape = ["None" if size is None else size for size in key.input_shape]
    model = {"input": shape} | {name: value for name, value in model.items() if name not in ("input", "transfer")}
    draft = Draft({"model": model}, Path())
    for path in draft.layer_paths():
        if isinstance(name := draft.get(path), str):
            draft.put(path, {"type": name})
    # The students do not have the folder from which the key's architecture was read.
    if architecture := getattr(key.file.config.model.layers[0], "architecture", None):
        draft.section(("model", "layers", 0)).setdefault("architecture", architecture)
    for path in questions(key):
        draft.section(path[:-2]).setdefault("expect", {})[path[-1]] = BLANK
    return _INSTRUCTIONS + yaml_text.dump(draft.document)


def _take_answers(draft: Draft) -> dict[KeyPath, Any]:
    answers: dict[KeyPath, Any] = {}
    for path in [*draft.layer_paths(), ("model",)]:
        if "expect" in draft.section(path):
            expect = draft.section(path).pop("expect")
            for key, answer in expect.items() if isinstance(expect, dict) else [("params", expect)]:
                # Without a space after its colon, an answer is part of the key.
                question, _, joined = key.partition(":")
                answers[*path, "expect", question] = joined or answer
    return answers


def read_paper(name: str | Path) -> Paper:
    path = find_config(name)
    draft = read_draft(read_text(path), path)
    answers = _take_answers(draft)
    return Paper(validated(draft, path), answers)


def is_exercise(name: str | Path) -> bool:
    """An exercise is known by its heading or by a blank."""
    try:
        path = find_config(name)
        text = read_text(path)
        if _HEADING.search(text):
            return True
        return BLANK in text and any(BLANK in str(one) for one in _take_answers(read_draft(text, path)).values())
    except InputError:  # Loading it as a config will say what is wrong.
        return False
