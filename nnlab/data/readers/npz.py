"""NumPy's .npz archives are read without pickle, and within the limit on unpacked size."""

from pathlib import Path

import numpy as np

from nnlab.files import check_zip_size, reading


def read_npz(path: Path) -> dict[str, np.ndarray]:
    with reading(path, "a NumPy .npz archive"):
        check_zip_size(path)
        with np.load(path, allow_pickle=False) as archive:
            # Before NumPy 2.2, savez stored its keyword allow_pickle as one more array.
            return {name: np.asarray(archive[name]) for name in archive.files if name != "allow_pickle"}
