"""Published backbones. Only the tests that ask for `everything` download."""

import json
import os
import shutil
import socket
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import yaml
from PIL import Image
from safetensors.numpy import load_file, save_file
from sklearn.datasets import load_sample_images
from stacks import parse_layer
from support import (
    ROOT,
    dense,
    nnlab,
    nnlab_process,
    probabilities,
    record_of,
    refusal,
    use_export,
    weights_of,
    write_config,
)

from nnlab.config.file import load_config
from nnlab.inference.grad_cam import heat_maps
from nnlab.model.backbones.resnet import published_names
from nnlab.model.plan import make_plan, walk
from nnlab.workflows.summary import work_out
from nnlab.workflows.trained import open_trained

HEAD = ["GlobalAveragePooling2D", dense(2, "softmax")]
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]


def pretrained(backbone, **more):
    return {"type": "Pretrained", "backbone": str(backbone)} | more


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Parts of scikit-learn's two photographs."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for name, photo in zip(("temple", "flower"), load_sample_images().images, strict=True):
        (folder / name).mkdir()
        for number, (top, left) in enumerate(random.integers(0, (250, 440), (20, 2))):
            Image.fromarray(photo[top : top + 150, left : left + 200]).save(folder / name / f"{number}.jpg")
    return folder


@pytest.fixture(scope="module")
def local_backbone(tmp_path_factory):
    """A ResNet-18 of random weights, in timm's files."""
    folder, random, tensors = tmp_path_factory.mktemp("backbone"), np.random.default_rng(0), {}
    nodes = [
        node for node in walk(make_plan([parse_layer(pretrained("resnet18"))], (32, 32, 3)).nodes) if node.stats.params
    ]
    for node, name in zip(nodes, published_names("resnet18"), strict=True):
        if node.layer.type == "Conv2D":
            shape = (node.shape[-1], node.input_shape[-1], *node.layer.kernel_size)
            tensors[f"{name}.weight"] = random.standard_normal(shape, "float32") / np.float32(np.prod(shape[1:]) ** 0.5)
        else:
            for kind, middle in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
                tensors[f"{name}.{kind}"] = random.uniform(middle - 0.2, middle + 0.2, node.shape[-1]).astype("float32")
    save_file(tensors | {"fc.bias": np.zeros(3)}, folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps({"architecture": "resnet18", "pretrained_cfg": {"mean": MEAN, "std": STD}})
    )
    return folder


@pytest.fixture(scope="module")
def photo_run(photos, local_backbone, tmp_path_factory):
    """Its backbone's folder is gone afterwards."""
    folder = tmp_path_factory.mktemp("photo_run")
    shutil.copytree(local_backbone, folder / "mine")
    recipe = {"epochs": 20, "optimizer": {"type": "Adam", "learning_rate": 0.01}}
    config = write_config([pretrained("mine"), *HEAD], str(photos), recipe, folder / "c.yaml", input=[64, 96, 3])
    nnlab("train", config, "--out", folder / "run")
    shutil.rmtree(folder / "mine")
    return folder / "run"


@pytest.fixture
def offline(tmp_path):
    """An empty cache, and a hub whose port is ours and refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        yield os.environ | own


# torchvision's published totals, less the head of 1,000 classes.
@pytest.mark.parametrize(
    ("depth", "trainable"),
    [
        (18, 11_176_512),
        (34, 21_797_672 - 513_000),
        (50, 25_557_032 - 2_049_000),
        (101, 44_549_160 - 2_049_000),
        (152, 60_192_808 - 2_049_000),
    ],
)
def test_parameter_counts(depth, trainable):
    layer = parse_layer(pretrained(f"timm/resnet{depth}.a1_in1k", trainable=True))
    assert make_plan([layer], (224, 224, 3)).trainable_params == trainable


def test_summary_checks_the_arithmetic_without_a_download(offline):
    layer = pretrained("timm/resnet18.a1_in1k", expect={"params": "11176512 + 9600", "shape": [7, 7, 512]})
    config = write_config([layer, *HEAD], input=[224, 224, 3])
    result = nnlab_process("summary", config, "--json", env=offline).json
    assert (result["ok"], result["keras_params"], result["trainable_params"]) == (True, 11_186_112 + 1026, 1026)
    assert result["layers"][2]["formula"] == "(7·7)·3·64"
    blank = nnlab("summary", write_config([pretrained("resnet18"), *HEAD], input=[64, 64, 3]), "--blank").out
    assert [layer["expect"]["shape"] for layer in yaml.safe_load(blank)["model"]["layers"]] == ["___"] * 3


def test_init_chooses_a_backbone_for_photos_and_train_gives_the_ways_out(photos, offline):
    draft = nnlab_process("init", photos, "-o", "c.yaml", env=offline)
    assert "timm/resnet50.a1_in1k (102 MB)" in draft.out
    error = nnlab_process("train", "c.yaml", env=offline, status=2).err
    for way_out in ("HF_ENDPOINT", "model.layers.0.backbone=FOLDER", "--backbone none"):
        assert way_out in error
    assert not Path("runs").exists()
    for number, options in enumerate((["--backbone", "none"], ["--size", "32"])):
        nnlab("init", photos, *options, "-o", f"{number}.yaml")
        assert yaml.safe_load(Path(f"{number}.yaml").read_text())["model"]["layers"][0]["type"] == "Conv2D"


@pytest.mark.slow
def test_a_run_holds_its_backbone_and_its_normalization(photo_run, photos, local_backbone):
    record, published = record_of(photo_run), load_file(local_backbone / "model.safetensors")
    np.testing.assert_allclose(list(record["preprocessing"]["scaling"].values()), 255 * np.array([MEAN, STD]))
    assert weights_of(photo_run)["layers.0.layers.1.kernel"][5, 6, 2, 9] == published["conv1.weight"][9, 2, 5, 6]
    assert nnlab("evaluate", photo_run, "--json").json["loss"] == pytest.approx(record["metrics"]["test"]["loss"], 1e-3)
    assert "model.onnx" in record["checksums"]

    Image.open(photos / "flower/0.jpg").resize((96, 64)).save("p.png")
    by_keras = keras.saving.load_model(photo_run / "model.keras")(np.array([Image.open("p.png")], "float32"))
    np.testing.assert_allclose(probabilities(nnlab("predict", photo_run, "p.png", "--json")), by_keras, atol=1e-5)
    shutil.copytree(photo_run, "run")
    assert nnlab("resume", "run", "train.epochs=21", "--json").json["epochs"] == 21


def test_an_export_holds_the_backbone_and_its_normalization(photo_run, photos):
    shutil.copy(photos / "flower/0.jpg", "image.jpg")
    answer, output = use_export(nnlab("export", photo_run).out)
    own = nnlab("predict", photo_run, "image.jpg", "--json").json
    assert answer == own["prediction"] == "flower"
    np.testing.assert_allclose(np.log(output), np.log(list(own["probabilities"].values())), atol=1e-4)


@pytest.mark.slow
def test_tuning_runs_the_backbone_once_and_leaves_it_as_it_is(photos, local_backbone, tmp_path, monkeypatch):
    monkeypatch.setenv("NNLAB_CACHE", str(tmp_path / "cache"))
    recipe = {"epochs": 5, "optimizer": {"type": "Adam", "learning_rate": 1e-7}}
    layers = [pretrained(local_backbone), *HEAD]
    config = write_config(layers, {"source": str(photos), "validation": 0.3}, recipe, input=[32, 32, 3])
    result = nnlab("tune", config, "--trials", 2, "--json")
    best, written = result.json["results"]
    assert (best["trial"], written["trial"], written["settings"]["learning_rate"]) == (2, 1, 1e-7)
    assert best["val_loss"] < written["val_loss"]
    assert len(list(Path("cache/features").iterdir())) == 1

    again = nnlab("train", result.json["best"], "--out", "run", "--json")
    assert "Running the frozen layers" not in again.err
    assert again.json["validation"]["loss"] == pytest.approx(best["val_loss"], 1e-3)
    published = load_file(local_backbone / "model.safetensors")["conv1.weight"]
    np.testing.assert_array_equal(weights_of("run")["layers.0.layers.1.kernel"], published.transpose(2, 3, 1, 0))


@pytest.mark.slow
def test_grad_cam_equals_one_made_with_plain_keras(photo_run, photos):
    predictor = open_trained(photo_run)
    x = predictor.test_set().x(slice(4))
    outputs, model = (
        predictor.head.outputs(predictor.logits(predictor.test_set()))[:4],
        keras.saving.load_model(photo_run / "model.keras"),
    )
    maps = keras.Model(model.input, model.layers[-3].output)(x.astype("float32"))
    with tf.GradientTape() as tape:
        tape.watch(maps)
        logits = tf.gather(model.layers[-2](maps) @ model.layers[-1].kernel, outputs.argmax(axis=1), batch_dims=1)
    heat = np.maximum((maps * tf.reduce_mean(tape.gradient(logits, maps), (1, 2), True)).numpy().sum(axis=3), 0)
    np.testing.assert_allclose(heat_maps(predictor, x, outputs), heat / heat.max(axis=(1, 2), keepdims=True), atol=1e-4)

    assert "Where the network looked" in (photo_run / "report.html").read_text()
    for name, options in (("plain.png", []), ("lit.png", ["--grad-cam"])):
        nnlab("predict", photo_run, photos / "temple/0.jpg", "--plot", name, *options)
    assert (np.array(Image.open("plain.png")) != np.array(Image.open("lit.png"))).mean() > 0.1
    assert "2D convolutions" in refusal("predict", "xnor_gates", "--input", "0,1", "--plot", "x.png", "--grad-cam")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda tensors, config: tensors.pop("layer2.0.downsample.1.bias"), "it needs layer2.0.downsample.1.bias"),
        (lambda tensors, config: tensors.update({"bn1.bias": np.zeros(3)}), "finite numbers of shape (64,)"),
        (lambda tensors, config: tensors.update({"layer1.0.se.bias": np.zeros(3)}), "lacks: layer1.0.se.bias"),
        (lambda tensors, config: config.update(architecture="vit_base"), "describes a vit_base"),
        (lambda tensors, config: config.pop("pretrained_cfg"), "with a mean and std"),
    ],
)
def test_another_network_is_refused(photos, local_backbone, damage, message):
    tensors, config = (
        load_file(local_backbone / "model.safetensors"),
        json.loads((local_backbone / "config.json").read_text()),
    )
    damage(tensors, config)
    Path("b").mkdir()
    save_file(tensors, "b/model.safetensors")
    Path("b/config.json").write_text(json.dumps(config))
    assert message in refusal("train", write_config([pretrained("b"), *HEAD], str(photos), input=[32, 32, 3]))


def test_a_frozen_backbone_needs_little_memory_and_can_be_swapped():
    config = write_config([pretrained("resnet50", architecture="resnet50"), *HEAD], input=[224, 224, 3])
    frozen, whole = (work_out(load_config(config, [f"model.layers.0.trainable={state}"])) for state in (False, True))
    assert frozen.training_bytes < 1e9 < 8e9 < whole.training_bytes
    assert work_out(load_config(config, ["model.layers.0.backbone=timm/resnet18.a1_in1k"])).plan.params == 11_187_138


def test_mistakes_in_the_config(photos):
    assert "is named like timm/" in refusal("init", photos, "--backbone", "timm/resnet18..a1")
    for layers, shape, message in (
        (["ReLU", pretrained("resnet18")], [64, 64, 3], "must be the first layer"),
        ([pretrained("resnet18")], [64, 64, 1], "takes colour images"),
        ([pretrained("timm/resnet18d.ra2_in1k")], [64, 64, 3], "does not tell what to build"),
    ):
        assert message in refusal("summary", write_config(layers, input=shape))


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_features_equal_timms(everything, name, photos):
    """scripts/make_timm_features.py made the expected values."""
    with np.load(ROOT / "tests/timm_features.npz") as saved:
        x, expected, revision = saved["pixels"], saved[name], str(saved[f"{name}_revision"])
    layers = [pretrained(f"timm/{name}.a1_in1k"), *HEAD]
    nnlab("train", write_config(layers, str(photos), {"epochs": 1}, input=list(x.shape[1:])), "--out", "run")
    model = keras.saving.load_model("run/model.keras")
    np.testing.assert_allclose(
        keras.Model(model.input, model.layers[-3].output)(x.astype("float32")), expected, atol=1e-3
    )
    assert record_of("run")["backbone"]["revision"] == revision
    assert f"revision: {revision}" in Path("run/config.yaml").read_text()


def test_init_then_train_on_photos_and_afterwards_no_network(everything, photos, offline):
    nnlab("init", photos, "-o", "c.yaml")
    assert nnlab("train", "c.yaml", "--out", "run", "--json").json["test"]["accuracy"] == 1
    assert (
        nnlab_process("predict", "run", photos / "temple/0.jpg", "--json", env=offline).json["prediction"] == "temple"
    )
