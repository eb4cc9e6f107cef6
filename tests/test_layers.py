import math
from typing import get_args

import keras
import numpy as np
import pytest
from hypothesis import assume, given, settings
from stacks import EXAMPLES, parse_layer, stacks
from support import dense, nnlab, refusal, weights_of, write_config

from nnlab.backend import load_backend
from nnlab.backend.network import build_network, keras_counts, variables_by_path
from nnlab.config.recipe import Recipe
from nnlab.model.layers.arithmetic import calculate
from nnlab.model.layers.catalogue import LayerTypes
from nnlab.model.plan import make_plan, walk
from nnlab.model.receptive import receptive_fields
from nnlab.training.schedule import learning_rates


def test_every_layer_type_has_an_example():
    types = {name for member in get_args(LayerTypes) for name in get_args(member.model_fields["type"].annotation)}
    assert {example["type"] for _, example in EXAMPLES} == types - {"Input", "Output", "Pretrained"}  # Tested apart.


@settings(max_examples=150)
@given(stacks())
def test_formula_equals_keras(stack):
    plan = make_plan(stack[1], stack[0])
    counts, total = keras_counts(plan)
    assert counts == {node.path: (node.shape, node.all_params) for node in walk(plan.nodes)}
    assert total == plan.params


@settings(max_examples=40)
@given(stacks())
def test_whatever_is_accepted_runs_in_stock_keras(stack):
    plan = make_plan(stack[1], stack[0])
    assume(not any(node.layer.looks_up for node in plan.nodes[1:]))
    model = build_network(plan).model
    assert model(np.ones((2, *plan.input_shape), "float32"), training=True).shape[1:] == plan.output_shape
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == plan.trainable_params


@pytest.mark.parametrize(
    ("shape", "layer", "formula", "multiply_adds"),
    [
        ((13, 13, 32), {"type": "Conv2D", "filters": 64, "kernel_size": 3}, "(3·3)·32·64 + 64", 121 * 18_432),
        ((5, 5, 4), {"type": "Conv2D", "filters": 6, "kernel_size": 3, "groups": 2}, "(3·3)·(4/2)·6 + 6", 9 * 108),
        ((5, 5, 4), {"type": "SeparableConv2D", "filters": 6, "kernel_size": 3}, "(3·3)·4·1 + 4·6 + 6", 9 * 60),
        ((7, 3), {"type": "Dense", "units": 2, "use_bias": False}, "3·2", 42),
        ((5, 8), {"type": "LSTM", "units": 16}, "4·(8·16 + 16·16 + 16)", 5 * 4 * 384),
        ((5, 8), {"type": "GRU", "units": 16}, "3·(8·16 + 16·16 + 2·16)", 5 * 3 * 384),
        (
            (5, 8),
            {"type": "Bidirectional", "layer": {"type": "LSTM", "units": 16}},
            "2·4·(8·16 + 16·16 + 16)",
            10 * 4 * 384,
        ),
        (
            (5, 8),
            {"type": "MultiHeadAttention", "num_heads": 2, "key_dim": 3},
            "3·(8·2·3 + 2·3) + (2·3·8 + 8)",
            4 * 240 + 2 * 150,
        ),
        ((8,), {"type": "Normalization"}, "2·8 + 1", 0),
        ((8,), {"type": "BatchNormalization"}, "2·8 + 2·8", 0),
    ],
)
def test_working(shape, layer, formula, multiply_adds):
    stats = parse_layer(layer).work_out(shape)
    assert (stats.formula, stats.multiply_adds) == (formula, multiply_adds)


@pytest.mark.parametrize(
    ("text", "value"),
    [("784*256 + 256", 200_960), ("(3·3)·32·64 + 64", 18_496), ("93,322", 93_322), ("3x3×2", 18), ("5^2 − 1", 24),
     ("(28-3)/1 + 1", 26), ("11//2", 5)],
)  # fmt: skip
def test_arithmetic(text, value):
    assert calculate(text) == value


@pytest.mark.parametrize("text", ["11/2", "1/0", "9**9**9", "__import__('os')", "1,2", "", "(" * 500, "1+" * 990 + "1"])
def test_arithmetic_refuses(text):
    with pytest.raises(ValueError, match="whole"):
        calculate(text)


def test_weights_that_share_a_name_are_keyed_by_their_path():
    attention = keras.layers.MultiHeadAttention(2, 3, use_bias=False, name="layers-0")
    attention(np.ones((1, 4, 6)), np.ones((1, 4, 6)))
    assert list(variables_by_path(attention)) == [
        "query/kernel",
        "key/kernel",
        "value/kernel",
        "attention_output/kernel",
    ]
    lstm = build_network(make_plan([parse_layer({"type": "LSTM", "units": 2})], (3, 1)))
    assert list(lstm.weights())[:3] == ["layers.0.kernel", "layers.0.recurrent_kernel", "layers.0.bias"]


@settings(max_examples=60)
@given(stacks())
def test_each_size_formula_gives_the_size(stack):
    for node in walk(make_plan(stack[1], stack[0]).nodes):
        for formula in filter(None, node.stats.size_formula.split("; ")):
            working, size = formula.split(" = ")
            code = working.translate(
                str.maketrans({"⌊": "floor(", "⌈": "ceil(", "⌋": ")", "⌉": ")", "−": "-", "·": "*"})
            )
            assert eval(code, vars(math).copy()) == int(size) in node.shape[:-1]


def test_the_receptive_field_is_the_part_of_the_input_with_a_gradient():
    conv = {"type": "Conv2D", "filters": 1, "kernel_size": 3, "kernel_initializer": "ones"}
    block = {"type": "Residual", "layers": [conv | {"padding": "same"}]}
    layers = [
        conv | {"kernel_size": [5, 3], "strides": 2},
        "AveragePooling2D",
        conv | {"dilation_rate": 2},
        block,
        "Flatten",
    ]
    plan = make_plan(list(map(parse_layer, layers)), (64, 64, 1))
    probe = load_backend().probe(build_network(plan))
    middle = plan.output_shape[0] // 2
    gradient = probe.gradient(lambda x: probe.network.model(x)[0, middle], keras.ops.ones((1, 64, 64, 1)))
    fields = receptive_fields(plan)
    assert (
        fields[plan.nodes[3].path]
        == tuple(np.ptp(places) + 1 for places in np.nonzero(gradient[0, ..., 0]))
        == (31, 29)
    )
    assert plan.nodes[4].path not in fields


def test_normalization_is_adapted_as_in_keras():
    x = np.random.default_rng(0).normal([100, -3, 0], [20, 0.5, 1], (200, 3))
    np.savez("d.npz", x=x, y=x[:, 0] > 100)
    inner = {"type": "Parallel", "branches": [[], [{"type": "Rescaling", "scale": 3, "offset": 2}, "Normalization"]]}
    config = write_config(["Normalization", inner, dense(1, "sigmoid")], {"source": "d.npz", "test": 0}, {"epochs": 1})
    assert "No ONNX" not in nnlab("train", config, "--out", "run").err
    theirs, weights = keras.layers.Normalization(), weights_of("run")
    theirs.adapt(x)
    np.testing.assert_allclose(keras.saving.load_model("run/model.keras").layers[1](x), theirs(x), atol=1e-4)
    np.testing.assert_allclose(
        [weights[f"layers.1.branches.1.1.{name}"] for name in ("mean", "variance")], [[2] * 3, [9] * 3], 1e-4
    )


@pytest.mark.parametrize("staircase", [False, True])
def test_exponential_decay_is_kerass(staircase):
    schedule = {"decay_steps": 7, "decay_rate": 0.5, "staircase": staircase}
    recipe = Recipe.model_validate({"schedule": {"type": "exponential"} | schedule})
    theirs = keras.optimizers.schedules.ExponentialDecay(1e-3, **schedule)
    np.testing.assert_allclose(learning_rates(recipe, np.arange(30), 30, 10), list(map(theirs, range(30))), 1e-5)


@pytest.mark.parametrize(
    ("shape", "layers", "advice"),
    [
        ([9, 4], [{"type": "LSTM", "units": 2}] * 2, "model.layers.0: this LSTM gives only its last state"),
        ([1, 28, 28], [{"type": "Conv2D", "filters": 2, "kernel_size": 3}], "Set input: [28, 28, 1]"),
    ],
)
def test_a_classic_mistake_gets_the_right_advice(shape, layers, advice):
    assert advice in refusal("summary", write_config(layers, input=shape))
