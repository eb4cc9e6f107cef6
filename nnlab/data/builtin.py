"""Loads a built-in set."""

import lzma
from pathlib import Path

import numpy as np

from nnlab.data import published
from nnlab.data.catalogue import BUILT_IN
from nnlab.data.raw import Labels, Parts, Raw
from nnlab.data.toys import Pair, make_toy
from nnlab.encoding import Numbers, Pixels

SAMPLES = Path(__file__).parent / "samples"


def _pairs(name: str) -> dict[str, Pair]:
    if BUILT_IN[name].is_toy:
        return {part: (x.astype(np.float32), y) for part, (x, y) in make_toy(name).items()}
    if name.endswith("_sample"):
        with lzma.open(SAMPLES / f"{name}.xz") as file:
            arrays = {key: np.lib.format.read_array(file) for key in published.FILES}
    else:
        arrays = published.find_copy(name) or published.download(name)
    return {part: (arrays[part, "images"], arrays[part, "labels"]) for part in ("train", "test")}


def read_builtin(name: str) -> Parts:
    facts = BUILT_IN[name]
    form = Numbers(shape=facts.shape) if facts.is_toy else Pixels.model_validate({"shape": facts.shape})

    def labelled(part: str, x: np.ndarray, y: np.ndarray) -> Raw:
        is_classes = facts.task == "classification"
        labels = Labels(y.astype(int), classes=facts.names) if is_classes else Labels(y, columns=facts.names)

        def name_of(row: int) -> str:
            return ",".join(f"{value:g}" for value in x[row]) if facts.test <= 10 else f"{name} {part}[{row}]"

        return Raw(name, form, x.reshape(-1, *facts.shape), labels, name_of)

    return {part: labelled(part, x, y) for part, (x, y) in _pairs(name).items()}
