"""What the peers' scripts share. They never import nnlab: they get the recipe as JSON and the data as files."""

import json
import os
import sys
from pathlib import Path

import numpy as np


def hide_bystanders() -> None:
    """Keras imports these wherever they are installed. A peer is not charged for our development tools."""
    # JAX needs SciPy, which trips over a hidden torch.
    others = ["tensorflow"] if os.environ.get("KERAS_BACKEND") == "jax" else ["jax", "scipy", "torch"]
    sys.modules.update(dict.fromkeys([*others, "sklearn", "huggingface_hub"]))


def read_job() -> dict:
    return json.loads(Path(sys.argv[1]).read_text())


def load_data(job: dict) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """x_train, y_train, x_test and y_test, scaled the way a tutorial does it."""
    if job["data"].endswith(".csv"):
        import pandas as pd

        table = pd.read_csv(job["data"]).sample(frac=1, random_state=0)
        y = table.pop(job["target"]).astype("category").cat.codes.to_numpy("int64")
        x, cut = pd.get_dummies(table).to_numpy("float32"), len(table) - job["test_examples"]
        x = (x - x[:cut].mean(axis=0)) / x[:cut].std(axis=0)
        return x[:cut], y[:cut], x[cut:], y[cut:]
    sys.modules.setdefault("pandas", None)
    saved = np.load(job["data"])
    x_train, x_test = (saved[name].astype("float32") / job["white"] for name in ("x_train", "x_test"))
    return x_train, saved["y_train"], x_test, saved["y_test"]


def report(accuracy: float, epoch_seconds: list[float]) -> None:
    print(json.dumps({"accuracy": float(accuracy), "epoch": float(np.median(epoch_seconds))}))
