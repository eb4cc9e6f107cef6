"""Compares a config's hand calculations with the plan."""

from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from nnlab.config.file import ConfigFile
from nnlab.config.keras_names import absent_backbone
from nnlab.config.open_lengths import check_fits, open_shapes, show_open
from nnlab.config.sections import Config
from nnlab.console import notice
from nnlab.errors import KeyPath, SettingError, counted, dotted, listing
from nnlab.model.layers.base import Layer, Shape, Wrapper
from nnlab.model.layers.catalogue import Pretrained
from nnlab.model.layers.expect import Expect, OpenShape, read_count, read_shape
from nnlab.model.layers.sequence import GRU
from nnlab.model.plan import Node, Plan, make_plan, walk
from nnlab.model.receptive import receptive_fields

Value = int | OpenShape


def show(value: Value) -> str:
    return f"{value:,}" if isinstance(value, int) else show_open(value)


@dataclass(frozen=True)
class Claim:
    """A claim is something that a config may state of a layer or of the whole: a count, a shape or a field."""

    path: KeyPath
    actual: int | Shape
    formula: str
    written: str | tuple[str, ...] | None
    open_shape: OpenShape = ()
    """This is the actual shape, with None for any size that depends on an open length."""

    @property
    def expected(self) -> Value | None:
        if self.written is None:
            return None
        if isinstance(self.written, str):
            return read_count(self.written)
        assert not isinstance(self.actual, int)
        shape = read_shape(self.written, len(self.actual))
        return shape * len(self.actual) if self.path[-1] == "receptive_field" and len(shape) == 1 else shape

    def agrees_with(self, value: int | Shape) -> bool:
        """An open size may be written as None."""
        if self.expected == value:
            return True
        if isinstance(value, int) or len(value) != len(self.open_shape):
            return False
        return self.expected == tuple(fixed and size for size, fixed in zip(value, self.open_shape, strict=True))

    @property
    def is_wrong(self) -> bool:
        return self.written is not None and not self.agrees_with(self.actual)

    @property
    def stated(self) -> str:
        assert self.expected is not None
        if not isinstance(self.written, str) or self.written.replace(",", "").isdigit():
            return show(self.expected)
        return self.written if "=" in self.written else f"{self.written} = {show(self.expected)}"

    @property
    def working(self) -> str:
        value = show(self.open_shape or self.actual)
        return value if self.formula in ("", "0") else f"{self.formula} = {value}"

    def complaint(self) -> str:
        return f"{dotted(self.path)}: expected {self.stated}, but it is {self.working}."


def claims(plan: Plan, config: Config, open_input: OpenShape | None = None) -> dict[KeyPath, Claim]:
    found: list[Claim] = []
    shapes, fields = open_shapes(plan, config.model, open_input), receptive_fields(plan)

    def add(path: KeyPath, expect: Expect, params: int, formula: str, last: Node) -> None:
        found.append(Claim((*path, "expect", "params"), params, formula, expect.params))
        found.append(Claim((*path, "expect", "shape"), last.shape, "", expect.shape, shapes[last.path]))
        if last.path in fields:
            found.append(Claim((*path, "expect", "receptive_field"), fields[last.path], "", expect.receptive_field))
        elif expect.receptive_field:
            problem = "the outputs here do not each see one part of the input. State it on a convolution or a pooling."
            raise SettingError((*path, "expect", "receptive_field"), problem)

    for node in walk(plan.nodes):
        add(node.path, node.layer.expect, node.all_params, node.stats.formula, node)
    add(("model",), config.model.expect, plan.params, "", plan.nodes[-1])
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
    now = claims(plan, file.config, file.open_input)
    wrong = [path for path, claim in now.items() if claim.is_wrong and not file.origin.override_of(path)]
    outdated = [path for path in wrong if path not in before or before[path].actual != now[path].actual]
    if not outdated:
        return file
    places = list(dict.fromkeys(dotted(path[:-2]) for path in outdated))
    count = counted(len(outdated), "hand calculation")
    notice(f"Your overrides change the right answer at {listing(places)}, so nnlab does not check {count} there.")
    document: Any = file.config.model_dump(mode="json")
    for *holders, key in outdated:
        reduce(getitem, holders, document)[key] = None
    return file.changed(model=Config.model_validate(document).model)


def plan_for(file: ConfigFile, input_shape: Shape) -> tuple[ConfigFile, Plan]:
    """Works the network out. The config comes back without the expectations that its overrides outdate."""
    first = file.config.model.layers[0]
    if isinstance(first, Pretrained) and not first.architecture and (advice := absent_backbone(first.backbone)):
        raise SettingError(("model", "layers", 0, "backbone"), advice)
    if file.open_input:
        check_fits(file.open_input, input_shape)
    plan = make_plan(file.config.model.layers, input_shape)
    claims(plan, file.config)  # This refuses a claim that has no true value.
    current = _set_aside_outdated(file, plan)
    return current, plan if current is file else make_plan(current.config.model.layers, input_shape)


def _with_one_bias(layer: Layer) -> Layer:
    if isinstance(layer, Wrapper):
        return layer.model_copy(update={"layer": _with_one_bias(layer.layer)})
    return layer.model_copy(update={"reset_after": False}) if isinstance(layer, GRU) else layer


def _advice(claim: Claim, plan: Plan) -> str:
    """Books that were written for an early Keras count a GRU in the way that is no longer the default."""
    nodes = [
        node for node in walk(plan.nodes) if not node.branches and node.path[: len(claim.path) - 2] == claim.path[:-2]
    ]
    extra = sum(node.stats.params - _with_one_bias(node.layer).work_out(node.input_shape).params for node in nodes)
    if isinstance(claim.actual, int) and claim.expected == claim.actual - extra:
        return " That count has one bias for each gate of a GRU, as older books do. Add reset_after: false to the GRU."
    return ""


def wrong_expectations(file: ConfigFile, plan: Plan) -> list[str]:
    wrong = [claim for claim in claims(plan, file.config, file.open_input).values() if claim.is_wrong]
    return [f"{file.origin.where(claim.path)}: {claim.complaint()}{_advice(claim, plan)}" for claim in wrong]
