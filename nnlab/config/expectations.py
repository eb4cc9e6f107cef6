"""Compares a config's hand calculations with the plan."""

from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from nnlab.config.file import ConfigFile
from nnlab.config.sections import Config
from nnlab.console import notice
from nnlab.errors import KeyPath, SettingError, counted, dotted, listing
from nnlab.model.layers.arithmetic import calculate
from nnlab.model.layers.base import Shape, show_shape
from nnlab.model.layers.expect import Expect
from nnlab.model.plan import Plan, make_plan, walk

Value = int | Shape


def show(value: Value) -> str:
    return f"{value:,}" if isinstance(value, int) else show_shape(value)


@dataclass(frozen=True)
class Claim:
    """A claim is something that a config may state: the parameters or the shape, of a layer or of the whole."""

    path: KeyPath
    actual: Value
    formula: str
    written: str | tuple[str, ...] | None

    @property
    def expected(self) -> Value | None:
        if self.written is None:
            return None
        return calculate(self.written) if isinstance(self.written, str) else tuple(map(calculate, self.written))

    @property
    def is_wrong(self) -> bool:
        return self.expected not in (None, self.actual)

    def complaint(self) -> str:
        assert self.expected is not None
        is_arithmetic = isinstance(self.written, str) and not self.written.replace(",", "").isdigit()
        stated = f"{self.written} = {show(self.expected)}" if is_arithmetic else show(self.expected)
        found = show(self.actual) if self.formula in ("", "0") else f"{self.formula} = {show(self.actual)}"
        return f"{dotted(self.path)}: expected {stated}, but it is {found}."


def claims(plan: Plan, config: Config) -> dict[KeyPath, Claim]:
    found: list[Claim] = []

    def add(path: KeyPath, expect: Expect, params: int, formula: str, shape: Shape) -> None:
        found.append(Claim((*path, "expect", "params"), params, formula, expect.params))
        found.append(Claim((*path, "expect", "shape"), shape, "", expect.shape))

    for node in walk(plan.nodes):
        add(node.path, node.layer.expect, node.all_params, node.stats.formula, node.shape)
    add(("model",), config.model.expect, plan.params, "", plan.output_shape)
    return {claim.path: claim for claim in found}


def _set_aside_outdated(file: ConfigFile, plan: Plan) -> ConfigFile:
    """Drops the file's expectations whose true value an override changed. Any other must still hold."""
    if not file.origin.overrides:
        return file
    before: dict[KeyPath, Claim] = {}
    written = file.as_written
    # Without model.input, other data may have had another shape, so the earlier values are unknown.
    if written and (written.model.input or written.data == file.config.data):
        with suppress(SettingError):
            before = claims(make_plan(written.model.layers, written.model.input or plan.input_shape), written)
    now = claims(plan, file.config)
    wrong = [path for path, claim in now.items() if claim.is_wrong and not file.origin.override_of(path)]
    outdated = [path for path in wrong if path not in before or before[path].actual != now[path].actual]
    if not outdated:
        return file
    places = list(dict.fromkeys(dotted(path[:-2]) for path in outdated))
    notice(f"Setting aside {counted(len(outdated), 'expectation')} that the overrides outdate, at {listing(places)}.")
    document: Any = file.config.model_dump(mode="json")
    for *holders, key in outdated:
        reduce(getitem, holders, document)[key] = None
    return file.changed(model=Config.model_validate(document).model)


def plan_for(file: ConfigFile, input_shape: Shape) -> tuple[ConfigFile, Plan]:
    """Works the network out. The config comes back without the expectations that its overrides outdate."""
    plan = make_plan(file.config.model.layers, input_shape)
    current = _set_aside_outdated(file, plan)
    return current, plan if current is file else make_plan(current.config.model.layers, input_shape)


def wrong_expectations(file: ConfigFile, plan: Plan) -> list[str]:
    wrong = [claim for claim in claims(plan, file.config).values() if claim.is_wrong]
    return [f"{file.origin.where(claim.path)}: {claim.complaint()}" for claim in wrong]
