"""Writes a small run of each task for the current format version, with its predictions.

Run it before a version is released. It adds only the runs that are missing, since a fixture is never written again.
"""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

from nnlab.data.builtin.loader import read_builtin
from nnlab.runs.record import FORMAT_VERSION

MOODS = {"superb": "good", "lovely": "good", "awful": "bad", "dull": "bad"}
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
    "ngrams": """
data: {source: notes.csv, target: mood, columns: {note: text}}
model: {layers: [{type: EmbeddingBag, input_dim: 200, output_dim: 2}, {type: Dense, units: 2}]}
train: {epochs: 3}
""",
    "tokens": """
data: {source: notes.csv, target: mood, ignore: [stars], columns: {note: text}}
model: {layers: [{type: Embedding, input_dim: 20, output_dim: 2}, {type: GRU, units: 2}, {type: Dense, units: 2}]}
train: {epochs: 3}
""",
    "embedded": """
data: {source: table.csv, target: price, ignore: [big], embed: [colour]}
model:
  layers:
    - type: Parallel
      branches:
        - [{type: Input, name: colour, features: [0]}, {type: Embedding, input_dim: 4, output_dim: 2}, Flatten]
        - [{type: Input, name: others, from_feature: 1}]
    - {type: Dense, units: 1}
train: {epochs: 3}
""",
    "forecast": """
data: {source: days.csv, target: sales, forecast: {steps: 3, window: 7}}
model: {layers: [{type: Dense, units: 3}]}
train: {epochs: 3, early_stopping: true}
""",
    "autoencoder": """
data: {source: digits.npz}
model:
  input: [28, 28, 1]
  layers: [{type: Conv2D, filters: 2, kernel_size: 2, strides: 2},
           {type: Conv2DTranspose, filters: 1, kernel_size: 2, strides: 2, activation: sigmoid}]
train: {epochs: 3}
""",
}


def nnlab(*arguments: str) -> str:
    return subprocess.run(
        [sys.executable, "-m", "nnlab", *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def write_data() -> None:
    digits = read_builtin("mnist_sample")["test"]
    if not Path("digits.npz").exists():
        np.savez_compressed("digits.npz", x=digits.inputs[:60], y=digits.labels.values[:60])
    rows = [
        f"{'' if n == 3 else n % 7 + n / 100},{('red', 'green', 'blue')[n % 3]},2024-{n % 12 + 1:02}-{n % 28 + 1:02},"
        f"{('apple', 'pear')[n % 7 > 2]},{100 + 9.5 * (n % 7)},{int(n % 7 > 4)},{('yes', 'no')[n % 12 > 5]}"
        for n in range(30)
    ]
    Path("table.csv").write_text("\n".join(["size,colour,picked,kind,price,big,old", *rows, ""]))
    notes = product(("The soup", "Our room", "Café Müller", "This film"), ("was", "seemed", "is"), MOODS)
    rows = [f"{thing} {verb} {word}!,{n % 5},{MOODS[word]}" for n, (thing, verb, word) in enumerate(notes)]
    Path("notes.csv").write_text("\n".join(["note,stars,mood", *rows, ""]), "utf-8")
    rows = [
        f"{np.datetime64('2024-01-01') + n},{20 + n / 10 + 3 * (n % 7 > 4) + n % 3:.1f},{n * n % 11}"
        for n in range(120)
    ]
    Path("days.csv").write_text("\n".join(["day,sales,rain", *rows, ""]))


folder = Path(__file__).parents[1] / f"tests/runs/v{FORMAT_VERSION}"
folder.mkdir(parents=True, exist_ok=True)
os.chdir(folder)
write_data()
for name, text in CONFIGS.items():
    if Path(name).exists():
        continue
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
