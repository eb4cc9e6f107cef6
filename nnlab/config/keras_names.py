"""These names are real in Keras. One that nnlab lacks is no typing error, and gets no "Did you mean"."""

from nnlab.settings import spelling

_WITH_RANK = """Conv{}D Conv{}DTranspose ConvLSTM{}D SeparableConv{}D DepthwiseConv{}D LocallyConnected{}D Cropping{}D
UpSampling{}D ZeroPadding{}D SpatialDropout{}D MaxPooling{}D AveragePooling{}D GlobalMaxPooling{}D MaxPool{}D
GlobalAveragePooling{}D AvgPool{}D AdaptiveAveragePooling{}D AdaptiveMaxPooling{}D"""
_LAYERS = """ActivityRegularization Add AdditiveAttention AlphaDropout Attention AugMix AutoContrast Average
Bidirectional CategoryEncoding CenterCrop Concatenate CuDNNGRU CuDNNLSTM CutMix Discretization Dot EinsumDense ELU
Equalization GaussianDropout GaussianNoise GroupNormalization GroupQueryAttention GRUCell HashedCrossing Hashing
Identity IntegerLookup Lambda LSTMCell Masking Maximum MelSpectrogram Minimum MixUp MultiHeadAttention Multiply
Normalization Permute Pipeline PReLU RandAugment RandomBrightness RandomColorJitter RandomContrast RandomCrop
RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight RandomHue RandomInvert RandomPerspective
RandomRotation RandomSaturation RandomSharpness RandomShear RandomTranslation RandomWidth RandomZoom RepeatVector
Resizing ReversibleEmbedding RMSNormalization RNN SimpleRNNCell Solarization SpectralNormalization StackedRNNCells
STFTSpectrogram StringLookup Subtract TextVectorization ThresholdedReLU TimeDistributed UnitNormalization"""
_NAMES = {
    "layer type": " ".join([_LAYERS, *(_WITH_RANK.replace("{}", rank) for rank in "123")]),
    "optimizer": "Adadelta Adafactor Adagrad Adamax Ftrl Lamb Lion Muon Nadam",
    "loss": """BinaryFocalCrossentropy CategoricalFocalCrossentropy CategoricalHinge CosineSimilarity CTC Dice Hinge
        KLDivergence kld LogCosh MeanAbsolutePercentageError mape MeanSquaredLogarithmicError msle Poisson
        SquaredHinge Tversky""",
    "activation": """celu exponential glu hard_shrink hard_sigmoid hard_silu hard_swish hard_tanh log_sigmoid
        log_softmax mish soft_shrink sparsemax squareplus tanh_shrink""",
}
_INSTEAD = {
    "Add": "For a sum, use a Residual block.",
    "Concatenate": "To concatenate, use a Parallel block.",
    "ELU": "Write {type: Activation, activation: elu}.",
    "Masking": "For padded tokens, set mask_zero: true on the Embedding.",
    "RandomFlip": "Set train.augment: {flip: true}.",
    "RandomRotation": "Set train.augment: {rotation: 15}, in degrees.",
    "RandomTranslation": "Set train.augment: {shift: 2}, in pixels.",
    "RandomZoom": "Set train.augment: {zoom: 0.1}.",
    "RandomErasing": "Set train.augment: {erasing: 0.25}.",
    "Resizing": "Remove it: image files are resized to model.input.",
    "TextVectorization": "Remove it: nnlab turns text into tokens itself.",
}
_APPLICATIONS = (
    "vgg16", "vgg19", "xception", "inception", "mobilenet", "densenet", "nasnet", "efficientnet", "convnext",
    "resnet50v2", "resnet101v2", "resnet152v2",
)  # fmt: skip
_DATA_SETS = {
    "cifar10": "",
    "cifar100": "",
    "boston_housing": "",
    "california_housing": "",
    "imdb": "num_words={words}",
    "reuters": "num_words={words}",
}


def lacking(name: str, kind: str) -> str | None:
    """Returns the sentences for a name that nnlab does not know, if Keras does."""
    real = next((one for one in _NAMES.get(kind, "").split() if spelling(one) == spelling(name)), None)
    if real is None:
        return None
    return f"It is a Keras {kind.removesuffix(' type')} that nnlab does not have. {_INSTEAD.get(real, '')}".strip()


def absent_backbone(name: str) -> str | None:
    if "/" in name or not spelling(name).startswith(_APPLICATIONS):
        return None
    return (
        f"{name} is a Keras application that nnlab does not have. Write backbone: timm/resnet18.a1_in1k, and remove "
        f"any expect that counts {name}'s parameters."
    )


def absent_data_set(name: str, words: int | None, length: int | None) -> str | None:
    """Returns how to save one of Keras's data sets as a file, with the model's vocabulary and length if it is text."""
    name = name.casefold()
    if name not in _DATA_SETS:
        return None
    arguments = _DATA_SETS[name].format(words=words or 10_000)
    padding = f"x, u = (keras.utils.pad_sequences(s, {length or 500}) for s in (x, u)); " if arguments else ""
    code = (
        f"import keras, numpy; (x, y), (u, v) = keras.datasets.{name}.load_data({arguments}); {padding}"
        f"numpy.savez('{name}.npz', x_train=x, y_train=y.ravel(), x_test=u, y_test=v.ravel())"
    )
    return (
        f"{name} is a Keras data set that nnlab does not have. Write source: {name}.npz, and make that file beside "
        f'the config with: python -c "{code}"'
    )
