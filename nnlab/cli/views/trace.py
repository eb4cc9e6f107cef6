"""`trace` prints a small network's working as a textbook would, and a large one's norms as a table."""

from collections.abc import Iterable, Iterator

import numpy as np

from nnlab.cli.output import Cell, console, mark, say, table
from nnlab.errors import counted
from nnlab.teaching.backprop import DenseLayer
from nnlab.teaching.trace import TOLERANCE, Norms, Trace

_VANISHING = 1e-3
_MOSTLY_DEAD = 0.5


def _number(value: float) -> str:
    return (f"{value + 0:.4g}" if abs(value) < 1 else f"{value:.5g}").replace("-", "−")


def _factor(value: float) -> str:
    return f"({_number(value)})" if value < 0 else _number(value)


def _products(left: Iterable[float], right: Iterable[float]) -> str:
    return " + ".join(f"{_factor(a)}·{_factor(b)}" for a, b in zip(left, right, strict=True))


def _vector(values: np.ndarray) -> str:
    return f"[{', '.join(map(_number, values))}]"


def _forward_lines(layer: DenseLayer) -> Iterator[str]:
    for unit, (total, output) in enumerate(zip(layer.sums, layer.outputs, strict=True), 1):
        bias = "" if layer.bias is None else f" + {_factor(layer.bias[unit - 1])}"
        yield f"s{unit} = {_products(layer.kernel[:, unit - 1], layer.inputs)}{bias} = {_number(total)}"
        function = {"softmax": f"exp(s{unit}) / Σ exp(s)", "linear": f"s{unit}"}
        yield f"y{unit} = {function.get(layer.activation, f'{layer.activation}(s{unit})')} = {_number(output)}"


def _error_lines(trace: Trace) -> Iterator[str]:
    assert trace.target is not None and trace.loss is not None
    last = trace.layers[-1]
    for unit, (target, error) in enumerate(zip(trace.target, last.errors, strict=True), 1):
        yield f"e{unit} = target − output = {_number(target)} − {_factor(target - error)} = {_number(error)}"
    if trace.loss_name != "cross_entropy":
        yield f"error energy E = ½ Σ e² = {_number(trace.loss)}"
    elif last.activation == "softmax":
        yield f"cross-entropy E = −Σ target·log(y) = {_number(trace.loss)}"
    else:
        yield f"cross-entropy E = −Σ [target·log(y) + (1 − target)·log(1 − y)] = {_number(trace.loss)}"


def _delta_lines(layer: DenseLayer, above: DenseLayer | None) -> Iterator[str]:
    assert layer.deltas is not None
    for index, delta in enumerate(layer.deltas):
        unit = index + 1
        rule = f"e{unit}"
        if layer.slopes is not None and above and above.deltas is not None:
            weighted = _products(above.kernel[index], above.deltas)
            rule = f"f′(s{unit})·Σ w·δ = {_factor(layer.slopes[index])}·({weighted})"
        elif layer.slopes is not None:
            rule = f"e{unit}·f′(s{unit}) = {_products([layer.errors[index]], [layer.slopes[index]])}"
        elif layer.deltas is not layer.errors:
            where = ", where e = Σ w·δ of the layer above," if above else ""
            rule = f"y{unit}·(e{unit} − Σ e·y){where}"
        yield f"δ{unit} = {rule} = {_number(delta)}"


def _update_rows(layer: DenseLayer, rate: float) -> Iterator[list[Cell]]:
    assert layer.deltas is not None
    for unit, delta in enumerate(layer.deltas):
        weights = [(f"{source + 1}→{unit + 1}", layer.kernel[source, unit], x) for source, x in enumerate(layer.inputs)]
        if layer.bias is not None:
            weights.append((f"bias {unit + 1}", layer.bias[unit], 1.0))
        for name, weight, x in weights:
            change = rate * delta * x
            numbers = map(_number, (weight, delta, x, -delta * x, change))
            yield [layer.key.removeprefix("layers."), name, *numbers, f"{weight + change + 0:.6g}".replace("-", "−")]


def _section(title: str, lines: Iterable[str]) -> None:
    say(f"\n{title}", bold=True)
    for line in lines:
        say(f"  {line}")


def _show_working(trace: Trace) -> None:
    say(f"input x = {_vector(trace.inputs)}" + ("" if trace.target is None else f", target = {_vector(trace.target)}"))
    for layer in trace.layers:
        _section(f"Forward: {layer.key.replace('s.', ' ')}, s = Σ w·input + bias", _forward_lines(layer))
    if trace.loss is None:
        return
    _section("Error", _error_lines(trace))
    learning = [layer for layer in trace.layers if layer.deltas is not None]
    for layer, above in reversed(list(zip(learning, [*learning[1:], None], strict=True))):
        _section(f"Backward: the delta errors of {layer.key.replace('s.', ' ')}", _delta_lines(layer, above))
    rule = "the perceptron rule" if trace.loss_name == "perceptron" else "one step of plain gradient descent"
    _section(f"Update: Δw = α·δ·input with α = {trace.learning_rate:g} ({rule})", [])
    rows = [row for layer in learning for row in _update_rows(layer, trace.learning_rate)]
    console().print(table(["Layer", "Weight", "w", "δ", "input", "Gradient", "Δw", "w + Δw"], rows, "llrrrrrr"))


def _findings(norms: list[Norms]) -> Iterator[str]:
    gradients = [row.gradient for row in norms if row.gradient is not None]
    if gradients and gradients[0] < _VANISHING * gradients[-1]:
        yield (
            f"The gradient vanishes: the first layer's is {gradients[0] / gradients[-1]:.0e} of the last layer's, so "
            "it hardly learns. Try relu, he_normal, BatchNormalization or Residual blocks."
        )
    for row in norms:
        if (row.dead or 0) > _MOSTLY_DEAD:
            yield f"{row.dead:.0%} of layer {row.node.number}'s ReLUs are dead. Try a lower learning rate."


def _show_norms(trace: Trace) -> None:
    rows = []
    for row in trace.norms:
        norms = ["" if value is None else f"{value:.3g}" for value in (row.output, row.weights, row.gradient)]
        dead = "" if row.dead is None else f"{row.dead:.0%}"
        rows.append([f"{'  ' * row.node.depth}{row.node.number} {row.node.title}", *norms, dead])
    console().print(table(["Layer", "‖output‖", "‖weights‖", "‖gradient‖", "Dead"], rows, "lrrrr"))
    say(f"\nDead: the share of ReLU units that give 0 for all of {counted(trace.looked_at, 'example')}.")
    if trace.looked_at > 1:
        for finding in _findings(trace.norms):
            say(finding, fg="yellow")


def show_trace(name: str, trace: Trace, in_full: bool) -> None:
    say(f"{name}, example {trace.example}", bold=True)
    show = _show_working if in_full else _show_norms
    show(trace)
    if trace.difference is not None:
        verdict = f"{trace.difference:.1e} {mark(trace.difference <= TOLERANCE)[0]}"
        say(f"\nLargest difference between these gradients, worked in NumPy, and TensorFlow's: {verdict}")
    elif trace.target is None:
        say("\nAdd --target for the error and the backward pass.")
    elif all(row.gradient is None for row in trace.norms):
        say("\nA step's slope is 0 wherever it has one, so there is no gradient to pass back or to check.")
