"""A teacher can hand out a config with its hand calculations left blank, and mark the filled-in copies."""

from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from nnlab.config import yaml_text
from nnlab.config.expectations import claims
from nnlab.config.file import load_config
from nnlab.errors import Failure, InputError, KeyPath, dotted
from nnlab.model.layers.base import show_shape
from nnlab.model.layers.expect import BLANK
from nnlab.model.plan import Plan, make_plan, walk
from nnlab.teaching.summary import Summary

_INSTRUCTIONS = f"""\
# Replace each {BLANK} with your hand calculation, and leave the network as it is.
#   params: a number without commas, or arithmetic such as 784*256 + 256
#   shape:  one example's output, such as [26, 26, 32]
"""


@dataclass(frozen=True)
class Marks:
    name: str
    questions: int
    wrong: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    fault: str | None = None
    """This says why the file earns nothing: it cannot be read, or its network is not the key's."""

    @property
    def right(self) -> int:
        return 0 if self.fault else self.questions - len(self.wrong) - len(self.missing)

    @property
    def ok(self) -> bool:
        return self.right == self.questions


def questions(key: Summary) -> list[KeyPath]:
    """Returns what the key states or, if it states nothing, every layer's shape and count, and the total."""
    if key.mismatches:
        raise Failure("\n".join([*key.mismatches, "The key's own hand calculations must be right."]))
    stated = [path for path, claim in key.claims.items() if claim.written is not None]
    generated = {node.path for node in walk(key.plan.backbone)}
    every = [path for path in key.claims if path != ("model", "expect", "shape") and path[:-2] not in generated]
    return stated or every


def blank(key: Summary) -> str:
    """Returns the exercise. It is written afresh, since the key's comments may give the answers away."""
    model: Any = key.file.config.model.model_dump(mode="json", exclude_defaults=True, exclude={"transfer"})
    document = {"model": {"input": list(key.plan.input_shape)} | model}
    for *holders, _, question in questions(key):
        reduce(getitem, holders, document).setdefault("expect", {})[question] = BLANK  # type: ignore[arg-type]
    return _INSTRUCTIONS + yaml_text.dump(document)


def _settings(plan: Plan) -> dict[KeyPath, Any]:
    apart = {"expect", "name", "layers", "branches", "shortcut"}
    return {node.path: node.layer.model_dump(exclude=apart) for node in walk(plan.nodes)}


def _change(plan: Plan, key: Plan) -> str | None:
    if plan.input_shape != key.input_shape:
        return f"its input is {show_shape(plan.input_shape)}"
    ours, theirs = _settings(plan), _settings(key)
    return next((f"{dotted(path)} differs" for path in theirs | ours if ours.get(path) != theirs.get(path)), None)


def mark(name: str, key: Summary) -> Marks:
    asked = questions(key)
    try:
        file = load_config(name)
        with file.locating():
            plan = make_plan(file.config.model.layers, file.config.model.input or key.plan.input_shape)
    except InputError as error:
        return Marks(name, len(asked), fault=str(error))
    if change := _change(plan, key.plan):
        return Marks(name, len(asked), fault=f"the network was changed: {change}")
    stated = claims(plan, file.config)
    answers = [stated[path] for path in asked]
    wrong = tuple(answer.complaint() for answer in answers if answer.is_wrong)
    return Marks(name, len(asked), wrong, tuple(dotted(answer.path) for answer in answers if answer.written is None))
