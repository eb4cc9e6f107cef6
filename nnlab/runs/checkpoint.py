"""A checkpoint holds all that training needs to go on, in one file, so that its pieces always match."""

import io
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from nnlab.config.recipe import EarlyStopping
from nnlab.data.readers.npz import read_npz
from nnlab.files import reading, writing

Epoch = dict[str, float]
"""An epoch is a row of history.csv."""

Weights = dict[str, np.ndarray]

_GROUPS = ("weights", "optimizer", "best")


def monitored_value(epoch: Epoch, rule: EarlyStopping | None) -> float:
    """Returns the validation metric that decides which epoch is best; lower is better."""
    return 1 - epoch["val_accuracy"] if rule and rule.monitor == "accuracy" else epoch["val_loss"]


@dataclass
class TrainState:
    """This says how far training has come. The order of examples and all randomness follow from `step`."""

    step: int = 0
    loss: float = 0.0
    correct: float = 0.0
    seconds: float = 0.0
    """This, `loss` and `correct` are sums over the current epoch so far."""
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    improved_epoch: int = 0
    """This is the last epoch that beat the best by early stopping's `min_delta`."""
    fine_tuned_after: int = 0
    """Once fine-tuning has begun, this counts the epochs of the first stage."""

    def add_step(self, loss: float, correct: float, seconds: float) -> None:
        self.step += 1
        self.loss += loss
        self.correct += correct
        self.seconds += seconds

    def close_epoch(self, epoch: Epoch, rule: EarlyStopping | None) -> None:
        def beats(number: int, margin: float) -> bool:
            return not number or monitored_value(epoch, rule) < monitored_value(self.history[number - 1], rule) - margin

        self.history.append(epoch)
        self.loss = self.correct = self.seconds = 0.0
        if "val_loss" in epoch and beats(self.improved_epoch, rule.min_delta if rule else 0):
            self.improved_epoch = len(self.history)
        if "val_loss" in epoch and (beats(self.best_epoch, 0) or self._is_near_the_best(rule)):
            self.best_epoch = len(self.history)

    def _is_near_the_best(self, rule: EarlyStopping | None) -> bool:
        if not rule or not rule.tolerance:
            return False
        values = [monitored_value(epoch, rule) for epoch in self.history]
        return values[-1] <= min(values) * (1 + rule.tolerance)

    def has_stalled(self, rule: EarlyStopping | None) -> bool:
        waited = len(self.history) - max(self.improved_epoch, self.fine_tuned_after)
        return rule is not None and waited >= rule.patience


@dataclass(frozen=True)
class Checkpoint:
    state: TrainState
    weights: Weights
    optimizer: Weights
    best: Weights
    """These are the weights of `best_epoch`. Without validation there are none."""
    origin: str = "The first weights"
    """An error in filling a network from it starts with this."""


def write_arrays(path: Path, arrays: Weights) -> None:
    with writing(path) as scratch, scratch.open("xb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def _to_arrays(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    # Frozen weights, which may be nearly all, are stored once.
    weights = checkpoint.weights
    best = {name: array for name, array in checkpoint.best.items() if not np.array_equal(array, weights[name])}
    groups = zip(_GROUPS, (weights, checkpoint.optimizer, best), strict=True)
    arrays = {f"{group}/{name}": array for group, members in groups for name, array in members.items()}
    return arrays | {"position": np.frombuffer(json.dumps(vars(checkpoint.state)).encode(), np.uint8)}


def _from_arrays(arrays: Mapping[str, np.ndarray]) -> Checkpoint:
    state = TypeAdapter(TrainState).validate_json(arrays["position"].tobytes())
    epochs = len(state.history)
    is_in_order = 0 <= state.improved_epoch <= state.best_epoch <= epochs <= state.step
    if not is_in_order or not 0 <= state.fine_tuned_after <= epochs:
        raise ValueError("its counts of steps and epochs disagree")
    weights, optimizer, best = (
        {name.removeprefix(f"{group}/"): arrays[name] for name in arrays if name.startswith(f"{group}/")}
        for group in _GROUPS
    )
    return Checkpoint(state, weights, optimizer, weights | best if state.best_epoch else {})


def write_checkpoint(path: Path, checkpoint: Checkpoint, in_final_weights: Collection[str] = ()) -> None:
    """The named weights are the same in the run's weights.npz, so only their names are stored here."""
    arrays = _to_arrays(checkpoint)
    for name in in_final_weights:
        del arrays[f"weights/{name}"]
    write_arrays(path, arrays | ({"shared": np.array(list(in_final_weights))} if in_final_weights else {}))


def read_checkpoint(path: Path, final_weights: Callable[[], Weights]) -> Checkpoint:
    with reading(path, "a checkpoint"):
        arrays = read_npz(path)
        if "shared" in arrays:
            final = final_weights()
            arrays = {f"weights/{name}": final[name] for name in arrays["shared"].tolist()} | arrays
        return replace(_from_arrays(arrays), origin=str(path))


def pack_checkpoint(checkpoint: Checkpoint) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **_to_arrays(checkpoint))  # type: ignore[arg-type]
    return buffer.getvalue()


def unpack_checkpoint(content: bytes) -> Checkpoint:
    return _from_arrays(np.load(io.BytesIO(content), allow_pickle=False))
