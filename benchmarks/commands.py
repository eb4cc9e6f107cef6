"""The commands other than train, on small and large inputs."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from inputs import made
from measure import Result, measure
from training import HERE, NNLAB

# Reads, splits and encodes as `train` does, and times that alone.
READ = """
import json, sys, time
from nnlab.config.sections import Config
from nnlab.data.dataset import load_dataset
model = {"input": json.loads(sys.argv[2]), "layers": ["Flatten"]}
config, started = Config.model_validate({"data": sys.argv[1], "model": model}), time.perf_counter()
load_dataset(config).fingerprint()
print(json.dumps({"reading": time.perf_counter() - started}))
"""


def rows(folder: Path, quick: bool) -> Iterator[tuple[str, float, float | None]]:
    """What was timed, nnlab's seconds and Keras's."""
    cache = {"NNLAB_CACHE": str(folder / "cache")}

    def median(command: list[object], turns: int) -> Result:
        return sorted((measure(command, folder, cache) for _ in range(turns)), key=lambda run: run.seconds)[turns // 2]

    def ours(*arguments: object, turns: int = 1) -> float:
        return median([*NNLAB, *arguments], turns).seconds

    def keras(*arguments: object, turns: int = 1) -> Result:
        return median([sys.executable, HERE / "peers/keras_use.py", *arguments], turns)

    def reading(name: str, shape: str = "null") -> float:
        return measure([sys.executable, "-c", READ, made(name, folder), shape], folder, cache).facts["reading"]

    ours("train", "fashion_cnn", "data.limit=2000", "train.epochs=1", "--out", "cnn")
    model, one = "cnn/model.keras", made("one.png", folder)
    yield "`--help`", ours("--help", turns=5), None
    yield "`summary fashion_cnn`, with Keras's check", ours("summary", "fashion_cnn"), keras("summary", model).seconds
    yield "`predict`, one image", ours("predict", "cnn", one, turns=5), keras("one", model, one, turns=3).seconds
    yield "`init`, 150 rows", ours("init", made("iris.csv", folder)), None
    if quick:
        return
    many = made("many.npz", folder)
    best = min(keras("many", model, many, size).seconds for size in (64, 256, 1024))
    yield "`predict`, 100,000 images to CSV", ours("predict", "cnn", many, "-o", "out.csv"), best
    yield "`evaluate`, 100,000 images", ours("evaluate", "cnn", many), best
    yield "`init`, a million rows", ours("init", made("million.csv", folder)), None
    yield "A million rows, ready to train (reading alone)", reading("million.csv"), None
    one_pass = keras("images", made("pngs", folder), "grayscale", 28).facts["reading"]
    shutil.rmtree(folder / "cache", ignore_errors=True)
    yield "60,000 PNG files (reading alone)", reading("pngs"), one_pass
    yield "The same, cached", reading("pngs"), one_pass
    phone = made("phone", folder)
    one_pass = keras("images", phone, "rgb", 224).facts["reading"]
    yield "100 phone photos, to 224×224 (reading alone)", reading("phone", "[224, 224, 3]"), one_pass
    photo = min(phone.rglob("*.jpg"))
    yield "`predict`, one phone photo", ours("predict", "cnn", photo, turns=3), keras("one", model, photo).seconds
