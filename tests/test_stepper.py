"""The tuned step against plain Keras's `train_on_batch`, from the same weights and batches.

Every stepper is held to these tests: `make test-steppers` runs them with each --stepper.
"""

import functools

import keras
import numpy as np
import pytest
from stacks import EXAMPLES, MASKED_STACKS, parse_layer, tokens
from support import dense

from nnlab.backend import load_backend
from nnlab.backend.context import Context
from nnlab.backend.device import Device
from nnlab.backend.network import build_network
from nnlab.backend.step import feed
from nnlab.backend.step.optimizers import keras_optimizer
from nnlab.backend.step.random_stream import RandomStream
from nnlab.compute import Threads
from nnlab.config.recipe import Muon, Recipe
from nnlab.data.dataset import Dataset
from nnlab.data.partition import record_partition
from nnlab.model.plan import make_plan, walk
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.arrays import ArrayEncoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.training.stages import choose_threads

BATCHES = np.split(np.arange(38), [8, 16, 24, 32])  # The last is short.
RATES = np.array([0.01, 0.03, 0.02, 0.01, 0.005])
SOFTMAX = ["Flatten", dense(3, "softmax")]


@pytest.fixture(scope="module")
def compare(request):
    kind = request.config.getoption("--stepper")
    # The GPU's stepper runs on whatever device there is.
    device = Device("gpu" if kind == "xla" else "cpu", "test")
    if kind == "mirrored":
        import tensorflow as tf

        device = Device("cpu", "two logical CPUs", strategy=tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
    return functools.partial(compare_on, device)


def compare_on(
    device,
    shape,
    layers,
    recipe=None,
    task="classification",
    loss="categorical_crossentropy",
    batches=BATCHES,
    loss_weights=None,
):
    if device.strategy and "dropout': " in str(layers):
        pytest.skip("each replica draws the masks of a layer's own dropout, as docs/gpu.md says")
    if keras.backend.backend() == "jax" and "value_dim" in str(layers):
        pytest.skip("on JAX, Keras's own attention fails if value_dim differs from key_dim, as docs/gpu.md says")
    recipe = Recipe.model_validate({"optimizer": "SGD", "batch_size": 8} | (recipe or {}))
    plan = make_plan([parse_layer(layer) for layer in layers], shape)
    random, units = np.random.default_rng(0), plan.output_shape[0]
    x = random.normal(size=(38, *shape)).astype("float32")
    if plan.nodes[0].layer.looks_up:
        x = 2 * tokens(random, x.shape).astype("float32") + 0.5  # Whole numbers once they are scaled.
    names = tuple("abc"[: max(units, 2 * (task == "classification"))])
    y = random.integers(0, len(names), 38) if task == "classification" else random.integers(0, 2, (38, units)) * 1.0
    target = Target(task=task, names=names, prior=(1 / len(names),) * len(names), has_true_probabilities=True)
    scaling = Scaling(mean=(0.5,), std=(2,))
    preprocessor = Preprocessor(inputs=ArrayEncoder(shape=shape), model_shape=shape, scaling=scaling, target=target)
    head = preprocessor.head_for(plan, recipe, "test")
    examples = Examples(x, np.arange(38), shape, y, str)
    dataset = Dataset(
        examples, None, None, preprocessor, record_partition({"train": ("train", examples.rows)}, examples, None)
    )
    context = Context(load_backend(), device, Threads(shards=3))
    network = context.build_network(plan, recipe, scaling, head)
    stepper = context.build_stepper(network, head, recipe, dataset)

    plain = build_network(plan, recipe.seed, scaling, head).model
    plain.set_weights(network.model.get_weights())
    # XLA draws other random numbers from the same seed, so there Keras must be compiled too.
    is_compiled = device.kind == "gpu" and any(word in str(layers) for word in ("ropout", "Noise"))
    arguments = recipe.optimizer.model_dump(exclude={"type", "convolutions"}, exclude_none=True)
    rule = getattr(keras.optimizers, recipe.optimizer.type)(**arguments)
    plain.compile(rule, loss, loss_weights, run_eagerly=not is_compiled, jit_compile=is_compiled)
    wanted = np.eye(len(names))[y][:, -units:] if task == "classification" else y
    weights = np.array([(recipe.class_weight or {}).get(name, 1.0) for name in names])
    inputs = [node.layer.features for node in walk(plan.nodes) if node.layer.type == "Input"]

    def split(x):
        return [x[:, features] for features in inputs] or x

    # Keras learns the class weights into its last bias, and nnlab keeps them out of it.
    if recipe.class_weight:
        plain.weights[-1].assign_add(np.log(weights, dtype="float32"))
    losses = []
    for batch, rate in zip(batches, RATES, strict=False):
        plain.optimizer.learning_rate = rate
        plain.reset_metrics()
        targets = [wanted[batch]] * 2 if loss_weights else wanted[batch]
        logs = plain.train_on_batch(
            split(x[batch]), targets, weights[y[batch]] if recipe.class_weight else None, return_dict=True
        )
        losses.append(logs["loss"])
    if recipe.class_weight:
        plain.weights[-1].assign_sub(np.log(weights, dtype="float32"))

    sums = np.vstack([stepper.train(batches[:2], RATES[:2], 0), stepper.train(batches[2:], RATES[2:], 2)])
    np.testing.assert_allclose(sums[:, 0] / list(map(len, batches)), losses, rtol=2e-5)
    for ours, theirs in zip(network.model.weights, plain.weights, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-4, atol=5e-6, err_msg=ours.path)
    outputs = keras.activations.get(head.objective.activation)(keras.ops.array(stepper.logits(examples, lambda: None)))
    np.testing.assert_allclose(outputs, keras.tree.flatten(plain(split(x)))[0], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("shape", "layer"), EXAMPLES, ids=[layer["type"] for _, layer in EXAMPLES])
def test_every_layer(compare, shape, layer):
    # A layer with weights below it, so that the gradient must pass through.
    compare(shape, [dense(shape[-1])] * ("Embedding" not in layer["type"]) + [layer, *SOFTMAX])


@pytest.mark.parametrize("layers", MASKED_STACKS.values(), ids=MASKED_STACKS)
@pytest.mark.slow
def test_masked_padding(compare, layers):
    compare((9,), [*layers, *SOFTMAX])


@pytest.mark.parametrize(
    "optimizer",
    [
        {"type": "SGD"},
        {"type": "SGD", "momentum": 0.9},
        {"type": "SGD", "momentum": 0.9, "nesterov": True, "weight_decay": 0.1},
        {"type": "SGD", "clipnorm": 0.1},
        {"type": "Adam"},
        {"type": "Muon", "adam_lr_ratio": 0.5, "weight_decay": 0.1},
        {"type": "Nadam", "beta_1": 0.8},
        {"type": "Adagrad", "initial_accumulator_value": 0.2},
        {"type": "Adam", "beta_1": 0.8, "beta_2": 0.9, "epsilon": 1e-3},
        {"type": "Adam", "amsgrad": True},
        {"type": "AdamW"},
        {"type": "AdamW", "weight_decay": 0.5},
        {"type": "RMSprop"},
        {"type": "RMSprop", "momentum": 0.8, "rho": 0.7},
        {"type": "RMSprop", "centered": True},
    ],
    ids=str,
)
def test_every_optimizer(compare, optimizer):
    compare((6,), [dense(5, "tanh"), {"type": "Dropout", "rate": 0.3}, *SOFTMAX], {"optimizer": optimizer})


@pytest.mark.parametrize(
    ("last", "recipe", "task", "loss"),
    [
        (dense(3), {}, "classification", "categorical_crossentropy"),
        (dense(1, "sigmoid"), {}, "classification", "binary_crossentropy"),
        (dense(3, "sigmoid"), {"loss": "mse"}, "classification", "mse"),
        (dense(3, "softmax"), {"class_weight": {"a": 3, "c": 0.5}}, "classification", "categorical_crossentropy"),
        (
            dense(3, "softmax"),
            {"label_smoothing": 0.2},
            "classification",
            keras.losses.CategoricalCrossentropy(False, 0.2),
        ),
        (dense(3, "sigmoid"), {"label_smoothing": 0.2}, "multilabel", keras.losses.BinaryCrossentropy(False, 0.2)),
        (dense(1), {}, "regression", "mse"),
        (dense(2), {"loss": "mae"}, "regression", "mae"),
        (dense(2, "softplus"), {"loss": "huber"}, "regression", "huber"),
    ],
)
def test_every_loss(compare, last, recipe, task, loss):
    compare((6,), [dense(5, "relu"), last], recipe, task, loss)


@pytest.mark.parametrize("second", [{}, {"padding": "same"}, {"strides": 2, "padding": "same"}, {"strides": [1, 2]}])
def test_cropping_pooling_first_and_product_gradients(compare, second):
    convolution = {"type": "Conv2D", "kernel_size": 3, "activation": "relu", "bias_initializer": "random_normal"}
    first, last = convolution | {"filters": 16}, convolution | {"filters": 64} | second
    compare((17, 20, 1), [first, "MaxPooling2D", last, "MaxPooling2D", *SOFTMAX])


def test_two_inputs_and_an_auxiliary_output(compare):
    auxiliary = {"type": "Output", "name": "aux", "loss_weight": 0.3, "layers": [dense(3, "softmax")]}
    wide, deep = ({"type": "Input", "name": name, "features": f} for name, f in (("w", [0, 2]), ("d", [5, 2, 3])))
    layers = [{"type": "Parallel", "branches": [[wide], [deep, dense(4, "tanh"), auxiliary]]}, dense(3, "softmax")]
    compare((6,), layers, loss=["categorical_crossentropy"] * 2, loss_weights=[1, 0.3])


@pytest.mark.slow
def test_data_too_large_for_the_device_goes_piece_by_piece(compare, request, monkeypatch):
    kind = request.config.getoption("--stepper")
    if kind == "cpu":  # The CPU's own stepper has no feed.
        compare = functools.partial(compare_on, Device("gpu", "test"))
    sent, send = [], feed.Feed._send
    monkeypatch.setattr(feed.Feed, "_send", lambda self, rows: sent.append(rows.tolist()) or send(self, rows))
    monkeypatch.setattr(feed, "RESIDENT_BYTES", 0)
    monkeypatch.setattr(feed, "_PIECE_BYTES", 1)
    compare((6,), [dense(5, "tanh"), {"type": "Dropout", "rate": 0.3}, *SOFTMAX])
    assert sent == ([] if kind == "mirrored" else [batch.tolist() for batch in BATCHES])


def test_a_batch_with_fewer_examples_than_shards(compare):
    layers = [{"type": "Conv2D", "filters": filters, "kernel_size": 2, "activation": "relu"} for filters in (16, 64)]
    layers += ["MaxPooling2D", {"type": "Dropout", "rate": 0.2}, "LayerNormalization", "GlobalMaxPooling2D", *SOFTMAX]
    compare((6, 6, 1), layers, batches=[*BATCHES[:3], np.arange(24, 29), np.array([33])])


@pytest.mark.parametrize(
    ("units", "batch_size", "cores", "expected"),
    [
        (300, 100, 1, (1, 1)),
        (300, 100, 2, (2, 1)),
        (3000, 32, 64, (4, 64)),
        (3000, 512, 16, (16, 1)),
        (3, 10, 64, (1, 1)),
    ],
)
def test_threads_follow_cores_and_work(units, batch_size, cores, expected):
    assert choose_threads(make_plan([parse_layer(dense(units))], (784,)), batch_size, cores) == Threads(*expected)


def test_muon_takes_a_convolutions_kernel_as_keras_would_take_the_matrix():
    random = np.random.default_rng(0)
    shapes = {"hidden": (3, 3, 2, 5), "hidden_too": (4, 6), "last": (3, 3, 2, 5)}
    starts = {name: random.normal(size=shape).astype("float32") for name, shape in shapes.items()}
    ours = keras_optimizer(Muon(type="Muon", learning_rate=0.1, convolutions=True, exclude_layers=["last"]))
    theirs = keras.optimizers.Muon(0.1, exclude_layers=["last"])
    kernels, matrices = [], []
    for name, start in starts.items():
        with keras.name_scope(name):
            kernels.append(keras.Variable(start, name="kernel"))
            matrices.append(keras.Variable(start.reshape(-1, start.shape[-1]), name="kernel"))
    for _ in range(3):
        gradients = [keras.ops.array(random.normal(size=shape), "float32") for shape in shapes.values()]
        ours.apply(gradients, kernels)
        theirs.apply(
            [keras.ops.reshape(one, own.shape) for one, own in zip(gradients, matrices, strict=True)], matrices
        )
    for kernel, matrix in zip(kernels, matrices, strict=True):
        np.testing.assert_allclose(kernel.numpy().reshape(matrix.shape), matrix.numpy(), atol=1e-6)


def test_a_large_dropout_mask_has_the_distribution_of_kerass():
    def mask(step):
        stream = RandomStream(keras.ops.array(step, "int32"), 50)
        return np.array(stream.dropout_mask(7, (20, 20, 10), 0.3, load_backend().kernels)).ravel()

    np.testing.assert_allclose(np.unique(mask(0)), [0, 1 / 0.7], 1e-6)
    assert np.mean(mask(0) == 0) == pytest.approx(0.3, abs=0.004)
    np.testing.assert_array_equal(mask(0), mask(0))
    assert abs(np.corrcoef([mask(0), mask(1), np.roll(mask(0), 1)])[0, 1:]).max() < 0.01
