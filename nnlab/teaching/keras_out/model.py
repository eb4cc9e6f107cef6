"""A plan is written as a Sequential model or, if it branches or attends, with the functional API."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from nnlab.config.recipe import Augment
from nnlab.model.layers.base import Layer, Shape, show_shape
from nnlab.model.layers.catalogue import Output
from nnlab.model.layers.core import Dense, Input, Scale
from nnlab.model.plan import Node, Plan, walk
from nnlab.model.wiring import split_activation
from nnlab.settings import Settings
from nnlab.teaching.keras_out.code import Code, Examples, call, comment, literal

_UNNAMED = (
    "units", "filters", "rate", "stddev", "target_shape", "size", "n", "layer", "scale", "input_dim", "output_dim",
)  # fmt: skip
"""A Keras programmer gives these by position, in this order."""
_SIGN = Code("layers.Activation(keras.ops.sign)")
_BACKBONE = 'keras.applications.ResNet50V2(include_top=False, weights="imagenet")'


def changed_settings(settings: Settings) -> dict[str, Any]:
    fields = type(settings).model_fields
    return {key: value for key, value in settings if key not in ("type", "expect") and value != fields[key].default}


def _argument(key: str, value: Any, shape: Shape) -> Any:
    if isinstance(value, Layer):
        return _constructor(value, shape[1:])
    if isinstance(value, Settings):
        kind, own = dict(value)["type"], changed_settings(value)
        if "initializer" in key and not own:
            return re.sub(r"(?<=.)(?=[A-Z])", "_", kind).lower()
        return call(f"keras.{'initializers' if 'initializer' in key else 'regularizers'}.{kind}", **own)
    if key == "activation":
        return split_activation(value)[0]
    if key == "scale" and value == 1 / 255:
        return Code("1 / 255")
    if isinstance(value, tuple) and key in ("mean", "variance", "shared_axes", "axis"):
        return value[0] if len(value) == 1 else list(value) or None
    is_square = isinstance(value, tuple) and len(set(value)) == 1 and isinstance(value[0], int)
    return value[0] if is_square and key != "target_shape" else value


def _constructor(layer: Layer, shape: tuple[Any, ...]) -> Code:
    own = changed_settings(layer)
    if isinstance(layer, Scale):
        own["kernel_initializer"] = layer.kernel_initializer
    if "pool_size" in dict(layer):
        own["pool_size"] = dict(layer)["pool_size"]
    order = ("kernel_size", "pool_size", "strides", "padding", "activation")
    keys = sorted(own, key=lambda key: order.index(key) if key in order else len(order))
    given = {key: _argument(key, own[key], shape) for key in keys if key not in ("weights", *layer.call_arguments())}
    if isinstance(layer, Scale):
        return call("layers.EinsumDense", "ab,b->ab", output_shape=shape[-1], **given)
    required = [
        key for key in (*_UNNAMED, "activation") if key in given and type(layer).model_fields[key].is_required()
    ]
    first = [given.pop(key) for key in required]
    return call(f"layers.{'Embedding' if layer.sparse_features else layer.type}", *first, **given)


def _augmentations(augment: Augment, shape: Shape) -> list[Code]:
    edges = {"fill_mode": "nearest"}
    shifts = [Code(f"{augment.shift} / {side}") for side in shape[:2]]
    calls = [
        (augment.flip, call("layers.RandomFlip", "horizontal")),
        (augment.shift, call("layers.RandomTranslation", *shifts, **edges)),
        (augment.rotation, call("layers.RandomRotation", Code(f"{augment.rotation:g} / 360"), **edges)),
        (augment.zoom, call("layers.RandomZoom", augment.zoom, **edges)),
        (augment.erasing, call("layers.RandomErasing", augment.erasing, fill_value=0.0)),
    ]
    return [code for is_on, code in calls if is_on]


def named_inputs(plan: Plan) -> list[Input]:
    return [node.layer for node in walk(plan.nodes) if isinstance(node.layer, Input)]


class _Writer:
    def __init__(self, plan: Plan, examples: Examples) -> None:
        self.plan, self.examples = plan, examples
        self.before: list[str] = []
        self.after: list[str] = []
        self.lines: list[str] = []
        self.inputs: list[Code] = []
        self.outputs: list[Code] = []
        self._names: Counter[str] = Counter()

    def _new_name(self, stem: str) -> str:
        self._names[stem] += 1
        return f"{stem}_{self._names[stem]}"

    def _remark(self, node: Node) -> str:
        if self.examples.has_own_width or self.examples.open_shape or self.plan.backbone:
            return ""
        return f"  # {show_shape(node.shape).replace('×', 'x')}" + (
            f", {node.stats.params:,} parameters" * bool(node.stats.params)
        )

    def layers_of(self, node: Node, source: str = "x_train") -> list[Code]:
        layer = node.layer
        if layer.is_pretrained:
            self.before += comment("Keras lacks the config's backbone, so another takes its place. The counts differ.")
            self.before += [f"backbone = {_BACKBONE}", f"backbone.trainable = {not layer.is_frozen}"]
            return [Code("layers.Rescaling(1 / 127.5, offset=-1)"), Code("backbone")]
        if layer.sparse_features and self.examples.is_text:
            own = dict(layer)
            weights = {f"kernel_{kind}": own[f"embeddings_{kind}"] for kind in ("initializer", "regularizer")}
            weights["kernel_initializer"] = weights["kernel_initializer"] or "random_uniform"
            layer = Dense(type="Dense", units=own["output_dim"], use_bias=False, trainable=own["trainable"], **weights)
        is_measured = self.examples.has_own_width and isinstance(layer, Scale)
        code = _constructor(layer, (Code(f"{source}.shape[-1]"),) if is_measured else node.input_shape)
        if isinstance(layer, Dense) and layer.weights:
            name, arrays = self._new_name("dense"), [list(map(list, layer.weights.kernel)), list(layer.weights.bias)]
            self.before.append(f"{name} = {code}")
            self.after.append(call(f"{name}.set_weights", [call("np.array", array) for array in arrays if array]))
            code = Code(name)
        return [code, _SIGN] if split_activation(layer.output_activation)[1] else [code]

    def sequential(self, shape: Any, first: list[Code]) -> None:
        self.lines += ["model = keras.Sequential([", f"    {call('keras.Input', shape=shape)},"]
        self.lines += [f"    {code}," for code in first]
        for node in self.plan.nodes:
            *codes, last = self.layers_of(node)
            self.lines += [*(f"    {code}," for code in codes), f"    {last},{self._remark(node)}"]
        self.lines.append("])")

    def functional(self, shape: Any, first: list[Code]) -> None:
        source = "inputs"
        if not named_inputs(self.plan):
            self.lines.append(f"inputs = {call('keras.Input', shape=shape)}")
        for code in first:
            self.lines.append(f"x = {code}({source})")
            source = "x"
        end = Code(self._chain(self.plan.nodes, source, "x"))
        inputs = self.inputs[0] if len(self.inputs) == 1 else self.inputs or Code("inputs")
        self.lines.append(f"model = {call('keras.Model', inputs, [end, *self.outputs] if self.outputs else end)}")

    def _chain(self, nodes: Sequence[Node], source: str, name: str) -> str:
        """Writes the nodes, each of which assigns to `name`, and returns the variable that holds their result."""
        for node in nodes:
            layer = node.layer
            if isinstance(layer, Input):
                source = self._input(layer, node)
            elif isinstance(layer, Output):
                self.outputs.append(Code(own := self._new_name("output")))
                end = self._chain(node.branches[0], source, own)
                self.lines.append(f"{own} = {call('layers.Identity', name=layer.name)}({end})")
            elif node.branches and not layer.is_pretrained:
                source = self._block(node, source, name)
            else:
                source = self._layer(node, source, name)
        return source

    def _input(self, layer: Input, node: Node) -> str:
        width: Any = node.shape[0]
        if self.examples.has_own_width and layer.from_feature is not None:
            width = Code(f"x_train.shape[1] - {layer.from_feature - len(layer.features)}")
        self.inputs.append(Code(self._new_name("input")))
        self.lines.append(f"{self.inputs[-1]} = {call('keras.Input', shape=(width,), name=layer.name)}")
        return self.inputs[-1]

    def _layer(self, node: Node, source: str, name: str) -> str:
        first, *others = self.layers_of(node, source)
        if node.layer.sparse_features and not self.examples.is_text:
            self.lines += comment("Each pair is a feature's number and its value, which weighs the feature's vector.")
            self.lines.append(f"vectors = {first}({source}[:, :, 0])")
            line = f"layers.Dot(axes=1)([{source}[:, :, 1], vectors])"
        elif node.layer.attends:
            if self.plan.has_mask:
                self.lines += comment("Attention takes the mask off its input, so it is given a copy.")
                self.lines.append(f"copy = layers.Rescaling(1.0)({source})")
                source = "copy"
            options = {key: value for key, value in node.layer.call_arguments().items() if value}
            line = call(first, Code(source), Code(source), **options)
        else:
            line = f"{first}({source})"
        self.lines += [f"{name} = {line}{self._remark(node)}", *(f"{name} = {code}({name})" for code in others)]
        return name

    def _block(self, node: Node, source: str, name: str) -> str:
        joins = node.layer.concatenates
        stems = ["branch"] * len(node.branches) if joins else ["path", "shortcut"]
        ends = [
            Code(self._chain(branch, source, self._new_name(stem) if branch else source))
            for branch, stem in zip(node.branches, stems, strict=True)
        ]
        if len(ends) == 1:
            return ends[0]
        join = call(
            "layers.Concatenate" if joins else "layers.Add", **({"name": node.layer.name} if node.layer.name else {})
        )
        self.lines.append(f"{name} = {join}({literal(ends)}){self._remark(node)}")
        activation, has_sign = split_activation(node.layer.output_activation)
        codes = [] if activation == "linear" else [call("layers.Activation", activation)]
        self.lines += [f"{name} = {code}({name})" for code in ([*codes, _SIGN] if has_sign else codes)]
        return name


def model_lines(plan: Plan, augment: Augment, examples: Examples) -> list[str]:
    writer, first = _Writer(plan, examples), list[Code]()
    if len(plan.input_shape) == 3:
        first += _augmentations(augment, plan.input_shape)
    if examples.is_batched and not plan.backbone and not plan.nodes[0].layer.takes_unscaled_input:
        first.append(Code("layers.Rescaling(1 / 255)"))
    shape = Code("x_train.shape[1:]") if examples.has_own_width else examples.open_shape or plan.input_shape
    is_plain = not any(
        node.layer.attends or (node.layer.sparse_features and not examples.is_text) or node.branches
        for node in plan.nodes
        if not node.layer.is_pretrained
    )
    (writer.sequential if is_plain else writer.functional)(shape, first)
    return [*writer.before, *writer.lines, *writer.after]
