"""The defaults for images and arrays keep the signal: one scale, the set's proportions, and no harmful flip."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image, ImageDraw
from support import RED_HEIC, dense, nnlab, probabilities, use_export, write_config

from nnlab.config.sections import Data
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.sources import read_source, read_split


def save(images, folder="set", suffix="png"):
    for index, image in enumerate(images):
        path = Path(folder, "ab"[index % 2], f"{index:03}.{suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path)


def read(source, encoder=None):
    return read_split(source, ReadRequest(Data(source=source), encoder, labelled=not encoder), "train")


def drafted(*options):
    return yaml.safe_load(Path(nnlab("init", "set", *options, "--json").json["config"]).read_text())


@pytest.mark.parametrize(("dtype", "suffix", "count"), [("uint16", "png", 200), ("float32", "tif", 20)])
def test_deep_images_share_one_scale_and_keep_their_depth(dtype, suffix, count):
    images = np.random.default_rng(0).integers(0, 4000, (count, 8, 8)).astype(dtype)
    images[0] //= 40
    save(images, suffix=suffix)
    for raw in (read("set"), read("set")):  # The larger set comes from the cache the second time.
        np.testing.assert_allclose(raw.inputs[: count // 2, :, :, 0], images[::2] * (255 / 4096), rtol=1e-6)
    images[0, 0, 0] = 60_000
    save(images[:1], "new", suffix)
    np.testing.assert_allclose(read("new", raw.encoder).inputs[0, :, :, 0], images[0] * (255 / 4096), rtol=1e-6)


def test_an_export_reads_a_deep_image_as_predict_does():
    save(np.random.default_rng(0).integers(0, 4000, (20, 8, 8)).astype("uint16"), suffix="tif")
    nnlab("train", write_config(["Flatten", dense(2)], "set", {"epochs": 1}), "--out", "run")
    shutil.copy("set/a/000.tif", "image.tif")
    expected = probabilities(nnlab("predict", "run", "image.tif", "--json"))[0]
    assert use_export(nnlab("export", "run", "-o", "m.onnx").out)[1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_one_arrays_values_never_change_anothers(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 54, (20, 16, 8))
    np.savez("counts.npz", x=counts, y=np.arange(20) % 2)
    encoder = read("counts.npz").encoder
    counts[-1, 0, 0] = random.integers(65, 256)
    np.save("new.npy", counts)
    np.testing.assert_array_equal(read("new.npy", encoder).inputs[..., 0], counts)


@pytest.mark.parametrize(("size", "expected"), [((30, 120), [30, 120]), ((90, 360), [32, 128]), ((60, 80), [64, 64])])
def test_the_input_keeps_a_long_sets_proportions(size, expected):
    save(np.random.default_rng(0).integers(0, 256, (8, *size, 3), np.uint8))
    assert drafted()["model"]["input"] == [*expected, 3]


@pytest.mark.parametrize("tells_class", [True, False])
def test_images_are_mirrored_only_if_their_direction_is_not_their_label(tells_class):
    random, images = np.random.default_rng(0), []
    for index in range(120):
        image = Image.new("RGB", (48, 48), "navy")
        (x, y), way = random.integers(14, 34, 2), (-1) ** (index if tells_class else int(random.integers(2)))
        height = 9 if tells_class or index % 2 else 3
        ImageDraw.Draw(image).polygon([(x + 11 * way, y), (x - 9 * way, y - height), (x - 9 * way, y + height)], "gold")
        images.append(image)
    save(images)
    assert drafted("--skip-bad")["train"]["augment"]["flip"] is not tells_class


def test_a_zip_of_class_folders_reads_as_the_folders_do_and_stays_in_its_own():
    save(np.random.default_rng(0).integers(0, 256, (6, 8, 8), np.uint8))
    with zipfile.ZipFile("set.zip", "w") as archive:
        for path in Path("set").glob("*/*"):
            archive.writestr(f"../../{path}", path.read_bytes())
    raw = read("set.zip")
    np.testing.assert_array_equal(raw.inputs, read("set").inputs)
    assert raw.labels.classes == ("a", "b")
    assert Path(raw.name_of(0)).resolve().parents[3].name == "unpacked"


def test_a_roboflow_export_has_its_labels_and_its_splits():
    for split, shade in (("train", 10), ("valid", 100)):
        Path("set", split).mkdir(parents=True)
        for index in range(2):
            Image.new("L", (8, 8), shade + index).save(f"set/{split}/{index}.png")
        Path("set", split, "_classes.csv").write_text("filename, cat, dog\n1.png, 1, 0\n0.png, 0, 1\n")
    splits = read_source("set", ReadRequest(Data(source="set")))
    assert {name: raw.inputs[:, 0, 0, 0].tolist() for name, raw in splits.items()} == {
        "train": [11, 10],
        "validation": [101, 100],
    }
    assert (splits["train"].labels.columns, splits["train"].labels.values.tolist()) == (
        ("cat", "dog"),
        [[1, 0], [0, 1]],
    )


def test_unusual_but_sound_files_are_read(capsys):
    save(np.full((2, 4, 8, 3), [200, 30, 30], np.uint8) + np.arange(2, dtype=np.uint8)[:, None, None, None])
    encoder, red = read("set").encoder, Image.new("RGB", (8, 4), (200, 30, 30))
    red.convert("LAB").save("lab.tif")
    red.save("pages.tif", save_all=True, append_images=[Image.new("RGB", (8, 4))])
    # The orientation is 6, and the next tag, the resolution, is text where it should be a number.
    tags = b"\x12\x01\x03\0\1\0\0\0\6\0\0\0" + b"\x1a\x01\x02\0\3\0\0\0ab\0\0"
    red.resize((4, 8)).save("tags.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4))
    Path("phone.heic").write_bytes(RED_HEIC)
    for name in ("lab.tif", "pages.tif", "tags.jpg", "phone.heic"):
        np.testing.assert_allclose(read(name, encoder).inputs[0], np.asarray(red), atol=6, err_msg=name)
    assert "pages.tif: only the first of its pages is read" in capsys.readouterr().err
