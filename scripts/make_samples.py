"""Writes the samples that the package carries, from the full sets: python scripts/make_samples.py"""

import lzma

import numpy as np

from nnlab.data.builtin import published
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.builtin.loader import SAMPLES

for name in ("mnist", "fashion_mnist"):
    full = published.find_copy(name) or published.download(name)
    random = np.random.RandomState(0)
    with lzma.open(SAMPLES / f"{name}_sample.xz", "wb", preset=9 | lzma.PRESET_EXTREME) as file:
        for part in ("train", "test"):
            each = getattr(BUILT_IN[f"{name}_sample"], part) // 10
            by_class = [random.permutation(np.flatnonzero(full[part, "labels"] == label)) for label in range(10)]
            rows = np.sort(np.concatenate([members[:each] for members in by_class]))
            for kind in ("images", "labels"):
                np.lib.format.write_array(file, full[part, kind][rows])
