"""These tables say what Keras's classes take, so that reading a script does not have to load Keras."""

from typing import Any

_CONVOLUTION = "filters kernel_size strides padding data_format dilation_rate"
_POOLING = "pool_size strides padding data_format"
_ADAM = "learning_rate beta_1 beta_2 epsilon"

POSITIONAL = {
    "Dense": "units activation use_bias kernel_initializer",
    "Conv1D": _CONVOLUTION, "Conv2D": _CONVOLUTION, "SeparableConv2D": _CONVOLUTION,
    "Conv2DTranspose": "filters kernel_size strides padding",
    "DepthwiseConv2D": "kernel_size strides padding depth_multiplier",
    "MaxPooling1D": _POOLING, "MaxPooling2D": _POOLING, "AveragePooling1D": _POOLING, "AveragePooling2D": _POOLING,
    "ZeroPadding2D": "padding", "UpSampling2D": "size data_format interpolation", "Reshape": "target_shape",
    "Dropout": "rate", "SpatialDropout2D": "rate", "AlphaDropout": "rate", "GaussianNoise": "stddev",
    "BatchNormalization": "axis momentum epsilon", "LayerNormalization": "axis epsilon",
    "Normalization": "axis mean variance", "Rescaling": "scale offset", "Activation": "activation",
    "ReLU": "max_value negative_slope threshold", "LeakyReLU": "negative_slope", "PReLU": "alpha_initializer",
    "Softmax": "axis", "Embedding": "input_dim output_dim embeddings_initializer",
    "SimpleRNN": "units activation", "LSTM": "units activation", "GRU": "units activation",
    "Bidirectional": "layer merge_mode", "TimeDistributed": "layer", "RepeatVector": "n",
    "MultiHeadAttention": "num_heads key_dim value_dim dropout", "EinsumDense": "equation output_shape",
    "Concatenate": "axis", "Dot": "axes", "Lambda": "function", "InputLayer": "shape batch_size",
    "RandomFlip": "mode", "RandomRotation": "factor", "RandomZoom": "height_factor width_factor",
    "RandomTranslation": "height_factor width_factor", "RandomErasing": "factor",
    "Constant": "value", "RandomNormal": "mean stddev", "TruncatedNormal": "mean stddev",
    "RandomUniform": "minval maxval", "Orthogonal": "gain", "VarianceScaling": "scale mode distribution",
    "L1": "l1", "L2": "l2", "L1L2": "l1 l2",
    "SGD": "learning_rate momentum nesterov", "RMSprop": "learning_rate rho momentum epsilon",
    "Adam": _ADAM, "Nadam": _ADAM, "AdamW": "learning_rate weight_decay beta_1 beta_2",
    "Adagrad": "learning_rate initial_accumulator_value epsilon",
    "ExponentialDecay": "initial_learning_rate decay_steps decay_rate staircase",
    "CosineDecay": "initial_learning_rate decay_steps alpha", "EarlyStopping": "monitor min_delta patience",
    "Huber": "delta", "BinaryCrossentropy": "from_logits label_smoothing",
    "CategoricalCrossentropy": "from_logits label_smoothing", "SparseCategoricalCrossentropy": "from_logits",
    "Sequential": "layers trainable name", "Model": "inputs outputs name",
    "compile": "optimizer loss loss_weights metrics", "fit": "x y batch_size epochs verbose callbacks validation_split",
}  # fmt: skip
"""These are the first arguments of each, in their order."""

ALIASES = {
    "Convolution1D": "Conv1D", "Convolution2D": "Conv2D", "SeparableConvolution2D": "SeparableConv2D",
    "Convolution2DTranspose": "Conv2DTranspose", "Input": "InputLayer", "l1": "L1", "l2": "L2", "l1_l2": "L1L2",
    "constant": "Constant", "add": "Add", "concatenate": "Concatenate", "concat": "Concatenate",
} | {
    f"{scope}{short}Pool{rank}": f"{scope}{full}Pooling{rank}"
    for scope in ("", "Global")
    for short, full in (("Max", "Max"), ("Avg", "Average"))
    for rank in ("1D", "2D")
}  # fmt: skip

WITHOUT_EFFECT = {
    "seed", "use_cudnn", "unroll", "implementation", "zero_output_for_mask", "flash_attention", "autocast", "verbose",
    "query_shape", "key_shape", "value_shape", "renorm_momentum", "ema_momentum", "jit_compile", "is_legacy_optimizer",
}  # fmt: skip
"""These arguments change the speed or the random draws, or belong to a feature that another argument turns on."""

USUAL: dict[str, tuple[Any, ...]] = {
    "data_format": ("channels_last",), "dtype": ("float32",), "trainable": (True,), "unit_forget_bias": (True,),
    "recurrent_activation": ("sigmoid",), "groups": (1,), "lora_alpha": (1,), "reset_after": (True,),
    "kernel_initializer": ("GlorotUniform",), "depthwise_initializer": ("GlorotUniform",),
    "pointwise_initializer": ("GlorotUniform",), "recurrent_initializer": ("Orthogonal",),
    "embeddings_initializer": ("RandomUniform",), "bias_initializer": ("Zeros",), "beta_initializer": ("Zeros",),
    "alpha_initializer": ("Zeros",), "gamma_initializer": ("Ones",), "moving_mean_initializer": ("Zeros",),
    "moving_variance_initializer": ("Ones",), "dilation_rate": (1, [1, 1]), "activation": ("linear",),
    "attention_axes": (1, [1]), "shuffle": (True,), "validation_freq": (1,), "delta": (1,), "axis": (-1,),
    "reduction": ("auto", "sum_over_batch_size"), "mode": ("auto", "min", "max"),
}  # fmt: skip
"""These are Keras's defaults, where they are not None, False or 0."""


def by_name(kind: str, arguments: list[Any], options: dict[str, Any]) -> dict[str, Any]:
    names = POSITIONAL.get(kind, "").split()
    names += [f"argument {number + 1}" for number in range(len(names), len(arguments))]
    return dict(zip(names, arguments, strict=False)) | options


def is_usual(key: str, value: Any) -> bool:
    """Returns whether an argument that nnlab lacks may be left out without changing anything."""
    return key in WITHOUT_EFFECT or value is None or value in USUAL.get(key, (False,))
