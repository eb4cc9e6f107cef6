import os
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import dense, load, nnlab, refusal, sample, write_config

from nnlab.data.readers.images.file import UnreadableImage, read_image
from nnlab.data.readers.images.store import load_images
from nnlab.preprocessing.encoders.images import ImageEncoder

FORM = ImageEncoder(shape=(4, 6, 3))
PICTURE = np.zeros((4, 6, 3), "uint8")
PICTURE[:2, :3], PICTURE[2:] = (255, 0, 0), (255, 255, 255)


def seen(image, name, encoder=FORM, **options):
    image.save(name, **options)
    return read_image(name, encoder)[0]


def test_images_are_read_as_a_person_sees_them():
    upright = Image.fromarray(PICTURE)
    exif = Image.Exif()
    exif[0x0112] = 6
    see_through = np.dstack([PICTURE * (PICTURE[..., 1:2] == 0), 255 - PICTURE[..., 1]])
    for pixels in (
        seen(upright.rotate(90, expand=True), "sideways.png", exif=exif),
        seen(upright.convert("P"), "palette.gif"),
        seen(upright.convert("CMYK"), "print.tiff"),
        seen(Image.fromarray(see_through), "alpha.png"),
    ):
        np.testing.assert_array_equal(pixels, PICTURE)
    grey = np.arange(24).reshape(4, 6) * 10
    np.testing.assert_array_equal(seen(Image.fromarray((grey * 257).astype("uint16")), "deep.png")[..., 0], grey)


@pytest.mark.parametrize(
    ("resize", "left_edge", "top_edge"), [("crop", 255, 255), ("pad", 90, 0), ("stretch", 90, 255)]
)
def test_ways_to_resize(resize, left_edge, top_edge):
    wide = np.full((40, 120), 90, "uint8")
    wide[:, 30:90] = 255
    pixels = seen(Image.fromarray(wide), "wide.png", ImageEncoder(shape=(12, 12, 1), resize=resize))
    assert (pixels[6, 0, 0], pixels[0, 6, 0]) == (left_edge, top_edge)


def test_an_image_past_the_limit_is_refused_unread():
    Image.new("L", (1, 1)).save("huge.png")
    content = bytearray(Path("huge.png").read_bytes())
    content[16:24] = struct.pack(">II", 16_000, 16_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("huge.png").write_bytes(content)
    with pytest.raises(UnreadableImage, match=f"{2 * Image.MAX_IMAGE_PIXELS:,} pixels"):
        read_image("huge.png", FORM)


def save_digits(folder, names, count=30, part="train"):
    x, y = sample(part=part)
    for digit, name in names.items():
        Path(folder, name).mkdir(parents=True)
        for index in np.flatnonzero(y == digit)[:count]:
            Image.fromarray(x[index]).save(Path(folder, name, f"{part}{index}.{'PNG' if index % 2 else 'bmp'}"))


def files_of(examples):
    return [Path(name) for name in examples.ids()]


def test_from_a_folder_to_predictions_with_korean_names(lacking):
    save_digits("photos", {0: "영", 1: "일", 7: "칠"}, 60)
    for clutter in (".DS_Store", "영/Thumbs.db", "영/._a.png", "일/notes.txt"):
        Path("photos", clutter).write_text("x")
    assert nnlab("init", "photos", "--json").json["examples"] == 180
    assert nnlab("train", "photos.yaml", "train.epochs=10", "--out", "run", "--json").json["test"]["accuracy"] > 0.9

    save_digits("later", {7: "칠"}, 20, "test")  # The other classes are absent, so positions would mislead.
    evaluated = nnlab("evaluate", "run", "later", "--json").json
    assert evaluated["per_class"]["칠"]["examples"] == 20
    assert evaluated["accuracy"] > 0.8
    if "No installed font" in nnlab("predict", "run", "later", "--plot", "out.png").err:
        lacking("needs a font with Korean letters")
    save_digits("later", {8: "팔"}, 1)
    assert '"팔" is not a class of the training data' in refusal("evaluate", "run", "later")


def test_given_parts_are_used_and_copies_stay_on_one_side():
    save_digits("set/Train", {0: "a", 1: "b"})
    save_digits("set/val", {0: "A", 1: "B"}, 5, "test")
    leaked = next(Path("set/Train/a").iterdir())
    shutil.copy(leaked, "set/val/A")
    for file in list(Path("set/Train/b").iterdir()):
        Image.open(file).save(file.with_suffix(".tiff"))
    dataset = load("set")
    assert {file.parts[-3] for file in files_of(dataset.validation)} == {"val"}
    assert leaked.name not in [file.name for file in files_of(dataset.train) + files_of(dataset.test)]
    assert len(dataset.train) + len(dataset.test) == 89
    assert not {file.stem for file in files_of(dataset.train)} & {file.stem for file in files_of(dataset.test)}


def test_parts_under_other_names_and_wrapped_twice():
    save_digits("set/seg_train/seg_train", {0: "a", 1: "b"}, 5)
    save_digits("set/test_set", {0: "a", 1: "b"}, 2, "test")
    dataset = load("set")
    assert (dataset.preprocessor.target.names, len(dataset.train), len(dataset.test)) == (("a", "b"), 10, 4)


def test_row_numbers_are_not_taken_for_file_names():
    Path("photos").mkdir()
    for number, image in enumerate(sample()[0][:6]):
        Image.fromarray(image).save(f"photos/{number}.png")
    Path("labels.csv").write_text(",breed,photo\n" + "".join(f"{n},{'pq'[n > 2]},{5 - n}\n" for n in range(6)))
    dataset = load("labels.csv", images="photos", test=0)
    assert [file.stem for file in files_of(dataset.train)] == list("543210")
    assert dataset.train.y.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_few_conflicting_copies_are_listed_and_left_out(capsys):
    save_digits("set", {0: "a", 1: "b"}, 200)
    shutil.copy(next(Path("set/a").glob("*.PNG")), "set/b/twin.png")
    assert len(load("set", test=0).train) == 399
    assert "twin.png: the same image as" in capsys.readouterr().err


def test_a_class_may_be_called_train():
    save_digits("set", {0: "train", 1: "car"}, 5)
    assert load("set").preprocessor.target.names == ("car", "train")


def test_all_bad_files_are_named_before_training():
    save_digits("set", {0: "a", 1: "b"}, 10)
    first, second, *_ = sorted(Path("set/a").glob("*.PNG"))
    first.write_bytes(first.read_bytes()[:90])
    Path("set/b/phone.HEIC").write_bytes(b"ftypheic")
    shutil.copy(second, "set/b/twin.png")
    config = write_config(["Flatten", dense(2, "softmax")], "set", {"epochs": 1})
    said = refusal("train", config)
    assert "4 of 22 images cannot be used" in said
    assert all(name in said for name in (first.name, "phone.HEIC", f"{second.name}, with another label"))
    assert "examples: 14 train, 4 test" in nnlab("train", config, "data.skip_bad=true").err


def test_a_sheet_of_names_and_labels_with_groups():
    save_digits("photos", {0: "x", 1: "y"}, 20)
    files = sorted(Path("photos").rglob("*.*"))
    spell = [
        lambda file: file.name.lower(),
        lambda file: file.stem,
        lambda file: f"C:\\photos\\{file.parent.name}\\{file.name}",
    ]
    rows = [f"{spell[n % 3](file)},{n // 4},{file.parent.name}" for n, file in enumerate(files)]
    Path("labels.csv").write_text("\n".join(["file,object,label", *rows]))
    dataset = load("labels.csv", images="photos", group="object")
    objects = [{files.index(file) // 4 for file in files_of(part)} for part in (dataset.train, dataset.test)]
    assert (len(objects[0]), len(objects[1]), objects[0] & objects[1]) == (8, 2, set())
    assert dataset.train.y.tolist() == [int(file.parent.name == "y") for file in files_of(dataset.train)]
    Path("labels.csv").write_text("\n".join(["file,object,label", *rows, "../labels.png,1,x"]))
    assert 'labels.csv row 42: no image "../labels.png"' in refusal("init", "labels.csv", "--images", "photos")


def test_the_cache_is_mapped_and_notices_a_changed_file():
    files = [f"{number}.bmp" for number in range(200)]
    for number, file in enumerate(files):
        Image.new("RGB", (6, 4), (number, 0, 0)).save(file)
    entry = load_images(files, FORM, ".", True).pixels.filename
    written = Path(entry).stat().st_ino
    assert load_images(files, FORM, ".", True).pixels[:, 0, 0, 0].tolist() == list(range(200))
    assert Path(entry).stat().st_ino == written

    before = Path("7.bmp").stat()
    Image.new("RGB", (6, 4), (250, 0, 0)).save("7.bmp")
    os.utime("7.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_images(files, FORM, ".", True).pixels[7, 0, 0, 0] == 250
