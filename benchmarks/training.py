"""Training workloads: nnlab and each peer on the same model, batch size, optimizer and epochs."""

import csv
import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from inputs import made
from measure import Result, measure

from nnlab.compute import Compute
from nnlab.config.file import load_config
from nnlab.model.layers.base import Layer
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.training.job import Job, prepare

HERE = Path(__file__).parent.resolve()
NNLAB = [sys.executable, "-m", "nnlab"]
PEERS = {"stock Keras": ["keras_train.py"], "tuned Keras": ["keras_train.py", "--tuned"], "PyTorch": ["torch_train.py"]}


@dataclass(frozen=True)
class Workload:
    config: str
    quick: str = "train.epochs=1"
    """The override for the quick mode."""
    source: str | None = None
    """One of `inputs`, in place of the config's own."""


def _own(name: str) -> str:
    return str(HERE / "configs" / f"{name}.yaml")


WORKLOADS = {
    "mnist_mlp": Workload("mnist_mlp", "train.epochs=3"),
    "fashion_cnn": Workload("fashion_cnn", "data.limit=1000"),
    "mnist_linear": Workload("mnist_linear"),
    "lenet5": Workload(_own("lenet5")),
    "colour_cnn": Workload(_own("colour_cnn"), source="colour.npz"),
    "resnet": Workload(_own("resnet")),
    "table_150": Workload(_own("table_150"), "train.epochs=50", "iris.csv"),
    "table_million": Workload(_own("table_million"), source="million.csv"),
    "text_lstm": Workload(_own("text_lstm"), source="tokens.npz"),
    "text_transformer": Workload(_own("text_transformer"), source="tokens.npz"),
    "toy": Workload(_own("toy"), "train.epochs=200"),
}


def _as_keras_arguments(layer: Layer) -> dict:
    inside = {"layers": list(map(_as_keras_arguments, layer.layers))} if layer.type == "Residual" else {}
    return layer.model_dump(exclude_unset=True, exclude={"expect"}) | inside


def _job_for_peers(job: Job, folder: Path) -> Path:
    """Peers get arrays ready-made and unpacked, which only favours them; a table they read themselves."""
    config, dataset, encoder = job.file.config, job.dataset, job.dataset.preprocessor.inputs
    data = config.data.source if isinstance(encoder, TableEncoder) else str(folder / "data.npz")
    if not isinstance(encoder, TableEncoder):
        parts = dataset.splits.items()
        np.savez(data, **{f"x_{n}": part.x(slice(None)) for n, part in parts}, **{f"y_{n}": p.y for n, p in parts})
    description = {
        "data": data,
        "target": next(iter(config.data.target), None),
        "test_examples": len(dataset.test),
        "white": encoder.white if isinstance(encoder, ImageEncoder) else 1,
        "layers": list(map(_as_keras_arguments, config.model.layers)),
        "train": config.train.model_dump(exclude_none=True),
    }
    (folder / "job.json").write_text(json.dumps(description))
    return folder / "job.json"


def train_with_nnlab(config: str, overrides: list[str], folder: Path) -> Result:
    result = measure([*NNLAB, "train", config, *overrides, "--json"], folder)
    with (folder / result.facts["run"] / "history.csv").open() as file:
        epoch = statistics.median(float(row["seconds"]) for row in csv.DictReader(file))
    result.facts |= {"accuracy": result.facts["test"]["accuracy"], "epoch": epoch}
    return result


def epoch_flops(job: Job) -> float:
    """Forward, and twice that backward, but the first layer needs no gradient of its input."""
    first = next(node.stats.multiply_adds for node in job.plan.nodes if node.stats.multiply_adds)
    return 2 * (3 * job.plan.multiply_adds - first) * len(job.dataset.train)


def race(
    workload: Workload, peers: list[str], quick: bool, repeats: int, folder: Path, options: Sequence[str] = ()
) -> tuple[dict, float]:
    """Each contender's results, taken in turns, and the FLOPs of an epoch."""
    overrides = [workload.quick] * quick + ([f"data.source={made(workload.source, folder)}"] if workload.source else [])
    job = prepare(load_config(workload.config, overrides), Compute())
    description = _job_for_peers(job, folder)
    results: dict[str, list[Result]] = {name: [] for name in ["nnlab", *peers]}
    for _ in range(repeats):
        results["nnlab"].append(train_with_nnlab(workload.config, [*overrides, *options], folder))
        for name in peers:
            script, *switches = PEERS[name]
            results[name].append(measure([sys.executable, HERE / "peers" / script, description, *switches], folder))
    return results, epoch_flops(job)
