from typing import get_args

import keras
import numpy as np
import pytest
from hypothesis import assume, given, settings
from stacks import EXAMPLES, parse_layer, stacks

from nnlab.backend.network import build_network, keras_counts, variables_by_path
from nnlab.model.layers.arithmetic import calculate
from nnlab.model.layers.catalogue import LayerTypes
from nnlab.model.plan import make_plan, walk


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
