"""Writes a small run of each task for the current format version, with its predictions.

Run it once, when a new version is released. A released version's fixtures are never written again.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from nnlab.data.builtin.loader import read_builtin
from nnlab.runs.record import FORMAT_VERSION

CONFIGS = {
    "images": """
data: {source: digits.npz}
model:
  layers: [{type: Conv2D, filters: 2, kernel_size: 5, strides: 3}, BatchNormalization, ReLU, Flatten,
           {type: Dropout, rate: 0.1}, {type: Dense, units: 10, activation: softmax}]
train: {epochs: 3, augment: {shift: 1}}
""",
    "binary": """
data: {source: table.csv, target: kind, ignore: [price, big, old]}
model: {layers: [{type: Dense, units: 4, activation: relu}, {type: Dense, units: 1, activation: sigmoid}]}
train: {epochs: 3, early_stopping: true, threshold: {recall: 0.9}}
""",
    "multilabel": """
data: {source: table.csv, target: [big, old], ignore: [price]}
model: {layers: [{type: Dense, units: 2, activation: sigmoid}]}
train: {epochs: 3, optimizer: rmsprop}
""",
    "regression": """
data: {source: table.csv, target: price}
model: {layers: [{type: Dense, units: 3, activation: tanh}, {type: Dense, units: 1}]}
train: {epochs: 3, optimizer: {type: SGD, momentum: 0.9}}
""",
    "ensemble": """
data: {source: table.csv, target: price, ignore: [big], bins: 4, non_negative: true}
model: {layers: [Scale, {type: Dense, units: 3, activation: tanh}, {type: Dense, units: 1}]}
train: {epochs: 3, folds: 2}
""",
    "fine_tuned": """
data: {source: digits.npz}
model: {layers: [{type: Dense, units: 3, trainable: false}, {type: Dense, units: 10}]}
train: {epochs: 3, fine_tune: {blocks: 1, epochs: 1}}
""",
}


def nnlab(*arguments: str) -> str:
    return subprocess.run(
        [sys.executable, "-m", "nnlab", *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


folder = Path(__file__).parents[1] / f"tests/runs/v{FORMAT_VERSION}"
folder.mkdir(parents=True)
os.chdir(folder)
digits = read_builtin("mnist_sample")["test"]
np.savez_compressed("digits.npz", x=digits.inputs[:60], y=digits.labels.values[:60])
rows = [
    f"{'' if n == 3 else n % 7 + n / 100},{('red', 'green', 'blue')[n % 3]},2024-{n % 12 + 1:02}-{n % 28 + 1:02},"
    f"{('apple', 'pear')[n % 7 > 2]},{100 + 9.5 * (n % 7)},{int(n % 7 > 4)},{('yes', 'no')[n % 12 > 5]}"
    for n in range(30)
]
Path("table.csv").write_text("\n".join(["size,colour,picked,kind,price,big,old", *rows, ""]))

for name, text in CONFIGS.items():
    Path(f"{name}.yaml").write_text(text)
    nnlab("train", f"{name}.yaml", "--out", name)
    Path(f"{name}.yaml").unlink()
    saved = Path(name, "config.yaml")
    saved.write_text(saved.read_text().replace(str(Path.cwd()), ".."))
    for picture in ("curves.png", "report.html", ".lock"):
        Path(name, picture).unlink(missing_ok=True)
    lines = nnlab("predict", name, "--test-index", "0-4", "--json").splitlines()
    answers = [line.get("probabilities", line["prediction"]) for line in map(json.loads, lines)]
    Path(f"{name}.json").write_text(json.dumps(answers, indent=1) + "\n")
