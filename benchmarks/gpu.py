"""The GPU benchmark: fashion_cnn against Keras on the same backend, then fashion_gpu with a cold and a warm cache."""

import argparse
import csv
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import training
from training import NNLAB


def probabilities(run: Path, *options: str) -> np.ndarray:
    command = [*NNLAB, "predict", run, "--test-index", "0-799", "--json", *options]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return np.array([list(json.loads(line)["probabilities"].values()) for line in lines])


def main(backend: str, is_rehearsal: bool, folder: Path) -> None:
    os.environ |= {"KERAS_BACKEND": backend, "NNLAB_CACHE": str(folder / "cache")}
    on_gpu = ["--backend", backend, "--device", "cpu" if is_rehearsal else "gpu"]
    small = ["data.source=fashion_mnist_sample", "data.limit=16", "train.epochs=1"] * is_rehearsal
    subprocess.run([*NNLAB, "devices", "--backend", backend], check=True)

    results, _ = training.race(
        training.WORKLOADS["fashion_cnn"], ["stock Keras", "tuned Keras"], is_rehearsal, 1, folder, on_gpu
    )
    for who, (run,) in results.items():
        ratio = run.facts["epoch"] / results["nnlab"][0].facts["epoch"]
        print(
            f"fashion_cnn, {who}: {run.facts['epoch']:.3f} s an epoch ({ratio:.2f}× nnlab's), "
            f"{run.facts['accuracy']:.2%}"
        )

    for cache in ("cold", "warm"):
        run = training.train_with_nnlab("fashion_gpu", [*small, *on_gpu], folder)
        with (folder / run.facts["run"] / "history.csv").open() as file:
            seconds = sum(float(row["seconds"]) for row in csv.DictReader(file))
        print(
            f"fashion_gpu, {cache}: {run.facts['accuracy']:.2%}; training {seconds:.1f} s, process {run.seconds:.1f} s"
        )
    on_each = [probabilities(folder / run.facts["run"], *options) for options in (on_gpu, ["--device", "cpu"])]
    print(f"Largest difference between the GPU's and the CPU's probabilities: {abs(on_each[0] - on_each[1]).max():.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["jax", "tensorflow"], default="jax")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU with little data, to try the script itself")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.backend, options.rehearse, Path(scratch))
