"""A config's script is the same network, runs without nnlab, and comes back through `import`."""

import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from PIL import Image
from stacks import EXAMPLES, MASKED_STACKS, parse_layer, stacks
from support import ROOT, dense, nnlab, refusal, write_config

from nnlab.backend.network import build_network
from nnlab.config.file import BUNDLED, configs_in, load_config
from nnlab.data.builtin import published
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.builtin.toys import make_toy
from nnlab.model.plan import make_plan
from nnlab.teaching.keras_out.built_in import toy_lines
from nnlab.workflows.keras_import import read_keras_file
from nnlab.workflows.summary import work_out

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def run_here(code):
    """Returns the script's variables. Running it in this process saves loading TensorFlow again."""
    made = {}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(code, made)
    return made


def run_without_nnlab(code):
    Path("program.py").write_text(f"import sys; sys.modules['nnlab'] = None\n{code}", encoding="utf-8")
    environment = os.environ | {"KERAS_HOME": "keras_home"}
    done = subprocess.run([sys.executable, "program.py"], capture_output=True, encoding="utf-8", env=environment)
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[-1])


def meaning(nodes):
    """Returns the layers in one spelling, since a sum has no order and a block may hold its activation."""
    found = []
    for node in nodes:
        layer, own = node.layer, node.layer.model_dump(exclude={"expect", "weights"})
        if "pool_size" in own:
            own["strides"] = layer.window.strides
        if layer.attends:
            own["value_dim"] = layer.value_dim or layer.key_dim
        if layer.type.endswith("Normalization"):
            own["axis"] = sorted(np.atleast_1d(own["axis"]) % (len(node.shape) + 1))
        if layer.type == "Residual":
            found.append(sorted(map(meaning, node.branches), key=repr))
            if layer.activation != "linear":
                found.append({"type": "Activation", "name": None, "activation": layer.activation})
        else:
            found.append(tuple(map(meaning, node.branches)) or own)
    return found


def check_both_ways(shape, layers):
    plan = make_plan(layers, tuple(shape))
    write_config([layer.model_dump(mode="json", exclude_unset=True) for layer in layers], input=list(shape))
    Path("net.py").write_text(code := nnlab("script", "net.yaml").out, encoding="utf-8")
    model = run_here(code.replace("model.summary()", ""))["model"]
    assert (model.count_params(), model.outputs[0].shape[1:]) == (plan.params, plan.output_shape)
    build_network(plan).model.save("net.keras")
    for name in ("net.py", "net.keras"):
        back = read_keras_file(Path(name))
        assert meaning(back.plan.nodes) == meaning(plan.nodes), name
        assert (back.plan.input_shape, back.plan.params) == (plan.input_shape, plan.params)
        Path("back.yaml").write_text(back.text, encoding="utf-8")
        assert load_config("back.yaml").config == back.file.config


@settings(max_examples=12, phases=[Phase.generate])
@given(stacks())
def test_a_random_stack_comes_back_from_its_script_and_from_its_keras_file(stack):
    check_both_ways(*stack)


@pytest.mark.slow
def test_every_layer_comes_back():
    for shape, layer in EXAMPLES:
        check_both_ways(shape, [parse_layer(layer)])
    for name in ("transformer", "residual"):
        check_both_ways([6], list(map(parse_layer, MASKED_STACKS[name])))


@pytest.mark.parametrize("path", configs_in(BUNDLED), ids=lambda path: path.stem)
def test_a_bundled_config_comes_back_with_its_count_and_its_recipe(path):
    file = load_config(path)
    if file.config.model.transfer:
        assert "model.transfer=null" in refusal("script", path)
        return
    Path("net.py").write_text(nnlab("script", path).out, encoding="utf-8")
    back, recipe = read_keras_file(Path("net.py")), file.config.train
    assert back.plan.params == work_out(file).plan.params
    if file.config.data and recipe.optimizer.type != "Perceptron" and not file.config.model.has_hand_set_weights:
        ours, optimizer = back.file.config.train, recipe.optimizer
        if getattr(optimizer, "convolutions", False):
            assert "leaves convolutions to AdamW" in Path("net.py").read_text(encoding="utf-8")
            optimizer = optimizer.model_copy(update={"convolutions": False})
        assert (ours.optimizer, ours.epochs, ours.batch_size) == (optimizer, recipe.epochs, recipe.batch_size)
        assert (ours.augment, ours.label_smoothing) == (recipe.augment, recipe.label_smoothing)


@pytest.mark.parametrize("name", [name for name, facts in BUILT_IN.items() if facts.is_toy])
def test_a_script_makes_the_same_toy_set(name):
    made = run_here("\n".join(["import numpy as np", *toy_lines(name)]))
    for split, (x, y) in make_toy(name).items():
        np.testing.assert_array_equal(made[f"x_{split}"], x)
        np.testing.assert_array_equal(made[f"y_{split}"], y)


@pytest.mark.slow
def test_the_softmax_toy_learns_without_nnlab():
    assert run_without_nnlab(nnlab("script", "softmax_toy").out) >= 0.95


def test_the_one_hot_code_is_learnt_without_nnlab(everything):
    assert run_without_nnlab(nnlab("script", "onehot_10_3_10").out) == 1


def with_local_images(code, name, arrays):
    """Keras accepts only its own downloads, by their hashes, so the call that would download reads a file."""
    np.savez("images.npz", **{f"{kind}_{split}": array for (split, kind), array in arrays.items()})
    local = '[(saved[f"images_{split}"], saved[f"labels_{split}"]) for split in ("train", "test")]'
    call = f"keras.datasets.{name}.load_data()"
    assert code.count(call) == 1
    return f'import numpy\nsaved = numpy.load("images.npz")\n{code.replace(call, local)}'


@pytest.mark.parametrize(
    ("config", "name", "least"), [("mnist_mlp", "mnist", 0.9), ("fashion_cnn", "fashion_mnist", 0.8)]
)
def test_the_large_scripts_learn_in_one_epoch_without_nnlab(everything, lacking, config, name, least):
    arrays = published.find_copy(name) or lacking(f"needs a local copy of {name}")
    assert run_without_nnlab(with_local_images(nnlab("script", config, "train.epochs=1").out, name, arrays)) >= least


@pytest.mark.parametrize("config", ["perceptron_and", "xnor_gates"])
def test_scripts_without_backpropagation_get_their_truth_table(config):
    assert run_here(nnlab("script", config).out)["test_accuracy"] == 1


def test_an_autoencoder_is_fitted_on_its_inputs():
    write_config([dense(8, "relu"), dense(784, "sigmoid")], "mnist", {"epochs": 1, "loss": "binary_crossentropy"})
    Path("net.py").write_text(code := nnlab("script", "net.yaml").out)
    assert "model.fit(x_train, x_train," in code
    assert read_keras_file(Path("net.py")).file.config.data.task == "reconstruction"


@pytest.mark.slow
def test_a_tables_script_learns_and_quotes_the_users_names():
    random, awkward = np.random.default_rng(0), "size\"]; open('ran', 'w') # '"
    size, colour = random.normal(50, 10, 200), random.choice(["red", "blue"], 200)
    kind = np.where(size + 15 * (colour == "red") > 57, "Big", "Small")
    pd.DataFrame({awkward: size, "colour": colour, "kind": kind}).to_csv("it's.csv", sep=";", index=False)
    recipe = {"epochs": 8, "optimizer": {"type": "Adam", "learning_rate": 0.2}, "class_weight": "balanced"}
    recipe |= {"early_stopping": True, "schedule": "one_cycle", "label_smoothing": 0.05}
    made = run_here(nnlab("script", write_config([dense(2)], {"source": "it's.csv", "target": "kind"}, recipe)).out)
    assert (made["x_train"].shape, made["x_test"].shape) == ((160, 3), (40, 3))
    assert made["test_accuracy"] > 0.85
    assert not Path("ran").exists()


def data_step(source, **settings):
    """Returns the variables of a table's script, up to the point where it builds the model."""
    config = write_config([dense(2)], {"source": source, "target": "kind", **settings})
    return run_here(nnlab("script", config).out.partition("# 2. Model")[0])


def save_below_notes(table, name):
    with pd.ExcelWriter(name, engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["Measured in May"]}).to_excel(book, sheet_name="About", index=False)
        table.to_excel(book, sheet_name="Plants", index=False, startrow=3, startcol=1)
        book.sheets["Plants"]["B2"] = "Our plants"


def save_text(change):
    return lambda table, name: Path(name).write_text(change(table.to_csv(index=False, lineterminator="\n")))


PLANTS = pd.DataFrame(
    {"size": np.random.default_rng(0).normal(50, 10, 60).round(2), "colour": ["red", "blue", "pink"] * 20}
).assign(kind=["a", "b"] * 30)
SAVED_PLANTS = {
    "plain.xlsx": lambda table, name: table.to_excel(name, index=False),
    "notes.xlsx": save_below_notes,
    "notes.xlsm": save_below_notes,
    "rows.json": lambda table, name: table.to_json(name, orient="records"),
    "lines.jsonl.gz": lambda table, name: table.to_json(name, orient="records", lines=True),
    "packed.csv.gz": lambda table, name: table.to_csv(name, index=False, sep=";", decimal=","),
    "index.csv": lambda table, name: table.to_csv(name),
    "title.csv": save_text(lambda text: f"Our plants\n\n{text}"),
    "spaced.csv": save_text(lambda text: text.replace(",", ", ")),
    "spaces.data": save_text(lambda text: text.replace(",", "   ")),
    "capital.csv": save_text(lambda text: text.replace("size", "size ").replace("kind", "Kind")),
}


def assert_holds_the_plants(made):
    rows = PLANTS.loc[made["table"].index]
    assert len(rows) == 60
    np.testing.assert_array_equal(made["y"], rows["kind"] == "b")
    sizes = (rows["size"] - rows["size"][:48].mean()) / rows["size"][:48].std()
    np.testing.assert_allclose(made["x"], np.column_stack([sizes, pd.get_dummies(rows["colour"])]), atol=1e-6)


@pytest.mark.parametrize("name", SAVED_PLANTS)
def test_a_script_reads_a_table_however_it_was_saved(name):
    SAVED_PLANTS[name](PLANTS, name)
    assert_holds_the_plants(data_step(name))


def test_a_script_names_the_columns_of_a_table_without_a_header():
    PLANTS.to_csv("plants.csv", index=False, header=False)
    assert_holds_the_plants(data_step("plants.csv", target="column_3"))


def test_a_script_says_what_pandas_needs_for_parquet():
    pl.DataFrame(PLANTS.to_dict("list")).write_parquet("plants.pq")
    code = nnlab("script", write_config([dense(2)], {"source": "plants.pq", "target": "kind"})).out
    assert "pip install pandas pyarrow\ntable = pd.read_parquet(" in code


def test_no_subject_is_on_both_sides_of_a_scripts_split():
    plants = pd.concat([PLANTS] * 3, ignore_index=True).assign(bed=[f"bed {row // 7}" for row in range(180)])
    plants.assign(size=plants["size"] + plants.index).to_csv("plants.csv", index=False)
    made = data_step("plants.csv", group="bed")
    beds, split = made["table"]["bed"], len(made["x_train"])
    assert set(beds[:split]).isdisjoint(beds[split:])
    assert 144 - 7 < split <= 144


def test_arrays_are_standardized_and_so_are_their_amounts():
    x = np.random.default_rng(0).normal(100, 20, (200, 3))
    np.savez("d.npz", features=x, targets=1000 + 5 * x[:, 0])
    recipe = {"epochs": 4, "optimizer": {"type": "SGD", "learning_rate": 0.2}}
    assert run_here(nnlab("script", write_config([dense(1)], "d.npz", recipe)).out)["test_mae"] < 0.05


def test_a_folder_of_images_is_read_by_keras():
    for index, noise in enumerate(np.random.default_rng(0).integers(0, 99, (60, 8, 8), np.uint8)):
        Path(f"set/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise + np.eye(8, dtype=np.uint8) * 150 * (index % 2)).save(f"set/{index % 2}/{index}.png")
    recipe = {
        "epochs": 6,
        "batch_size": 8,
        "optimizer": {"type": "Adam", "learning_rate": 0.05},
        "early_stopping": True,
    }
    made = run_here(nnlab("script", write_config(["Flatten", dense(2)], "set", recipe, input=[8, 8, 1])).out)
    assert sum(len(y) for split in ("train", "validation", "test") for _, y in made[f"{split}_data"]) == 60
    assert made["test_accuracy"] > 0.9


@pytest.mark.parametrize(
    "first", [["Embedding", "GlobalAveragePooling1D"], ["EmbeddingBag"]], ids=lambda first: first[0]
)
def test_text_goes_through_text_vectorization(first):
    random = np.random.default_rng(0)
    for index in range(80):
        Path(f"notes/{(mood := ('good', 'bad')[index % 2])}").mkdir(parents=True, exist_ok=True)
        words = " ".join(random.choice(["the", "film", "was", "very", "long", "new", "old"], 6))
        Path(f"notes/{mood}/{index}.txt").write_text(f"{words} {mood} and {mood}")
    layers = [{"type": first[0], "input_dim": 100, "output_dim": 4}, *first[1:], dense(1, "sigmoid")]
    recipe = {"epochs": 5, "batch_size": 8, "optimizer": {"type": "Adam", "learning_rate": 0.1}}
    assert run_here(nnlab("script", write_config(layers, "notes", recipe)).out)["test_accuracy"] > 0.9


def test_a_runs_script_says_where_nnlab_differs():
    code = nnlab("script", ROOT / "tests/runs/v3/ensemble", "train.epochs=1").out
    assert re.search(r"^# - It trains 2 such networks", code, re.MULTILINE)
    assert "nnlab" not in re.sub(r"#.*|read_csv.*|\".*\"", "", code)
    assert np.isfinite(run_here(code)["test_mae"])


def test_a_forecast_is_refused_with_a_way_out():
    write_config([dense(2)], {"source": "sales.csv", "forecast": 2})
    assert "data=null" in refusal("script", "net.yaml")
    assert "layers.Dense(2)" in nnlab("script", "net.yaml", "data=null", "model.input=[7]").out


@pytest.mark.slow
def test_the_config_that_init_writes_for_a_mixed_table_has_a_working_script():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.normal(size=1500), "shop": [f"s{n}" for n in random.integers(0, 400, 1500)]})
    table["day"] = pd.date_range("2020-01-01", periods=1500).astype(str)
    table["price"] = 20 + 3 * table["size"] + random.normal(0, 1, 1500)
    table.loc[::50, "size"] = np.nan
    table.to_csv("shops.csv", index=False)
    nnlab("init", "shops.csv", "--target", "price", "--time", "day", "--group", "none", "--column", "shop=category")
    assert load_config("shops.yaml").config.data.embed == ("shop",)
    made = run_here(nnlab("script", "shops.yaml", "train.epochs=3", "train.optimizer.learning_rate=0.01").out)
    assert made["table"]["day"].is_monotonic_increasing
    assert made["test_mae"] < 0.6  # Always answering the mean gives 0.8.


def test_a_normalization_layer_is_adapted():
    made = run_here(nnlab("script", write_config(["Normalization", dense(3)], "blobs", {"epochs": 1})).out)
    np.testing.assert_allclose(made["model"].layers[0].get_weights()[1], made["x_train"].var(axis=0), rtol=1e-4)


def test_a_length_that_is_left_open_stays_open_both_ways():
    write_config([{"type": "LSTM", "units": 2}], input=[None, 3])
    Path("net.py").write_text(code := nnlab("script", "net.yaml").out)
    assert run_here(code)["model"].inputs[0].shape == (None, None, 3)
    back = read_keras_file(Path("net.py"))
    assert (back.file.open_input, back.plan.params) == ((None, 3), 48)
