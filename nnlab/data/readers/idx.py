"""MNIST and its relatives are published in the IDX format."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np

from nnlab.files import check_unpacked_size, reading

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(r"(train|t10k|test)[-_.](images|labels)[-_.]idx\d[-_.]ubyte(\.gz)?$", re.IGNORECASE)


def idx_header(array: np.ndarray) -> bytes:
    """Returns the header that an IDX file has for an array of unsigned bytes."""
    return struct.pack(f">HBB{array.ndim}I", 0, 0x08, array.ndim, *array.shape)


def read_idx(path: Path) -> np.ndarray:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path, "an IDX file"), opener(path, "rb") as file:
        zero, code, rank = struct.unpack(">HBB", file.read(4).ljust(4, b"\xff"))
        if zero or code not in _TYPES or not rank:
            raise ValueError("it does not start with an IDX header")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        size = math.prod(shape) * np.dtype(_TYPES[code]).itemsize
        check_unpacked_size(path, size)
        values = file.read(size)
        if len(values) < size or file.read(1):
            state = "is cut short" if len(values) < size else "holds more"
            raise ValueError(f"its header promises {size:,} bytes, but it {state}")
        return np.frombuffer(values, _TYPES[code]).reshape(shape)


def idx_files(folder: Path) -> dict[tuple[str, str], Path]:
    """Returns a folder's IDX files by (train or test, images or labels). An unpacked file wins over its .gz."""
    found: dict[tuple[str, str], Path] = {}
    for path in sorted(folder.glob("[!.]*"), reverse=True):
        match = _NAME.search(path.name)
        if match and path.is_file():
            found["train" if match[1].lower() == "train" else "test", match[2].lower()] = path
    return found
