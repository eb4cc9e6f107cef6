"""Makes the files that the workloads read."""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from sklearn.datasets import load_iris

from nnlab.data.builtin.loader import read_builtin


def _fashion(count: int) -> tuple[np.ndarray, np.ndarray]:
    raw = read_builtin("fashion_mnist")["train"]
    rows = np.arange(count) % len(raw.inputs)
    return raw.inputs[rows], raw.labels.values[rows]


def _colour(path: Path) -> None:
    """Clothes, tinted at random and padded to 32×32."""
    x, y = _fashion(12_000)
    tints = np.random.default_rng(0).uniform(0.3, 1, (len(x), 1, 1, 3))
    x = np.pad((x * tints).astype(np.uint8), [(0, 0), (2, 2), (2, 2), (0, 0)])
    np.savez(path, x_train=x[:10_000], y_train=y[:10_000], x_test=x[10_000:], y_test=y[10_000:])


def _million(path: Path) -> None:
    random, count = np.random.default_rng(0), 1_000_000
    x = random.normal(size=(count, 17)).round(4)
    words = {"shop": random.choice(list("abcde"), count), "town": random.choice(["Oslo", "Rome", "Lima"], count)}
    words["target"] = np.where(x[:, 0] * x[:, 1] + x[:, 2] > 0, "yes", "no")
    pl.DataFrame(x).hstack(pl.DataFrame(words)).write_csv(path)


def _tokens(path: Path) -> None:
    """Made-up texts of 10 to 60 words, padded in front, in which a few words tell the class."""
    random, count = np.random.default_rng(0), 20_000
    x, y = random.zipf(1.3, (count, 60)) % 4900 + 100, random.integers(0, 2, count)
    x[:, -5] = random.integers(1, 50, count) + 50 * y
    np.savez(path, x=np.where(np.arange(60) < random.integers(0, 51, (count, 1)), 0, x), y=y)


def _iris(path: Path) -> None:
    iris = load_iris()
    pl.DataFrame(iris.data).with_columns(target=pl.Series(iris.target_names[iris.target])).write_csv(path)


def _pngs(path: Path) -> None:
    for number, (x, y) in enumerate(zip(*_fashion(60_000), strict=True)):
        (path / str(y)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(x[..., 0]).save(path / str(y) / f"{number}.png")


def _phone_photos(path: Path) -> None:
    """Enlarged clothes with a camera's grain: 12 million pixels, and about 3 MB a file."""
    random = np.random.default_rng(0)
    grain = random.integers(0, 20, (3024, 4032, 3), np.uint8)
    for number, (x, y) in enumerate(zip(*_fashion(100), strict=True)):
        (path / str(y)).mkdir(parents=True, exist_ok=True)
        tinted = Image.fromarray((x * random.uniform(0.3, 0.9, 3)).astype(np.uint8))
        Image.fromarray(np.asarray(tinted.resize((4032, 3024))) + grain).save(
            path / str(y) / f"{number}.jpg", quality=90
        )


_MAKERS = {
    "colour.npz": _colour,
    "million.csv": _million,
    "tokens.npz": _tokens,
    "iris.csv": _iris,
    "pngs": _pngs,
    "phone": _phone_photos,
    "many.npz": lambda path: np.savez(path, **dict(zip("xy", _fashion(100_000), strict=True))),
    "one.png": lambda path: Image.fromarray(_fashion(1)[0][0, ..., 0]).save(path),
}


def made(name: str, folder: Path) -> Path:
    if not (folder / name).exists():
        _MAKERS[name](folder / name)
    return folder / name
