"""A built-in set is generated, unpacked from the package, or taken from its published files."""

import lzma
from pathlib import Path

import numpy as np

from nnlab.data.builtin import published
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.builtin.toys import Pair, make_toy
from nnlab.preprocessing.encoders.arrays import ArrayEncoder
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.raw import Labels, Raw, RawSplits

SAMPLES = Path(__file__).parent / "samples"


def _pairs(name: str) -> dict[str, Pair]:
    if BUILT_IN[name].is_toy:
        return {split: (x.astype(np.float32), y) for split, (x, y) in make_toy(name).items()}
    if name.endswith("_sample"):
        with lzma.open(SAMPLES / f"{name}.xz") as file:
            arrays = {key: np.lib.format.read_array(file) for key in published.FILES}
    else:
        arrays = published.find_copy(name) or published.download(name)
    return {split: (arrays[split, "images"], arrays[split, "labels"]) for split in ("train", "test")}


def read_builtin(name: str) -> RawSplits:
    facts = BUILT_IN[name]
    encoder = ArrayEncoder(shape=facts.shape) if facts.is_toy else ImageEncoder.model_validate({"shape": facts.shape})

    def labelled(split: str, x: np.ndarray, y: np.ndarray) -> Raw:
        is_classes = facts.task == "classification"
        labels = Labels(y.astype(int), classes=facts.names) if is_classes else Labels(y, columns=facts.names)

        def name_of(row: int) -> str:
            return ",".join(f"{value:g}" for value in x[row]) if facts.test <= 10 else f"{name} {split}[{row}]"

        return Raw(name, encoder, x.reshape(-1, *facts.shape), labels, name_of)

    return {split: labelled(split, x, y) for split, (x, y) in _pairs(name).items()}
