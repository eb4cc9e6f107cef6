import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from support import ROOT, nnlab, refusal

from nnlab.config.file import load_config, to_yaml

BASE = """\
data: {source: blobs}
model:
  layers:
    - {type: Dense, units: 4, activation: relu}
    - {type: Dense, units: 3, activation: softmax}
train:
  epochs: 1
"""
SHIPPED = sorted((ROOT / "configs").rglob("*.yaml"))
SCHEMA = json.loads((ROOT / "configs/schema.json").read_text())


def saved(text):
    Path("c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return "c.yaml"


def test_a_number_is_a_number_and_a_name_is_text():
    text = BASE.replace("{source: blobs}", "{source: t.csv, target: no, ignore: [007, on, 1.10]}")
    config = load_config(saved(text + "  optimizer: {type: sgd, learning_rate: 1e-4, nesterov: no}\n")).config
    assert (config.data.target, config.data.ignore) == (("no",), ("007", "on", "1.10"))
    assert (config.train.optimizer.learning_rate, config.train.optimizer.nesterov) == (0.0001, False)


@pytest.mark.parametrize(
    "variant",
    [
        BASE.replace("\n", "\r\n"),
        "\ufeff" + BASE,
        BASE.encode("utf-16"),
        f"---\n{BASE}\n\n...\n",
        BASE.replace("Dense", "dense").replace("relu", "ReLU"),
        BASE.replace("- {type: Dense, units: 4", "- &d {type: Dense, units: 4").replace(
            "{type: Dense, units: 3", "{<<: *d, units: 3"
        ),
    ],
)
def test_other_ways_to_save_it(variant):
    assert load_config(saved(variant)).config == load_config(saved(BASE)).config


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("units: 4", "unit: 4", 'c.yaml:4: model.layers.0: Dense has no setting "unit". Did you mean "units"?'),
        ("epochs", "epoch", 'c.yaml:7: train: train has no setting "epoch". Did you mean "epochs"?'),
        (
            "Dense, units: 4",
            "Dnese, units: 4",
            'c.yaml:4: model.layers.0: there is no layer type "Dnese". Did you mean',
        ),
        ("Dense, units: 4", "Lambda", 'no layer type "Lambda"'),
        ("units: 4, ", "", 'c.yaml:4: model.layers.0: the setting "units" is missing.'),
        ("units: 4", "units: true", 'c.yaml:4: model.layers.0.units: expected a whole number, but found "true".'),
        ("units: 4", "units: 0", 'expected greater than or equal to 1, but found "0"'),
        ("epochs: 1", "epochs: 1\n  epochs: 2", 'c.yaml:8: "epochs" is repeated; it is first set on line 7.'),
        ("epochs: 1", "optimizer: {type: adam, momentum: 0.9}", 'Adam has no setting "momentum"'),
        ("epochs: 1", "optimizer: {type: adam, learning_rate: nan}", "expected"),
        ("units: 4", "units: 4, expect: {params: 1,2}", 'such as 784*256 + 256, but found "1,2".'),
        ("  epochs", "\tepochs", "c.yaml:7: not valid YAML"),
        ("units: 4", "units: !!python/object/apply:os.getpid []", "c.yaml:4: YAML tags"),
        (
            "units: 3",
            "units: 10",
            "c.yaml:5: model.layers.1: the last layer has 10 units, but blobs has 3 classes (a, b, c). Set units: 3.",
        ),
        ("units: 3", "units: 1", "a softmax over one unit is always 1"),
        (
            "softmax}",
            "softmax}\n    - Softmax",
            "c.yaml:5: model.layers.1: this softmax is not the last layer, and softmax is applied again",
        ),
        ("softmax", "relu", "probabilities come from softmax, not relu"),
        ("softmax", "sigmoid", "probabilities come from softmax, not sigmoid"),
        (
            "epochs: 1",
            "loss: binary_crossentropy",
            "c.yaml:7: train.loss: binary_crossentropy does not fit 3 output units",
        ),
        ("model:", "model:\n  input: [3]", "c.yaml:3: model.input: the model takes 3, but the examples of blobs are 2"),
        ("blobs", "blobz", "c.yaml:1: data.source: there is no file or folder"),
        ("epochs: 1", "augment: {flip: true}", "this is for images"),
        ("{source: blobs}", "{source: blobs, test: 20}", "expected a fraction"),
        (
            "Dense, units: 4",
            "Conv2D, filters: 2, kernel_size: 3, strides: 2, dilation_rate: 2",
            "cannot combine strides",
        ),
    ],
)
def test_a_mistake_gets_one_message(old, new, message):
    said = refusal("train", saved(BASE.replace(old, new, 1)))
    assert message in said
    assert len(said.splitlines()) == 1
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "larger than 1,000,000 bytes"),
        ("model: " + "[" * 50 + "]" * 50, "nested more than 40 deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "100,000 values"),
        ("model: &m [*m]", "refers to no anchor"),
        (b"model: caf\xe9", "UTF-8"),
        ("", "this is not a config"),
    ],
    ids=range(6),
)
def test_limits(text, message):
    assert message in refusal("summary", saved(text))


def test_overrides():
    overrides = ["train.optimizer.learning_rate=3e-4", "model.layers.-1.units=5", "model.input=[4, 2]", "data.limit=9"]
    config = load_config(saved(BASE + "  optimizer: rmsprop\n"), overrides).config
    assert (config.train.optimizer.type, config.train.optimizer.learning_rate) == ("RMSprop", 0.0003)
    assert (config.model.layers[1].units, config.model.input, config.data.limit) == (5, (4, 2), 9)
    assert load_config(saved(BASE), ["train.optimizer.learning_rate=0.5"]).config.train.optimizer.type == "Adam"
    assert refusal("summary", "c.yaml", "train.epoch=2").startswith("train.epoch=2: train: train has no setting")
    assert "has 2 entries" in refusal("summary", "c.yaml", "model.layers.2.units=1")
    assert "is not an override" in refusal("train", "c.yaml", "epochs")


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_configs_fit_the_schema_and_survive_saving(path):
    config = load_config(path).config
    assert load_config(saved(to_yaml(config))).config == config
    # Editors read YAML 1.2, in which 1e-4 is a number.
    jsonschema.validate(yaml.safe_load(re.sub(r" (\d)e-", r" \1.0e-", path.read_text())), SCHEMA)


def test_the_schema_is_current_and_can_fail():
    assert json.loads(nnlab("schema").out) == SCHEMA, "run `make reference`"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(BASE.replace("units", "unit")), SCHEMA)


@pytest.mark.parametrize(
    "code",
    [
        "main(['--help'])",
        "main(['train', 'fashion_cnn', 'train.epoch=1'])",
        "import nnlab.cli.views.summary as view; view.work_out(view.load_network('fashion_cnn'))",
    ],
)
def test_quick_answers_import_nothing_heavy(code):
    script = f"import sys; from nnlab.cli.main import main; {code}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded
    assert not {"tensorflow", "keras", "numpy", "matplotlib"} & set(loaded)
