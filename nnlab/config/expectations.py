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
from nnlab.model.layers.base import Expect, Shape, show_shape
from nnlab.model.plan import Plan, make_plan, walk

Value = int | Shape


def show(value: Value) -> str:
    return f"{value:,}" if isinstance(value, int) else show_shape(value)


@dataclass(frozen=True)
class Claim:
    """Something that a config may state: the parameters or the shape, of a layer or of the whole."""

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
        stated = f"{self.written} = " * is_arithmetic + show(self.expected)
        found = f"{self.formula} = " * (self.formula not in ("", "0")) + show(self.actual)
        return f"{dotted(self.path)}: expected {stated}, but it is {found}."


def claims(plan: Plan, config: Config) -> dict[KeyPath, Claim]:
    def pair(path: KeyPath, expect: Expect, params: int, formula: str, shape: Shape) -> list[Claim]:
        return [
            Claim((*path, "expect", "params"), params, formula, expect.params),
            Claim((*path, "expect", "shape"), shape, "", expect.shape),
        ]

    found = [
        claim
        for node in walk(plan.nodes)
        for claim in pair(node.path, node.layer.expect, node.all_params, node.stats.formula, node.shape)
    ]
    found += pair(("model",), config.model.expect, plan.params, "", plan.output_shape)
    return {claim.path: claim for claim in found}


def _set_aside_outdated(file: ConfigFile, plan: Plan) -> ConfigFile:
    """Drops the file's expectations whose true value an override changed. Any other must still hold."""
    if not file.origin.overrides:
        return file
    before: dict[KeyPath, Claim] = {}
    if written := file.as_written:
        has_other_input = written.model.input is None and written.data != file.config.data
        with suppress(SettingError):
            before = claims(make_plan(written.model.layers, written.model.input or plan.input_shape), written)
        before = {} if has_other_input else before
    outdated = [
        path
        for path, claim in claims(plan, file.config).items()
        if claim.is_wrong
        and not file.origin.override_of(path)
        and (path not in before or before[path].actual != claim.actual)
    ]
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
