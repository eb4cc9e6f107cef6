"""Scripts as students write them, and model files, become the right configs, and nothing in them is run."""

import inspect
import json
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import keras
import pytest
import yaml
from support import ROOT, nnlab, nnlab_process, refusal

from nnlab.config.file import load_config
from nnlab.errors import InputError
from nnlab.teaching.keras_in.signatures import POSITIONAL
from nnlab.workflows.summary import load_network, work_out

IMPORTS = "import keras; from keras import layers\n"


def write(code, name="model.py"):
    Path(name).write_text(IMPORTS + textwrap.dedent(code).lstrip("\n"), encoding="utf-8")
    return name


def imported(name, *options):
    result = nnlab("import", name, "--json", *options).json
    document = yaml.safe_load(Path(result["config"]).read_text(encoding="utf-8"))
    Path(result["config"]).unlink()
    return document, result["params"], "\n".join(result["notes"])


MODELS = {
    "a list with constants": """
        N, SIDE = 10, 28
        model = keras.Sequential([
            keras.Input((SIDE, SIDE, 1)), layers.Rescaling(1./255),
            layers.Conv2D(2 ** 3, (3, 3), 2, "same", activation=keras.activations.relu), layers.MaxPool2D((2, 2)),
            layers.Flatten(), layers.Dense(N, "softmax", kernel_regularizer=keras.regularizers.l2(1e-4)),
        ])
    """,
    "partial and add": """
        from functools import partial
        import tensorflow as tf
        Conv = partial(tf.keras.layers.Conv2D, kernel_size=3, padding="same", kernel_initializer="he_normal")
        model = tf.keras.models.Sequential()
        model.add(tf.keras.Input([12, 12, 3]))
        for index, filters in enumerate([4] * 2 + [8]):
            model.add(Conv(filters, strides=1 if index else 2, name=f"conv_{index}"))
            if filters > 4:
                model.add(layers.BatchNormalization())
                continue
            model.add(layers.LeakyReLU(0.1))
        model.layers[0].trainable = False
    """,
    "a function with residual blocks": """
        def block(x, filters, pooling=False):
            residual = x
            x = layers.Conv2D(filters, 3, activation="relu", padding="same")(x)
            if pooling:
                x = layers.MaxPooling2D(2, padding="same")(x)
                residual = layers.Conv2D(filters, 1, strides=2)(residual)
            elif filters != residual.shape[-1]:
                residual = layers.Conv2D(filters, 1)(residual)
            return layers.Activation("relu")(layers.add([x, residual]))

        def build_model(*sizes, classes=1):
            inputs = x = keras.Input(shape=(16, 16, 3))
            for size in sizes:
                x = block(x, size, pooling=size == 4)
            return keras.Model(inputs=inputs, outputs=layers.Dense(classes)(layers.GlobalAvgPool2D()(x)))

        model = build_model(4, 8, 8)
    """,
    "an encoder and a decoder": """
        encoder = keras.Sequential([keras.Input((20,)), *[layers.Dense(n, activation="selu") for n in (10, 3)]])
        decoder = keras.Sequential([layers.Dense(10, activation=layers.LeakyReLU()), layers.Dense(20)])
        model = keras.Sequential([encoder, decoder])
    """,
    "wide and deep": """
        wide, deep = layers.Input(shape=[5], name="wide"), layers.Input(shape=[6], name="deep")
        hidden = layers.Dense(30, activation="relu")(layers.Normalization()(deep))
        output = layers.Dense(1, name="main")(layers.concatenate([wide, hidden], axis=1))
        model = keras.Model([wide, deep], [output, layers.Dense(1, name="aux")(hidden)])
    """,
    "a transformer block": """
        inputs = keras.Input((12,), dtype="int64")
        x = layers.Embedding(50, 8, mask_zero=True)(inputs)
        x = layers.LayerNormalization(axis=2)(x + layers.MultiHeadAttention(2, 4)(x, value=x, use_causal_mask=True))
        x += keras.Sequential([layers.Dense(16, activation="gelu"), layers.Dense(8)])(x)
        model = keras.Model(inputs, layers.Bidirectional(layers.LSTM(3))(x))
    """,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("code", MODELS.values(), ids=MODELS)
def test_a_script_and_its_json_give_the_network_that_keras_builds(code):
    made = {}
    exec(Path(write(code)).read_text(), made)
    Path("model.json").write_text(made["model"].to_json())
    plans = [work_out(load_network(name)).plan for name in ("model.py", "model.json")]
    trainable = sum(variable.numpy().size for variable in made["model"].trainable_weights)
    for plan in plans:
        assert (plan.params, plan.trainable_params) == (made["model"].count_params(), trainable)
        assert plan.output_shape == made["model"].outputs[0].shape[1:]
    assert imported("model.py")[0]["model"] == imported("model.json")[0]["model"]


def test_a_textbook_script_keeps_its_data_and_its_recipe():
    write("""
        import tensorflow as tf
        import matplotlib.pyplot as plt
        (x_full, y_full), (x_test, y_test) = tf.keras.datasets.fashion_mnist.load_data()
        x_full = x_full.reshape((60000, 28 * 28)).astype("float32") / 255
        x, y, x_valid, y_valid = x_full[:-6000], y_full[:-6000], x_full[-6000:], y_full[-6000:]
        tf.random.set_seed(42)
        if __name__ == "__main__":
            model = keras.Sequential([layers.Dense(512, activation="relu"), layers.Dense(10)])
            rate = keras.optimizers.schedules.ExponentialDecay(0.1, len(x) // 100, 0.5, staircase=True)
            model.compile(keras.optimizers.SGD(rate, momentum=0.9, clipnorm=1.0),
                          keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
            stop = keras.callbacks.EarlyStopping("val_accuracy", patience=3, restore_best_weights=True)
            history = model.fit(x, y, 128, 5, validation_data=(x_valid, y_valid), callbacks=[stop], class_weight={6: 2})
            for key, values in history.history.items():
                plt.plot(values, label=key)
            probabilities = keras.Sequential([model, layers.Softmax()])
    """)
    document, params, notes = imported("model.py")
    assert params == 407_050
    assert document["data"] == {"source": "fashion_mnist", "validation": 0.1}
    assert document["model"]["input"] == [784]
    assert document["train"] == {
        "optimizer": {"type": "SGD", "learning_rate": 0.1, "clipnorm": 1.0, "momentum": 0.9},
        "schedule": {"type": "exponential", "decay_rate": 0.5, "decay_steps": 540, "staircase": True},
        "loss": "sparse_categorical_crossentropy",
        "epochs": 5,
        "batch_size": 128,
        "seed": 42,
        "class_weight": {"Shirt": 2},
        "early_stopping": {"patience": 3, "monitor": "accuracy"},
    }
    assert notes == "This is model 1. model (model.py:9). --model takes another: 2. probabilities (model.py:17)."


def test_a_network_that_is_built_for_each_fold_is_one_model():
    write("""
        for fold in range(4):
            model = keras.Sequential([keras.Input((13,)), layers.Dense(1)])
            model.fit(x, y, epochs=3)
    """)
    document, params, _ = imported("model.py")
    assert (params, document["train"]) == (14, {"epochs": 3})


def test_what_the_config_cannot_hold_is_noted_with_its_line():
    write("""
        (x, y), _ = keras.datasets.mnist.load_data()
        model = keras.Sequential([layers.RandomRotation(0.1), layers.Flatten(), layers.Dense(10)])
        model.compile(optimizer=keras.optimizers.Adam(clipvalue=1), loss="sparse_categorical_crossentropy")
        model.load_weights("old.h5")
        model.fit(x, y, epochs=args.epochs, shuffle=False, callbacks=[keras.callbacks.ReduceLROnPlateau()])
        model.layers[-1].trainable = False
        model.fit(x, y)
    """)
    document, _, notes = imported("model.py")
    assert document["train"]["augment"] == {"rotation": 36}
    assert document["model"]["layers"] == ["Flatten", {"type": "Dense", "units": 10}]
    for expected in (
        ":4: Adam's clipvalue is left out",
        ":4: the loss expects probabilities",
        ":5: the call of `load_weights`",
        ":6: epochs is left out",
        ":6: fit's shuffle",
        ":6: the callback ReduceLROnPlateau",
        ":6: nnlab divides the pixels by 255, but this script leaves them as they are.",
        ":7: trainable changes after fit",
        ":8: this later fit",
    ):
        assert f"model.py{expected}" in notes


def test_a_script_is_never_run_and_keras_is_not_loaded():
    write("""
        import os
        open("ran.txt", "w").write("ran")
        os.mkdir("ran")
        def build():
            __import__("pathlib").Path("ran.too").touch()
            return keras.Sequential([layers.Dense(3, input_dim=4)])
    """)
    assert nnlab_process("import", "model.py", "--json").json["params"] == 15
    check = (
        "import sys; from nnlab.cli.main import main; assert not main(['import', 'model.py', '-o', 'b.yaml']); "
        "assert not main(['script', 'fashion_cnn']); assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)
    assert sorted(path.name for path in Path().iterdir()) == ["b.yaml", "model.py", "model.yaml"]


def test_a_notebook_may_have_magics_and_several_models():
    cells = [
        "%matplotlib inline\n!pip install keras\nfrom keras.layers import *\nfrom keras.models import Sequential",
        "%%bash\necho 'not Python",
        "%%time\nmodel = Sequential([Dense(7\n  % 4, input_shape=(2,))])",
        "model = Sequential()\n%time model.add(Conv2D(5, 3, input_shape=(2, 2, 1)))",
    ]
    notebook = {"cells": [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]}
    Path("work.ipynb").write_text(json.dumps(notebook))
    assert "2. model (work.ipynb, cell 4, line 1)" in refusal("import", "work.ipynb")
    assert imported("work.ipynb", "--model", "1")[1] == 9
    assert "work.ipynb, cell 4, line 2: model.layers.0: the image is too small" in refusal(
        "import", "work.ipynb", "--model", 2
    )


START = "inputs = keras.Input((4,)); model = keras.Sequential([inputs, layers.Dense(4)])\n"
FUNCTIONAL = "inputs = keras.Input((4,)); dense = layers.Dense(4); a = dense(inputs)\nmodel = keras.Model(inputs, {})"
REFUSED = [
    (START + "model.add(layers.Lambda(lambda x: x * 2))", "a Lambda holds Python code"),
    (START + "model.add(layers.Dense(len(classes)))", "cannot work out"),
    (START + "model.add(layers.Dense(2, kernel_constraint='non_neg'))", "cannot take kernel_constraint='non_neg'"),
    (START + "model.add(layers.Dense(2, **options))", "`options`"),
    (START + "model.add(layers.Dense(2, activation=lambda x: x))", "code of the script's own"),
    (START + "model.add(layers.Dense(2, activation='rleu'))", 'Did you mean "relu"'),
    (START + "model.add(layers.LSTM(2, stateful=True))", "stateful=True"),
    (START + "model.add(layers.Conv3D(2, 3))", "no Conv3D layer"),
    (START + "if input(): model.add(layers.Dense(2))", "`input()`"),
    (START + "input() and model.add(layers.Dense(2))", "`input() and"),
    (START + "[model.add(layers.Dense(2)) for _ in sizes]", "cannot work out"),
    (START + "for _ in range(10 ** 12): model.add(layers.Dense(2))", "`range(10 ** 12)`"),
    (START + "while True: model.add(layers.Dense(2))", "nnlab follows up to 2,000 layers"),
    (START + "model.add(layers.Dense(9 ** 9 ** 9))", "`9 ** 9 ** 9`"),
    (START + "f = lambda n: f(n) + f(n); model.add(layers.Dense(f(1)))", "too many steps"),
    (START + "sizes = [1, 2]; sizes.sort(); model.add(layers.Dense(sizes[0]))", "cannot work out"),
    (START + "model.layers[pick()].trainable = False", "which layer this freezes"),
    (START + "model.add(keras.applications.VGG16())", "Pretrained"),
    (START + "model.add(layers.Dense(2)", "not valid Python"),
    ("pass\nclass Net(keras.Model): pass\nmodel = Net()", "Net is a subclass"),
    (FUNCTIONAL.format("dense(a)"), "cannot share weights"),
    (FUNCTIONAL.format("a * 2"), "`a * 2`"),
    (FUNCTIONAL.format("layers.Dropout(0.5)(a, training=True)"), "training="),
    (FUNCTIONAL.format("layers.Concatenate(axis=0)([a, inputs])"), "axis=-1"),
    (FUNCTIONAL.format("layers.concatenate([layers.Dense(1)(a), a + inputs])"), "cross one another"),
]


@pytest.mark.parametrize(("code", "expected"), REFUSED, ids=[expected for _, expected in REFUSED])
def test_what_cannot_be_followed_is_refused_with_its_line(code, expected):
    message = refusal("import", write(code))
    assert message.startswith("model.py:3: ")
    assert expected in message
    assert not Path("model.yaml").exists()


def test_the_json_of_keras_2_is_read():
    def layer(kind, name, *sources, **config):
        nodes = [[[source, 0, 0, {}] for source in sources]] if sources else []
        return {"class_name": kind, "name": name, "config": {"name": name} | config, "inbound_nodes": nodes}

    usual = {"class_name": "GlorotUniform", "config": {"seed": None}}
    layers = [
        layer("InputLayer", "input_1", batch_input_shape=[None, 4], dtype="float32", sparse=False, ragged=False),
        layer("Dense", "dense", "input_1", units=4, kernel_initializer=usual, activity_regularizer=None),
        layer("BatchNormalization", "batch_normalization", "dense", axis=[1], momentum=0.99),
        layer("LeakyReLU", "leaky_re_lu", "batch_normalization", alpha=0.25),
        layer("Add", "add", "input_1", "leaky_re_lu"),
    ]
    config = {"layers": layers, "input_layers": [["input_1", 0, 0]], "output_layers": [["add", 0, 0]]}
    Path("old.json").write_text(json.dumps({"class_name": "Functional", "config": config, "keras_version": "2.15.0"}))
    document, params, _ = imported("old.json")
    inner = [{"type": "Dense", "units": 4}, {"type": "BatchNormalization", "axis": 1}]
    inner.append({"type": "LeakyReLU", "negative_slope": 0.25})
    assert (document["model"], params) == ({"input": [4], "layers": [{"type": "Residual", "layers": inner}]}, 36)


def test_a_saved_model_keeps_its_optimizer_and_its_loss():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])
    model.compile(
        keras.optimizers.RMSprop(0.02, rho=0.8), keras.losses.CategoricalCrossentropy(True, 0.1), metrics=["acc"]
    )
    model.save("saved.keras")
    document, _, notes = imported("saved.keras")
    optimizer = {"type": "RMSprop", "learning_rate": 0.02, "rho": 0.8}
    assert document["train"] == {"optimizer": optimizer, "loss": "categorical_crossentropy", "label_smoothing": 0.1}
    assert len(notes.splitlines()) == 1


@pytest.mark.parametrize("run", ["binary", "regression", "images", "multilabel"])
def test_a_runs_own_model_comes_back_without_its_scaling(run):
    folder = ROOT / "tests/runs/v3" / run
    document, params, _ = imported(folder / "model.keras")
    assert params == json.loads((folder / "run.json").read_text())["params"]
    assert "Rescaling" not in str(document)


def test_files_that_hold_no_model_are_refused():
    with zipfile.ZipFile("empty.keras", "w") as archive:
        archive.writestr("other.txt", "")
    Path("other.json").write_text("[1]")
    assert "cannot be read as a Keras model" in refusal("import", "empty.keras")
    assert "does not describe a Keras model" in refusal("import", "other.json")
    assert "finds no Keras model" in refusal("import", write("print(1)"))
    assert "config.yaml" in refusal("import", ROOT / "tests/runs/v3/ensemble/model.keras")


def test_any_model_file_loads_as_a_config_whose_errors_name_the_scripts_line():
    assert load_network("mnist_mlp").config == load_config("mnist_mlp").config
    write("model = keras.Sequential([\nlayers.Conv2D(2, 3),\nlayers.Conv2D(4, 5)])")
    assert work_out(load_network("model.py", ["model.input=[8, 8, 1]"])).plan.params == 20 + 204
    with pytest.raises(InputError, match=r"^model.py:4: model.layers.1: the image is too small"):
        work_out(load_network("model.py", ["model.input=[5, 5, 1]"]))


def test_the_order_of_positional_arguments_is_kerases():
    modules = (keras.layers, keras.initializers, keras.regularizers, keras.optimizers, keras.optimizers.schedules)
    modules += (keras.callbacks, keras.losses, keras.Model, keras)
    for kind, names in POSITIONAL.items():
        if kind not in ("Model", "Sequential"):  # These two take any arguments, and sort them out themselves.
            function = next(getattr(module, kind) for module in modules if hasattr(module, kind))
            actual = [name for name in inspect.signature(function).parameters if name != "self"]
            assert actual[: len(names.split())] == names.split(), kind


def test_the_guides_script_gives_the_config_that_it_shows():
    guide = (ROOT / "docs/keras.md").read_text(encoding="utf-8")
    script, config = (guide.split(f"```{language}\n")[1].split("```")[0] for language in ("python", "yaml"))
    Path("model.py").write_text(script)
    nnlab("import", "model.py")
    assert Path("model.yaml").read_text() == f"# Imported from model.py.\n{config}"
