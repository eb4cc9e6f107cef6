"""One example of every layer type, and random stacks of them."""

from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from nnlab.errors import SettingError
from nnlab.model.layers.catalogue import AnyLayer
from nnlab.model.plan import make_plan

IMAGE, SEQUENCE, VECTOR = (9, 8, 4), (9, 4), (6,)
L2 = {"type": "L2", "l2": 0.05}
SAME = {"type": "Conv2D", "filters": 4, "kernel_size": 3, "padding": "same"}

EXAMPLES = [
    (VECTOR, {"type": "Dense", "units": 5, "activation": "tanh", "kernel_regularizer": L2, "bias_regularizer": "l1"}),
    (SEQUENCE, {"type": "Dense", "units": 3, "use_bias": False, "kernel_initializer": "he_normal"}),
    (SEQUENCE, {"type": "Conv1D", "filters": 4, "kernel_size": 3, "padding": "causal", "dilation_rate": 2}),
    (SEQUENCE, {"type": "Conv1D", "filters": 4, "kernel_size": 2, "strides": 2, "groups": 2}),
    (IMAGE, {"type": "Conv2D", "filters": 3, "kernel_size": [3, 2], "strides": 2, "padding": "same"}),
    (IMAGE, {"type": "Conv2D", "filters": 4, "kernel_size": 3, "groups": 2, "activation": "gelu"}),
    (IMAGE, {"type": "Conv2D", "filters": 2, "kernel_size": 3, "dilation_rate": 2, "activation": "relu"}),
    (IMAGE, {"type": "SeparableConv2D", "filters": 3, "kernel_size": 3, "depth_multiplier": 2, "padding": "same"}),
    (IMAGE, {"type": "DepthwiseConv2D", "kernel_size": 2, "strides": 2, "depth_multiplier": 2}),
    (SEQUENCE, {"type": "MaxPooling1D", "pool_size": 2}),
    (SEQUENCE, {"type": "AveragePooling1D", "pool_size": 4, "strides": 2, "padding": "same"}),
    (IMAGE, {"type": "MaxPooling2D", "pool_size": 3, "strides": 2, "padding": "same"}),
    (IMAGE, {"type": "AveragePooling2D", "pool_size": 2}),
    (SEQUENCE, {"type": "GlobalMaxPooling1D"}),
    (SEQUENCE, {"type": "GlobalAveragePooling1D", "keepdims": True}),
    (IMAGE, {"type": "GlobalMaxPooling2D"}),
    (IMAGE, {"type": "GlobalAveragePooling2D"}),
    (IMAGE, {"type": "ZeroPadding2D", "padding": [[1, 0], [2, 1]]}),
    (IMAGE, {"type": "Flatten"}),
    (IMAGE, {"type": "Reshape", "target_shape": [-1, 6]}),
    (VECTOR, {"type": "Dropout", "rate": 0.4}),
    (IMAGE, {"type": "SpatialDropout2D", "rate": 0.4}),
    (IMAGE, {"type": "BatchNormalization", "momentum": 0.7}),
    (VECTOR, {"type": "BatchNormalization", "scale": False}),
    (IMAGE, {"type": "BatchNormalization", "axis": 1}),
    (IMAGE, {"type": "BatchNormalization", "trainable": False}),
    (IMAGE, {"type": "LayerNormalization", "axis": [1, 3]}),
    (VECTOR, {"type": "LayerNormalization"}),
    (VECTOR, {"type": "Scale", "kernel_initializer": "he_normal", "kernel_regularizer": "l1"}),
    (VECTOR, {"type": "Rescaling", "scale": 0.5, "offset": -1}),
    (VECTOR, {"type": "Activation", "activation": "softplus"}),
    (VECTOR, {"type": "ReLU", "max_value": 1, "negative_slope": 0.1, "threshold": 0.2}),
    (VECTOR, {"type": "LeakyReLU"}),
    (VECTOR, {"type": "Softmax"}),
    (VECTOR, {"type": "Embedding", "input_dim": 7, "output_dim": 3, "embeddings_regularizer": L2}),
    ((5, 2), {"type": "EmbeddingBag", "input_dim": 7, "output_dim": 3, "embeddings_regularizer": L2}),
    (SEQUENCE, {"type": "SimpleRNN", "units": 3, "activation": "relu"}),
    (SEQUENCE, {"type": "LSTM", "units": 3, "return_sequences": True, "recurrent_regularizer": L2}),
    (SEQUENCE, {"type": "LSTM", "units": 3, "dropout": 0.3, "recurrent_dropout": 0.2, "use_bias": False}),
    (SEQUENCE, {"type": "GRU", "units": 3}),
    (SEQUENCE, {"type": "GRU", "units": 3, "reset_after": False, "return_sequences": True}),
    (SEQUENCE, {"type": "Bidirectional", "layer": {"type": "LSTM", "units": 3, "kernel_regularizer": L2}}),
    (
        SEQUENCE,
        {
            "type": "Bidirectional",
            "layer": {"type": "SimpleRNN", "units": 2, "return_sequences": True},
            "merge_mode": "ave",
        },
    ),
    (SEQUENCE, {"type": "Bidirectional", "layer": {"type": "GRU", "units": 2, "dropout": 0.3}, "merge_mode": "mul"}),
    (SEQUENCE, {"type": "TimeDistributed", "layer": {"type": "Dense", "units": 3, "activation": "tanh"}}),
    (IMAGE, {"type": "TimeDistributed", "layer": {"type": "Conv1D", "filters": 3, "kernel_size": 2}}),
    (IMAGE, {"type": "TimeDistributed", "layer": {"type": "GRU", "units": 2}}),
    (VECTOR, {"type": "RepeatVector", "n": 3}),
    (SEQUENCE, {"type": "MultiHeadAttention", "num_heads": 2, "key_dim": 3}),
    (
        SEQUENCE,
        {
            "type": "MultiHeadAttention",
            "num_heads": 3,
            "key_dim": 2,
            "value_dim": 1,
            "use_bias": False,
            "use_causal_mask": True,
        },
    ),
    (SEQUENCE, {"type": "MultiHeadAttention", "num_heads": 1, "key_dim": 2, "dropout": 0.2}),
    (
        IMAGE,
        {
            "type": "Conv2DTranspose",
            "filters": 2,
            "kernel_size": 3,
            "strides": 2,
            "padding": "same",
            "activation": "relu",
        },
    ),
    (IMAGE, {"type": "Conv2DTranspose", "filters": 2, "kernel_size": [1, 4], "strides": [2, 3]}),
    (IMAGE, {"type": "UpSampling2D", "size": [2, 3]}),
    (IMAGE, {"type": "UpSampling2D", "interpolation": "bilinear"}),
    (IMAGE, {"type": "PReLU", "shared_axes": [1, 2], "alpha_initializer": "he_normal"}),
    (VECTOR, {"type": "PReLU"}),
    (VECTOR, {"type": "AlphaDropout", "rate": 0.3}),
    (SEQUENCE, {"type": "GaussianNoise", "stddev": 0.4}),
    (SEQUENCE, {"type": "Normalization"}),
    (VECTOR, {"type": "Normalization", "axis": []}),
    (SEQUENCE, {"type": "Normalization", "mean": [1, 2, 3, 4], "variance": [4, 3, 2, 1]}),
    (IMAGE, {"type": "Residual", "layers": [SAME, "BatchNormalization"], "activation": "relu"}),
    (IMAGE, {"type": "Residual", "layers": [SAME | {"strides": 2}], "shortcut": [SAME | {"strides": 2}]}),
    (SEQUENCE, {"type": "Parallel", "branches": [[], [{"type": "Dense", "units": 2}, "ReLU"]]}),
]

_MASKING = {"type": "Embedding", "input_dim": 7, "output_dim": 4, "mask_zero": True}
_STATES = {"type": "GRU", "units": 4, "return_sequences": True}
MASKED_STACKS = {
    "average": [_MASKING, {"type": "Dense", "units": 3, "activation": "tanh"}, "GlobalAveragePooling1D"],
    "stacked": [_MASKING, _STATES, {"type": "Dropout", "rate": 0.2}, {"type": "LSTM", "units": 3}],
    "every state": [_MASKING, _STATES],
    "normalized": [_MASKING, "BatchNormalization", {"type": "SimpleRNN", "units": 3}],
    "dropped": [_MASKING, {"type": "Conv1D", "filters": 3, "kernel_size": 2}, {"type": "LSTM", "units": 3}],
    "residual": [_MASKING, {"type": "Residual", "layers": [{"type": "Dense", "units": 4}]}, "GlobalAveragePooling1D"],
    "both ways": [_MASKING, {"type": "Bidirectional", "layer": {"type": "LSTM", "units": 3}}],
    "every state, both ways": [_MASKING, {"type": "Bidirectional", "layer": _STATES}],
    "every LSTM state": [_MASKING, _STATES | {"type": "LSTM"}],
    "every LSTM state, both ways": [_MASKING, {"type": "Bidirectional", "layer": _STATES | {"type": "LSTM"}}],
    "transformer": [
        _MASKING,
        {"type": "Residual", "layers": [{"type": "MultiHeadAttention", "num_heads": 2, "key_dim": 2}]},
        "LayerNormalization",
        "GlobalAveragePooling1D",
    ],
    "causal attention": [
        _MASKING,
        {"type": "MultiHeadAttention", "num_heads": 2, "key_dim": 2, "use_causal_mask": True},
    ],
    "attention with dropout": [_MASKING, {"type": "MultiHeadAttention", "num_heads": 2, "key_dim": 2, "dropout": 0.1}],
    "dropped in a branch": [
        _MASKING,
        {"type": "Parallel", "branches": [[], [{"type": "Conv1D", "filters": 3, "kernel_size": 1}]]},
        "GlobalAveragePooling1D",
    ],
}


def tokens(random, shape):
    """A third are padding, anywhere but in the middle, since Keras's mean of no steps is NaN."""
    x = random.integers(-2, 7, shape).clip(0)
    x[:, shape[1] // 2] = random.integers(1, 7, x[:, 0].shape)
    return x


_small = st.integers(1, 4)
_pair = st.one_of(_small, st.lists(_small, min_size=2, max_size=2))
_window = st.one_of(st.just(1), _small, _pair)
_ARGUMENTS = {
    "units": _small,
    "filters": st.integers(1, 6),
    "kernel_size": _pair,
    "pool_size": _pair,
    "strides": _window,
    "dilation_rate": _window,
    "size": _pair,
    "num_heads": _small,
    "key_dim": _small,
    "n": _small,
    "groups": st.integers(1, 2),
    "depth_multiplier": _small,
    "target_shape": st.sampled_from([[-1], [-1, 2], [2, -1, 1], [-1, 1]]),
    "axis": st.sampled_from([-1, 1, 2, -2]),
    "padding": st.one_of(st.sampled_from(["valid", "same", "causal"]), _pair),
} | dict.fromkeys(["use_bias", "center", "keepdims", "trainable", "reset_after", "return_sequences"], st.booleans())

parse_layer = TypeAdapter(AnyLayer).validate_python


@st.composite
def stacks(draw):
    """An input shape and valid layers: examples whose arguments are changed at random, one at a time."""
    shape = input_shape = tuple(draw(st.lists(st.integers(1, 12), min_size=1, max_size=3)))
    layers = []
    for _, example in draw(st.lists(st.sampled_from(EXAMPLES), min_size=6, max_size=12)):
        settings, chosen = example, None
        for key in [None, *(key for key in _ARGUMENTS if key in type(parse_layer(example)).model_fields)]:
            trial = settings | ({key: draw(_ARGUMENTS[key])} if key else {})
            try:
                chosen = parse_layer(trial), make_plan([parse_layer(trial)], shape).output_shape
                settings = trial
            except (ValidationError, SettingError):
                continue
        if chosen:
            layers.append(chosen[0])
            shape = chosen[1]
    return input_shape, layers or [parse_layer("Flatten")]
